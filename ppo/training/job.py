"""The steps of one fit: tuning a model to the data, choosing its start, and training it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import torch
from torch import Tensor

from ppo.data.dataset import Dataset
from ppo.data.frozen import Frozen, frozen_set, thinned, training_examples
from ppo.data.objectives import Objective
from ppo.models.base import Examples, Model, Pair, Recipe
from ppo.models.live.model import Live
from ppo.models.normalisation import Normalisation, RecordingLevel
from ppo.models.offset import fit_offset
from ppo.runs.records import Ending
from ppo.settings import Scaling
from ppo.study import TrainingSpec
from ppo.training.device import Compute, choose
from ppo.training.journal import Journal
from ppo.training.start import heat_of, shipped_starts, suited
from ppo.training.validation import Validation, as_a_model_sees

if TYPE_CHECKING:
    from ppo.data.module import NoisyData

_HEAT_SAMPLES = 2**18
"""Of the validation set, for comparing the starts."""


@dataclass
class Job:
    dataset: Dataset
    objective: Objective
    spec: TrainingSpec
    scaling: Scaling
    learning_rate: float | None
    seed: int

    @cached_property
    def examples(self) -> list[Frozen]:
        return training_examples(self.dataset, self.objective, self.scaling, self.seed)

    def held_out(self) -> Iterator[Frozen]:
        return frozen_set(self.dataset, self.objective, self.scaling, "validation")

    def compute_for(self, model: Model) -> Compute:
        compute = choose(self.spec) if model.learns else Compute(torch.device("cpu"), "fp32")
        mixed = model.recipe.mixed_precision
        return (
            compute
            if mixed or (mixed is None and self.spec.precision != "auto")
            else replace(compute, precision="fp32")
        )

    def tuned(self, model: Model) -> Model:
        """The model with its normalisation, and all else that gradient descent does not learn, chosen from the data."""
        normalisation: Normalisation = model.normalisation
        # A warm start that removes offsets keeps that habit only if this data bears it out.
        fits_offset = self.scaling == "level" and (
            self.objective.noise_may_hold_offset or not normalisation.keeps_offset
        )
        if fits_offset:
            normalisation = replace(self._offset_rule(model.learns), unit=normalisation.unit)
        elif self.scaling != normalisation.kind:
            normalisation = self.dataset.scaler(self.scaling) or RecordingLevel()
        if model.trained and model.learns:
            model = suited(model, lambda: _as_seen(self.examples, normalisation))
        elif type(model).tuned is not Model.tuned:
            train, validation = (_as_seen(side, normalisation) for side in (self.examples, self.held_out()))
            model = model.tuned(Examples(train, validation, self.dataset.rate_hz))
        if fits_offset and isinstance(model, Live):  # Its offset is a moving average, which slow noise is part of.
            rule = self._offset_rule(False, model.layout.memory * model.hop)
            normalisation = normalisation if rule.offset_gain else rule  # A true offset is never merely shrunk.
        model.normalisation = normalisation
        return model

    def best_start(self, new: Model, journal: Journal) -> Model:
        """Train the new model and the shipped filters for a moment each. The best on validation goes on from there."""
        heat = heat_of(self.spec, self._batches(new)[1].steps)
        if not (heat and (shipped := shipped_starts(new, self.dataset.rate_hz))):
            return new
        began, held_out, ranks = journal.tick(), thinned(self.held_out(), _HEAT_SAMPLES), {}
        starts = {None: new} | {name: self.tuned(model) for name, model in shipped.items()}
        for name, model in starts.items():
            self.trained(model, held_out, heat[0], own := Journal(), heat[1])
            ranks[name] = own.record.rank if own.record.state == "finished" else torch.inf
        journal.record.started_from = min(ranks, key=ranks.__getitem__)
        journal.begins_at = Ending(epoch=0, seconds=journal.tick() - began)
        return starts[journal.record.started_from].cpu()

    def trained(
        self, model: Model, held_out: Iterable[Frozen], spec: TrainingSpec, journal: Journal, steps: int | None = None
    ) -> Model:
        """Train it in place, with so many `steps` to an epoch if given. Returns a copy with the best weights."""
        compute = self.compute_for(model)
        validation = Validation(held_out, model.normalisation, self.objective, compute)
        if not model.learns:
            journal.record.val_mse, journal.record.val_snr_db = validation(model)
            journal.record.state, journal.record.progress = "finished", 1.0
            return model
        from ppo.training.descent import descend

        recipe, batches = self._batches(model)
        batches.steps = steps or batches.steps
        return descend(model, recipe, batches, validation, spec, compute, journal, self.learning_rate)

    def _batches(self, model: Model) -> tuple[Recipe, "NoisyData"]:
        from ppo.data.module import NoisyData

        given = {"learning_rate": self.learning_rate, "batch_size": self.spec.batch_size, "l2": self.spec.l2}
        recipe = replace(model.recipe, **cast(Any, {name: value for name, value in given.items() if value}))
        return recipe, NoisyData(self.dataset, self.objective, model, recipe, self.seed, self.compute_for(model).device)

    def _offset_rule(self, learns: bool, span: int | None = None) -> RecordingLevel:
        """For offsets that are measured over `span` samples, by default over all."""

        def pieces(rows: Tensor) -> Tensor:
            length = min(span or rows.shape[-1], rows.shape[-1])
            return rows.unfold(-1, length, length)

        pairs = [(pieces(one.in_own_units(one.noisy)), pieces(one.in_own_units(one.clean))) for one in self.examples]
        return fit_offset(pairs, len({group for batch in self.examples for group in batch.groups}), learns)


def _as_seen(batches: Iterable[Frozen], normalisation: Normalisation) -> list[Pair]:
    return [as_a_model_sees(batch, normalisation) for batch in batches]
