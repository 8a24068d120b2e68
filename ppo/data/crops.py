"""Noisy crops from anywhere in the training recordings, for models that take any length."""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from ppo.data.noise import Batch, Noise
from ppo.data.variety import SPEEDS, recoloured, respeeded, sometimes_quiet
from ppo.models.base import Pair

_VARIED = 0.75
"""The share of batches. The rest keep what variation blurs, such as sharp edges and exact frequencies."""


class Crops:
    def __init__(self, windows: Batch, stretches: list[slice], length: int, noise: Noise) -> None:
        """Crops are varied where the stretches have room for that."""
        self.windows, self.length, self.noise = windows, length, noise
        self.window = windows.signal.shape[1]
        edges = torch.tensor([(run.start, run.stop) for run in stretches], device=windows.signal.device) * self.window
        self.first, self.size = edges[:, 0], edges[:, 1] - edges[:, 0]
        self.roomy = float(self.size[self.size >= max(SPEEDS) * length].sum() / self.size.sum()) > 0.5

    def draw(self, count: int, generator: Generator) -> Pair:
        spec = self.noise.spec
        chance, pick, noise_chance, noise_pick = torch.rand(4, generator=generator, device=generator.device).tolist()
        varied = self.roomy and chance < _VARIED
        batch = self._batch(count, self._length(pick) if varied else self.length, generator)
        if varied:
            batch = respeeded(batch, self.length, generator)
        if varied and batch.other is None and batch.spectrum is None:
            batch = replace(batch, signal=recoloured(batch.signal, generator))
        if spec.kind == "recorded" and noise_chance < _VARIED:  # a few minutes of noise are soon learnt by heart
            silence = Batch(batch.signal.new_zeros(count, self._length(noise_pick)), batch.level)
            noise = respeeded(replace(silence, signal=self.noise(silence, generator)[0]), self.length, generator)
            pair = batch.signal + recoloured(noise.signal, generator), batch.signal
        else:
            pair = self.noise(batch, generator)
        return pair if spec.kind == "noisy-only" else sometimes_quiet(pair, generator, spec.snr_db is not None)

    def _length(self, pick: float) -> int:
        return round(SPEEDS[int(pick * len(SPEEDS))] * self.length)

    def _batch(self, count: int, length: int, generator: Generator) -> Batch:
        starts = self._starts(count, length, generator)
        rows = starts // self.window
        other = None if self.windows.other is None else _cut(self.windows.other, starts, length)
        if self.noise.spec.kind == "shuffle":
            other = _cut(self.windows.signal, self._starts(count, length, generator), length)
        spectrum = None if self.windows.spectrum is None else self.windows.spectrum[rows]
        return Batch(_cut(self.windows.signal, starts, length), self.windows.level[rows], other, spectrum)

    def _starts(self, count: int, length: int, generator: Generator) -> Tensor:
        pick, place = torch.rand((2, count), generator=generator, device=generator.device, dtype=torch.float64)
        chances = (self.size * (self.size >= length)).double().cumsum(0)
        stretch = torch.searchsorted(chances, pick * chances[-1], right=True)
        return self.first[stretch] + (place * (self.size[stretch] - length + 1)).long()


def _cut(windows: Tensor, starts: Tensor, length: int) -> Tensor:
    return windows.view(-1).unfold(0, length, 1)[starts]
