"""One pass of analysis, weights and synthesis, in the STFT or on the samples themselves.

A pass sees the noisy signal and the estimate so far, both against the local level. With `deep`, gradients also flow
through those features.
"""

from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from ppo.bases.stft import stft
from ppo.models.adaptive.network import Shape, WeightNetwork

LEVEL_CELLS = 16
"""The local level is the mean power within this many cells to each side."""
_FLOOR = 1e-7
_GENTLY = 0.3
"""Scales logarithms to about unit range, and makes the unbounded weights move slowly."""


@dataclass(frozen=True)
class LocalLevel:
    inverse: Tensor
    """(batch, cells): one over the power."""
    cell: int

    @classmethod
    def of(cls, signal: Tensor, cell: int) -> "LocalLevel":
        power = pad(signal, (0, -signal.shape[1] % cell)).square().unflatten(1, (-1, cell)).mean(2)
        width = 2 * LEVEL_CELLS + 1
        around = [avg_pool1d(pad(v, (LEVEL_CELLS, LEVEL_CELLS)), width, 1) for v in (power, torch.ones_like(power))]
        return cls(around[1] / (around[0] + 1e-16), cell)

    def after(self, start: int) -> "LocalLevel":
        """For the signal without its first samples, a whole number of cells."""
        return LocalLevel(self.inverse[:, start // self.cell :], self.cell)

    def at(self, count: int, hop: int) -> Tensor:
        """At samples 0, hop, 2 hop, ..., where the frames have their middles."""
        cells = torch.arange(count, device=self.inverse.device) * hop // self.cell
        return self.inverse[:, cells.clamp(max=self.inverse.shape[1] - 1)]


class SpectralPass(nn.Module):
    """Gives a X + (1 - a + b) S from the coefficients X of the signal and S of the estimate; a is in [0, 1]."""

    def __init__(self, shape: Shape, first: bool, spare_weight: bool) -> None:
        super().__init__()
        self.shape = shape
        features = (1 if first else 4 + shape.phase) + 2 * shape.phase
        self.network = WeightNetwork(shape, features, (2 - first) * (1 + shape.phase) + spare_weight)

    def forward(self, signal: Tensor, estimate: Tensor | None, level: LocalLevel, deep: bool) -> tuple[Tensor, Tensor]:
        """The new estimate's coefficients, and the logit of the spare weight."""
        x = self._analysis(signal)
        s = None if estimate is None else self._analysis(estimate)
        with nullcontext() if deep else torch.no_grad():
            features = self._features(x, s, level.at(x[0].shape[1], self.shape.hop)[..., None].sqrt())
        logits = self.network(features)
        keep = logits[0].sigmoid()
        if s is None:
            parts = [keep * part for part in x]
        else:
            parts = [
                torch.addcmul(old.lerp(new, keep), logits[1], old, value=_GENTLY) for old, new in zip(s, x, strict=True)
            ]
        if self.shape.phase:
            sources = [x] if s is None else [x, s]
            for (real, imaginary), turn in zip(sources, logits[len(sources) :], strict=False):
                parts = [parts[0].addcmul(turn, imaginary, value=-_GENTLY), parts[1].addcmul(turn, real, value=_GENTLY)]
        return torch.complex(*parts), logits[-1]

    def _analysis(self, signal: Tensor) -> tuple[Tensor, ...]:
        """Real and imaginary parts apart: arithmetic on them is vectorised, which mixing real with complex is not."""
        return torch.view_as_real(stft(signal, self.shape.frame, self.shape.hop)).movedim(3, 0).contiguous().unbind()

    def _features(self, x: tuple[Tensor, ...], s: tuple[Tensor, ...] | None, gain: Tensor) -> list[Tensor]:
        x_real, x_imag = real, imag = [part[..., :-1] * gain for part in x]
        x_power = power = _power(real, imag)
        features = [_decades(power)]
        if s is not None:
            real, imag = [part[..., :-1] * gain for part in s]
            power = _power(real, imag)
            mean = (x_power + power).mul_(0.5)
            agreement = torch.addcmul(x_real * real, x_imag, imag) / mean
            features += [_decades(power), _decades(_power(x_real - real, x_imag - imag)), agreement]
            if self.shape.phase:
                features.append(torch.addcmul(x_real * imag, x_imag, real, value=-1) / mean)
        if self.shape.phase:
            compression = (power + 0.01).rsqrt().sqrt()
            features += [real * compression, imag * compression]
        return features


class SamplePass(nn.Module):
    """Weights each sample against the estimate. Clicks, and noise that grows with the signal, are sparse here."""

    def __init__(self, channels: int = 8) -> None:
        super().__init__()
        self.inner = nn.Parameter(torch.randn(channels, 4) / 2)
        self.inner_offset = nn.Parameter(torch.randn(channels, 1) * _GENTLY)
        self.outer = nn.Parameter(torch.zeros(2, channels))
        self.outer_offset = nn.Parameter(torch.zeros(2, 1))

    def forward(self, signal: Tensor, estimate: Tensor, level: LocalLevel, deep: bool) -> Tensor:
        """The signal for later passes to work on."""
        gain = level.inverse.sqrt().repeat_interleave(level.cell, 1)[:, : signal.shape[1]]
        x, s = signal * gain, estimate * gain
        powers = torch.stack([x, s, x - s]).square().add_(1e-3)
        features = torch.cat([_decades(powers), (2 * x * s / (powers[0] + powers[1]))[None]]).flatten(1)
        hidden = torch.addmm(self.inner_offset, self.inner, features if deep else features.detach()).relu_()
        trust, scale = torch.addmm(self.outer_offset, self.outer, hidden).view(2, *signal.shape)
        return torch.addcmul(signal.lerp(estimate, trust), scale, signal, value=_GENTLY)


def _power(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.addcmul(real * real, imaginary, imaginary).add_(_FLOOR)


def _decades(power: Tensor) -> Tensor:
    return power.log().add_(2).mul_(_GENTLY)
