"""95% intervals. Windows of one person or piece are alike, so it is groups that are drawn again, not windows."""

from collections.abc import Callable, Sequence

import numpy as np

from ppo.evaluation.results import Estimate

DRAWS = 2000
ENOUGH, MANY = 5, 20
"""Things to resample: for an interval at all, and for one of about the right width."""
MAX_UNITS = 1000
STRETCHES = 16


class Bootstrap:
    """One fixed set of draws, for every model in a comparison: differences between models are then paired."""

    def __init__(self, groups: Sequence[str]) -> None:
        """`groups` names the group of each window, in time order within a group."""
        names, group = np.unique(groups, return_inverse=True)
        random = np.random.default_rng(0)

        def counts(items: int, times: np.ndarray | int = 1) -> np.ndarray:
            return random.multinomial(items * times, np.full(items, 1 / items), DRAWS)

        if len(names) >= ENOUGH:
            # Sums of independent groups are independent too, so pooling them bounds the memory at no cost.
            self._unit = group % MAX_UNITS
            self._counts = counts(min(len(names), MAX_UNITS))
            caveat = "; with so few, they are somewhat too narrow" if len(names) < MANY else ""
            self.method = f"95% intervals resample the {len(names):,} evaluation groups{caveat}."
            return
        self._unit = np.empty_like(group)
        drawn: list[np.ndarray] = []
        for index, times in enumerate(counts(len(names)).T):
            windows = np.flatnonzero(group == index)
            stretches = min(STRETCHES, len(windows))
            self._unit[windows] = sum(part.shape[1] for part in drawn) + np.arange(len(windows)) * stretches // len(
                windows
            )
            drawn.append(counts(stretches, times))
        self._counts = np.concatenate(drawn, axis=1)
        if len(groups) < ENOUGH:
            self.method = (
                f"With fewer than {ENOUGH} windows of evaluation data there are no intervals: gaps may be chance."
            )
        elif len(names) == 1:
            self.method = (
                f"The evaluation data is one group, so 95% intervals resample {self._counts.shape[1]} stretches of it:"
                " they say nothing of how other recordings would fare."
            )
        else:
            self.method = (
                f"The evaluation data has only {len(names)} groups, so 95% intervals resample the groups and then"
                " stretches within them: take them as rough."
            )

    def estimate(self, metric: Callable[..., np.ndarray], *columns: np.ndarray) -> Estimate | None:
        """The metric of the columns' totals, with its interval. None if it is not defined on this set."""
        value = float(metric(*(column.sum() for column in columns)))
        if not np.isfinite(value):
            return None
        if (again := self.draws(metric, *columns)) is None:
            return Estimate(value, None, None)
        low, high = np.nanpercentile(again, [2.5, 97.5])
        return Estimate(value, float(low), float(high))

    def draws(self, metric: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray | None:
        """The metric in each draw. None if there is too little to resample."""
        if self._counts.shape[1] < ENOUGH:
            return None
        return metric(*(self._counts @ np.bincount(self._unit, column) for column in columns))
