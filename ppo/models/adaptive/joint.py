"""Combine the channels' estimates by a multichannel Wiener filter. docs/model.md has the equations.

The channels of a signal vary together, and so may those of its noise. What breaks that pattern is likely to be an
estimate's error. A network says how large each channel's error is at each time, and so which to correct by which.
No weight belongs to one channel, so any may be missing.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ppo.bases.base import Constant
from ppo.bases.stft import istft, stft
from ppo.models.adaptive.layers import log_power
from ppo.models.chunks import padded

_ROUNDS, _WIDTH, _HASTE = 2, 64, 3
_BAND_BINS, _CELL_FRAMES, _COVARIANCE_CELLS = 8, 8, 12
"""A covariance is taken over a band, and over so many cells of time to each side."""
_SMOOTHING = 2
"""Frames to each side, for the features."""
_RIDGE, _TINY = 1e-3, 1e-16
_LEFT_OUT = 0.05
"""In training: the share of channels that are missing, and of those that end early."""


class _Perceptron(nn.ModuleList):
    """It starts untrained beside stages that may be trained gently, so its weights count several times over."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__(nn.Linear(*pair) for pair in pairwise(sizes))
        for weight in self.parameters():
            weight.detach().mul_(1 / _HASTE)

    def forward(self, values: Tensor) -> Tensor:
        for number, layer in enumerate(self):
            values = _HASTE * layer(values.relu() if number else values)
        return values


