"""The architectures of the shipped filters `ecg` and `speech`: the default model, laid out for one kind of signal."""

from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from ppo.bases.stft import stft
from ppo.models.adaptive.layout import Frames, Stages, as_one_band, in_bands
from ppo.models.adaptive.model import Adaptive
from ppo.models.adaptive.network import StageConfig
from ppo.models.base import Distance, each_channel, squared_error

_ERROR_FLOOR = 2e-3
"""Of the signal's power. The clean recordings' own noise is about this large."""
_SPECTRAL_WEIGHT, _COMPRESSION = 2.0, 0.3


class Specialist(Adaptive):
    """It has fixed stages, and is trained long and for other people's recordings."""

    study_keys = ("depth", "width")
    layout: ClassVar[Stages]
    fixed: ClassVar[dict[str, Any]] = {}
    crop: ClassVar[int]
    batch_size: ClassVar[int]
    learning_rate: ClassVar[float]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings | {"weights": "complex"} | self.fixed)
        self.config = self.config.model_copy(update={"stages": self.config.stages or self.stages_for()})
        self.recipe = replace(
            self.recipe,
            learning_rate=self.learning_rate,
            crop=self.crop,
            batch_size=self.batch_size,
            hard_cases=True,
            mixed_precision=True,
        )

    def stages_for(self, frames: Frames | None = None) -> Stages:
        return self.in_the_size_asked(self.layout, 32, 2)

    @each_channel
    def loss(self, noisy: Tensor, target: Tensor, distance: Distance = squared_error) -> Tensor:
        """The mean logarithm of the crops' errors, so that a decibel counts alike in weak and in strong noise."""
        estimate = self(noisy)
        return (distance(estimate, target) + _ERROR_FLOOR).log().mean() + self.further_loss(estimate, target)

    def further_loss(self, estimate: Tensor, target: Tensor) -> Tensor | float:
        return 0.0


def _with(stage: StageConfig, **changes: Any) -> StageConfig:
    return stage.model_copy(update=changes)


class Ecg(Specialist):
    layout = (
        as_one_band(32, width=64),
        in_bands(256, width=16),
        _with(as_one_band(32, width=64), repeats=2048),
        in_bands(512, width=16),
        _with(as_one_band(16, width=48), repeats=2048),
    )
    crop, batch_size, learning_rate = 2560, 12, 0.005
    fixed: ClassVar[dict[str, Any]] = {"detrend": True}


class Speech(Specialist):
    layout = (
        StageConfig(frame=512, bins_per_band=8, width=48, layers=4, attention=128),
        StageConfig(frame=512, bins_per_band=8, width=32, layers=2, attention=128, phase=True),
    )
    crop, batch_size, learning_rate = 32_768, 4, 0.007

    def further_loss(self, estimate: Tensor, target: Tensor) -> Tensor:
        """The error in compressed magnitudes, which the ear follows: it counts faint sounds and the noise in pauses."""
        ours, theirs = (
            (torch.view_as_real(stft(one, 512, 256)).square().sum(-1) + 1e-5) ** (_COMPRESSION / 2)
            for one in (estimate, target)
        )
        return _SPECTRAL_WEIGHT * ((ours - theirs).square().mean((1, 2)) + 1e-3).log().mean()
