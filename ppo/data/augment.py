"""Data augmentation of training crops, so that a few recordings stand for many. All channels of a crop change alike."""

import math
from dataclasses import replace

import torch
from torch import Generator, Tensor

from ppo.data.batch import Batch
from ppo.data.noise import uniform
from ppo.models.base import Pair
from ppo.models.level import rms

AUGMENTED_SHARE = 0.75
"""Of the batches. The rest keep what augmentation blurs, such as sharp edges and exact frequencies."""
SPEEDS = (1, 1, 3 / 4, 25 / 32, 27 / 32, 7 / 8, 15 / 16, 63 / 64, 35 / 32, 9 / 8, 5 / 4, 21 / 16)
"""Ratios of small primes, so that the FFT of a crop stays quick."""
_EQUALISER_SPREAD, _EQUALISER_TERMS, _EQUALISED_SHARE = 0.2, 6, 0.7
_NARROWED_SHARE = 0.15
_SHARED_SHARE = 0.2


def draw_length(length: int, generator: Generator) -> int | None:
    """For a batch to augment, the length to cut so that a random speed brings it to `length`. Else None."""
    chance, pick = torch.rand(2, generator=generator, device=generator.device).tolist()
    return round(SPEEDS[int(pick * len(SPEEDS))] * length) if chance < AUGMENTED_SHARE else None


def speed_perturbed(batch: Batch, length: int, generator: Generator, norm: str = "forward") -> Batch:
    """Resample the crops to `length`, which changes pitch and tempo, and invert the polarity of half of them.

    With the FFT's `norm` at "forward" a waveform keeps its height; at "ortho" a noise keeps its spectral density.
    """
    sign = uniform(-1, 1, (len(batch.signal), 1, 1), generator).sign()

    def moved(crops: Tensor) -> Tensor:
        if crops.shape[-1] == length:
            return sign * crops
        joined = torch.fft.irfft(torch.fft.rfft(crops - _ramp(crops), norm=norm), length, norm=norm)
        return sign * joined.add(
            _ramp(crops, length), alpha=(crops.shape[-1] / length) ** 0.5 if norm == "ortho" else 1
        )

    return replace(
        batch,
        signal=moved(batch.signal),
        other=None if batch.other is None else moved(batch.other),
        offset=None if batch.offset is None else sign * batch.offset,
    )


def equalised(batch: Batch, generator: Generator) -> Batch:
    """Pass most crops through a filter whose gain and phase are smooth and random over the top eight octaves."""
    signal, device = batch.signal, batch.signal.device
    octaves = (2 * torch.fft.rfftfreq(signal.shape[-1], device=device)).clamp_min(2**-8).log2()
    curves = torch.cos(torch.arange(1, _EQUALISER_TERMS + 1, device=device)[:, None] * octaves * (math.pi / 8))
    heights = torch.randn((2, len(signal), 1, _EQUALISER_TERMS), generator=generator, device=device)
    chosen = uniform(0, 1, (len(signal), 1, 1), generator) < _EQUALISED_SHARE
    log_gain, phase = (heights * _EQUALISER_SPREAD * chosen) @ curves
    response = torch.polar(log_gain.exp(), phase)
    ramp = _ramp(signal)
    filtered = torch.fft.irfft(torch.fft.rfft(signal - ramp) * response, signal.shape[-1]).addcmul(
        ramp, response[..., :1].real
    )
    before, after = (torch.linalg.vector_norm(side, dim=(1, 2), keepdim=True) for side in (signal, filtered))
    gain = before / after.clamp_min(1e-12)
    offset = None if batch.offset is None else batch.offset * gain * response[..., :1].real
    return replace(batch, signal=filtered * gain, offset=offset)


def _ramp(crops: Tensor, length: int | None = None) -> Tensor:
    """The line from each crop's first sample to its last, around zero, at this length.

    An FFT joins a crop's two ends. Without this line they would meet in a jump, whose ringing would teach the model
    that signals do so at their ends.
    """
    return (crops[..., -1:] - crops[..., :1]) * torch.linspace(
        -0.5, 0.5, length or crops.shape[-1], device=crops.device
    )


def sometimes_quiet(pair: Pair, generator: Generator, gradually: bool) -> Pair:
    """Turn the noise down by up to 60 dB, or off, in a few crops: a filter must learn to leave clean input alone.

    Noise that also changes the gain is not turned down `gradually`, since the gain could then not be known.
    """
    noisy, clean = pair
    chance = uniform(0, 12, (len(noisy), 1, 1), generator).clamp_max(1)
    return clean.lerp(noisy, 1000 ** (chance - 1) if gradually else (chance > 0.4).float()), clean


def with_hard_cases(pair: Pair, share: float, generator: Generator) -> Pair:
    """This share of the crops lose their signal over a stretch or altogether, so that a filter learns to make none up.

    Others lose their upper band, noise included, as a recording at a lower rate does on its way to the filter's.
    """
    noisy, clean = pair
    length, device = noisy.shape[-1], noisy.device
    silenced, narrowed, middle, span, edge = uniform(0, 1, (5, len(noisy), 1, 1), generator)
    distance = (torch.linspace(0, 1, length, device=device) - middle).abs()
    lost = clean * ((0.15 + span - distance) * 50).clamp(0, 1) * (silenced < share)
    both = torch.stack([noisy - lost, clean - lost])
    response = ((0.125 + 0.375 * edge - torch.fft.rfftfreq(length, device=device)) * 100).clamp(0, 1)
    ramp = _ramp(both)
    narrow = torch.fft.irfft(torch.fft.rfft(both - ramp) * response, length) + ramp
    noisy, clean = narrow.where(narrowed < _NARROWED_SHARE, both)
    return noisy, clean


def sometimes_shared(pair: Pair, generator: Generator) -> Pair:
    """In some crops the channels share their noise, partly or wholly, as they do hum or a moving reference."""
    noisy, clean = pair
    noise = noisy - clean
    level = rms(noise)
    chance = uniform(0, 1 / _SHARED_SHARE, (len(noise), 1, 1), generator)
    angle = (1.25 * (1 - chance)).clamp(0, 1) * (math.pi / 2)
    common = (noise / level)[:, :1] * level * uniform(-1, 3, level.shape, generator).sign()
    blend = angle.cos() * noise + angle.sin() * common
    return clean + blend * (level / rms(blend)), clean
