"""Share windows out between training, validation and evaluation."""

import numpy as np

SPLITS = ("train", "validation", "evaluation")
Splits = dict[str, np.ndarray]
"""Sorted window indices, by split."""
_LEAST_OF_THE_SHARES = np.array([3 / 7, 1 / 8, 1 / 8])
"""Three groups of like size just pass."""


def split_windows(count: int, seed: int) -> Splits:
    """The paper's split. Neighbouring seconds of one take fall on both sides, so it flatters every model."""
    from sklearn.model_selection import ShuffleSplit

    rest, evaluation = next(ShuffleSplit(1, test_size=0.2, random_state=seed).split(np.empty(count)))
    edge = int(0.8 * len(rest))  # as Keras's validation_split does
    return _named(rest[:edge], rest[edge:], evaluation)


def split_groups(group: np.ndarray, seed: int, held_out: float) -> Splits | None:
    """Whole groups to each split. None if they are too few or too uneven for that.

    Groups differ in size, so of several draws this takes the one nearest to the intended shares of the windows.
    """
    sizes, intended = np.bincount(group), _shares(held_out)
    if len(sizes) < 3:
        return None
    held = max(round(held_out * len(sizes)), 1)
    sides = np.repeat([0, 1, 2], [len(sizes) - 2 * held, held, held])
    draws = np.random.default_rng(seed).permuted(np.tile(sides, (50, 1)), axis=1)
    shares = np.array([np.bincount(draw, sizes) for draw in draws]) / len(group)
    best = np.abs(np.log(shares / intended)).sum(axis=1).argmin()
    if (shares[best] < _LEAST_OF_THE_SHARES * intended).any():
        return None
    return _named(*(np.flatnonzero(draws[best][group] == side) for side in range(3)))


def split_time(group: np.ndarray, offset: np.ndarray, window: int, held_out: float) -> Splits:
    """The first part of each group's time trains. All its channels are cut at the same moments."""
    side = np.full(len(group), -1)
    for name in np.unique(group):
        members = np.flatnonzero(group == name)
        starts = offset[members]
        first, second = np.quantile(starts, np.cumsum(_shares(held_out))[:2], method="lower")
        gap = window * max(1, len(np.unique(starts)) // 200)
        side[members[starts + window + gap <= first]] = 0
        side[members[(starts >= first) & (starts + window + gap <= second + window)]] = 1
        side[members[starts >= second + window]] = 2
    return _named(*(np.flatnonzero(side == index) for index in range(3)))


def _shares(held_out: float) -> np.ndarray:
    return np.array([1 - 2 * held_out, held_out, held_out])


def _named(*parts: np.ndarray) -> Splits:
    return {name: np.sort(part) for name, part in zip(SPLITS, parts, strict=True)}
