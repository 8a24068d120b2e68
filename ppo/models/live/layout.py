"""Choose a live model's frames and layers from the data and the latency."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from ppo.bases.stft import MAX_FRAME
from ppo.errors import PpoError
from ppo.models.adaptive.layout import SHORTEST_TONAL_FRAME
from ppo.models.adaptive.network import MAX_LAYERS, MAX_WIDTH
from ppo.settings import Strict

BINS_PER_BAND = 8
_SHORTEST_MASKED_FRAME, _MOST_HOPS_A_FRAME = 128, 8
_MOST_TEMPO_ERROR = 0.15
"""Training varies the speed by more than this."""


class Layout(Strict):
    """The sizes of a live model."""

    frame: Annotated[int, Field(ge=2, le=MAX_FRAME)]
    hop: Annotated[int, Field(ge=1)]
    """Both in samples."""
    bins: Annotated[int, Field(ge=1, le=MAX_FRAME // 2)]
    """How many of a frame's lowest bins the network takes."""
    waveform: bool
    """Whether the bins are one band, and their phase is seen and changed. Else they are masked, in bands of eight."""
    lookahead: Annotated[int, Field(ge=0)]
    """The later frames that the network waits for."""
    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)]
    dilations: Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Field(min_length=1, max_length=MAX_LAYERS)]
    """One for each layer."""
    memory: Annotated[int, Field(ge=2, le=4096)]
    """The frames that the offset and the level are averaged over, and that a frame attends to."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.frame < 2 * self.hop or self.lookahead > sum(self.dilations) or self.bins % self.bins_per_band:
            raise ValueError("it needs two hops to a frame, whole bands, and layers that span the lookahead")
        return self

    @property
    def bins_per_band(self) -> int:
        return self.bins if self.waveform else BINS_PER_BAND

    @property
    def latency(self) -> int:
        """The most samples that an output sample waits for."""
        return (self.lookahead + 2) * self.hop - 1

    def at_rate(self, factor: float) -> "Layout":
        """For `factor` times the rate: frames of the same duration, as nearly as whole samples allow."""
        hop = round(self.hop * factor)
        frame = round(self.frame * hop / self.hop)
        if abs(hop / (self.hop * factor) - 1) > _MOST_TEMPO_ERROR or frame > MAX_FRAME:
            raise PpoError(f"a live filter's hop of {self.hop} samples cannot be brought to this rate: train one at it")
        return self.model_copy(update={"hop": hop, "frame": frame})


def in_samples(latency_ms: float, rate_hz: float | None) -> int:
    """
    >>> in_samples(250, 360), in_samples(32, 44_100)
    (90, 1411)
    """
    if not rate_hz:
        raise PpoError("a latency in milliseconds needs the data's sampling rate: pass --rate (rate=)")
    if (samples := math.floor(latency_ms * rate_hz / 1000 + 1e-6)) < 1:
        raise PpoError(f"the latency must be at least one sample, which at {rate_hz:g} Hz is {1000 / rate_hz:g} ms")
    return samples


def choose_layout(sparsest: int, latency: int, width: int | None, depth: int | None) -> Layout:
    """For a signal that is sparsest in frames of this length, and a latency of at least one sample."""
    hop = min(sparsest // 2, (latency + 1) // 2)
    frame = min(sparsest, 1 << (_MOST_HOPS_A_FRAME * hop).bit_length() - 1)
    if waveform := sparsest < SHORTEST_TONAL_FRAME or frame < _SHORTEST_MASKED_FRAME:
        # Long hops learn sooner and remember more wander, and short ones let a sample see further ahead on average.
        # Of a few, take the one that wastes least latency.
        longest = max(min(sparsest // 2, 32, (latency + 1) // 3), 1)
        hop = min(range(longest, longest + longest // 4 + 1), key=lambda hop: (latency + 1) % hop)
        frame = max(2 * hop, 16)
    cycle, usual_depth, usual_width = ((1, 2, 4, 8, 16), 7, 64) if waveform else ((1, 2, 4), 4, 32)
    dilations = tuple(cycle[layer % len(cycle)] for layer in range(depth or usual_depth))
    return Layout(
        frame=frame,
        hop=hop,
        bins=frame // 2,
        waveform=waveform,
        lookahead=min((latency + 1) // hop - 2, sum(dilations)),
        width=width or usual_width,
        dilations=dilations,
        memory=192 if waveform else 96,
    )
