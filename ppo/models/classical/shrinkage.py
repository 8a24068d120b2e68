"""Shift-invariant wavelet shrinkage, with a threshold and a gain for each level."""

from collections.abc import Iterable
from typing import Annotated, Any

import torch
from torch import Tensor

from ppo.bases.wavelet import Stationary, filters
from ppo.models.base import Reach, each_channel
from ppo.models.classical.neighbours import local_level, mirrored, smoothed, smoothing_reach
from ppo.models.classical.search import Grids, Settings
from ppo.models.classical.thresholding import SILENCE, Thresholding
from ppo.settings import one_of

_GRIDS: Grids = {
    "wavelet": ("haar", "db2", "sym4", "sym8"),
    "levels": range(1, 11),
    "smoothing": range(6),
    "span": (0, 256, 1024),
}


class Shrinkage(Thresholding):
    """Translation-invariant wavelet shrinkage (Coifman and Donoho, 1995).

    Power may be smoothed over neighbours first. With a `span`, the thresholds follow the noise: they scale with the
    median of the finest details over so many samples.
    """

    exports = False

    class Config(Thresholding.Config):
        wavelet: Annotated[str, one_of(_GRIDS["wavelet"])] = "haar"
        levels: Annotated[int, one_of(_GRIDS["levels"])] = 1
        smoothing: Annotated[int, one_of(_GRIDS["smoothing"])] = 0
        span: Annotated[int, one_of(_GRIDS["span"])] = 0

    config: Config
    transform = ("wavelet", "levels", "span")
    search_samples = 2**17

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        wavelet, levels, span = self.config.wavelet, self.config.levels, self.config.span
        self.basis = Stationary(2**levels, wavelet, levels)
        self.make_buffers(levels + 1, 1)
        # The transform is periodic, so a margin of this much also keeps one end of a signal from reaching the other.
        # It allows for the widest smoothing, so that the search can keep the coefficients.
        support = (filters(wavelet).shape[1] - 1) * (2**levels - 1)
        self.margin = support + 2 * span + smoothing_reach(max(_GRIDS["smoothing"]))
        self.reach = Reach(self.margin, self.margin, max(span, 1))

    def analysis(self, signal: Tensor) -> Tensor:
        return self.basis.transform(mirrored(signal, self.margin, self.margin))

    def synthesis(self, coefficients: Tensor, length: int) -> Tensor:
        return self.basis.inverse(coefficients, length + 2 * self.margin)[..., self.margin : -self.margin]

    def excess(self, power: Tensor) -> Tensor:
        excess, span = smoothed(power, self.config.smoothing, -1), self.config.span
        return excess / (local_level(power[:, -1, :, None], span, 1, 0.5).mT + SILENCE) if span else excess

    def bands(self) -> Tensor:
        return torch.arange(self.config.levels + 1)[:, None]

    @each_channel
    def weights(self, noisy: Tensor) -> Tensor:
        return self.weigh(self.analysis(noisy))[..., self.margin : -self.margin]

    @classmethod
    def choices(cls, length: int) -> tuple[Grids, Iterable[Settings]]:
        deepest = min(max(length.bit_length() - 4, 2), 10)
        spans = [span for span in _GRIDS["span"] if 4 * span <= length]
        grids = {**_GRIDS, "levels": range(1, deepest + 1), "span": spans}
        return grids, [{"wavelet": "db2", "levels": min(deepest, 6), "smoothing": 1, "span": 0}]
