"""How each kind of model is trained, where the study does not say."""

from dataclasses import dataclass

import numpy as np

from ppo.data.dataset import Dataset
from ppo.models.adaptive import Adaptive
from ppo.models.base import Model
from ppo.study import TrainingSpec, Trial

DEFAULT_MINUTES = 5.0
_BATCH_SAMPLES = 2**15


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    batch_size: int
    l2: float = 0.0
    adaptive: bool = False
    """Muon, clipping and a falling learning rate, for the default model. Else the paper's: Adam at a constant rate."""
    crop: int | None = None
    steps: int = 0
    """With a `crop`: batches an epoch."""


def recipe_for(model: Model, trial: Trial, spec: TrainingSpec, dataset: Dataset) -> Recipe:
    if not isinstance(model, Adaptive):
        rate = 0.05 if trial.model.name == "spline-map" else 1e-4
        return Recipe(trial.learning_rate or rate, spec.batch_size or 256, spec.l2)
    train, crop = dataset.split("train"), dataset.window
    if dataset.whole(trial.condition.scaling):
        lengths = [(run.stop - run.start) * dataset.window for run in dataset.stretches(train)]
        crop = int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))
    if crop > dataset.window:  # leave room to vary its place and speed
        crop = max(2 ** int(np.log2(crop / 1.5)), 16)
    crop = min(crop, model.crop)
    samples = len(train) * dataset.window
    batch_size = spec.batch_size or max(min(_BATCH_SAMPLES, 4 * samples) // crop, 2)
    # Long enough for validation to cost little, and short enough for it to happen often.
    validated = len(dataset.file["scored/validation"]) * dataset.window
    steps = max(min(max(samples, 8 * validated), 2**24) // (batch_size * crop), 20)
    return Recipe(trial.learning_rate or 0.01, batch_size, spec.l2, True, crop, steps)
