"""The weight network of one pass: the same small kernels at every time and frequency."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ppo.bases.base import whole_number
from ppo.bases.stft import MAX_FRAME
from ppo.errors import PpoError

_SUMMARY = 4
_SPECTRUM = 64


@dataclass(frozen=True)
class Shape:
    frame: int
    patch: int
    """Neighbouring bins that form one band. A band is one position of the network, which divides its cost."""
    channels: int
    layers: int
    dilation: int = 2
    phase: bool = False
    """Whether it sees the waveform within a frame, and may turn the phase."""

    def __post_init__(self) -> None:
        limits = {"frame": MAX_FRAME, "patch": 64, "channels": 512, "layers": 16, "dilation": 4}
        for name, most in limits.items():
            whole_number(name, getattr(self, name), 1, most)
        if self.frame & (self.frame - 1) or self.frame % (2 * self.patch):
            raise PpoError(f"a frame of {self.frame} is not a power of two that holds whole bands of {self.patch}")

    @property
    def hop(self) -> int:
        return self.frame // 2

    @property
    def dilations(self) -> list[int]:
        return [self.dilation ** (layer % 4) for layer in range(self.layers)]

    @property
    def reach(self) -> int:
        """In samples, to each side."""
        return self.frame + self.hop * sum(self.dilations)


class _OverTimeAndBands(nn.Conv2d):
    """On (batch, frames, bands, channels): with channels last in memory the processor's convolutions are fastest."""

    def __init__(self, channels: int, step: int) -> None:
        super().__init__(channels, channels, 3, padding=(step, 1), dilation=(step, 1))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class _OverTime(nn.Linear):
    """The same for one band, as a matrix product: that trains three times as fast as a dilated convolution."""

    def __init__(self, channels: int, step: int) -> None:
        super().__init__(3 * channels, channels)
        self.step = step

    def forward(self, input: Tensor) -> Tensor:
        padded = pad(input, (0, 0, 0, 0, self.step, self.step))
        return super().forward(torch.cat([padded[:, : -2 * self.step], input, padded[:, 2 * self.step :]], 3))


class WeightNetwork(nn.Module):
    def __init__(self, shape: Shape, features: int, outputs: int) -> None:
        super().__init__()
        self.patch, channels = shape.patch, shape.channels
        bands = shape.hop // shape.patch
        self.place = nn.Parameter(torch.zeros(bands, channels))
        self.embed = nn.Linear(features * shape.patch, channels)
        kernel = _OverTimeAndBands if bands > 1 else _OverTime
        self.kernels = nn.ModuleList(kernel(channels, step) for step in shape.dilations)
        # Harmonics lie further apart than a kernel reaches, so once a frame a summary of each band meets all others.
        self.spectrum = None
        if bands > 2:
            self.spectrum = nn.Sequential(
                nn.Linear(channels, _SUMMARY),
                nn.Flatten(2),
                nn.Linear(bands * _SUMMARY, _SPECTRUM),
                nn.ReLU(inplace=True),
                nn.Linear(_SPECTRUM, bands * _SUMMARY),
                nn.Unflatten(2, (bands, _SUMMARY)),
                nn.Linear(_SUMMARY, channels),
            )
        self.heads = nn.Parameter(torch.randn(outputs, channels, shape.patch) * (0.05 / channels**0.5))
        self.offsets = nn.Parameter(torch.zeros(outputs, 1, shape.patch))

    def matrices(self) -> list[nn.Parameter]:
        """The weights between hidden layers, which suit Muon."""
        return [self.embed.weight, *(kernel.weight for kernel in self.kernels)]  # type: ignore[list-item]

    def forward(self, features: list[Tensor]) -> tuple[Tensor, ...]:
        """Each feature is (batch, frames, frame / 2). Outputs have one bin more, a copy of the one below it."""
        hidden = self.embed(torch.cat([feature.unflatten(2, (-1, self.patch)) for feature in features], 3)) + self.place
        for layer, kernel in enumerate(self.kernels):
            hidden = hidden + kernel(hidden.relu())
            if layer == 0 and self.spectrum is not None:
                hidden = hidden + self.spectrum(hidden.relu())
        rows = hidden.relu().flatten(0, 2).expand(len(self.heads), -1, -1)
        outputs = torch.baddbmm(self.offsets, rows, self.heads).view(-1, *features[0].shape)
        return torch.cat([outputs, outputs[..., -1:]], 3).unbind()
