"""Non-local means: the signal at the other places that resemble this one, such as the other heartbeats."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from ppo.bases.base import Constant
from ppo.models.chunks import padded

HOP = 32
"""Pieces of twice this length are averaged, and overlap by half."""
_TAPS, _TAP_STEP = 64, 4
"""Places are compared by so many smoothed samples, this far apart."""
_LAG_STEP = 2
_EVERY, _BARRED = HOP // _LAG_STEP, 1e20
_NEAREST = 72
"""A place nearer than this shares its noise with the one that it would stand in for."""
_SHARPNESS = 2.0
"""A weight falls by this power of e for each further multiple of the best match's distance."""
_CHUNK = 48
"""Pieces that are compared at once, each chunk only with what is in its reach, so that the work is linear in time."""
MARGIN = _TAPS * _TAP_STEP // 2 + 2 * HOP
"""How much further than its radius it reaches."""


@torch.no_grad()
def repeated(estimate: Tensor, radius: int) -> Tensor:
    """Each piece of (rows, time), replaced by a weighted mean of the pieces like it within `radius` samples."""
    length, half = estimate.shape[1], _TAPS * _TAP_STEP // 2
    whole = padded(estimate, HOP)
    smooth = avg_pool1d(pad(whole, (half + _TAP_STEP // 2, half))[:, None], _TAP_STEP, 1)[:, 0]
    taper = _window(estimate, _TAPS, 0.25)
    patches = smooth.unfold(1, 2 * half - _TAP_STEP + 1, _LAG_STEP)[..., ::_TAP_STEP] * taper
    pieces = pad(whole, (HOP, HOP)).unfold(1, 2 * HOP, _LAG_STEP).contiguous()
    chunks = _chunks if isinstance(length, int) else _all_chunks_at_once
    means = torch.cat([_mean_of_the_like(*chunk).flatten(1, -2) for chunk in chunks(patches, pieces, radius)], 1)
    means = means.narrow(1, 0, whole.shape[1] // HOP + 1)
    halves = (means * _window(estimate, 2 * HOP, 1)).unflatten(2, (2, HOP))
    return (halves[:, :-1, 1] + halves[:, 1:, 0]).flatten(1).narrow(1, 0, length)


def _mean_of_the_like(queries: Tensor, patches: Tensor, pieces: Tensor, penalties: Tensor) -> Tensor:
    """`penalties` are (..., queries, places): each patch's energy, and much more where a place is barred."""
    norms = queries.square().sum(-1, keepdim=True)
    distance = (-2 * queries @ patches.mT).add_(penalties).add_(norms)
    # The floor keeps rounding from deciding between perfect matches.
    best = distance.amin(-1, keepdim=True).clamp_min(0) + 1e-3 * norms + 1e-12
    return distance.mul_(-_SHARPNESS / best).softmax(-1) @ pieces


def _chunks(patches: Tensor, pieces: Tensor, radius: int) -> Iterator[tuple[Tensor, ...]]:
    """The arguments of `_mean_of_the_like`, a chunk at a time, so that they stay in the processor's cache."""
    reach, places = radius // _LAG_STEP, pieces.shape[1]
    norms, barred = patches.square().sum(2), _barred(pieces, radius)
    for start in range(0, places, _CHUNK * _EVERY):
        queries = patches[:, start : start + _CHUNK * _EVERY : _EVERY]
        seen = slice(max(start - reach, 0), min(start + _CHUNK * _EVERY + reach, places))
        own = barred[: queries.shape[1], seen.start - start + reach : seen.stop - start + reach]
        yield queries, patches[:, seen], pieces[:, seen], own + norms[:, None, seen]


def _all_chunks_at_once(patches: Tensor, pieces: Tensor, radius: int) -> Iterator[tuple[Tensor, ...]]:
    """For an exported graph, which cannot count its chunks beforehand."""
    reach, step = radius // _LAG_STEP, _CHUNK * _EVERY
    patches, pieces, exists = (
        pad(padded(one, step, 1), (0, 0, reach, reach)).unfold(1, step + 2 * reach, step).mT
        for one in (patches, pieces, torch.ones_like(pieces[..., :1]))
    )
    penalties = _barred(pieces, radius) + (patches.square().sum(3, keepdim=True) + 10 * _BARRED * (1 - exists)).mT
    yield patches[:, :, reach : reach + step : _EVERY], patches, pieces, penalties


@Constant
def _window(length: int, power: float) -> Tensor:
    return torch.hann_window(length) ** power


@Constant
def _barred(radius: int) -> Tensor:
    """What is added to the distances from a chunk's pieces to the places in its reach: much, or nothing."""
    places = torch.arange(-(radius // _LAG_STEP) * _LAG_STEP, _CHUNK * HOP + radius, _LAG_STEP)
    lags = (torch.arange(_CHUNK)[:, None] * HOP - places).abs()
    return _BARRED * ((lags < _NEAREST) | (lags > radius))
