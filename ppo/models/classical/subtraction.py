"""Multi-band spectral subtraction, under a fixed noise floor or one that follows the signal."""

from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import Tensor

from ppo.bases.stft import istft, stft
from ppo.models.classical.neighbours import local_level, mirrored, smoothed, smoothing_reach
from ppo.models.classical.search import Grids, Settings
from ppo.models.classical.thresholding import SILENCE, Thresholding

MAX_SPAN = 32_768
"""In samples."""
STATISTICS = {"median": 0.5, "mean": None, "lower-quintile": 0.2}


class Subtraction(Thresholding):
    """The floor is the mean noise spectrum of the training pairs. Power may be smoothed over time and bins first."""

    allowed: ClassVar[Grids] = {
        "frame": tuple(2**power for power in range(3, 14)),
        "time_smoothing": (0, 0.4, 1, 2, 3, 4),
        "bin_smoothing": (0, 0.4, 1, 2, 3),
    }
    transform = ("frame",)
    search_samples = 2**18

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.frame = self.settings["frame"]
        self.stride = self.hop = self.frame // 4
        self.context = self.frame + self.hop * smoothing_reach(self.settings["time_smoothing"])
        self.make_buffers(self.frame // 2 + 1)

    def analysis(self, signal: Tensor) -> Tensor:
        # With zeros beyond its ends, a slow signal would jump there.
        return stft(mirrored(signal, self.frame, self.frame), self.frame, self.hop)

    def synthesis(self, coefficients: Tensor, length: int) -> Tensor:
        return istft(coefficients, self.frame, self.hop, length + 2 * self.frame)[..., self.frame : -self.frame]

    def excess(self, power: Tensor) -> Tensor:
        return smoothed(smoothed(power, self.settings["time_smoothing"], -2), self.settings["bin_smoothing"], -1)

    def bands(self) -> Tensor:
        """Four to the octave."""
        return (4 * torch.arange(1, self.frame // 2 + 2).log2()).long()

    def weights(self, noisy: Tensor) -> Tensor:
        return self.weigh(self.analysis(noisy))[..., 4:-4, :].mT

    @classmethod
    def choices(cls, length: int) -> tuple[Grids, Iterable[Settings]]:
        frames = [frame for frame in cls.allowed["frame"] if frame <= max(length, 16)]
        starts = [{"frame": frame, "time_smoothing": 1, "bin_smoothing": 0} for frame in frames[1::2]]
        return {**cls.allowed, "frame": frames}, starts


class MovingSubtraction(Subtraction):
    """The floor is that spectrum times a local level: a statistic of the power in tiles, raised to `follow`.

    A tile is `span` frames long, and one of `parts` equal shares of the bins wide. So the floor may be each frame's
    median, each bin's low quantile over time, or anything between.
    """

    allowed: ClassVar[Grids] = {
        **Subtraction.allowed,
        "span": (1, 4, 16, 64, 256),
        "parts": (1, 4, 16, 64, 4096),
        "statistic": tuple(STATISTICS),
        "follow": (1.0, 0.75, 0.5, 0.25),
    }

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.stride = min(self.hop * self.settings["span"], MAX_SPAN)
        self.context += 2 * self.stride

    def excess(self, power: Tensor) -> Tensor:
        width = max(self.frame // 2 // self.settings["parts"], 1)
        level = local_level(power[..., :-1], self.stride // self.hop, width, STATISTICS[self.settings["statistic"]])
        level = (level + SILENCE) ** self.settings["follow"]
        return super().excess(power) / (mirrored(level, 0, 1) if level.shape[-1] > 1 else level)

    @classmethod
    def choices(cls, length: int) -> tuple[Grids, Iterable[Settings]]:
        grids, starts = super().choices(length)
        floors = [
            {"span": 1, "parts": 1, "statistic": "median", "follow": 1.0},
            {"span": 64, "parts": 16, "statistic": "lower-quintile", "follow": 0.75},
        ]
        return grids, [start | floor for start in starts for floor in floors]
