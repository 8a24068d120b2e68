"""The ends of a drifting recording.

A model takes the signal beyond its ends for the recording's mean. Where an end lies far from that, the model would
meet a step there, so the signal is continued instead.
"""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from ppo.inference.blocks import joined

Piece = tuple[Tensor, slice]
"""A block with its margins, and where it lies among them."""

LEAST_LENGTH = 2048
"""On shorter recordings, a model has learnt what their ends are like."""
_NEAR = 512
"""The samples at an end that show its trend."""
_FAR, _VERY_FAR = 3.0, 6.0
"""An end's distance from the mean, over the spread about its trend. Between the two, the continuation fades in."""


def continued(apply: Callable[[Piece], Tensor], margins: tuple[int, int], piece: Piece) -> Tensor:
    """A piece at the recording's end lacks a margin, which is made up for the rows whose end has drifted."""
    (wide, part), (past, future) = piece, margins
    stop, reach = min(part.stop, wide.shape[-1]), min(past, future)
    before = continuation(wide.flip(-1), past, reach) if part.start < past else None
    after = continuation(wide, future, reach) if wide.shape[-1] - stop < future else None
    if not any(side is not None and side.any() for side in (before, after)):
        return apply(piece)
    # The other rows get no margin at all, as if they had come alone.
    unused = wide.new_zeros(len(wide), dtype=torch.bool)
    starts, ends = (unused if side is None else side.flatten(1).any(1) for side in (before, after))
    kinds, result = 2 * starts + ends, wide.new_empty(*wide.shape[:-1], stop - part.start)
    for kind in kinds.unique().tolist():
        rows = kinds == kind
        first = [before[rows].flip(-1)] if before is not None and kind >= 2 else []
        last = [after[rows]] if after is not None and kind % 2 else []
        shift = past * len(first)
        result[rows] = apply((joined([*first, wide[rows], *last]), slice(part.start + shift, stop + shift)))
    return result


def continuation(signal: Tensor, length: int, reach: int) -> Tensor:
    """The `length` samples after a normalised signal (batch, channels, time): its trend, with the rest mirrored.

    It rests on the last `reach` samples alone. It is zero for a row whose ends are all near zero.
    """
    near = signal[..., -min(_NEAR, reach) :]
    time = torch.arange(1 - near.shape[-1], 1, dtype=signal.dtype, device=signal.device)
    centred = time - time.mean()
    slope = (near * centred).sum(-1, keepdim=True) / centred.square().sum()
    rest = (near - slope * time).detach()
    distance = rest.mean(-1, keepdim=True).abs() / rest.std(-1, keepdim=True).clamp_min(1e-12)
    share = ((distance - _FAR) / (_VERY_FAR - _FAR)).clamp(0, 1).amax(-2, keepdim=True)
    ahead = torch.arange(1, length + 1, device=signal.device)
    period = 2 * (cast(int, torch.sym_min(reach, signal.shape[-1])) - 1)
    back = torch.minimum(ahead % period, period - ahead % period)
    return share * (signal[..., signal.shape[-1] - 1 - back] + slope * (back + ahead))
