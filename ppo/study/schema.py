"""The keys of a study file, with their defaults and limits."""

import math
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ppo.models.registry import BASELINES
from ppo.settings import MAX_WINDOW, Scaling, Strict
from ppo.study.contenders import BasisSpec, ModelSpec
from ppo.study.fields import Axis, BatchSize, OneOrMany, Penalty, Positive, Score, Seed, combinations, slug, values_of
from ppo.study.noise import Condition, NoiseSpec
from ppo.study.space import Space
from ppo.study.trial import Trial

MAX_TRIALS = 10_000
DEFAULT_MINUTES = 5.0
_MOST_NOISES = 32


class DataSpec(Strict):
    rate_hz: Positive | None = None
    """The rate of files that state none. Files at another rate are brought to it."""
    resample: Literal["soxr", "decimate"] = "soxr"
    window: Annotated[int, Field(ge=16, le=MAX_WINDOW)] | None = None
    split: Literal["groups", "windows"] = "groups"
    held_out: Annotated[float, Field(ge=0.01, le=0.3)] = 0.15
    """The share of the data for validation, and the same again for evaluation."""
    highpass_hz: Positive | None = None
    columns: Annotated[tuple[str, ...], OneOrMany] | None = None
    axis: Annotated[int, Field(ge=-32, lt=32)] | None = None
    """The time axis of arrays in files. Left out, the samples show it."""
    channels: Literal["apart", "joint", "auto"] = "apart"
    """Whether a training example is one channel, or all channels of a recording. With "auto", validation chooses."""


