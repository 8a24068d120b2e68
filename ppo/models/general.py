"""The architecture of `general`: the default model's stages, for a signal of any kind in white noise of known level."""

from copy import copy
from dataclasses import replace
from typing import Any

from torch import Tensor

from ppo.models.adaptive.layout import Frames, Stages, as_one_band, in_bands
from ppo.models.adaptive.model import Adaptive
from ppo.models.adaptive.stages import LocalLevel
from ppo.models.base import Distance, each_channel, squared_error
from ppo.models.normalisation import RecordingLevel

_INVERSE_POWER = 1 / 9
"""It puts the noise a little below the middle of the features' range."""
_ERROR_FLOOR = 3e-3
"""Of the noise's power. An error below this is not worth lowering."""
_FRAMES = (512, 2048, 32, 128, 1024, 8, 256, 16)
_EXITS, _EXIT_WEIGHT = 4, 0.04


class General(Adaptive):
    """A non-blind denoiser: its input is scaled so that the noise has unit variance.

    So it need not guess the noise level from what it sees, which would take a noise-like signal for noise. It has
    frames from 8 to 2,048 samples, since the signal's time scale is not known.
    """

    study_keys = ("depth", "width")
    scale_equivariant = False
    any_rate = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings | {"weights": "complex", "bounded": True, "channels": None})
        self.config = self.config.model_copy(update={"stages": self.config.stages or self.stages_for()})
        self.normalisation = RecordingLevel(unit="noise")
        self.through_features = False
        # Resampling and equalising would blur the sharp edges that it must learn to keep.
        self.recipe = replace(
            self.recipe, learning_rate=0.006, crop=8192, batch_size=6, augment=False, mixed_precision=True
        )

    def stages_for(self, frames: Frames | None = None) -> Stages:
        stages = tuple(
            in_bands(frame, width=32) if frame > 32 else as_one_band(frame, width=64 if frame > 8 else 32)
            for frame in _FRAMES
        )
        return self.in_the_size_asked(stages, 32, 2)

    def first_stages(self, count: int) -> "General":
        """A quicker model on the same weights, which ends after so many stages."""
        stages = self.config.stages or ()
        if count >= len(stages):
            return self
        short = copy(self)
        short._modules = {"stages": self.stages[:count]}  # `copy` alone would share this table too.
        short.lay_out(stages[:count])
        return short

    def local_level(self, noisy: Tensor) -> LocalLevel:
        return LocalLevel(
            noisy.new_full((len(noisy), (noisy.shape[1] + self.cell - 1) // self.cell), _INVERSE_POWER), self.cell
        )

    @each_channel
    def loss(self, noisy: Tensor, target: Tensor, distance: Distance = squared_error) -> Tensor:
        """The mean logarithm of the crops' errors, so that a decibel counts alike on easy and on hard signals.

        The first stages' own estimates count a little too, so that they can be used without the rest.
        """
        estimates: list[Tensor] = []
        last = self.basis.inverse(self._last_stage(noisy, estimates=estimates)[0], noisy.shape[1])
        own, *early = ((distance(one, target) + _ERROR_FLOOR).log().mean() for one in (last, *estimates[:_EXITS]))
        return own + _EXIT_WEIGHT * sum(early)
