"""Share an allocation out between trials.

The result depends on the whole study, never on the trials that are left: a trial's last digits depend on its thread
count, and a resumed one must end as an uninterrupted one would.
"""

from dataclasses import dataclass
from math import ceil

from ppo.errors import PpoError
from ppo.runs.live import Slots
from ppo.runs.records import Record
from ppo.study.schema import ResourceSpec

RAY_BYTES = 1 << 30
"""Left on each node for Ray and the driver."""
MOST_ON_A_GPU = 4
"""Processes take turns on a card, so more than a few only fill the gaps that the others have filled."""


@dataclass(frozen=True)
class Machine:
    cpus: int
    gpus: int
    memory: int


class Demand(Record):
    trials: int
    """How many could usefully run at once."""
    memory: int
    """Bytes for the largest trial."""
    fit_on_a_gpu: int
    """How many of the largest fit in one card's memory; 0 to train on the CPU."""
    resources: ResourceSpec


class Orders(Record):
    """What the driver, which has torch and the data, tells the head."""

    claim: int
    nodes: int
    copy_dataset: bool
    demand: Demand
    work: dict[str, int]
    """By trial. Only the order matters."""


def share_out(machines: list[Machine], demand: Demand) -> Slots:
    """As many trials side by side as fit, since narrow trials use cores best; spare cores widen them.

    >>> demand = Demand(trials=6, memory=2**30, fit_on_a_gpu=0, resources=ResourceSpec())
    >>> slots = share_out([Machine(48, 0, 2**37)] * 2, demand)
    >>> slots.count, slots.cpus
    (6, 16)
    """
    least = Machine(*(min(values) for values in zip(*((m.cpus, m.gpus, m.memory) for m in machines), strict=True)))
    asked = demand.resources
    if (asked.cpus or 1) > least.cpus:
        raise PpoError(f"resources.cpus is {asked.cpus}, but a node has only {least.cpus}: lower it or ask for more")
    if (asked.gpus or demand.fit_on_a_gpu) and not least.gpus:
        raise PpoError("trials need a GPU, but a machine has none: on Slurm, ask for at least one GPU a node")
    # Slurm may give the nodes unequal numbers of GPUs. Each node then gets trials in proportion.
    total_gpus, on_gpus = sum(machine.gpus for machine in machines), asked.gpus or demand.fit_on_a_gpu
    limits = []
    for machine in machines:
        share = ceil(demand.trials * machine.gpus / total_gpus if on_gpus else demand.trials / len(machines))
        limits.append(min(share, least.cpus // (asked.cpus or 1)))
        if not asked.cpus and not asked.gpus:  # Else the user has said what fits.
            limits[-1] = min(limits[-1], max((least.memory - RAY_BYTES) // demand.memory, 1))
    gpus = asked.gpus or 0.0
    if demand.fit_on_a_gpu and not gpus:
        gpus = 1 / min(demand.fit_on_a_gpu, MOST_ON_A_GPU, ceil(sum(limits) / total_gpus))
    if gpus:
        limits = [min(most, one.gpus * int(1 / gpus + 1e-9)) for most, one in zip(limits, machines, strict=True)]
    on_a_node = max(limits)
    return Slots(
        count=min(sum(limits), demand.trials),
        cpus=asked.cpus or least.cpus // on_a_node,
        gpus=max(int(gpus * 10_000), gpus > 0) / 10_000,  # Ray counts in ten-thousandths.
        # Ray then puts no more on a node than planned.
        memory=least.memory // on_a_node,
    )
