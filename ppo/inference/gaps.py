"""Bridge NaN and infinite samples, so that a model sees neither them nor a step in their place."""

import numpy as np
import torch
from torch import Tensor

from ppo.inference.blocks import Blocks, with_margins

_ZEROS_HELD, _VALUE_HELD = 32, 256
"""So many in a row are padding or a dropout: no recording with noise in it stays so still."""


def run_lengths(row: np.ndarray, least: int) -> np.ndarray | None:
    """For each sample, how many equal ones it lies among. None if a quick look shows no run of `least`."""
    same, half = row[1:] == row[:-1], least // 2 - 1
    if not same[: len(same) // half * half].reshape(-1, half).all(1).any():
        return None
    lengths = np.diff(np.flatnonzero(np.r_[True, ~same, True]))
    return np.repeat(lengths, lengths)


def is_padding(row: np.ndarray) -> np.ndarray | None:
    lengths = run_lengths(row, _ZEROS_HELD)
    return None if lengths is None else lengths >= np.where(row == 0, _ZEROS_HELD, _VALUE_HELD)


def without_padding(blocks: Blocks, size: int) -> Blocks:
    """Blocks (channels, time), with gaps in place of padding and dropouts."""
    for wide, part in with_margins(blocks, max(size, _VALUE_HELD), _VALUE_HELD, _VALUE_HELD):
        block = wide[:, part].clone()
        for row, own in zip(wide.numpy(), block.numpy(), strict=True):
            if (padding := is_padding(row)) is not None:
                own[padding[part]] = np.nan
        yield block


def bridged(blocks: Blocks, size: int, reach: int) -> Blocks:
    for wide, part in with_margins(blocks, size, reach, reach):
        yield bridge(wide, reach)[..., part]


def bridge(signal: Tensor, reach: int) -> Tensor:
    """Draw a line between the finite neighbours, or hold the one within `reach`, or else put zero.

    >>> bridge(torch.tensor([[1.0, torch.nan, torch.inf, 4.0, torch.nan]]), reach=2)
    tensor([[1., 2., 3., 4., 4.]])
    """
    finite = signal.isfinite()
    if finite.all():
        return signal
    known, length = signal.where(finite, 0), signal.shape[-1]
    here = torch.arange(length, device=signal.device)
    before = here.where(finite, -reach - 1).cummax(-1).values
    after = here.where(finite, length + reach).flip(-1).cummin(-1).values.flip(-1)
    total, pull = torch.zeros_like(known), torch.zeros_like(known)
    for neighbour in (before, after):
        # Weighting the two by 1 / distance is linear interpolation.
        distance = (neighbour - here).abs()
        weight = (distance <= reach).to(known.dtype) / distance.clamp(min=1)
        total, pull = total + weight * known.gather(-1, neighbour.clamp(0, length - 1)), pull + weight
    return known.where(finite, total / pull.where(pull > 0, 1))
