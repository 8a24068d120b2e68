"""Warm starts: the weights that training begins with."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from ppo.errors import PpoError
from ppo.inference.filter import Filter
from ppo.inference.model_file import load
from ppo.models.adaptive.layout import with_sample_stages
from ppo.models.adaptive.model import Adaptive
from ppo.models.adaptive.trend import trend
from ppo.models.base import Model, Pair
from ppo.models.general import General
from ppo.models.live.model import Live
from ppo.models.normalisation import RecordingLevel
from ppo.study import TrainingSpec

_TONAL_STAGES = 4
"""Of `general`. Its later stages have short frames, which do little for a tonal signal."""
_HEAT_SHARE, _LEAST_HEAT_SECONDS, _LEAST_SECONDS, _FEWEST_HEAT_STEPS = 0.05, 1.5, 9, 30
_MOST_TREND = 0.003
"""The share of the clean signals' power that subtracting a moving average may cost."""


def adopted(start: str | Path | Filter, like: Model, stages: int | None = None) -> Filter:
    """A filter to go on from, made to take the channels of `like`. A shipped one then serves at any rate."""
    filter_ = start if isinstance(start, Filter) else load(start)
    model = filter_.model
    if not model.learns:
        raise PpoError("that is a classical filter, which has no weights to start from: name a learned one")
    if isinstance(model, Live):
        if like.channels and isinstance(like, Adaptive) and not like.config.may_part:
            raise PpoError("a live filter takes each channel apart: for joint channels, start from another")
        latency = (like if isinstance(like, Live) else model).config.latency
        return Filter(model.at_rate(1, latency=latency, warm=True), filter_.rate_hz)
    if isinstance(like, Live):
        raise PpoError("with a latency, training can start only from a live filter, such as ecg-live or speech-live")
    if not isinstance(model, Adaptive):
        return filter_
    layout = model.config.stages and with_sample_stages(model.config.stages[:stages])
    may_part = isinstance(like, Adaptive) and like.config.may_part
    plain = model.changed(Adaptive, stages=layout, channels=like.channels, may_part=may_part, warm=True)
    if isinstance(model, General):  # It learns to do without being told the noise's level.
        plain.normalisation = RecordingLevel()
    return Filter(plain, None if filter_.usual_rates_hz else filter_.rate_hz)


def at_the_rate(model: Live, trained_hz: float | None, rate_hz: float | None) -> Live:
    """A live start, for data at this rate."""
    model = model.at_rate(rate_hz / trained_hz) if rate_hz and trained_hz else model
    model.check_latency(rate_hz or trained_hz)
    return model


def suited(model: Model, examples: Callable[[], Sequence[Pair]]) -> Model:
    """A start that subtracts a moving average goes on doing so only if the clean signals have none to lose."""
    if not (isinstance(model, Adaptive) and model.config.detrend):
        return model
    clean = [target.flatten(0, 1) for _, target in examples()]
    lost, whole = sum(trend(rows).square().sum() for rows in clean), sum(rows.square().sum() for rows in clean)
    return model if lost < _MOST_TREND * whole else model.changed(detrend=False)


def shipped_starts(new: Model, rate_hz: float | None) -> dict[str, Model]:
    """The shipped filters that may serve the data to which a new default or live model has been tuned."""
    if isinstance(new, Live):
        start = adopted(name := "ecg-live" if new.layout.waveform else "speech-live", new)
        with suppress(PpoError):  # The latency or the rate rules it out.
            return {name: at_the_rate(cast(Live, start.model), start.rate_hz, rate_hz)}
        return {}
    assert isinstance(new, Adaptive) and new.config.stages
    tonal = not any(stage.phase for stage in new.config.stages if stage)
    names = {"general": _TONAL_STAGES, "speech": None} if tonal else {"general": None, "ecg": None}
    return {name: adopted(name, new, stages).model for name, stages in names.items()}


def heat_of(spec: TrainingSpec, steps_an_epoch: int) -> tuple[TrainingSpec, int] | None:
    """The budget and the steps of a short trial of one start. None if the whole training is too short for such.

    How a filter does untrained says little: `speech` removes music, yet soon learns to denoise it best.
    """
    steps = min(_HEAT_SHARE * spec.most_epochs * steps_an_epoch, 1e9)
    if steps < _FEWEST_HEAT_STEPS or spec.seconds < _LEAST_SECONDS:
        return None
    minutes = max(_HEAT_SHARE * spec.seconds, _LEAST_HEAT_SECONDS) / 60 if spec.minutes or not spec.epochs else None
    return spec.model_copy(update={"epochs": 1, "minutes": minutes}), int(steps)
