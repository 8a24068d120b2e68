"""Bring a stream to a model's rate and back."""

import math
import sys
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import conv1d, pad

from ppo.errors import PpoError
from ppo.inference.blocks import Blocks, Tape, forked, with_margins
from ppo.io import same_rate
from ppo.models.level import moving_mean

MAX_RATIO = 1000
_GAIN_BLOCK = 2**14
_HALVING_EDGE, _HALVING_REACH = 0.252, 128


def rate_ratio(own_hz: float | None, usual: tuple[float, float] | None, rate: float | None, resample: bool) -> float:
    """A filter's rate over the signal's. It takes its `usual` rates unasked, and others only with `resample`."""
    if rate is not None and not 0 < rate < math.inf:
        raise PpoError(f"the rate must be a positive number of hertz, not {rate}")
    if resample and rate is None:
        raise PpoError("resampling needs the signal's rate: pass --rate (rate=)")
    if usual:
        takes = f"the filter takes rates from {usual[0]:,} to {usual[1]:,} Hz"
        if rate is None:
            raise PpoError(f"{takes}, and must be told the signal's: pass --rate (rate=)")
        if not usual[0] <= round(rate) <= usual[1]:
            raise PpoError(f"{takes}, and the signal is at {rate:,.9g} Hz: check the rate, or use the filter `general`")
    if rate is None or own_hz is None or same_rate(rate, own_hz):
        return 1.0
    rates = f"the filter was trained at {own_hz:.9g} Hz and the signal is at {rate:.9g} Hz"
    if not 1 / MAX_RATIO <= own_hz / rate <= MAX_RATIO:
        raise PpoError(f"{rates}, over {MAX_RATIO:,} times apart: train a filter at the signal's rate")
    if not (resample or usual):
        raise PpoError(f"{rates}: train at that rate, or pass --resample (resample=True) to go there and back")
    return own_hz / rate


def settling(ratio: float) -> int:
    """Samples in which the resampler's ringing dies away."""
    return math.ceil(128 / min(ratio, 1))


def there_and_back(
    process: Callable[[Blocks], Blocks], blocks: Blocks, length: int, ratio: float, full_band: bool = False
) -> Blocks:
    """Apply `process` at `ratio` times the rate. Exactly `length` samples come back, with no lag.

    soxr empties the top 5% of the band, by which a network may misjudge white noise. `full_band` keeps that filled.
    """
    margin = settling(ratio)
    held = _held(blocks, margin)
    there = _halved(resampled(held, 1, 2 * ratio)) if full_band else resampled(held, 1, ratio)
    back = Tape(resampled(process(there), ratio, 1))
    back.skip(margin)
    # The last block waits until the resamplers have ended. Its reader may never ask for more, and so leave them open.
    result = back.stream(length)
    last = next(result)
    for block in result:
        yield last
        last = block
    back.skip(sys.maxsize)
    yield last


def keeping_the_upper_band(
    process: Callable[[Blocks], Blocks], blocks: Blocks, length: int, ratio: float, span: int
) -> Blocks:
    """As `there_and_back` to a lower rate. The band above that gets the gain that `process` gives the top of its own.

    With g that gain, which is smooth over `span` samples, the result is g x + up(y - g down(x)).
    """

    def with_the_gain(low: Blocks) -> Blocks:
        ahead, behind = forked(low, 2)
        inputs = Tape(behind)
        pairs = (torch.stack([inputs.take(block.shape[-1]), block]) for block in process(ahead))
        for wide, part in with_margins(pairs, max(_GAIN_BLOCK, span), 2 * span, 2 * span):
            gain = _top_gain(wide[0], wide[1], span)
            yield torch.stack([wide[1] - gain * wide[0], gain])[..., part]

    ahead, behind = forked(blocks, 2)
    originals = Tape(behind)
    for rest, gain in there_and_back(with_the_gain, ahead, length, ratio, full_band=True):
        yield rest.addcmul(gain, originals.take(rest.shape[-1]))


def _top_gain(before: Tensor, after: Tensor, span: int) -> Tensor:
    """By least squares under a triangular window, on the fourth difference, which weights the top octave."""
    before, after = (pad(one, (2, 2), "replicate").double().diff(4) for one in (before, after))
    cross, power = (moving_mean(moving_mean(before * one, span // 2 | 1), span // 2 | 1) for one in (after, before))
    return (cross / (power + 1e-12)).clamp(0, 1).float()


def _halved(blocks: Blocks) -> Blocks:
    """To half the rate. Aliases fall only in the top of the band, which the way back drops."""
    taps = torch.sinc(2 * _HALVING_EDGE * torch.arange(-_HALVING_REACH, _HALVING_REACH + 1))
    taps *= torch.blackman_window(len(taps), periodic=False)
    for wide, part in with_margins(blocks, _GAIN_BLOCK, _HALVING_REACH, _HALVING_REACH):
        rows = pad(wide.reshape(-1, 1, wide.shape[-1]), (_HALVING_REACH, _HALVING_REACH), "replicate")
        halved = conv1d(rows, (taps / taps.sum()).to(rows)[None, None], stride=2)
        yield halved.view(*wide.shape[:-1], -1)[..., part.start // 2 : part.stop // 2]


def _held(blocks: Blocks, margin: int) -> Blocks:
    """Hold the first and last values: the resampler's own zeros would make a step at each end."""
    block = next(blocks)
    yield block[..., :1].repeat_interleave(margin, -1)
    yield block
    for block in blocks:
        yield block
    yield block[..., -1:].repeat_interleave(margin, -1)


def resampled(blocks: Blocks, source: float, target: float) -> Blocks:
    import soxr

    block = next(blocks)
    resampler = soxr.ResampleStream(source, target, block.shape[:-1].numel(), dtype="float64", quality="VHQ")

    def step(part: Tensor, last: bool) -> Tensor:
        if part.requires_grad:
            raise PpoError("resampling is not differentiable: detach the signal, or bring it to the filter's rate")
        result = resampler.resample_chunk(part.flatten(0, -2).T.double().contiguous().cpu().numpy(), last)
        return torch.from_numpy(result).T.unflatten(0, part.shape[:-1]).to(part)

    # Small parts, so that raising the rate does not raise the memory.
    size = math.ceil(2**16 * min(source / target, 1))
    yield from (step(part, False) for part in block.split(size, dim=-1))
    for block in blocks:
        yield from (step(part, False) for part in block.split(size, dim=-1))
    yield step(block[..., :0], True)
