"""The mask network of one stage: a small residual network of dilated convolutions over time and frequency."""

from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from ppo.bases.stft import MAX_FRAME
from ppo.models.adaptive import repeats
from ppo.models.adaptive.attention import NearbyAttention
from ppo.models.adaptive.layers import (
    FRAME_WIDTH,
    OverTime,
    OverTimeAndBands,
    WholeFrames,
    by_band,
    to_bands,
    to_whole_frames,
)
from ppo.settings import Strict

MAX_WIDTH, MAX_LAYERS = 512, 16
_ACROSS_BANDS_WIDTH = 64


class StageConfig(Strict):
    """The sizes of one stage on the STFT."""

    frame: Annotated[int, Field(ge=2, le=MAX_FRAME)]
    """In samples, a power of two. Frames overlap by half."""
    bins_per_band: Annotated[int, Field(ge=1, le=64)]
    """Neighbouring bins that form one position of the network, which divides its cost."""
    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)]
    """Hidden features at each position."""
    layers: Annotated[int, Field(ge=1, le=MAX_LAYERS)]
    dilation: Annotated[int, Field(ge=1, le=4)] = 2
    """The factor by which the dilation in time grows from layer to layer, starting again after four."""
    phase: bool = False
    """Whether the network sees real and imaginary parts, and may turn the phase of a coefficient."""
    repeats: Annotated[int, Field(ge=0, le=2**15)] = 0
    """The network also sees the mean of what is like this place within so many samples, and may move towards it."""
    attention: Annotated[int, Field(ge=0, le=4096)] = 0
    """Halfway through the layers, each frame attends to this many frames on each side."""

    @model_validator(mode="after")
    def _holds_whole_bands(self) -> Self:
        if self.frame & (self.frame - 1) or self.frame % (2 * self.bins_per_band):
            raise ValueError(f"a frame of {self.frame} is not a power of two with whole bands of {self.bins_per_band}")
        return self

    @property
    def hop(self) -> int:
        return self.frame // 2

    @property
    def dilations(self) -> list[int]:
        return [self.dilation ** (layer % 4) for layer in range(self.layers)]

    @property
    def reach(self) -> int:
        """The receptive field to each side, in samples."""
        repeated = self.repeats and self.repeats + repeats.MARGIN
        return self.frame + self.hop * (sum(self.dilations) + self.attention) + repeated


class MaskNetwork(nn.Module):
    """From `features` values for each coefficient to `outputs` values for each."""

    def __init__(self, config: StageConfig, features: int, outputs: int) -> None:
        super().__init__()
        self.bins_per_band, width = config.bins_per_band, config.width
        bands = config.hop // config.bins_per_band
        self.band_embedding = nn.Parameter(torch.zeros(bands, width))
        self.embed = nn.Linear(features * config.bins_per_band, width)
        convolution = OverTimeAndBands if bands > 1 else OverTime
        self.convolutions = nn.ModuleList(convolution(width, dilation) for dilation in config.dilations)
        # Harmonics lie further apart than a kernel reaches, so once a frame a summary of each band meets all others.
        self.across_bands = None
        if bands > 2:
            sizes = bands, width, _ACROSS_BANDS_WIDTH
            self.across_bands = nn.Sequential(*to_whole_frames(*sizes), nn.ReLU(inplace=True), *to_bands(*sizes))
        self.attention: nn.Module | None = None
        if config.attention:
            attend = NearbyAttention(FRAME_WIDTH if bands > 1 else width, config.attention)
            self.attention = WholeFrames(bands, width, attend)
        self.heads = nn.Parameter(torch.randn(outputs, width, config.bins_per_band) * (0.05 / width**0.5))
        self.head_biases = nn.Parameter(torch.zeros(outputs, 1, config.bins_per_band))

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers, which suit Muon."""
        further = self.attention.modules() if self.attention else ()
        layers = [self.embed, *self.convolutions, *(one for one in further if isinstance(one, nn.Linear))]
        return [layer.weight for layer in layers]  # type: ignore[misc]

    def forward(self, features: list[Tensor]) -> tuple[Tensor, ...]:
        """Each feature is (batch, frames, frame / 2). Each output has one bin more, a copy of the one below it."""
        hidden = self.embed(by_band(features, self.bins_per_band)) + self.band_embedding
        for layer, convolution in enumerate(self.convolutions):
            hidden = hidden + convolution(hidden.relu())
            if layer == 0 and self.across_bands is not None:
                hidden = hidden + self.across_bands(hidden.relu())
            if layer == (len(self.convolutions) - 1) // 2 and self.attention is not None:
                hidden = hidden + self.attention(hidden)
        rows = hidden.relu().flatten(0, 2).expand(len(self.heads), -1, -1)
        outputs = torch.baddbmm(self.head_biases, rows, self.heads).view(-1, *features[0].shape)
        # Under mixed precision only the network works in 16 bits. The masks and the signal need all of theirs.
        return torch.cat([outputs, outputs[..., -1:]], 3).to(features[0].dtype).unbind()