class Combiner(nn.Module):
    """On (examples, channels, time). Its coefficients are (examples, cells, frames, bands, channels, values)."""

    def __init__(self, frame: int) -> None:
        super().__init__()
        self.frame, self.hop = frame, frame // 2
        self.stride = _CELL_FRAMES * self.hop
        self.reach = (_ROUNDS * (_COVARIANCE_CELLS + 1) + 1) * self.stride
        bands = len(_edges(frame)) - 1
        sizes = 12 * bands, _WIDTH, _WIDTH, 2 * bands
        self.networks = nn.ModuleList(_Perceptron(sizes) for _ in range(_ROUNDS))

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for name, weight in self.named_parameters() if name.endswith("weight")]

    def forward(self, noisy: Tensor, estimate: Tensor) -> Tensor:
        length, present = noisy.shape[2], self._present(noisy) if self.training else 1.0
        with torch.autocast(noisy.device.type, enabled=False):
            given, first = (self._in_bands(one * present) for one in (noisy, estimate))
            signal = first
            for network in self.networks:
                signal = signal + _correction(network, torch.stack([signal, given - signal]))
            return estimate + present * self._from_bands(signal - first, length)

    def _present(self, noisy: Tensor) -> Tensor:
        chance, end = torch.rand(2, *noisy.shape[:2], 1, device=noisy.device)
        ended = torch.linspace(0, 1, noisy.shape[2], device=noisy.device) >= end * (chance > _LEFT_OUT)
        return 1 - (ended & (chance < 2 * _LEFT_OUT)).float()

    def _in_bands(self, signals: Tensor) -> Tensor:
        parts = padded(torch.view_as_real(stft(signals, self.frame, self.hop)), _CELL_FRAMES, 2)
        bands = pad(parts, (0, 0, 0, 1))[:, :, :, _bins_by_band(parts, self.frame)].flatten(4)
        return bands.permute(0, 2, 3, 1, 4).unflatten(1, (-1, _CELL_FRAMES))

    def _from_bands(self, bands: Tensor, length: int) -> Tensor:
        parts = bands.flatten(1, 2).permute(0, 3, 1, 2, 4).unflatten(4, (-1, 2)).flatten(3, 4)
        parts = pad(parts[:, :, :, _places_of_bins(parts, self.frame)], (0, 0, 0, 1))
        parts = parts.narrow(2, 0, (length + self.hop - 1) // self.hop + 1)
        return istft(torch.view_as_complex(parts.contiguous()), self.frame, self.hop, length)


def _correction(network: nn.Module, both: Tensor) -> Tensor:
    """From the estimate s and the residual r, stacked, to -E (C + E)^-1 s + F (D + F)^-1 r.

    C and D are their correlations between the channels, and the diagonal E and F come from the network. Each term
    counts by the share of the channel that the others explain, so a channel that has nothing in common stays as it is.
    """
    identity, fixed = torch.eye(both.shape[-2], device=both.device), both.detach()
    covariance = _moving_mean((fixed @ fixed.mT).mean(3, keepdim=True), 2, _COVARIANCE_CELLS)
    power = (covariance * identity).sum(-1, keepdim=True) + _TINY
    scale = power.sqrt()
    correlation = covariance / (scale * scale.mT) + _RIDGE * identity
    # With P the inverse, what the other channels cannot explain of channel c is (P z)_c / P_cc.
    precision = _solved(correlation, identity, identity)
    own = (precision * identity).sum(-1, keepdim=True)
    unexplained, explained_share = precision / own @ (fixed / scale) * scale, 1 - 1 / (own * (1 + _RIDGE))
    now = torch.cat([fixed, unexplained]).square().sum(-1)
    lately = _moving_mean(now.flatten(2, 3), 2, _SMOOTHING).view(now.shape)
    usually = _moving_mean(now.mean(3, keepdim=True), 2, _COVARIANCE_CELLS)
    level = (usually[0] + 1e-3 * usually[1]).sum(3, keepdim=True) + _TINY
    features = log_power(torch.cat([now, lately, usually.expand_as(now)]) / level + 1e-6) + 1
    logarithms = network(features.permute(1, 2, 3, 5, 0, 4).flatten(4)).unflatten(4, (2, -1)).permute(4, 0, 1, 2, 5, 3)
    errors = (3 * logarithms - _first_trust(logarithms)).clamp(max=8).exp()[..., None]
    # Scaled to a unit diagonal, so that the conditioning does not depend on the errors.
    shrink = (1 + errors).rsqrt()
    system = (correlation + errors * identity) * shrink * shrink.mT
    excess = explained_share.clamp_min(0) * errors * shrink * scale * _solved(system, both * (shrink / scale), identity)
    return excess[1] - excess[0]


def _moving_mean(values: Tensor, axis: int, radius: int) -> Tensor:
    """What lies beyond the ends counts as zero."""
    wide = pad(values, (0, 0) * (values.ndim - 1 - axis) + (radius, radius))
    return wide.unfold(axis, 2 * radius + 1, 1).mean(-1)


def _solved(matrix: Tensor, right: Tensor, identity: Tensor) -> Tensor:
    """For a correlation matrix with its ridge. ONNX has no solver, so it gets the Newton-Schulz iteration."""
    if not torch.compiler.is_exporting():
        return torch.linalg.solve_ex(matrix, right.expand(*matrix.shape[:-1], -1)).result
    inverse = identity / len(identity)
    for _ in range(math.ceil(math.log2(len(identity) / _RIDGE)) + 4):
        inverse = inverse @ (2 * identity - matrix @ inverse)
    return inverse @ right


def _edges(frame: int) -> list[int]:
    """The lowest bands are narrow, since drift and the signal differ most there. The top bin is left as it is."""
    return [0, 1, 2, 4, *range(_BAND_BINS, frame // 2 + 1, _BAND_BINS)]


@Constant
def _bins_by_band(frame: int) -> Tensor:
    """(bands, bins). A narrow band is filled up with the number after the top bin."""
    rows = [[*range(low, high), *[frame // 2 + 1] * _BAND_BINS][:_BAND_BINS] for low, high in pairwise(_edges(frame))]
    return torch.tensor(rows)


@Constant
def _places_of_bins(frame: int) -> Tensor:
    return (_bins_by_band.make(frame).flatten() < frame // 2).nonzero()[:, 0]


@Constant
def _first_trust() -> Tensor:
    """An untrained network trusts the channels' own estimates, and takes the noise to be independent."""
    return torch.tensor([5.0, 7.0]).view(2, 1, 1, 1, 1, 1)