class Budget(Strict):
    epochs: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    minutes: Annotated[float, Field(gt=0, le=100_000)] | None = None
    """A trial ends at whichever of the two comes first; with neither, after five minutes."""

    @field_validator("epochs", "minutes", mode="before")
    @classmethod
    def _is_no_axis(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("give the most: a trial's learning curve shows the shorter ones, and a run can grow later")
        return value

    @property
    def seconds(self) -> float:
        """The longest that a model may train."""
        return 60 * (self.minutes or (math.inf if self.epochs else DEFAULT_MINUTES))

    @property
    def most_epochs(self) -> float:
        return self.epochs or math.inf

    @property
    def description(self) -> str:
        limits = {"epochs": self.most_epochs, "minutes": self.seconds / 60}
        return " or ".join(f"{most:,.7g} {unit}" for unit, most in limits.items() if most < math.inf)


class Hardware(Strict):
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"


class TrainingSpec(Budget, Hardware):
    """Of one fit."""

    batch_size: BatchSize | None = None
    l2: Penalty = 0.0


class StudyTraining(Budget, Hardware):
    batch_size: Axis[BatchSize] | None = None
    l2: Axis[Penalty] = (0.0,)
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 120.0
    keep_checkpoints: bool = True
    """Whether a finished trial keeps its last checkpoint, from which longer training goes on exactly."""


class AshaSpec(Strict):
    grace_epochs: Annotated[int, Field(ge=1)] = 5
    reduction: Annotated[int, Field(ge=2, le=100)] = 3


class SearchSpec(Strict):
    shorthand = "kind"

    kind: Literal["grid", "random", "optuna"] = "grid"
    samples: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 8
    """For `random` and `optuna`: points to try for each model, noise and scaling."""
    asha: Annotated[AshaSpec | None, BeforeValidator(lambda given: {} if given is True else given)] = None


class ResourceSpec(Strict):
    """What one trial takes. Left out, it is worked out from the allocation."""

    cpus: Annotated[int, Field(ge=1, le=1024)] | None = None
    gpus: Annotated[float, Field(ge=0, le=1)] | None = None


class Study(Strict):
    name: str = "study"
    seed: Seed = 0
    seeds: tuple[Seed, ...] = ()
    """Training is repeated with each. The split and the frozen sets follow `seed` alone."""
    data: DataSpec = Field(default_factory=DataSpec)
    noises: Annotated[tuple[NoiseSpec, ...], Field(min_length=1, max_length=_MOST_NOISES), OneOrMany]
    scalings: Annotated[tuple[Scaling, ...], Field(min_length=1), OneOrMany] = ("level",)
    models: Annotated[tuple[ModelSpec, ...], Field(min_length=1, max_length=256), OneOrMany] = Field(
        default_factory=lambda: (ModelSpec(name="default"),)
    )
    bases: Annotated[tuple[BasisSpec, ...], Field(min_length=1, max_length=64), OneOrMany] = Field(
        default_factory=lambda: (BasisSpec(),)
    )
    learning_rates: Annotated[tuple[Positive, ...], OneOrMany] = ()
    baselines: bool = True
    """Whether the classical filters join every comparison. The constant gain always does."""
    score: Score = "snr"
    training: StudyTraining = Field(default_factory=StudyTraining)
    search: SearchSpec = Field(default_factory=SearchSpec)
    resources: ResourceSpec = Field(default_factory=ResourceSpec)

    @field_validator("seeds", mode="before")
    @classmethod
    def _is_a_list(cls, value: Any) -> Any:
        if isinstance(value, int):  # It could mean one seed, or so many.
            raise ValueError("list them, as in [0, 1, 2]")
        return value

    @field_validator("seed", mode="before")
    @classmethod
    def _is_one(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("it fixes the split, and so is one number: to repeat training, list `seeds`")
        return value

    @field_validator("noises", mode="before")
    @classmethod
    def _one_noise_for_each_value_of_an_option(cls, value: Any) -> Any:
        noises = []
        for noise in values_of(value):
            if not (isinstance(noise, dict) and isinstance(noise.get("options"), dict)):
                noises.append(noise)
                continue
            axes = {key: values_of(option) for key, option in noise["options"].items()}
            if not 0 < math.prod(map(len, axes.values())) <= _MOST_NOISES:
                raise ValueError(f"a noise's options must give from 1 to {_MOST_NOISES} combinations")
            noises += [noise | {"options": options} for options in combinations(axes)]
        return noises

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        spaces = self.spaces
        for space in spaces:
            for key, values in space.axes.items():
                if not values:
                    raise ValueError(f"{key}: the list is empty")
                _no_twins(key, [f"{value:g}" if isinstance(value, float) else str(value) for value in values])
        count = len(self.conditions) * sum(self.points_in(space) * len(space.seeds) for space in spaces)
        if count > MAX_TRIALS:
            raise ValueError(f"{count:,} trials is over the limit of {MAX_TRIALS:,}: split the study")
        _no_twins("noises and scalings", [condition.key for condition in self.conditions])
        _no_twins("seeds", list(map(str, self.seeds)))
        _no_twins("models", [slug(label) for space in spaces for label in self._labels(space)], ": give one a label")
        if self.search.kind != "grid" and not any(map(self.searches, spaces)):
            raise ValueError(f"{self.search.kind} search needs two learning_rates, or another setting with two values")
        if len(self.noises) > 1 and any(noise.kind in ("pairs", "noisy-only") for noise in self.noises):
            raise ValueError("pairs and noisy-only describe the data itself, so they take a study of their own")
        return self

    @property
    def conditions(self) -> list[Condition]:
        return [Condition(noise=noise, scaling=scaling) for noise in self.noises for scaling in self.scalings]

    @property
    def spaces(self) -> list[Space]:
        """Of every model in a comparison, on each of its bases; the baselines come last."""
        spaces = []
        for model in self.models:
            if model.basis or not model.entry.takes_basis:
                spaces.append(self._space(model, not model.label))
                continue
            for basis in self.bases:
                named = len(self.bases) > 1 or basis.kind != "fourier"
                spaces.append(self._space(model.model_copy(update={"basis": basis}), named))
        listed = {model.name for model in self.models}
        added = [name for name in (BASELINES if self.baselines else ("gain",)) if name not in listed]
        return spaces + [self._space(ModelSpec(name=name), False) for name in added]

    def grid(self) -> list[Trial]:
        """The trials of a grid search."""
        return [trial for condition in self.conditions for space in self.spaces for trial in space.grid(condition)]

    def training_of(self, trial: Trial) -> TrainingSpec:
        own = {name: getattr(trial, name) for name in ("epochs", "minutes", "batch_size", "l2")}
        return TrainingSpec(precision=self.training.precision, device=self.training.device, **own)

    def completed(self, trial: Trial) -> Trial:
        """A trial of format version 1 left to its study what a later one states itself."""
        if trial.seed is not None:
            return trial
        space = self._space(trial.model, False)
        training = {key: space.training[key][0] for key in ("batch_size", "l2")} | space.budget
        sample = int(trial.id.rpartition("_n")[2]) if self.search.kind != "grid" and trial.model.learns else None
        return trial.model_copy(
            update=training
            | {"seed": self.seed, "sample": sample, "contender": trial.model.label, "family": trial.model.name}
        )

    def searches(self, space: Space) -> bool:
        """Whether its points are drawn. A model that is not trained takes moments, and gets its whole grid."""
        return self.search.kind != "grid" and space.model.learns and space.size > 1

    def points_in(self, space: Space) -> int:
        """How many are tried. A search draws learning rates from a range, so those never run out."""
        if not self.searches(space):
            return space.size
        return self.search.samples if space.rates else min(self.search.samples, space.size)

    def _space(self, model: ModelSpec, names_its_basis: bool) -> Space:
        learns, rates = model.learns, self.learning_rates if model.learning_rates is None else model.learning_rates
        training: dict[str, list[Any]] = {
            "learning_rate": [*rates] if learns and rates else [None],
            "batch_size": [*(model.batch_size or self.training.batch_size or [None])] if learns else [None],
            "l2": [*(model.l2 or self.training.l2)] if model.entry.takes_l2 else [0.0],
        }
        seeds = self.seeds if learns else ()
        budget = self.training.model_dump(include={*Budget.model_fields}) if learns else {}
        return Space(model, names_its_basis, training, seeds or (self.seed,), bool(seeds), budget)

    def _labels(self, space: Space) -> list[str]:
        if self.searches(space):
            return [space.label]
        return [space.label_at(point) for point in space.points(space.model.flat)]


def _no_twins(key: str, names: list[str], way_out: str = "") -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{key}: {name} is listed twice{way_out}")
