"""A moving average that follows drift."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from ppo.bases.base import Constant
from ppo.models.chunks import padded

CELL, _CELLS = 64, 16
REACH = (_CELLS + 2) * CELL


def trend(rows: Tensor) -> Tensor:
    """The mean under a Hann window of 2,048 samples. At 360 Hz it holds next to nothing above 0.5 Hz."""
    length = rows.shape[1]
    cells = padded(torch.stack([rows, torch.ones_like(rows)]), CELL).unflatten(2, (-1, CELL))
    window = _window(rows)
    total, count = (pad(cells.sum(3), (_CELLS, _CELLS)).unfold(2, len(window), 1) * window).sum(3)
    return interpolate((total / count)[:, None], scale_factor=CELL, mode="linear")[:, 0].narrow(1, 0, length)


@Constant
def _window() -> Tensor:
    return torch.hann_window(2 * _CELLS + 1, periodic=False)
