"""Score a model on a frozen set after every epoch, through the same `Filter` that will apply it."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from ppo.data.frozen import Frozen
from ppo.data.objectives import Objective
from ppo.inference.filter import Filter
from ppo.models.affine import LARGE
from ppo.models.base import Model, Pair
from ppo.models.level import Level
from ppo.models.normalisation import Normalisation, PositionScaler
from ppo.runs.records import Scores
from ppo.training.device import Compute


class _Normalised(NamedTuple):
    noisy: Tensor
    target: Tensor
    row_weight: Tensor
    position_weight: Tensor | None
    """They take an error back to the data set's units: the first on its energy, the second on its samples."""


class Validation:
    """The set is normalised once, since training does not change a model's normalisation."""

    def __init__(
        self, batches: Iterable[Frozen], normalisation: Normalisation, objective: Objective, compute: Compute
    ) -> None:
        self.objective, self.compute, self.normalisation = objective, compute, normalisation
        self.device = device = compute.device
        self._batches: list[_Normalised] = []
        names, columns = [], []
        for batch in batches:
            (noisy, target), level = _normalised(batch, normalisation)
            weight = normalisation.output_level(level).deviation / batch.scale.mean(-1, keepdim=True)
            by_position = (batch.scale.mean() / batch.scale).float().to(device) if batch.scale.ndim == 1 else None
            row_weight = (weight.square() * ~level.flat)[..., 0]
            self._batches.append(_Normalised(noisy.to(device), target.to(device), row_weight.to(device), by_position))
            # A filter returns a flat signal as it is, whatever the model.
            unfiltered = _energy(batch.noisy - batch.clean) * level.flat[..., 0]
            columns.append(
                torch.stack([torch.full_like(unfiltered, noisy.shape[-1]), _energy(batch.clean), unfiltered])
            )
            names += batch.recordings
        self._recording = np.unique(names, return_inverse=True)[1]
        sums = torch.cat([column.flatten(1) for column in columns], dim=1).numpy()
        self._samples, self._energy, self._unfiltered = (np.bincount(self._recording, column) for column in sums)

    def __call__(self, model: Model) -> Scores:
        was_training, filter_, errors = model.training, Filter(model.eval()), []
        # On a CPU a large network's products would take a third of the epoch in 32 bits.
        in_16_bits = self.device.type == "cpu" and any(weight.numel() >= LARGE for weight in model.parameters())
        for noisy, target, row_weight, position_weight in self._batches:
            with self.compute.autocast() if in_16_bits else nullcontext():
                output = filter_.on_normalised(noisy)
            error = filter_.with_relations(noisy, output, 1) - target
            errors.append(
                (_energy(error if position_weight is None else error.mul_(position_weight)) * row_weight).ravel()
            )
        model.train(was_training)
        error_energy = np.bincount(self._recording, torch.cat(errors).cpu().numpy()) + self._unfiltered
        return self.objective.scores(self._samples, self._energy, error_energy)

    def windows(self, window: int, batch_size: int) -> DataLoader[tuple[Tensor, ...]]:
        """The set in batches of (noisy, target), as a model gets them in training."""
        sides = (torch.cat([_cut(batch[side], window) for batch in self._batches]) for side in (0, 1))
        scaler = self.normalisation
        scaled = map(scaler.scaled, sides) if isinstance(scaler, PositionScaler) else sides
        return DataLoader(TensorDataset(*scaled), batch_size)


def as_a_model_sees(batch: Frozen, normalisation: Normalisation) -> Pair:
    """The batch in the units in which a filter hands it to the model."""
    (noisy, target), _ = _normalised(batch, normalisation)
    if isinstance(normalisation, PositionScaler):
        return normalisation.scaled(noisy), normalisation.scaled(target)
    return noisy, target


def _normalised(batch: Frozen, normalisation: Normalisation) -> tuple[Pair, Level]:
    noisy, target = batch.in_own_units(batch.noisy), batch.in_own_units(batch.clean)
    level = normalisation.measure([noisy])
    return (normalisation.input_level(level).remove(noisy), normalisation.output_level(level).remove(target)), level


def _cut(signals: Any, window: int) -> Tensor:
    return signals.unfold(2, window, window).transpose(1, 2).flatten(0, 1)


def _energy(signals: Tensor) -> Tensor:
    return torch.linalg.vector_norm(signals, dim=-1).double().square()
