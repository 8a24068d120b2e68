"""Shift-invariant wavelet shrinkage, with a threshold and a gain for each level."""

from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import Tensor

from ppo.bases.wavelet import filters, iswt, swt
from ppo.models.classical.neighbours import local_level, mirrored, smoothed, smoothing_reach
from ppo.models.classical.search import Grids, Settings
from ppo.models.classical.thresholding import SILENCE, Thresholding


class Shrinkage(Thresholding):
    """Power may be smoothed over neighbours first. With a `span`, the thresholds follow the noise: they scale with the
    median of the finest details over so many samples.
    """

    allowed: ClassVar[Grids] = {
        "wavelet": ("haar", "db2", "sym4", "sym8"),
        "levels": range(1, 11),
        "smoothing": range(6),
        "span": (0, 256, 1024),
    }
    transform = ("wavelet", "levels", "span")
    search_samples = 2**17

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.wavelet, self.levels, self.smoothing, self.span = (self.settings[name] for name in self.allowed)
        self.make_buffers(self.levels + 1, 1)
        self.stride = max(self.span, 1)
        # The transform is periodic, so a margin of this much also keeps one end of a signal from reaching the other.
        # It allows for the widest smoothing, so that the search can keep the coefficients.
        reach = (filters(self.wavelet).shape[1] - 1) * (2**self.levels - 1) + 2 * self.span
        self.context = reach + smoothing_reach(max(self.allowed["smoothing"]))

    def analysis(self, signal: Tensor) -> Tensor:
        return swt(mirrored(signal, self.context, self.context), self.wavelet, self.levels)

    def synthesis(self, coefficients: Tensor, length: int) -> Tensor:
        return iswt(coefficients, self.wavelet)[..., self.context : -self.context]

    def excess(self, power: Tensor) -> Tensor:
        excess = smoothed(power, self.smoothing, -1)
        return excess / (local_level(power[:, -1, :, None], self.span, 1, 0.5).mT + SILENCE) if self.span else excess

    def bands(self) -> Tensor:
        return torch.arange(self.levels + 1)[:, None]

    def weights(self, noisy: Tensor) -> Tensor:
        return self.weigh(self.analysis(noisy))[..., self.context : -self.context]

    @classmethod
    def choices(cls, length: int) -> tuple[Grids, Iterable[Settings]]:
        deepest = min(max(length.bit_length() - 4, 2), 10)
        spans = [span for span in cls.allowed["span"] if 4 * span <= length]
        grids = {**cls.allowed, "levels": range(1, deepest + 1), "span": spans}
        return grids, [{"wavelet": "db2", "levels": min(deepest, 6), "smoothing": 1, "span": 0}]
