"""Noise the validation and evaluation sets, once for all models."""

from collections.abc import Iterator

import numpy as np

from ppo.data import seeds
from ppo.data.dataset import Dataset
from ppo.data.noise import Batch
from ppo.models.base import Pair
from ppo.study import Condition

MOST_SAMPLES = {"validation": 2**21, "evaluation": 2**23}
"""So that hours of recordings still train and score in minutes. The paper's split is never thinned."""
_SHORTEST_EXCERPT = 2**17


def scored_windows(dataset: Dataset, split: str) -> np.ndarray:
    """All of a split's windows or, where they are very many, excerpts spread evenly over it."""
    indices, most = dataset.split(split), max(MOST_SAMPLES[split] // dataset.window, 1)
    if len(indices) <= most or dataset.file.attrs["split"] == "windows":
        return indices
    excerpt = max(_SHORTEST_EXCERPT // dataset.window, 1)
    count = max(most // excerpt, 1)
    firsts = ((np.arange(count) + 0.5) * len(indices) / count - excerpt / 2).astype(int)
    return indices[np.unique(firsts[:, None] + np.arange(excerpt))]


def freeze(dataset: Dataset, condition: Condition, split: str, indices: np.ndarray, seed: int) -> Iterator[Pair]:
    noise = dataset.noise(condition.noise, split)
    generator = seeds.generator(seed, "frozen", condition.noise.label, split)
    # Shuffle's partners are a permutation with no window left in place; whole recordings get whole recordings.
    order = np.arange(len(indices))
    if not dataset.whole(condition.scaling):
        np.random.default_rng(seeds.derive(seed, "partners", split)).shuffle(order)
    partners = np.empty_like(indices)
    partners[order] = indices[np.roll(order, len(order) // 2)]
    turn = 0
    for block, row in dataset.blocks(indices, condition.scaling):
        windows = dataset.batch(indices[block], condition)
        signal = windows.signal.view(-1, row * dataset.window)
        other = dataset.scaled(partners[block], condition.scaling) if noise.spec.kind == "shuffle" else windows.other
        other = None if other is None else other.view_as(signal)
        spectrum = None if windows.spectrum is None else windows.spectrum[::row]
        yield noise(Batch(signal, windows.level[::row], other, spectrum, turn), generator)
        turn += len(signal)
