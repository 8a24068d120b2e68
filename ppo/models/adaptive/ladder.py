"""Choose the passes, and their frame lengths, from the data."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from ppo.bases.stft import stft
from ppo.models.adaptive.network import Shape
from ppo.models.base import Pair

Ladder = list[Shape | None]
"""None stands for a pass on the samples."""

_FRAMES = [2**power for power in range(4, 14)]
_MOST_SAMPLES = 2**20


def measure_frames(pairs: Sequence[Pair]) -> tuple[int, int, int]:
    """The frame that holds the signal in the fewest coefficients, the one that parts it best from the noise, and the
    longest that the recordings allow.

    For a tone the first two agree. A heartbeat is sparse in short frames, while its rhythm shows only in long ones.
    """
    length = max(pairs, key=lambda pair: pair[0].numel())[0].shape[1]
    frames = [frame for frame in _FRAMES if frame <= max(length // 4, _FRAMES[0])]
    share = min(_MOST_SAMPLES / sum(noisy.numel() for noisy, _ in pairs), 1.0)
    size, slope_size, error = torch.zeros(3, len(frames), dtype=torch.float64)
    for noisy, clean in pairs:
        both = torch.stack([clean, noisy - clean])
        both = both[..., : max(int(share * both.shape[2]), 4 * frames[-1])]
        # Without its share of the signal, so that a wrong gain does not pass for noise.
        both[1] -= both[0] * (both[0] * both[1]).sum() / both[0].square().sum().clamp_min(1e-12)
        for index, frame in enumerate(frames):
            signal, noise = stft(both, frame, frame // 2).abs().square()
            noise = noise.mean(1, keepdim=True)
            size[index] += signal.sqrt().sum() * frame / (frame + 2)
            slope_size[index] += stft(both[0].diff(), frame, frame // 2).abs().sum() * frame / (frame + 2)
            error[index] += (signal * noise / (signal + noise + 1e-20)).sum() * frame / (frame + 2)  # Wiener's
    sparse = min(size.argmin(), error.argmin())
    # Slow, large swings rule the size even where sharp edges decide the error. The signal's slope shows the edges.
    if slope_size[: sparse + 1].min() < 0.8 * slope_size[sparse]:
        sparse = slope_size[: sparse + 1].argmin()
    return frames[int(sparse)], frames[int(error.argmin())], frames[-1]


def ladder(fast: bool, sparse: int, parting: int, longest: int) -> Ladder:
    """Each pass errs in its own way, so the next one, at another frame length, can tell its errors from signal."""
    if fast:
        return [_bands(min(parting, max(2 * sparse, 1024)), 16, 1)]
    if sparse >= 256:
        return [_bands(min(2 * sparse, 2 * longest)), None, _bands(sparse // 2), None, _bands(sparse)]
    long = min(max(2 * parting, 8 * sparse), 2048, 2 * longest)
    short = _whole(min(sparse, 64)) if sparse <= 64 else _bands(sparse)
    last = _whole(min(max(sparse // 2, 16), 32))
    return [replace(short, phase=False), _bands(long // 2, 16), None, short, _bands(long, 16), last]


def _bands(frame: int, channels: int = 24, layers: int = 2) -> Shape:
    return Shape(frame, min(8, frame // 2), channels, layers, dilation=2 if channels == 24 else 3)


def _whole(frame: int) -> Shape:
    """A short frame as one band: in effect a network on the waveform, with a long reach."""
    return Shape(frame, frame // 2, {16: 32, 32: 48, 64: 64}[frame], 4, dilation=3, phase=True)
