"""Each channel's mean and standard deviation over a whole recording, gathered block by block."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from ppo.errors import PpoError


@dataclass(frozen=True)
class Level:
    """The offset and the scale of each channel. Each tensor is shaped like the signal, with a time axis of one."""

    mean: Tensor
    deviation: Tensor
    """Both float64, of the finite samples. The deviation is 1 where the channel is flat."""
    flat: Tensor
    """Channels with nothing to filter: constant, or without a finite sample."""
    gaps: bool

    def of_channels(self, channels: list[int]) -> "Level":
        mean, deviation, flat = (column[..., channels, :] for column in (self.mean, self.deviation, self.flat))
        return Level(mean, deviation, flat, self.gaps)

    def remove(self, block: Tensor) -> Tensor:
        """(block - mean) / deviation, as float32."""
        if self.gaps:
            # A gap must take no part in the arithmetic, or it would spoil the deviation's gradient.
            finite = block.isfinite()
            return replace(self, gaps=False).remove(block.where(finite, self.mean.to(block))).where(finite, torch.nan)
        rounded, rest, deviation = self._in(block.dtype)
        return (block - rounded).sub_(rest).div_(deviation).float()

    def restore(self, block: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """block * deviation + mean, in at least the precision of `dtype`."""
        rounded, rest, deviation = self._in(dtype)
        return (block * deviation).add_(rest).add_(rounded)

    def _in(self, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
        """The mean as a sum of two, so that float32 samples need no slow detour through float64 to stay exact."""
        dtype = torch.promote_types(dtype, torch.float32)
        rounded = self.mean.to(dtype)
        return rounded, (self.mean - rounded).to(dtype), self.deviation.to(dtype)


def measure(blocks: Iterable[Tensor]) -> Level:
    """The level of a signal that comes in blocks (..., time).

    It is differentiable, and exact on a large offset: each block is centred, then merged by the pairwise update of
    Chan, Golub and LeVeque (1979).
    """
    count = mean = squares = torch.zeros((), dtype=torch.float64)
    low, high = mean + torch.inf, mean - torch.inf
    gaps = False
    for block in blocks:
        least, most = block.amin(-1, keepdim=True).double(), block.amax(-1, keepdim=True).double()
        block = block.to(torch.float64, copy=True)
        if torch.compiler.is_exporting() or (most - least).isfinite().all():
            added = torch.full_like(least, block.shape[-1])
            centre = block.mean(-1, keepdim=True)
            centred = block.sub_(centre)
        else:
            gaps, finite = True, block.isfinite()
            least = block.where(finite, torch.inf).amin(-1, keepdim=True)
            most = block.where(finite, -torch.inf).amax(-1, keepdim=True)
            added = finite.sum(-1, keepdim=True).double()
            centre = block.where(finite, 0).sum(-1, keepdim=True) / added.clamp(min=1)
            centred = (block - centre).where(finite, 0)
        share, step = added / (count + added).clamp(min=1), centre - mean
        own_squares = torch.linalg.vector_norm(centred, dim=-1, keepdim=True).square()
        squares = squares + own_squares + count * share * step * step
        count, mean = count + added, mean + share * step
        low, high = low.minimum(least), high.maximum(most)
    if not torch.compiler.is_exporting() and not squares.isfinite().all():
        raise PpoError("the signal's values are too large to square (over about 1e150): change its units")
    flat = (low >= high) | (squares == 0)
    return Level(mean.where(~flat, mean.detach()), (squares / count.clamp(min=1)).where(~flat, 1).sqrt(), flat, gaps)


def rms(signal: Tensor) -> Tensor:
    """The root mean square, (..., time) to (..., 1). It is above zero even for silence, so that it can divide."""
    return (torch.linalg.vector_norm(signal, dim=-1, keepdim=True) / signal.shape[-1] ** 0.5).clamp_min(1e-20)


def moving_mean(signals: Tensor, length: int) -> Tensor:
    """Of (batch, rows, time), over an odd length, or over as much of it as lies within the signal."""
    half, here = length // 2, torch.arange(signals.shape[-1], device=signals.device)
    sums = pad(pad(signals.double().cumsum(-1), (1, 0)), (half, half), "replicate")
    counts = (here + half + 1).clamp(max=len(here)) - (here - half).clamp(min=0)
    return ((sums[..., length:] - sums[..., :-length]) / counts).to(signals.dtype)
