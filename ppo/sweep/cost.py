"""What a study's trials take, reckoned from the sizes of its models."""

from dataclasses import dataclass
from typing import Any

import torch

from ppo.errors import PpoError
from ppo.plugins import is_plugin
from ppo.runs.plan import Plan
from ppo.study import ModelSpec, Study, build_model
from ppo.sweep.search import most_at_once
from ppo.sweep.slots import Demand

PROCESS_BYTES = 600 << 20
"""Python, torch and Lightning; on a card, CUDA's context."""
BYTES_A_WEIGHT = 28
"""In training: the weight, its gradient, Adam's two moments, the best so far, and copies while casting or saving."""
BYTES_A_SAMPLE = 10
"""Clean, noised and in transit. Of a larger data set, training holds only 2**28 samples at a time."""


@dataclass(frozen=True)
class Size:
    weights: int
    multiply_adds: int
    """For one window."""


class Sizes:
    """Of a study's models on its data. Zero for one that is not trained, which costs little beside one that is."""

    def __init__(self, study: Study, window: int, channels: tuple[str, ...] | None = None) -> None:
        self.study, self.window, self.channels = study, window, channels
        self._known: dict[str, Size] = {}

    def of(self, spec: ModelSpec) -> Size:
        if (key := spec.model_dump_json()) not in self._known:
            self._known[key] = self._measured(spec) if spec.learns else Size(0, 0)
        return self._known[key]

    @property
    def most_weights(self) -> int:
        """Optuna may yet choose each axis's greatest number."""
        specs = [trial.model for trial in Plan(self.study).asked]
        for space in self.study.spaces if self.study.search.kind == "optuna" else ():
            specs.append(space.model.at({key: _greatest(values) for key, values in space.axes.items()}))
        return max(self.of(spec).weights for spec in specs)

    def _measured(self, spec: ModelSpec) -> Size:
        # The dense networks are counted from their shapes, as drawing their weights takes seconds. Others must run.
        own_code = "network" in spec.settings or (spec.basis and is_plugin(spec.basis.kind))
        with torch.device("meta" if spec.entry.architecture in ("ppo", "dae") and not own_code else "cpu"):
            model = build_model(spec, self.window, "standard", self.channels)
            try:
                return Size(sum(weight.numel() for weight in model.parameters()), model.multiply_adds(self.window))
            except RuntimeError as error:
                shape = (1, len(self.channels or "1"), self.window)
                raise PpoError(f"{spec.label} fails on a signal shaped {shape}: {error}") from error


def _greatest(values: list[Any]) -> Any:
    return max(values) if all(isinstance(value, int | float) for value in values) else values[-1]


def demand_of(sizes: Sizes, samples: int, gpu_memory: int) -> Demand:
    study, weights = sizes.study, sizes.most_weights
    memory = PROCESS_BYTES + BYTES_A_WEIGHT * weights + BYTES_A_SAMPLE * min(samples, 2**28)
    return Demand(
        trials=most_at_once(study),
        memory=memory,
        fit_on_a_gpu=max(int(0.8 * gpu_memory / memory), 1) if gpu_memory else 0,
        resources=study.resources,
    )
