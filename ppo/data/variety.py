"""Vary the training crops, so that a few recordings stand for many: other pitches, tempos, timbres and waveforms."""

import math
from dataclasses import replace

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from ppo.data.noise import Batch, on_bins, shaped, uniform
from ppo.models.base import Pair

SPEEDS = (1, 1, 3 / 4, 25 / 32, 27 / 32, 7 / 8, 15 / 16, 63 / 64, 35 / 32, 9 / 8, 5 / 4, 21 / 16)
"""Ratios of small primes, so that the FFT of a crop stays quick."""
_COLOURING = 0.2
_TERMS = 6


def respeeded(batch: Batch, length: int, generator: Generator) -> Batch:
    """Squeeze or stretch the rows to `length`, and turn half of them upside down."""
    sign = uniform(-1, 1, (len(batch.signal), 1), generator).sign()
    ratio = batch.signal.shape[1] / length

    def moved(rows: Tensor, norm: str) -> Tensor:
        return sign * (rows if ratio == 1 else torch.fft.irfft(torch.fft.rfft(rows, norm=norm), length, norm=norm))

    if batch.spectrum is None:
        other = None if batch.other is None else moved(batch.other, "forward")
        return replace(batch, signal=moved(batch.signal, "forward"), other=other)
    # The noise within moves too. Its density is kept, and a band that slowing down empties is filled again.
    before, after = on_bins(batch.spectrum, length), on_bins(batch.spectrum, batch.signal.shape[1])
    after = pad(after, (0, before.shape[1] - after.shape[1]))
    signal = moved(batch.signal, "ortho")
    signal += shaped(signal, (before - after).relu(), generator)
    return replace(batch, signal=signal, spectrum=before.maximum(after))


def recoloured(signal: Tensor, generator: Generator) -> Tensor:
    """Pass most rows through a filter whose gain and phase are smooth and random over the top eight octaves."""
    rows, length = signal.shape
    octaves = (2 * torch.fft.rfftfreq(length, device=signal.device)).clamp_min(2**-8).log2()
    curves = torch.cos(torch.arange(1, _TERMS + 1, device=signal.device)[:, None] * octaves * (math.pi / 8))
    heights = torch.randn((2, rows, _TERMS), generator=generator, device=signal.device)
    gain, phase = (heights * _COLOURING * (uniform(0, 1, (rows, 1), generator) < 0.7)) @ curves
    coloured = torch.fft.irfft(torch.fft.rfft(signal) * torch.polar(gain.exp(), phase), length)
    return coloured * (signal.norm(dim=1, keepdim=True) / coloured.norm(dim=1, keepdim=True).clamp_min(1e-12))


def sometimes_quiet(pair: Pair, generator: Generator, gradually: bool) -> Pair:
    """Turn the noise down by up to 60 dB, or off, in a few rows: a filter must learn to leave clean input alone.

    Noise that also changes the gain is not turned down gradually, since the gain could then not be known.
    """
    noisy, clean = pair
    chance = uniform(0, 12, (len(noisy), 1), generator).clamp_max(1)
    return clean.lerp(noisy, 1000 ** (chance - 1) if gradually else (chance > 0.4).float()), clean
