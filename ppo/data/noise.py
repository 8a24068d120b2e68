"""The table of noises. Each turns a batch of stored signal into a pair: the model's input and its target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import signature

import torch
from torch import Generator, Tensor
from torch.nn.functional import interpolate

from ppo.errors import PpoError
from ppo.models.base import Pair
from ppo.plugins import is_plugin, load_plugin
from ppo.study import NoiseSpec

RECORRUPTION = 0.5
"""How much noise `noisy-only` adds, in units of the noise already there."""


@dataclass(frozen=True)
class Batch:
    signal: Tensor
    """(batch, time), in scaled units."""
    level: Tensor
    """(batch, 1): the standard deviation of each row's whole recording, which an SNR refers to."""
    other: Tensor | None = None
    """For `shuffle`, other signal of the same split; for `pairs`, the noisy twin."""
    spectrum: Tensor | None = None
    """For `noisy-only`: (batch, bins), the power of the noise that is in the signal."""
    turn: int | None = None
    """In a frozen set, the count of rows before these. None in training."""


@dataclass(frozen=True)
class Noise:
    spec: NoiseSpec
    rate_hz: float | None = None
    clips: list[Tensor] = field(default_factory=list)
    """For `recorded`: this split's part of each noise recording, with unit variance."""

    def __call__(self, batch: Batch, generator: Generator) -> Pair:
        signal, kind = batch.signal, self.spec.kind
        if kind in CORRUPTIONS:
            return CORRUPTIONS[kind](batch, generator, **self.spec.options)
        if is_plugin(kind):
            noisy = load_plugin(kind)(signal.clone(), generator, **self.spec.options)
            if not isinstance(noisy, Tensor) or noisy.shape != signal.shape or not noisy.isfinite().all():
                raise PpoError(f"{kind} must return a finite tensor shaped like the clean signal")
            if not self.spec.snr_db:
                return noisy.float(), signal
            noise = _unit(noisy.float() - signal)
        else:
            noise = ADDITIVE[kind](self, batch, generator, **self.spec.options)
        assert self.spec.snr_db
        low, high = self.spec.snr_db
        if batch.turn is None:
            snr_db = uniform(low, high, (len(signal), 1), generator)
        else:  # steps of the golden ratio cover the range evenly, however few the recordings
            snr_db = low + (high - low) * (0.5 + 0.618034 * (batch.turn + torch.arange(len(signal)))[:, None]).frac()
        return torch.addcmul(signal, noise, batch.level * 10 ** (-snr_db / 20)), signal

    def check(self) -> None:
        """Refuse what would otherwise fail only after the data is read."""
        kind = self.spec.kind
        draw = CORRUPTIONS.get(kind) or ADDITIVE.get(kind) or load_plugin(kind)
        try:
            signature(draw).bind(*[None] * (3 if kind in ADDITIVE else 2), **self.spec.options)
            if kind in ("hum", "impulses"):
                self(Batch(torch.zeros(1, 16), torch.ones(1, 1)), Generator())
        except TypeError as error:
            raise PpoError(f"the options of noise {kind}: {error}") from error


def _clean(batch: Batch, generator: Generator) -> Pair:
    return batch.signal, batch.signal


def _shuffle(batch: Batch, generator: Generator) -> Pair:
    assert batch.other is not None
    return batch.signal + batch.other, batch.signal


def _outliers(batch: Batch, generator: Generator) -> Pair:
    return uniform(1, 2, batch.signal.shape, generator).mul_(batch.signal), batch.signal


def _pairs(batch: Batch, generator: Generator) -> Pair:
    assert batch.other is not None
    return batch.other, batch.signal


def _recorrupted(batch: Batch, generator: Generator) -> Pair:
    """y + az and y - z/a, with z drawn like the noise in y, hold uncorrelated noise.

    So for Gaussian noise the error against the second is the error against the clean signal, plus a constant.
    """
    assert batch.spectrum is not None
    fresh = shaped(batch.signal, on_bins(batch.spectrum, batch.signal.shape[1]), generator)
    return batch.signal + RECORRUPTION * fresh, batch.signal - fresh / RECORRUPTION


def as_recorded(noisy: Tensor, target: Tensor) -> Tensor:
    """The recording that a `noisy-only` pair was made from."""
    return (noisy + RECORRUPTION**2 * target) / (1 + RECORRUPTION**2)


def _white(noise: Noise, batch: Batch, generator: Generator) -> Tensor:
    return torch.randn(batch.signal.shape, generator=generator, device=generator.device)


