"""One stage of the default model: a mask on the STFT, or on the samples themselves. docs/model.md has the equations.

A stage sees the noisy signal and the estimate so far, both divided by the local level. Signals are (rows, time).
"""

from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from ppo.bases.stft import ShortTimeFourier
from ppo.models.adaptive.layers import log_power
from ppo.models.adaptive.network import MaskNetwork, StageConfig
from ppo.models.adaptive.repeats import repeated
from ppo.models.chunks import padded

LEVEL_CELLS = 16
"""The local level is the mean power within this many cells to each side."""
_POWER_FLOOR = 1e-7
_UNBOUNDED_SCALE = 0.3
"""The factor on the outputs that pass no sigmoid, so that they move no faster in training than the mask does."""
_BIAS_SPREAD = 0.3
_DAMPED_POWER = 8
"""The relative power from which a bounded stage damps its outputs."""
_REPEATS = ["power of the repeats", "real part of the repeats", "imaginary part of the repeats"]

Parts = tuple[Tensor, ...]
"""The real and the imaginary part. Arithmetic on them is vectorised, which mixing real with complex tensors is not."""


@dataclass(frozen=True)
class LocalLevel:
    """A moving average of the power, in cells of `cell` samples. It makes the model's output scale with its input."""

    inverse_power: Tensor
    """(rows, cells)."""
    cell: int

    @classmethod
    def of(cls, signal: Tensor, cell: int) -> "LocalLevel":
        power = padded(signal, cell).square().unflatten(1, (-1, cell)).mean(2)
        total, count = (
            avg_pool1d(pad(values, (LEVEL_CELLS, LEVEL_CELLS)), 2 * LEVEL_CELLS + 1, 1)
            for values in (power, torch.ones_like(power))
        )
        return cls(count / (total + 1e-16), cell)

    def after(self, start: int) -> "LocalLevel":
        """For the signal without its first `start` samples, a whole number of cells."""
        return LocalLevel(self.inverse_power[:, start // self.cell :], self.cell)

    def gain(self, count: int, hop: int) -> Tensor:
        """One over the local RMS at samples 0, hop, 2 hop, ..., where the frames have their middles: (rows, count)."""
        cells = torch.arange(count, device=self.inverse_power.device) * hop // self.cell
        return self.inverse_power[:, cells.clamp(max=self.inverse_power.shape[1] - 1)].sqrt()


class SpectralStage(nn.Module):
    """From the STFT X of the noisy signal and S of the estimate so far to that of a new estimate:

        S' = m X + (1 - m + r) S + i (p X + q S) + g H

    The network gives the mask m in [0, 1] and the unbounded r, p and q for each coefficient. The first stage has no S,
    and only a stage with `phase` has p and q. With `real_mask` it also gives a plain mask in [0, 1] for X alone.
    In a stage with `repeats`, H is the change that the signal's repetitions suggest, and g its gain.
    A `bounded` stage damps r, p and q on large coefficients, so that its error does not grow with the SNR.
    """

    def __init__(self, config: StageConfig, first: bool, real_mask: bool, bounded: bool) -> None:
        super().__init__()
        self.bounded = bounded
        self.config, self.basis = config, ShortTimeFourier(frame=config.frame)
        self.features = ["noisy power"]
        self.outputs = ["mask"]
        if not first:
            self.features += ["estimate power", "residual power", "cosine of the phase difference"]
            self.outputs += ["estimate gain"]
        if config.phase:
            self.features += ["real", "imaginary"] if first else ["sine of the phase difference", "real", "imaginary"]
            self.outputs += ["noisy turn"] if first else ["noisy turn", "estimate turn"]
        if config.repeats:
            self.features += _REPEATS
            self.outputs += ["repeats"]
        if real_mask:
            self.outputs += ["real mask"]
        self.network = MaskNetwork(config, len(self.features), len(self.outputs))

    def forward(
        self, signal: Tensor, estimate: Tensor | None, level: LocalLevel, through_features: bool
    ) -> tuple[Tensor, Tensor]:
        """The new estimate's coefficients and the logit of the real mask, each (rows, frames, bins).

        `through_features` says whether gradients also flow back through the network's inputs.
        """
        x = self._analysis(signal)
        s = None if estimate is None else self._analysis(estimate)
        gain = level.gain(x[0].shape[1], self.config.hop)[..., None]
        with nullcontext() if through_features else torch.no_grad():
            features = self._features(x, s, gain)
        hint = None
        if self.config.repeats and estimate is not None:
            with torch.autocast(signal.device.type, enabled=False):
                hint = self._analysis(repeated(estimate, self.config.repeats) - estimate.detach())
                features |= dict(zip(_REPEATS, _described(hint, gain), strict=True))
        outputs = dict(zip(self.outputs, self.network([features[name] for name in self.features]), strict=True))
        if self.bounded:
            damping = torch.cat([features["damping"], features["damping"][..., -1:]], 2)
            outputs |= {name: output * damping for name, output in outputs.items() if "mask" not in name}
        mask = outputs["mask"].sigmoid()
        if s is None:
            real, imaginary = (mask * part for part in x)
        else:
            real, imaginary = (
                torch.addcmul(old.lerp(new, mask), outputs["estimate gain"], old, value=_UNBOUNDED_SCALE)
                for old, new in zip(s, x, strict=True)
            )
        if hint:
            share = (outputs["repeats"] - 1).sigmoid()
            real, imaginary = real.addcmul(share, hint[0]), imaginary.addcmul(share, hint[1])
        for name, source in (("noisy turn", x), ("estimate turn", s)):
            if source and name in outputs:
                real = real.addcmul(outputs[name], source[1], value=-_UNBOUNDED_SCALE)
                imaginary = imaginary.addcmul(outputs[name], source[0], value=_UNBOUNDED_SCALE)
        return torch.complex(real, imaginary), outputs.get("real mask", outputs["mask"])

    def _analysis(self, signal: Tensor) -> Parts:
        return _parts(self.basis.transform(signal))

    def _features(self, x: Parts, s: Parts | None, gain: Tensor) -> dict[str, Tensor]:
        """The network's inputs by name, without the top bin. "real" and "imaginary" are of S where there is one."""
        x_real, x_imag = real, imag = [part[..., :-1] * gain for part in x]
        x_power = power = _power(real, imag)
        features = {"noisy power": log_power(power)}
        if s is not None:
            real, imag = [part[..., :-1] * gain for part in s]
            power = _power(real, imag)
            mean_power = (x_power + power).mul_(0.5)
            features["estimate power"] = log_power(power)
            features["residual power"] = log_power(_power(x_real - real, x_imag - imag))
            features["cosine of the phase difference"] = torch.addcmul(x_real * real, x_imag, imag) / mean_power
            if self.config.phase:
                cross = torch.addcmul(x_real * imag, x_imag, real, value=-1)
                features["sine of the phase difference"] = cross / mean_power
        if self.bounded:
            features["damping"] = (power / _DAMPED_POWER + 1).rsqrt()
        if self.config.phase:
            compression = (power + 0.01).rsqrt()
            # It leaves the square root of the magnitude or, where that is damped, a constant.
            compression = (compression * features["damping"] if self.bounded else compression).sqrt()
            features |= {"real": real * compression, "imaginary": imag * compression}
        return features


class SampleStage(nn.Module):
    """x' = (1 - t + g) x + t s on each sample x and its estimate s, with t and g from a two-layer perceptron.

    Clicks, and noise that grows with the signal, are sparse in time and spread over the STFT. Later stages get x'.
    """

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        self.inner = nn.Parameter(torch.randn(width, 4) / 2)
        self.inner_bias = nn.Parameter(torch.randn(width, 1) * _BIAS_SPREAD)
        self.outer = nn.Parameter(torch.zeros(2, width))
        self.outer_bias = nn.Parameter(torch.zeros(2, 1))

    def forward(self, signal: Tensor, estimate: Tensor, level: LocalLevel, through_features: bool) -> Tensor:
        gain = level.inverse_power.sqrt().repeat_interleave(level.cell, 1).narrow(1, 0, signal.shape[1])
        x, s = signal * gain, estimate * gain
        powers = torch.stack([x, s, x - s]).square().add_(1e-3)
        agreement = 2 * x * s / (powers[0] + powers[1])
        features = torch.cat([log_power(powers), agreement[None]]).flatten(1)
        with torch.autocast(signal.device.type, enabled=False):  # It is too narrow to gain from 16 bits.
            hidden = torch.addmm(self.inner_bias, self.inner, features if through_features else features.detach())
            trust, scale = torch.addmm(self.outer_bias, self.outer, hidden.relu_()).view(2, *signal.shape)
        return torch.addcmul(signal.lerp(estimate, trust), scale, signal, value=_UNBOUNDED_SCALE)


def _parts(coefficients: Tensor) -> Parts:
    return torch.view_as_real(coefficients).movedim(3, 0).contiguous().unbind()


def _described(hint: Parts, gain: Tensor) -> list[Tensor]:
    """Its power and its compressed parts, without the top bin. It is small, and so is magnified."""
    real, imaginary = (part.detach()[..., :-1] * (4 * gain) for part in hint)
    power = _power(real, imaginary)
    compression = (power + 0.01).rsqrt().sqrt()
    return [log_power(power), real * compression, imaginary * compression]


def _power(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.addcmul(real * real, imaginary, imaginary).add_(_POWER_FLOOR)
