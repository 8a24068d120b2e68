"""Choose the default model's stages, and their frame lengths, from the data."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from ppo.bases.stft import stft
from ppo.models.adaptive.network import MAX_LAYERS, MAX_WIDTH, StageConfig
from ppo.models.base import Pair

Stages = tuple[StageConfig | None, ...]
"""None stands for a stage on the samples."""

_FRAMES = [2**power for power in range(4, 14)]
_MOST_SAMPLES = 2**20
SHORTEST_TONAL_FRAME = 256


class Frames(NamedTuple):
    """Frame lengths that describe a signal in its noise, in samples.

    For a tone the first two agree. A heartbeat is sparse in short frames, while its rhythm shows only in long ones.
    """

    sparsest: int
    """In which the clean signal's STFT has the least L1 norm."""
    wiener: int
    """In which an ideal Wiener mask leaves the least error."""
    longest: int
    """That the recordings have room for."""


def measure_frames(pairs: Sequence[Pair]) -> Frames:
    """Try each frame length on about a million samples of the pairs."""
    length = max(pairs, key=lambda pair: pair[0].numel())[0].shape[-1]
    frames = [frame for frame in _FRAMES if frame <= max(length // 4, _FRAMES[0])]
    share = min(_MOST_SAMPLES / sum(noisy.numel() for noisy, _ in pairs), 1.0)
    norm, slope_norm, wiener_error = torch.zeros(3, len(frames), dtype=torch.float64)
    for noisy, clean in pairs:
        both = torch.stack([clean, noisy - clean]).flatten(1, -2)
        both = both[..., : max(int(share * both.shape[2]), 4 * frames[-1])]
        # Without its share of the signal, so that a wrong gain does not pass for noise.
        both[1] -= both[0] * (both[0] * both[1]).sum() / both[0].square().sum().clamp_min(1e-12)
        for index, frame in enumerate(frames):
            signal, noise = stft(both, frame, frame // 2).abs().square()
            noise, per_sample = noise.mean(1, keepdim=True), frame / (frame + 2)
            norm[index] += signal.sqrt().sum() * per_sample
            slope_norm[index] += stft(both[0].diff(), frame, frame // 2).abs().sum() * per_sample
            wiener_error[index] += (signal * noise / (signal + noise + 1e-20)).sum() * per_sample
    sparsest = min(norm.argmin(), wiener_error.argmin())
    # Slow, large swings rule the norm even where sharp edges decide the error. The signal's slope shows the edges.
    if slope_norm[: sparsest + 1].min() < 0.8 * slope_norm[sparsest]:
        sparsest = slope_norm[: sparsest + 1].argmin()
    # A steady rhythm makes beats sparse in very long frames too. Unlike a tone, they are less so in between.
    if frames[sparsest] >= SHORTEST_TONAL_FRAME:
        product, tonal = norm * slope_norm, frames.index(SHORTEST_TONAL_FRAME)
        if product[:tonal].min() < min(0.97 * product[tonal : tonal + 2].min(), 2.5 * product[sparsest]):
            sparsest = product[:tonal].argmin()
    return Frames(frames[int(sparsest)], frames[int(wiener_error.argmin())], frames[-1])


def choose_single_stage(frames: Frames, phase: bool) -> Stages:
    """The one stage of `fast`."""
    stage = in_bands(min(frames.wiener, max(2 * frames.sparsest, 1024)), width=16, layers=1)
    return (stage.model_copy(update={"phase": phase}),)


def choose_stages(frames: Frames) -> Stages:
    """Each frame length errs in its own way, so a stage at another one can tell those errors from signal.

    A tonal signal gets three frames near its sparsest. A transient one alternates short and long frames.
    """
    sparsest, wiener, longest = frames
    if sparsest >= SHORTEST_TONAL_FRAME:
        return in_bands(min(2 * sparsest, 2 * longest)), None, in_bands(sparsest // 2), None, in_bands(sparsest)
    long = min(max(2 * wiener, 8 * sparsest), 2048, 2 * longest)
    short = as_one_band(sparsest) if sparsest <= 64 else in_bands(sparsest)
    first, last = short.model_copy(update={"phase": False}), as_one_band(min(max(sparsest // 2, 16), 32))
    return first, in_bands(long // 2, width=16), None, short, in_bands(long, width=16), last


def with_sample_stages(stages: Stages) -> Stages:
    """With a stage on the samples after each of the first two, unless there is one. Untrained, it changes nothing."""
    if None in stages or len(stages) < 2:
        return stages
    return (stages[0], None, stages[1], *([None, *stages[2:]] if stages[2:] else ()))


def resized(stages: Stages, width_factor: float, depth_factor: float) -> Stages:
    """With each stage's features and layers multiplied, up to the most that a stage may have."""

    def one(stage: StageConfig) -> StageConfig:
        width = min(max(round(stage.width * width_factor), 1), MAX_WIDTH)
        return stage.model_copy(update={"width": width, "layers": min(round(stage.layers * depth_factor), MAX_LAYERS)})

    return tuple(stage and one(stage) for stage in stages)


def in_bands(frame: int, width: int = 24, layers: int = 2) -> StageConfig:
    """A frame in bands of eight bins, for a network over time and frequency."""
    dilation = 2 if width == 24 else 3
    return StageConfig(frame=frame, bins_per_band=min(8, frame // 2), width=width, layers=layers, dilation=dilation)


def as_one_band(frame: int, width: int | None = None) -> StageConfig:
    """A short frame as one band: in effect a network on the waveform, with a long receptive field."""
    width = width or {16: 32, 32: 48, 64: 64}[frame]
    return StageConfig(frame=frame, bins_per_band=frame // 2, width=width, layers=4, dilation=3, phase=True)
