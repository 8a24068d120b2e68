"""The architectures of the shipped filters for ECG and speech: the default and the live model, with fixed layouts."""

from dataclasses import replace
from typing import Any, ClassVar

from torch import Tensor

from ppo.models.adaptive.layout import Frames, Stages, as_one_band, in_bands
from ppo.models.adaptive.model import Adaptive
from ppo.models.adaptive.network import StageConfig
from ppo.models.base import Distance, Model, squared_error
from ppo.models.live.layout import Layout
from ppo.models.live.model import Live
from ppo.models.losses import decibel_loss, spectral_loss


class _Specialist(Model):
    """It is trained long, and for other people's recordings."""

    fixed: ClassVar[dict[str, Any]]
    """Settings of its config."""
    steps: ClassVar[dict[str, Any]]
    """Fields of its recipe."""
    is_heard: ClassVar[bool] = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**self.fixed | settings)
        self.recipe = replace(self.recipe, mixed_precision=True, **self.steps)

    def loss(self, noisy: Tensor, target: Tensor, distance: Distance = squared_error) -> Tensor:
        estimate, target = self(noisy).flatten(0, -2), target.flatten(0, -2)
        return decibel_loss(distance(estimate, target)) + (spectral_loss(estimate, target) if self.is_heard else 0)


class _Offline(_Specialist, Adaptive):
    study_keys = ("depth", "width")
    layout: ClassVar[Stages]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.config = self.config.model_copy(update={"stages": self.config.stages or self.stages_for()})

    def stages_for(self, frames: Frames | None = None) -> Stages:
        return self.in_the_size_asked(self.layout, 32, 2)


def _with(stage: StageConfig, **changes: Any) -> StageConfig:
    return stage.model_copy(update=changes)


class Ecg(_Offline):
    layout = (
        _with(as_one_band(32, width=96), attention=128),
        in_bands(256, width=16),
        _with(as_one_band(32, width=96), repeats=2048, attention=128),
        in_bands(512, width=16),
        _with(as_one_band(16, width=64), repeats=2048),
    )
    fixed: ClassVar[dict[str, Any]] = {"weights": "complex", "detrend": True}
    steps: ClassVar[dict[str, Any]] = {"crop": 2560, "batch_size": 12, "learning_rate": 0.005, "hard_cases": 0.15}


class Speech(_Offline):
    layout = (
        StageConfig(frame=512, bins_per_band=8, width=48, layers=4, attention=128),
        StageConfig(frame=512, bins_per_band=8, width=32, layers=2, attention=128, phase=True),
    )
    fixed: ClassVar[dict[str, Any]] = {"weights": "complex"}
    steps: ClassVar[dict[str, Any]] = {"crop": 32_768, "batch_size": 4, "learning_rate": 0.007, "hard_cases": 0.06}
    is_heard = True
    meets_drift = False  # Rumble would pass for it, and double the time that a short take needs.
    error_margin = 1.5  # What other readers need, whose clean recordings hold more noise of their own.


class EcgLive(_Specialist, Live):
    study_keys = ()
    fixed: ClassVar[dict[str, Any]] = {
        "latency": 250,
        "layout": Layout(
            frame=18,
            hop=9,
            bins=9,
            waveform=True,
            lookahead=8,
            width=96,
            dilations=(1, 2, 4, 8, 16, 1, 2, 4),
            memory=192,
        ),
    }
    steps: ClassVar[dict[str, Any]] = {"crop": 2560, "batch_size": 16, "learning_rate": 0.006, "hard_cases": 0.06}


class SpeechLive(_Specialist, Live):
    study_keys = ()
    fixed: ClassVar[dict[str, Any]] = {
        "latency": 32,
        "layout": Layout(
            frame=512, hop=256, bins=256, waveform=False, lookahead=0, width=48, dilations=(1, 2, 4, 1), memory=96
        ),
    }
    steps, is_heard, error_margin = Speech.steps, True, Speech.error_margin
