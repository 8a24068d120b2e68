"""Non-local means: the signal at the other places that resemble this one, such as the other heartbeats."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from ppo.bases.base import Constant

HOP = 32
"""Pieces of twice this length are averaged, and overlap by half."""
_TAPS, _TAP_STEP = 64, 4
"""Places are compared by so many smoothed samples, this far apart."""
_LAG_STEP = 2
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
    whole = pad(estimate, (0, -length % HOP))
    smooth = avg_pool1d(pad(whole, (half + _TAP_STEP // 2, half))[:, None], _TAP_STEP, 1)[:, 0]
    taper = torch.hann_window(_TAPS, device=estimate.device) ** 0.25
    patches = smooth.unfold(1, 2 * half - _TAP_STEP + 1, _LAG_STEP)[..., ::_TAP_STEP] * taper
    pieces = pad(whole, (HOP, HOP)).unfold(1, 2 * HOP, _LAG_STEP).contiguous()
    every, reach, places, means = HOP // _LAG_STEP, radius // _LAG_STEP, pieces.shape[1], []
    norms, barred = patches.square().sum(2), _barred(estimate, radius)
    for start in range(0, places, _CHUNK * every):
        asking = slice(start, min(start + _CHUNK * every, places), every)
        seen = slice(max(start - reach, 0), min(asking.stop + reach, places))
        queries = patches[:, asking]
        distance = barred[: queries.shape[1], seen.start - start + reach : seen.stop - start + reach]
        distance = (distance + norms[:, None, seen]).baddbmm_(queries, patches[:, seen].mT, alpha=-2)
        distance += norms[:, asking, None]
        # The floor keeps rounding from deciding between perfect matches.
        best = distance.amin(2, keepdim=True).clamp_min(0) + 1e-3 * norms[:, asking, None] + 1e-12
        means.append(distance.mul_(-_SHARPNESS / best).softmax(2) @ pieces[:, seen])
    halves = (torch.cat(means, 1) * torch.hann_window(2 * HOP, device=estimate.device)).unflatten(2, (2, HOP))
    return (halves[:, :-1, 1] + halves[:, 1:, 0]).flatten(1)[:, :length]


@Constant
def _barred(radius: int) -> Tensor:
    """What is added to the distances from a chunk's pieces to the places in its reach: much, or nothing."""
    places = torch.arange(-(radius // _LAG_STEP) * _LAG_STEP, _CHUNK * HOP + radius, _LAG_STEP)
    lags = (torch.arange(_CHUNK)[:, None] * HOP - places).abs()
    return 1e20 * ((lags < _NEAREST) | (lags > radius))
