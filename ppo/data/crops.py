"""Noisy crops from anywhere in the training recordings, for models that take any length."""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from ppo.data.noise import Batch, Noise
from ppo.data.variety import SPEEDS, recoloured, respeeded, sometimes_quiet
from ppo.models.base import Pair


class Crops:
    def __init__(self, windows: Batch, stretches: list[slice], length: int, noise: Noise) -> None:
        """Crops are varied where the stretches have room for that, so never under a scaler fitted by position."""
        self.windows, self.length, self.noise = windows, length, noise
        self.window = windows.signal.shape[1]
        edges = torch.tensor([(run.start, run.stop) for run in stretches], device=windows.signal.device) * self.window
        self.first, self.size = edges[:, 0], edges[:, 1] - edges[:, 0]
        roomy = float(self.size[self.size >= max(SPEEDS) * length].sum() / self.size.sum()) > 0.5
        self.lengths = [round(speed * length) for speed in SPEEDS] if roomy else [length]

    def draw(self, count: int, generator: Generator) -> Pair:
        kind, varied = self.noise.spec.kind, len(self.lengths) > 1
        length = self.lengths[int(torch.randint(len(self.lengths), (), generator=generator, device=generator.device))]
        starts = self._starts(count, length, generator)
        rows = starts // self.window
        other = None if self.windows.other is None else _cut(self.windows.other, starts, length)
        if kind == "shuffle":
            other = _cut(self.windows.signal, self._starts(count, length, generator), length)
        spectrum = None if self.windows.spectrum is None else self.windows.spectrum[rows]
        batch = Batch(_cut(self.windows.signal, starts, length), self.windows.level[rows], other, spectrum)
        if varied:
            batch = respeeded(batch, self.length, generator)
        if varied and other is None and spectrum is None:
            batch = replace(batch, signal=recoloured(batch.signal, generator))
        pair = self.noise(batch, generator)
        return pair if kind == "noisy-only" else sometimes_quiet(pair, generator)

    def _starts(self, count: int, length: int, generator: Generator) -> Tensor:
        pick, place = torch.rand((2, count), generator=generator, device=generator.device, dtype=torch.float64)
        chances = (self.size * (self.size >= length)).double().cumsum(0)
        stretch = torch.searchsorted(chances, pick * chances[-1], right=True)
        return self.first[stretch] + (place * (self.size[stretch] - length + 1)).long()


def _cut(windows: Tensor, starts: Tensor, length: int) -> Tensor:
    return windows.view(-1).unfold(0, length, 1)[starts]
