"""The mask network of one stage: a small residual network of dilated convolutions over time and frequency."""

from collections.abc import Sequence
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import pad

from ppo.bases.stft import MAX_FRAME
from ppo.models.adaptive import repeats
from ppo.models.adaptive.attention import NearbyAttention
from ppo.models.adaptive.joint import Attendance
from ppo.settings import Strict

MAX_WIDTH, MAX_LAYERS = 512, 16
_BAND_SUMMARY = 4
"""Values by which each band is summarised for the layer across bands."""
_ACROSS_BANDS_WIDTH, _FRAME_WIDTH = 64, 128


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


class _OverTimeAndBands(nn.Conv2d):
    """A 3 x 3 convolution on (batch, frames, bands, width). With the features last in memory it is fastest on a CPU."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(width, width, 3, padding=(dilation, 1), dilation=(dilation, 1))

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and self.in_channels % 16 and torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):  # oneDNN's bf16 gradient is wrong at such widths, when dilated.
                return self.forward(input.float())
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


class _WholeFrames(nn.Module):
    """Attention between whole frames, on (batch, frames, bands, width). Several bands are first summarised as one."""

    def __init__(self, bands: int, width: int, radius: int) -> None:
        super().__init__()
        self.one_band = bands == 1
        self.attend = NearbyAttention(width if self.one_band else _FRAME_WIDTH, radius)
        if not self.one_band:
            self.summarise = nn.Sequential(
                nn.Linear(width, _BAND_SUMMARY), nn.Flatten(2), nn.Linear(bands * _BAND_SUMMARY, _FRAME_WIDTH)
            )
            self.spread = nn.Sequential(
                nn.Linear(_FRAME_WIDTH, bands * _BAND_SUMMARY),
                nn.Unflatten(2, (bands, _BAND_SUMMARY)),
                nn.Linear(_BAND_SUMMARY, width),
            )

    def forward(self, hidden: Tensor) -> Tensor:
        if self.one_band:
            return self.attend(hidden[:, :, 0])[:, :, None]
        frames = self.summarise(hidden.relu())
        return self.spread((frames + self.attend(frames)).relu())


class _Joint(nn.Module):
    """The weights on what comes from the other channels. All start at zero."""

    def __init__(self, width: int, bins_per_band: int, features: int, outputs: int) -> None:
        super().__init__()
        self.across_channels = nn.Linear(width, width, bias=False)
        self.embed = nn.Linear(features * bins_per_band, width, bias=False) if features else None
        if features:
            self.heads = nn.Parameter(torch.empty(outputs, width, bins_per_band))
            self.head_biases = nn.Parameter(torch.empty(outputs, 1, bins_per_band))
        for weight in self.parameters():
            nn.init.zeros_(weight)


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
        self.attention: nn.Module | None = None
        if config.attention:
            self.attention = _WholeFrames(bands, width, config.attention)
        self.heads = nn.Parameter(torch.randn(outputs, width, config.bins_per_band) * (0.05 / width**0.5))
        self.head_biases = nn.Parameter(torch.zeros(outputs, 1, config.bins_per_band))

        self.joint: _Joint | None = None

    def join_channels(self, features: int, outputs: int) -> None:
        """Add so many features and outputs that concern the other channels. They have no effect until trained."""
        self.joint = _Joint(self.embed.out_features, self.bins_per_band, features, outputs)

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers, which suit Muon."""
        further = (one for part in (self.attention, self.joint) if part for one in part.modules())
        layers = [self.embed, *self.convolutions, *(one for one in further if isinstance(one, nn.Linear))]
        return [layer.weight for layer in layers]  # type: ignore[misc]

    def forward(
        self, features: list[Tensor], company: Attendance | None = None, of_the_others: Sequence[Tensor] = ()
    ) -> tuple[Tensor, ...]:
        """Each feature is (batch, frames, frame / 2). Each output has one bin more, a copy of the one below it."""
        hidden = self.embed(self._by_band(features)) + self.band_embedding
        heads: Tensor = self.heads
        biases: Tensor = self.head_biases
        if company and self.joint and self.joint.embed:
            hidden = hidden + self.joint.embed(self._by_band(of_the_others)) * company.active[..., None]
            heads, biases = torch.cat([heads, self.joint.heads]), torch.cat([biases, self.joint.head_biases])
        for layer, convolution in enumerate(self.convolutions):
            hidden = hidden + convolution(hidden.relu())
            if layer == 0 and self.across_bands is not None:
                hidden = hidden + self.across_bands(hidden.relu())
            if layer == 0 and company and self.joint:
                hidden = hidden + self.joint.across_channels(company.mean_of_the_others(hidden.relu()))
            if layer == (len(self.convolutions) - 1) // 2 and self.attention is not None:
                hidden = hidden + self.attention(hidden)
        rows = hidden.relu().flatten(0, 2).expand(len(heads), -1, -1)
        outputs = torch.baddbmm(biases, rows, heads).view(-1, *features[0].shape)
        # Under mixed precision only the network works in 16 bits. The masks and the signal need all of theirs.
        return torch.cat([outputs, outputs[..., -1:]], 3).to(features[0].dtype).unbind()

    def _by_band(self, features: Sequence[Tensor]) -> Tensor:
        return torch.cat([feature.unflatten(2, (-1, self.bins_per_band)) for feature in features], 3)
