"""Each channel's mean and standard deviation over a whole recording, gathered block by block."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from ppo.errors import PpoError


@dataclass(frozen=True)
class Level:
    """Of the finite samples. Each tensor is shaped (rows, 1)."""

    mean: Tensor
    deviation: Tensor
    """Both float64. The deviation is 1 where the row is flat."""
    flat: Tensor
    """Rows with nothing to filter: constant, or without a finite sample."""
    gaps: bool

    def of_row(self, row: int) -> "Level":
        return Level(self.mean[[row]], self.deviation[[row]], self.flat[[row]], self.gaps)

    def remove(self, block: Tensor) -> Tensor:
        if not self.gaps:
            return ((block - self.mean) / self.deviation).float()
        # A gap must take no part in the arithmetic, or it would spoil the deviation's gradient.
        finite = block.isfinite()
        return ((block - self.mean).where(finite, 0) / self.deviation).float().where(finite, torch.nan)

    def restore(self, block: Tensor) -> Tensor:
        return torch.addcmul(self.mean, block, self.deviation)


def measure(blocks: Iterable[Tensor]) -> Level:
    """Differentiable, and exact on a large offset: blocks are centred, then merged by Chan's formula."""
    count = mean = squares = torch.zeros((), dtype=torch.float64)
    low, high = mean + torch.inf, mean - torch.inf
    gaps = False
    for block in blocks:
        block = block.double()
        least, most = block.amin(1, keepdim=True), block.amax(1, keepdim=True)
        if (most - least).isfinite().all():
            added = torch.full_like(least, block.shape[1])
            centre = block.mean(1, keepdim=True)
            centred = block - centre
        else:
            gaps, finite = True, block.isfinite()
            least = block.where(finite, torch.inf).amin(1, keepdim=True)
            most = block.where(finite, -torch.inf).amax(1, keepdim=True)
            added = finite.sum(1, keepdim=True).double()
            centre = block.where(finite, 0).sum(1, keepdim=True) / added.clamp(min=1)
            centred = (block - centre).where(finite, 0)
        share, step = added / (count + added).clamp(min=1), centre - mean
        squares = squares + centred.square().sum(1, keepdim=True) + count * share * step * step
        count, mean = count + added, mean + share * step
        low, high = low.minimum(least), high.maximum(most)
    if not squares.isfinite().all():
        raise PpoError("the signal's values are too large to square (over about 1e150): change its units")
    flat = (low >= high) | (squares == 0)
    return Level(mean, (squares / count.clamp(min=1)).where(~flat, 1).sqrt(), flat, gaps)
