"""Read sbatch options: which of the defaults give way to the user's, and what machines they all ask for."""

import argparse
import re
from collections.abc import Sequence
from math import ceil

from ppo.errors import PpoError
from ppo.sweep.slots import Machine

_FLAGS = {
    "nodes": ("-N", "--nodes"),
    "cpus_per_task": ("-c", "--cpus-per-task"),
    "cpus_per_gpu": ("--cpus-per-gpu",),
    "tasks_per_node": ("--ntasks-per-node",),
    "tasks_per_gpu": ("--ntasks-per-gpu",),
    "sockets": ("--sockets-per-node",),
    "gres": ("--gres",),
    "gpus": ("-G", "--gpus"),
    "gpus_per_node": ("--gpus-per-node",),
    "gpus_per_task": ("--gpus-per-task",),
    "gpus_per_socket": ("--gpus-per-socket",),
    "array": ("-a", "--array"),
}
_RIVALS = (
    {"cpus_per_task", "cpus_per_gpu"},
    {"tasks_per_node", "tasks_per_gpu"},
    {"gres", "gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket"},
)
"""Ways to ask for one thing, which sbatch refuses together, or takes together as a stricter wish."""


def asked_by(options: Sequence[str]) -> dict[str, str]:
    """Under the names of `_FLAGS`. The last of an option counts. A `gres` without GPUs is left out."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, flags in _FLAGS.items():
        parser.add_argument(*flags, dest=name)
    try:
        given = vars(parser.parse_known_args(options)[0])
    except argparse.ArgumentError as error:
        raise PpoError(f"cannot read the sbatch options: {error}") from error
    given["gres"] = ",".join(re.findall(r"(?:^|,)(?:gres[:/])?(gpu(?::[^,]*)?)(?=,|$)", given["gres"] or "")) or (
        given["gres"] == "none" and "0"
    )
    return {name: value for name, value in given.items() if value}


def giving_way(defaults: Sequence[str], later: Sequence[str]) -> list[str]:
    """The defaults, one argument each, without those that later options ask for in another way.

    >>> giving_way(["--gres=gpu:2", "--cpus-per-task=40", "--time=60"], ["--gpus", "4", "--cpus-per-gpu=8"])
    ['--time=60']
    """
    named = asked_by(later).keys()
    outdone = {name for rivals in _RIVALS if rivals & named for name in rivals - named}
    is_whole = re.compile(r"--[\w-]+=.+|-\w.+").fullmatch
    return [option for option in defaults if not (is_whole(option) and asked_by([option]).keys() & outdone)]


def machines(options: Sequence[str]) -> list[Machine]:
    """Memory is taken to be ample, and the GPUs of `--gpus` to be spread evenly.

    >>> [(one.cpus, one.gpus) for one in machines(["-N2", "--gpus=volta:3", "--cpus-per-gpu=4"])]
    [(8, 2), (4, 1)]
    """
    asked = asked_by(options)

    def number(name: str, default: int = 0) -> int:
        text = asked.get(name, str(default)).partition("-")[0]  # Of a range of nodes, the least.
        if not text.isdecimal():
            raise PpoError(f"cannot read the sbatch options: {_FLAGS[name][-1]} needs a number, not {asked[name]!r}")
        return int(text)

    def gpus(name: str) -> int:
        """Each kind is [gpu:][type:]count, and `gpu` or `gpu:type` alone is one."""
        counts = (kind.rpartition(":")[2] for kind in asked.get(name, "0").split(","))
        return sum(int(count) if count.isdecimal() else 1 for count in counts)

    nodes, tasks = max(number("nodes", 1), 1), number("tasks_per_node", 1)
    each = max(
        gpus("gres"),
        gpus("gpus_per_node"),
        gpus("gpus_per_task") * tasks,
        gpus("gpus_per_socket") * number("sockets", 1),
    )
    result = []
    for node in range(nodes):
        own = max(each, ceil((gpus("gpus") - node) / nodes))
        own_tasks = number("tasks_per_gpu") * own or tasks
        result.append(
            Machine(number("cpus_per_gpu") * own or max(number("cpus_per_task", 1) * own_tasks, 1), own, 1 << 50)
        )
    return result
