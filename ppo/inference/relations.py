"""Exact linear relations between channels, such as I + III = II or an average reference, and how to keep them.

A filter is not linear, so its results would break them. The least change that restores them also lowers the error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

MOST_CHANNELS = 512
_SAMPLES_A_CHANNEL, _LEAST_SAMPLES = 8, 4096
_ROUNDING_POWER = 0.25
"""In quantisation steps squared. Rounding alone gives 1/12."""
_FINEST_STEP = 1e-5
"""Of a channel's deviation. It covers the rounding of floats."""
_FEWEST_STEPS = 4
"""A channel whose deviation is under so many steps could pass for rounding by itself."""
_MOST_STEPS = 4
"""Where the input breaks a relation by more than so many steps in each channel, it does not hold."""
_FIRST_CELL = 128
_LEAST_PART = 0.01
"""A relation in which the channels that may be corrected have less weight is left as it is."""


@dataclass(frozen=True)
class Relations:
    """`weights @ samples[channels]` is `constants` at every moment."""

    channels: list[int]
    weights: Tensor
    constants: Tensor
    correction: Tensor
    """From how far each relation is broken to the change of each channel."""
    tolerance: Tensor
    """How far rounding alone can break each. All four are float64."""

    def restored(self, before: Tensor, after: Tensor, offset_gain: float = 1.0) -> Tensor:
        """`after`, (channels, time), with the relations of `before`. The filter scales offsets by the gain."""
        weights, constants, correction, tolerance = (
            one.to(after.device) for one in (self.weights, self.constants, self.correction, self.tolerance)
        )
        holds = ((weights @ before[self.channels].double() - constants).abs() <= tolerance).all(0)
        own = after[self.channels]
        broken = weights @ (own - before[self.channels]).double() + (1 - offset_gain) * constants
        change = correction @ broken.where(holds & broken.isfinite(), 0)  # Beside a gap, nothing can be checked.
        return after.index_copy(0, torch.tensor(self.channels, device=after.device), own - change.to(own.dtype))


def find_relations(samples: np.ndarray, changed: Sequence[int]) -> Relations | None:
    """Those that hold to within rounding in samples (channels, n). Only the `changed` channels may be corrected."""
    count, length = samples.shape
    if not 1 < count <= MOST_CHANNELS or length < _SAMPLES_A_CHANNEL * count:
        return None
    rows = samples[:, :: _spacing(count, length)].astype(np.float64)
    channels = np.flatnonzero(np.isfinite(rows).mean(1) > 0.5)
    rows = rows[channels][:, np.isfinite(rows[channels]).all(0)]
    if rows.shape[1] < _SAMPLES_A_CHANNEL * count:
        return None
    gaps = np.diff(np.sort(rows), axis=1)
    deviation = rows.std(1)
    steps = np.maximum(gaps.min(1, where=gaps > 0, initial=np.inf), _FINEST_STEP * deviation)
    taken = deviation > _FEWEST_STEPS * steps
    for _ in range(2):  # The second time is without the channels that play no part.
        channels, rows, deviation, steps = channels[taken], rows[taken], deviation[taken], steps[taken]
        if len(channels) < 2:
            return None
        powers, directions = np.linalg.eigh(np.cov(rows / steps[:, None]))
        terms = directions[:, powers < _ROUNDING_POWER] * (deviation / steps)[:, None]
        taken = np.square(terms).sum(1) > _ROUNDING_POWER
    if not (null := np.linalg.qr(terms)[0].T).size:
        return None
    free = np.isin(channels, changed)
    correction = (deviation * free)[:, None] * np.linalg.pinv(null * free, rtol=_LEAST_PART)
    weights = null / deviation
    constants, tolerance = weights @ rows.mean(1, keepdims=True), _MOST_STEPS * np.abs(weights) @ steps[:, None]
    return Relations(channels.tolist(), *map(torch.from_numpy, (weights, constants, correction, tolerance)))


def with_relations_kept(before: Tensor, after: Tensor, offset_gain: float) -> Tensor:
    """For each recording of an array (..., channels, time)."""
    if before.ndim < 2 or not 1 < before.shape[-2] <= min(MOST_CHANNELS, before.shape[-1] // _SAMPLES_A_CHANNEL):
        return after
    inputs, results = before.reshape(-1, *before.shape[-2:]), list(after.reshape(-1, *before.shape[-2:]))
    found = False
    for number, (rows, result) in enumerate(zip(inputs, results, strict=True)):
        changed = ((rows - result).abs() > 0).any(1).nonzero()[:, 0].tolist()
        if changed and (relations := find_relations(_samples(rows), changed)):
            results[number], found = relations.restored(rows, result, offset_gain), True
    return torch.stack(results).view(after.shape) if found else after


class RunningRelations:
    """For a live signal: each cell of time gets the relations that held in the one before. The first gets none.

    The cells double in length at first. Only the `changed` channels may be corrected, by default all.
    """

    def __init__(self, changed: Sequence[int] | None = None) -> None:
        self._changed, self._cell, self._filled = changed, _FIRST_CELL, 0
        self._inputs: list[Tensor] = []
        self._found: dict[int, Relations] = {}
        """By recording."""

    def restored(self, before: Tensor, after: Tensor, offset_gain: float = 1.0) -> Tensor:
        """The next samples of the result, (..., channels, time), given the input at the same times."""
        if before.ndim < 2 or not 1 < (count := before.shape[-2]) <= MOST_CHANNELS or not before.numel():
            return after
        inputs, results = (one.reshape(-1, *before.shape[-2:]) for one in (before, after.clone()))
        self._cell, done = max(self._cell, _SAMPLES_A_CHANNEL * count), 0
        while done < inputs.shape[2]:
            part = slice(done, done := min(done + self._cell - self._filled, inputs.shape[2]))
            for number, relations in self._found.items():
                results[number, :, part] = relations.restored(
                    inputs[number, :, part], results[number, :, part], offset_gain
                )
            self._inputs.append(inputs[..., part])
            self._filled += done - part.start
            if self._filled == self._cell:
                changed = range(count) if self._changed is None else self._changed
                found = (find_relations(_samples(rows), changed) for rows in torch.cat(self._inputs, 2))
                self._found = {number: relations for number, relations in enumerate(found) if relations}
                self._inputs, self._filled, self._cell = [], 0, min(2 * self._cell, _LEAST_SAMPLES)
        return results.view(after.shape)


def _spacing(count: int, length: int) -> int:
    """Of the samples that suffice to find relations."""
    return max(length // max(_LEAST_SAMPLES, 2 * _SAMPLES_A_CHANNEL * count), 1)


def _samples(rows: Tensor) -> np.ndarray:
    return rows.detach()[:, :: _spacing(*rows.shape)].to("cpu", torch.promote_types(rows.dtype, torch.float32)).numpy()
