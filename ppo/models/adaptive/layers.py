"""The layers of the mask networks. Hidden features are (batch, frames, bands, width), which is fastest on a CPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

FRAME_WIDTH = 128
"""Features of a whole frame, where it has several bands."""
_BAND_SUMMARY = 4


class OverTimeAndBands(nn.Conv2d):
    """A 3 x 3 convolution, dilated in time. Unless it `pads` in time, it gives two dilations fewer frames."""

    def __init__(self, width: int, dilation: int, pads: bool = True) -> None:
        super().__init__(width, width, 3, padding=(dilation * pads, 1), dilation=(dilation, 1))

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cpu and self.in_channels % 16 and torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):  # oneDNN's bf16 gradient is wrong at such widths, when dilated.
                return self.forward(input.float())
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class OverTime(nn.Linear):
    """The same for a single band, as a matrix product: that trains three times as fast as a dilated convolution."""

    def __init__(self, width: int, dilation: int, pads: bool = True) -> None:
        super().__init__(3 * width, width)
        self.dilation, self.pads = dilation, pads

    def forward(self, input: Tensor) -> Tensor:
        step = self.dilation
        wide = pad(input, (0, 0, 0, 0, step, step)) if self.pads else input
        middle = input if self.pads else wide[:, step:-step]
        return super().forward(torch.cat([wide[:, : -2 * step], middle, wide[:, 2 * step :]], 3))


def to_whole_frames(bands: int, width: int, frame_width: int) -> list[nn.Module]:
    """Each band is summarised by a few values, and those of all bands are mixed."""
    return [nn.Linear(width, _BAND_SUMMARY), nn.Flatten(2), nn.Linear(bands * _BAND_SUMMARY, frame_width)]


def to_bands(bands: int, width: int, frame_width: int) -> list[nn.Module]:
    """The way back."""
    spread = nn.Linear(frame_width, bands * _BAND_SUMMARY)
    return [spread, nn.Unflatten(2, (bands, _BAND_SUMMARY)), nn.Linear(_BAND_SUMMARY, width)]


class WholeFrames(nn.Module):
    """Attention between whole frames. Several bands are first summarised as `FRAME_WIDTH` features."""

    def __init__(self, bands: int, width: int, attend: nn.Module) -> None:
        super().__init__()
        self.attend = attend
        if bands > 1:
            self.summarise = nn.Sequential(*to_whole_frames(bands, width, FRAME_WIDTH))
            self.spread = nn.Sequential(*to_bands(bands, width, FRAME_WIDTH))

    def forward(self, hidden: Tensor, *state: Any) -> Tensor:
        if hidden.shape[2] == 1:
            return self.attend(hidden[:, :, 0], *state)[:, :, None]
        frames = self.summarise(hidden.relu())
        return self.spread((frames + self.attend(frames, *state)).relu())


def by_band(features: Sequence[Tensor], bins_per_band: int) -> Tensor:
    """From features (batch, frames, bins) to (batch, frames, bands, features * bins_per_band)."""
    return torch.cat([feature.unflatten(2, (-1, bins_per_band)) for feature in features], 3)


def log_power(power: Tensor) -> Tensor:
    """The logarithm of a relative power, brought to about unit range."""
    return power.log().add_(2).mul_(0.3)
