"""A filter's error over time, estimated from what it kept and what it removed by quantile regression."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from ppo.models.level import moving_mean

COVERAGE = 0.9
CELL = 4
"""Samples that share one estimate."""
REACH = 1280
_BAND_WIDTHS = (3, 9, 33, 129, 1025)
"""Moving averages of these lengths split a signal into bands. What is slower counts for nothing."""
_SPANS = (3, 15, 255)
"""The cells over which each band's power is averaged."""
_LEAST_KEPT = 0.02
"""Where the output has under this share of the removed power in every band, there is noise alone."""
_NEGLIGIBLE = 1e-4
"""Of all the removed power. A band that the noise leaves empty, as hum does most, may hold this much."""
_WIDTH, _BATCH, _MOST_STEPS = 32, 2048, 3000

Example = tuple[Tensor, Tensor, Tensor]
"""A filter's input, its output and the truth, each (rows, time)."""


class ErrorBand(nn.Module):
    """It depends on neither the signal's unit nor its offset."""

    def __init__(self) -> None:
        super().__init__()
        features = 2 * len(_BAND_WIDTHS) * len(_SPANS)
        layers = nn.Linear(features, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1)
        self.network = nn.Sequential(*layers)

    def forward(self, noisy: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
        """For each sample of (rows, time): the logarithm of the band's half width, and whether noise is alone there."""
        features, log_level, alone = _features(noisy, output)
        log_width = self.network(features)[..., 0] + log_level
        return _per_sample(log_width, noisy), _per_sample(alone, noisy)

    @classmethod
    def fitted(cls, training: Sequence[Example], validation: Sequence[Example]) -> "ErrorBand":
        """The shape is learnt on the first examples. The others, which the filter has not seen, then set the scale."""
        band, (features, errors) = cls(), _observations(training)
        steps = min(max(len(errors) // 300, 60), _MOST_STEPS)
        optimiser = torch.optim.Adam(band.parameters(), 0.01, fused=True)
        with torch.enable_grad():
            for step, rows in enumerate(torch.randint(len(errors), (steps, min(_BATCH, len(errors))))):
                optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
                optimiser.zero_grad()
                excess = errors[rows] - band.network(features[rows])
                (excess * (COVERAGE - (excess < 0).float())).mean().backward()  # the pinball loss
                optimiser.step()
        band.requires_grad_(False)
        features, errors = _observations(validation)
        band._shift((errors - band.network(features)).quantile(COVERAGE))
        return band

    def widened(self, factor: float) -> "ErrorBand":
        self._shift(math.log(factor))
        return self

    def _shift(self, log_factor: Tensor | float) -> None:
        cast(nn.Linear, self.network[-1]).bias.add_(log_factor)


def _features(noisy: Tensor, output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: log powers relative to the level of what was removed nearby, that level's log, and noise alone."""
    both = torch.stack([output, noisy - output]).double()
    both -= both.mean(2, keepdim=True)
    unit = both.abs().amax((0, 2))[:, None].clamp_min(1e-300)
    smooth = pad((both / unit).float(), (0, -both.shape[2] % CELL), "replicate")
    bands = []
    for width in _BAND_WIDTHS:
        smoother = moving_mean(smooth, width)
        bands.append(avg_pool1d((smooth - smoother).square(), CELL))
        smooth = smoother
    powers = torch.stack([moving_mean(torch.cat(bands), span) for span in _SPANS])
    kept, removed = powers[-1].unflatten(0, (-1, 2)).unbind(1)
    # The share of the output keeps the level from zero where nothing is removed.
    level = (removed + 1e-5 * kept).sum(0) + 1e-30
    features = (powers.flatten(0, 1) / level + 1e-7).log().add_(4).mul_(0.3).permute(1, 2, 0)
    alone = (kept < _LEAST_KEPT * removed + _NEGLIGIBLE * removed.sum(0)).all(0)
    return features, (level.log() / 2 + unit.log()).float(), alone


def _observations(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """The features of every cell, and the logarithms of its samples' errors over the level."""
    features, errors = [], []
    for noisy, output, truth in examples:
        own, log_level, _ = _features(noisy, output)
        cells = noisy.shape[1] // CELL
        error = (output - truth)[:, : cells * CELL].abs().log().unflatten(1, (cells, CELL))
        features.append(own[:, :cells].flatten(0, 1))
        errors.append((error - log_level[:, :cells, None]).clamp_min(-15).flatten(0, 1).float())
    return torch.cat(features), torch.cat(errors)


def _per_sample(cells: Tensor, like: Tensor) -> Tensor:
    return cells.repeat_interleave(CELL, 1)[:, : like.shape[1]]