def _coloured(exponent: float) -> Callable[..., Tensor]:
    def draw(noise: Noise, batch: Batch, generator: Generator) -> Tensor:
        # Flat below one cycle in 1,024 samples, so that a short crop and a long recording get the same noise.
        power = torch.fft.rfftfreq(batch.signal.shape[-1], device=generator.device).clamp_min(2**-10) ** exponent
        return shaped(batch.signal, power / power.mean(), generator)

    return draw


def _hum(noise: Noise, batch: Batch, generator: Generator, hz: float = 0.0, harmonics: int = 5) -> Tensor:
    """Mains at `hz`, or at 50 or 60 Hz by chance, a little off its frequency, with harmonics of random strength."""
    if not noise.rate_hz or not 0 < (hz or 60) < noise.rate_hz / 2 or not 1 <= harmonics <= 100:
        raise PpoError(f"hum at {hz or 60:g} Hz needs a rate of more than twice that, and 1 to 100 harmonics")
    rows, length = batch.signal.shape
    mains = hz or 50 + 10 * uniform(0, 1, (rows, 1), generator).round()
    cycles = (mains * uniform(0.998, 1.002, (rows, 1), generator) / noise.rate_hz).double()
    turns = (cycles * torch.arange(length, device=generator.device)).frac().float()
    total, power = torch.zeros_like(turns), torch.zeros_like(turns[:, :1])
    for order in range(1, int(harmonics) + 1):
        height = uniform(float(order == 1), 1, (rows, 1), generator) / order * (order * cycles < 0.5)
        total += height * torch.sin(2 * math.pi * (order * turns + uniform(0, 1, (rows, 1), generator)))
        power += height**2 / 2
    return total / power.sqrt()


def _impulses(noise: Noise, batch: Batch, generator: Generator, density: float = 0.005) -> Tensor:
    """Gaussian spikes on a share `density` of the samples."""
    if not 0 < density <= 1:
        raise PpoError(f"the density of impulses must be above 0 and at most 1, not {density}")
    struck = uniform(0, 1, batch.signal.shape, generator) < density
    return _white(noise, batch, generator) * struck / math.sqrt(density)


def _recorded(noise: Noise, batch: Batch, generator: Generator) -> Tensor:
    rows, length = batch.signal.shape
    draws = torch.randint(2**31 - 1, (rows, 3), generator=generator, device=generator.device).tolist()
    drawn = []
    for row, (choice, start, sign) in enumerate(draws):
        # A frozen set may have few recordings, so there the clips take turns.
        clip = noise.clips[(choice if batch.turn is None else batch.turn + row) % len(noise.clips)]
        if len(clip) < length:  # mirrored, since a plain repeat would click at each join
            clip = torch.cat([clip, clip.flip(0)]).repeat(length // len(clip) + 1)
        start %= len(clip) - length + 1
        drawn.append(clip[start : start + length] * (1 if sign % 2 else -1))
    return torch.stack(drawn) if batch.turn is None else _unit(torch.stack(drawn))


def uniform(low: float, high: float, shape: tuple[int, ...], generator: Generator) -> Tensor:
    return torch.empty(shape, device=generator.device).uniform_(low, high, generator=generator)


def shaped(like: Tensor, power: Tensor, generator: Generator) -> Tensor:
    white = torch.randn(like.shape, generator=generator, device=generator.device)
    return torch.fft.irfft(torch.fft.rfft(white) * power.sqrt(), like.shape[-1])


def on_bins(spectrum: Tensor, length: int) -> Tensor:
    """(batch, any) to the bins of an FFT of this length."""
    return interpolate(spectrum[:, None], length // 2 + 1, mode="linear", align_corners=True)[:, 0]


def _unit(noise: Tensor) -> Tensor:
    return (noise - noise.mean(-1, keepdim=True)) / noise.std(-1, keepdim=True).clamp_min(1e-12)


CORRUPTIONS: dict[str, Callable[..., Pair]] = {
    "clean": _clean,
    "shuffle": _shuffle,
    "outliers": _outliers,
    "pairs": _pairs,
    "noisy-only": _recorrupted,
}

ADDITIVE: dict[str, Callable[..., Tensor]] = {
    "white": _white,
    "pink": _coloured(-1),
    "brown": _coloured(-2),
    "blue": _coloured(1),
    "hum": _hum,
    "impulses": _impulses,
    "recorded": _recorded,
}
"""These give noise of unit variance, which is then set to the SNR."""
