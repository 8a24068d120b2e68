"""Run a model of one fixed length over a signal of any length."""

from collections.abc import Callable

import torch
from torch import Tensor


def hop(window: int) -> int:
    return max(window // 2, 1)


def positions(length: int, window: int, device: torch.device) -> Tensor:
    """The sample at each place of each window: (windows, window).

    Windows overlap by half, and the last ends with the signal, so that one of exactly a window is taken as it is.
    A shorter one is mirrored to fill the window.

    >>> positions(7, 4, torch.device("cpu")).tolist(), positions(3, 4, torch.device("cpu")).tolist()
    ([[0, 1, 2, 3], [2, 3, 4, 5], [3, 4, 5, 6]], [[0, 1, 2, 2]])
    """
    places = torch.arange(window, device=device)
    if length < window:
        places = places % (2 * length)
        return places.minimum(2 * length - 1 - places)[None]
    starts = torch.arange(0, length - window + hop(window), hop(window), device=device)
    return starts.clamp(max=length - window)[:, None] + places


def cross_faded(apply: Callable[[Tensor], Tensor], signal: Tensor, window: int) -> Tensor:
    """Average what `apply` makes of each window, under a Hann fade that is nowhere zero."""
    rows, length = signal.shape
    where = positions(length, window, signal.device)
    results = apply(signal.index_select(1, where.flatten()).view(-1, window))
    if length <= window:
        return results[:, :length]
    places = torch.arange(window, dtype=results.dtype, device=signal.device)
    fade = torch.sin((places + 0.5) * (torch.pi / window)).square()
    total = results.new_zeros(rows, length).index_add(1, where.flatten(), (results * fade).view(rows, -1))
    return total / fade.new_zeros(length).index_add(0, where.flatten(), fade.repeat(len(where)))
