"""Excerpts that stand for a split, so that hours of recordings still tune and score in seconds."""

import numpy as np

from ppo.data import seeds
from ppo.data.dataset import BLOCK, Dataset
from ppo.models.base import Pair
from ppo.study import Condition

MOST_SCORED = {"validation": 2**21, "evaluation": 2**23}
"""Samples in a frozen set. The paper's split is never thinned."""


def scored_windows(dataset: Dataset, split: str) -> np.ndarray:
    indices = dataset.split(split)
    if dataset.file.attrs["split"] == "windows":
        return indices
    return _spread(indices, MOST_SCORED[split] // dataset.window, 2**17 // dataset.window)


def examples(dataset: Dataset, condition: Condition, seed: int) -> tuple[list[Pair], list[Pair]]:
    """About a million samples from all over the training split, noised once, and the frozen validation set."""
    most = BLOCK // dataset.window
    indices = _spread(dataset.split("train"), most, max(most // 16, 1) if dataset.whole(condition.scaling) else 1)
    train = list(dataset.noised(condition, "train", indices, seeds.generator(seed, "examples")))
    return train, [(rows.noisy, rows.clean) for rows in dataset.frozen(condition, "validation")]


def _spread(indices: np.ndarray, most: int, excerpt: int) -> np.ndarray:
    """At most `most` of the indices, in evenly spaced runs of `excerpt`."""
    if len(indices) <= most:
        return indices
    count = most // excerpt
    firsts = ((np.arange(count) + 0.5) * len(indices) / count - excerpt / 2).astype(int)
    return indices[np.unique(firsts[:, None] + np.arange(excerpt))]
