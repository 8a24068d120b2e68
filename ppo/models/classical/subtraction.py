"""Multi-band spectral subtraction, under a fixed noise floor or one that follows the signal."""

from collections.abc import Iterable
from typing import Annotated, Any

import torch
from torch import Tensor

from ppo.bases.stft import ShortTimeFourier
from ppo.models.base import Reach, each_channel
from ppo.models.classical.neighbours import local_level, mirrored, smoothed, smoothing_reach
from ppo.models.classical.search import Grids, Settings
from ppo.models.classical.thresholding import SILENCE, Thresholding
from ppo.settings import one_of

OVERLAP = 4
MAX_SPAN = 32_768
"""In samples."""
STATISTICS = {"median": 0.5, "mean": None, "lower-quintile": 0.2}

_GRIDS: Grids = {
    "frame": tuple(2**power for power in range(3, 14)),
    "time_smoothing": (0, 0.4, 1, 2, 3, 4),
    "bin_smoothing": (0, 0.4, 1, 2, 3),
}
_MOVING_GRIDS: Grids = {
    "span": (1, 4, 16, 64, 256),
    "parts": (1, 4, 16, 64, 4096),
    "statistic": tuple(STATISTICS),
    "follow": (1.0, 0.75, 0.5, 0.25),
}


class Subtraction(Thresholding):
    """Spectral subtraction (Boll, 1979) with an over-subtraction factor and a spectral floor for each band.

    The noise floor is the mean noise spectrum of the training pairs. Power may be smoothed over time and bins first.
    """

    class Config(Thresholding.Config):
        frame: Annotated[int, one_of(_GRIDS["frame"])] = 8
        time_smoothing: Annotated[float, one_of(_GRIDS["time_smoothing"])] = 0
        bin_smoothing: Annotated[float, one_of(_GRIDS["bin_smoothing"])] = 0

    config: Config
    transform = ("frame",)
    search_samples = 2**18

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.frame = self.config.frame
        self.basis = ShortTimeFourier(frame=self.frame, overlap=OVERLAP)
        context = self.frame + self.basis.hop * smoothing_reach(self.config.time_smoothing)
        self.reach = Reach(context, context, self.basis.hop)
        self.make_buffers(self.frame // 2 + 1)

    def analysis(self, signal: Tensor) -> Tensor:
        # With zeros beyond its ends, a slow signal would jump there.
        return self.basis.transform(mirrored(signal, self.frame, self.frame))

    def synthesis(self, coefficients: Tensor, length: int) -> Tensor:
        return self.basis.inverse(coefficients, length + 2 * self.frame)[..., self.frame : -self.frame]

    def excess(self, power: Tensor) -> Tensor:
        return smoothed(smoothed(power, self.config.time_smoothing, -2), self.config.bin_smoothing, -1)

    def bands(self) -> Tensor:
        """Four to the octave."""
        return (4 * torch.arange(1, self.frame // 2 + 2).log2()).long()

    @each_channel
    def weights(self, noisy: Tensor) -> Tensor:
        return self.weigh(self.analysis(noisy))[..., OVERLAP:-OVERLAP, :].mT

    @classmethod
    def choices(cls, length: int) -> tuple[Grids, Iterable[Settings]]:
        frames = [frame for frame in _GRIDS["frame"] if frame <= max(length, 16)]
        starts = [{"frame": frame, "time_smoothing": 1, "bin_smoothing": 0} for frame in frames[1::2]]
        return {**_GRIDS, "frame": frames}, starts


class MovingSubtraction(Subtraction):
    """The noise floor is that spectrum times a local level: a statistic of the power in tiles, raised to `follow`.

    A tile is `span` frames long, and one of `parts` equal shares of the bins wide. So the floor may be each frame's
    median, each bin's low quantile over time, or anything between.
    """

    exports = False

    class Config(Subtraction.Config):
        span: Annotated[int, one_of(_MOVING_GRIDS["span"])] = 1
        parts: Annotated[int, one_of(_MOVING_GRIDS["parts"])] = 1
        statistic: Annotated[str, one_of(_MOVING_GRIDS["statistic"])] = "median"
        follow: Annotated[float, one_of(_MOVING_GRIDS["follow"])] = 1.0

    config: Config

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        tile = min(self.basis.hop * self.config.span, MAX_SPAN)
        self.reach = Reach(self.reach.past + 2 * tile, self.reach.future + 2 * tile, tile)

    def excess(self, power: Tensor) -> Tensor:
        span, width = self.reach.stride // self.basis.hop, max(self.frame // 2 // self.config.parts, 1)
        level = local_level(power[..., :-1], span, width, STATISTICS[self.config.statistic])
        level = (level + SILENCE) ** self.config.follow
        return super().excess(power) / (mirrored(level, 0, 1) if level.shape[-1] > 1 else level)

    @classmethod
    def choices(cls, length: int) -> tuple[Grids, Iterable[Settings]]:
        grids, starts = super().choices(length)
        floors = [
            {"span": 1, "parts": 1, "statistic": "median", "follow": 1.0},
            {"span": 64, "parts": 16, "statistic": "lower-quintile", "follow": 0.75},
        ]
        return {**grids, **_MOVING_GRIDS}, [start | floor for start in starts for floor in floors]
