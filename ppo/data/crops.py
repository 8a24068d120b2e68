"""Crops from anywhere in the training recordings, for models that take any length."""

import torch
from torch import Generator, Tensor

from ppo.data.noise import Batch
from ppo.study import NoiseSpec


class Crops:
    def __init__(self, windows: Batch, stretches: list[slice], length: int, noise: NoiseSpec) -> None:
        self.windows, self.length, self.partners = windows, length, noise.kind == "shuffle"
        self.window = windows.signal.shape[1]
        edges = torch.tensor([(run.start, run.stop) for run in stretches], device=windows.signal.device) * self.window
        self.first, self.size = edges[:, 0], edges[:, 1] - edges[:, 0]
        self.chances = (self.size * (self.size >= min(length, int(self.size.max())))).double().cumsum(0)

    def draw(self, count: int, generator: Generator) -> Batch:
        starts = self._starts(count, generator)
        rows = starts // self.window
        other = None if self.windows.other is None else self._cut(self.windows.other, starts)
        if self.partners:
            other = self._cut(self.windows.signal, self._starts(count, generator))
        spectrum = None if self.windows.spectrum is None else self.windows.spectrum[rows]
        return Batch(self._cut(self.windows.signal, starts), self.windows.level[rows], other, spectrum)

    def _starts(self, count: int, generator: Generator) -> Tensor:
        pick, place = torch.rand((2, count), generator=generator, device=generator.device, dtype=torch.float64)
        stretch = torch.searchsorted(self.chances, pick * self.chances[-1], right=True)
        return self.first[stretch] + (place * (self.size[stretch] - self.length + 1)).long()

    def _cut(self, windows: Tensor, starts: Tensor) -> Tensor:
        return windows.view(-1).unfold(0, self.length, 1)[starts]
