"""The axes of one of a study's models, and the names of the trials on them."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from ppo.study.contenders import ModelSpec
from ppo.study.fields import combinations, short, slug, values_of
from ppo.study.noise import Condition
from ppo.study.trial import Trial

Point = dict[str, Any]
"""One value for each axis."""

_NAMED_BY_VALUE = ("frame", "weights", "threshold", "network")
"""A label gives these without their keys, as in `default-256`."""
_WORDS = {"batch_size": "batch", "l2": "l2-"}
_LONGEST_ID = 120
"""In bytes, for what is left of a name that no folder could have."""


@dataclass(frozen=True, eq=False)
class Space:
    model: ModelSpec
    """On one basis."""
    names_its_basis: bool
    training: dict[str, list[Any]]
    """The values of `learning_rate`, `batch_size` and `l2`."""
    seeds: tuple[int, ...]
    names_its_seeds: bool
    budget: dict[str, Any]

    @cached_property
    def axes(self) -> dict[str, list[Any]]:
        """Every setting with its values, those that have only one included."""
        return {key: values_of(setting) for key, setting in self.model.flat.items()} | self.training

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    @property
    def rates(self) -> tuple[float, float] | None:
        """The ends of the range that a search draws learning rates from, if there is a range."""
        rates = self.axes["learning_rate"]
        return (min(rates), max(rates)) if len(rates) > 1 else None

    def holds(self, point: Point) -> bool:
        """Whether a search could have drawn it."""
        if self.rates and not self.rates[0] <= (point["learning_rate"] or 0) <= self.rates[1]:
            return False
        listed = [key for key in self.axes if not (self.rates and key == "learning_rate")]
        return point.keys() == self.axes.keys() and all(point[key] in self.axes[key] for key in listed)

    def group(self, condition: Condition) -> str:
        """As `Trial.group`."""
        return slug(f"{self.label}_{condition.key}")

    @cached_property
    def label(self) -> str:
        return self.label_at({key: values[0] for key, values in self.axes.items() if len(values) == 1})

    def label_at(self, point: Point) -> str:
        """A label that the user gave stands for all settings that are not axes."""
        model = self.model
        shown = [key for key in model.flat if key in point and (not model.label or len(self.axes[key]) > 1)]
        parts = [_worded(key, point[key]) for key in shown if not key.startswith("basis.")]
        basis = model.at(point).basis
        if basis and (
            self.names_its_basis or any(key.startswith("basis.") and len(self.axes[key]) > 1 for key in shown)
        ):
            parts.append(basis.label)
        return "-".join([model.label or short(model.name), *parts])

    def grid(self, condition: Condition) -> list[Trial]:
        return [trial for point in self.points(self.axes) for trial in self.trials(point, condition)]

    def points(self, keys: Iterable[str]) -> list[Point]:
        """All combinations of these axes. A PPO of depth 1 has no hidden layer, and so comes once for all widths."""
        points = combinations({key: self.axes[key] for key in keys})
        if self.model.name != "ppo" or "width" not in self.axes:
            return points
        points = [point for point in points if point.get("depth", 1) != 1 or point["width"] == self.axes["width"][0]]
        return [
            {key: one for key, one in point.items() if key != "width" or point.get("depth", 1) != 1} for point in points
        ]

    def trials(self, point: Point, condition: Condition, sample: int | None = None) -> list[Trial]:
        """One for each seed. On a grid each shape of the model has a row in the results; samples share one."""
        model = self.model.at(point, self.label if sample else self.label_at(point))
        training = {key: point[key] for key in self.training}
        parts = [f"lr{training['learning_rate']:g}"] if training["learning_rate"] else []
        parts += [f"{word}{training[key]:g}" for key, word in _WORDS.items() if len(self.training[key]) > 1]
        stem = [model.label, condition.key, *([f"n{sample:02}"] if sample else parts)]
        return [
            Trial(
                id=_folder_name("_".join([*stem, f"seed{seed}"] if self.names_its_seeds else stem)),
                model=model,
                condition=condition,
                family=self.model.label or short(self.model.name),
                contender=self.label,
                sample=sample,
                seed=seed,
                **training,
                **self.budget,
            )
            for seed in self.seeds
        ]


def _worded(key: str, value: Any) -> str:
    """A setting as part of a label.

    >>> _worded("frame", 256), _worded("depth", 4), _worded("options.widths", [8, 16]), _worded("options.gate", "tanh")
    ('256', 'depth4', 'widths8x16', 'gate-tanh')
    """
    if (key, value) == ("threshold", 0):
        return "all"
    if key == "from":
        return f"from-{PurePath(value).stem}"
    text = "x".join(f"{one:g}" if isinstance(one, float) else short(str(one)) for one in values_of(value))
    if key in _NAMED_BY_VALUE:
        return text
    return key.rpartition(".")[2] + ("" if text[:1].isdigit() else "-") + text


def _folder_name(text: str) -> str:
    name = slug(text)
    if len(name.encode()) <= 2 * _LONGEST_ID:
        return name
    return f"{name.encode()[:_LONGEST_ID].decode(errors='ignore')}-{zlib.crc32(name.encode()):08x}"
