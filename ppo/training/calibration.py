"""Fit the model of a filter's error, once its training has ended."""

import torch

from ppo.data.frozen import Frozen, short_examples, thinned
from ppo.inference.filter import Filter
from ppo.models.base import Model
from ppo.models.error_band import ErrorBand, Example
from ppo.training.job import Job
from ppo.training.validation import as_a_model_sees

_SAMPLES, _MOST_SAMPLES, _LONG_MINUTES = 2**19, 2**22, 5
"""A long training can afford the most."""


@torch.no_grad()
def error_band_of(model: Model, job: Job) -> ErrorBand:
    samples = _MOST_SAMPLES if (job.spec.minutes or 0) > _LONG_MINUTES else _SAMPLES
    training = short_examples(job.dataset, job.objective, job.scaling, job.seed, samples)
    validation = thinned(job.held_out(), samples)
    examples = ([_example(model, batch) for batch in side] for side in (training, validation))
    return ErrorBand.fitted(*examples).widened(model.error_margin)


def _example(model: Model, batch: Frozen) -> Example:
    noisy, truth = as_a_model_sees(batch, model.normalisation)
    return noisy.flatten(0, 1), Filter(model).on_normalised(noisy).flatten(0, 1), truth.flatten(0, 1)
