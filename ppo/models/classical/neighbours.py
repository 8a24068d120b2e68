"""Statistics over neighbouring samples or coefficients. Each has a finite reach, so that a signal can be cut up."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate


def mirrored(values: Tensor, before: int, after: int, dim: int = -1) -> Tensor:
    """Extended by reflection, as often as it takes.

    >>> mirrored(torch.tensor([1, 2, 3]), 1, 4).tolist()
    [1, 1, 2, 3, 3, 2, 1, 1]
    """
    length = values.shape[dim]

    def beyond(start: int, stop: int) -> Tensor:
        places = torch.arange(start, stop, device=values.device) % (2 * length)
        return values.index_select(dim, torch.minimum(places, 2 * length - 1 - places))

    return torch.cat([beyond(-before, 0), values, beyond(length, length + after)], dim)


def smoothing_reach(passes: float) -> int:
    return 2 ** math.ceil(passes) - 1


def smoothed(values: Tensor, passes: float, dim: int) -> Tensor:
    """Averaged under a triangle, whose width each pass doubles. A fraction of a pass goes that part of the way."""
    length = values.shape[dim]
    for done in range(math.ceil(passes)):
        step = 2**done
        wide = mirrored(values, step, step, dim)
        sides = wide.narrow(dim, 0, length) + wide.narrow(dim, 2 * step, length)
        values = torch.lerp(values, sides.mul_(0.5), min(passes - done, 1) / 2)
    return values


def local_level(power: Tensor, span: int, width: int, quantile: float | None) -> Tensor:
    """A quantile of (batch, time, bins) in tiles of `span` by `width`, interpolated between the tiles' centres.

    With no quantile it is the mean. `width` must divide the bins; if it covers them all, the result has one bin.
    It reaches less than two spans each way.
    """
    length = power.shape[1]
    tiles = mirrored(power, 0, -length % span, 1).unflatten(1, (-1, span)).unflatten(3, (-1, width))
    tiles = tiles.transpose(2, 3).flatten(3)
    level = tiles.mean(-1) if quantile is None else tiles.kthvalue(math.ceil(quantile * span * width)).values
    size = level.shape[1] * span, power.shape[2] if level.shape[2] > 1 else 1
    return interpolate(level[:, None], size, mode="bilinear")[:, 0, :length]
