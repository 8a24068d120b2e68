"""The mask network of one stage: a small residual network of dilated convolutions over time and frequency."""

from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import pad

from ppo.bases.stft import MAX_FRAME
from ppo.settings import Strict

MAX_WIDTH, MAX_LAYERS = 512, 16
_BAND_SUMMARY = 4
"""Values by which each band is summarised for the layer across bands."""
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
        return self.frame + self.hop * sum(self.dilations)


class _OverTimeAndBands(nn.Conv2d):
    """A 3 x 3 convolution on (batch, frames, bands, width). With the features last in memory it is fastest on a CPU."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(width, width, 3, padding=(dilation, 1), dilation=(dilation, 1))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class _OverTime(nn.Linear):
    """The same for a single band, as a matrix product: that trains three times as fast as a dilated convolution."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(3 * width, width)
        self.dilation = dilation

    def forward(self, input: Tensor) -> Tensor:
        step = self.dilation
        padded = pad(input, (0, 0, 0, 0, step, step))
        return super().forward(torch.cat([padded[:, : -2 * step], input, padded[:, 2 * step :]], 3))


class MaskNetwork(nn.Module):
    """From `features` values for each coefficient to `outputs` values for each."""

    def __init__(self, config: StageConfig, features: int, outputs: int) -> None:
        super().__init__()
        self.bins_per_band, width = config.bins_per_band, config.width
        bands = config.hop // config.bins_per_band
        self.band_embedding = nn.Parameter(torch.zeros(bands, width))
        self.embed = nn.Linear(features * config.bins_per_band, width)
        convolution = _OverTimeAndBands if bands > 1 else _OverTime
        self.convolutions = nn.ModuleList(convolution(width, dilation) for dilation in config.dilations)
        # Harmonics lie further apart than a kernel reaches, so once a frame a summary of each band meets all others.
        self.across_bands = None
        if bands > 2:
            self.across_bands = nn.Sequential(
                nn.Linear(width, _BAND_SUMMARY),
                nn.Flatten(2),
                nn.Linear(bands * _BAND_SUMMARY, _ACROSS_BANDS_WIDTH),
                nn.ReLU(inplace=True),
                nn.Linear(_ACROSS_BANDS_WIDTH, bands * _BAND_SUMMARY),
                nn.Unflatten(2, (bands, _BAND_SUMMARY)),
                nn.Linear(_BAND_SUMMARY, width),
            )
        self.heads = nn.Parameter(torch.randn(outputs, width, config.bins_per_band) * (0.05 / width**0.5))
        self.head_biases = nn.Parameter(torch.zeros(outputs, 1, config.bins_per_band))

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers, which suit Muon."""
        return [self.embed.weight, *(layer.weight for layer in self.convolutions)]  # type: ignore[list-item]

    def forward(self, features: list[Tensor]) -> tuple[Tensor, ...]:
        """Each feature is (batch, frames, frame / 2). Each output has one bin more, a copy of the one below it."""
        by_band = torch.cat([feature.unflatten(2, (-1, self.bins_per_band)) for feature in features], 3)
        hidden = self.embed(by_band) + self.band_embedding
        for layer, convolution in enumerate(self.convolutions):
            hidden = hidden + convolution(hidden.relu())
            if layer == 0 and self.across_bands is not None:
                hidden = hidden + self.across_bands(hidden.relu())
        rows = hidden.relu().flatten(0, 2).expand(len(self.heads), -1, -1)
        outputs = torch.baddbmm(self.head_biases, rows, self.heads).view(-1, *features[0].shape)
        # Under mixed precision only the network works in 16 bits. The masks and the signal need all of theirs.
        return torch.cat([outputs, outputs[..., -1:]], 3).to(features[0].dtype).unbind()
