"""Run a model on frozen rows, in full precision, as a user's filter would."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from ppo.inference.blocks import joined
from ppo.inference.level import measure
from ppo.inference.parallel import in_order
from ppo.models.base import Model, Pair
from ppo.study import Scaling

_GROUP_SAMPLES = 2**17
"""A model without a window makes many passes over its input, which are quicker while that stays in the cache."""


def predict(model: Model, noisy: Tensor, scaling: Scaling) -> Tensor:
    """(batch, time) to the same. A model with a window takes each window alone, as in the paper."""
    if model.window or not noisy.is_cpu:
        return _predict(model, scaling, noisy)
    groups = noisy.split(max(_GROUP_SAMPLES // noisy.shape[1], 1))
    return joined(list(in_order(partial(_predict, model, scaling), groups, groups[0].numel())), 0)


@torch.no_grad()
def _predict(model: Model, scaling: Scaling, noisy: Tensor) -> Tensor:
    if scaling != "level":
        return model(noisy)
    level = measure([noisy])
    estimate = model(level.remove(noisy).view(-1, model.window or noisy.shape[1]))
    return level.restore(estimate.reshape(noisy.shape)).float()


def as_a_model_sees(pair: Pair, window: int | None, scaling: Scaling) -> Pair:
    """The pair in the units and rows in which `predict` hands it to a model."""
    noisy, clean = pair
    if scaling == "level":
        level = measure([noisy])
        noisy, clean = level.remove(noisy), level.remove(clean)
    return noisy.view(-1, window or noisy.shape[1]), clean.view(-1, window or noisy.shape[1])


def mean_squared_error(model: Model, pairs: Iterable[Pair], scaling: Scaling) -> float:
    sums, count = [], 0
    for noisy, clean in pairs:
        sums.append((predict(model, noisy, scaling) - clean).square_().sum(1).double().sum())
        count += clean.numel()
    return float(torch.stack(sums).sum()) / count
