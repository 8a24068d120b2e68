"""Paired margins between filters. Their intervals allow for the choice of evaluation data and for that of seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ppo.evaluation.bootstrap import Bootstrap
from ppo.evaluation.results import Estimate


@dataclass(frozen=True)
class Merit:
    """A figure of which more is better, for each seed of one filter."""

    by_seed: np.ndarray
    draws: np.ndarray | None
    """Of the mean over the seeds, on resampled data."""

    @classmethod
    def of(
        cls, bootstrap: Bootstrap, metric: Callable[..., np.ndarray], seeds: Sequence[Sequence[np.ndarray]]
    ) -> "Merit":
        """Each seed gives the columns whose totals the metric takes."""
        by_seed = np.array([metric(*(column.sum() for column in columns)) for columns in seeds], dtype=np.float64)
        draws = [one for columns in seeds if (one := bootstrap.draws(metric, *columns)) is not None]
        return cls(by_seed, np.mean(draws, axis=0) if draws else None)

    def lead_over(self, other: "Merit") -> Estimate | None:
        value = float(self.by_seed.mean() - other.by_seed.mean())
        if not np.isfinite(value):
            return None
        if self.draws is None or other.draws is None:
            return Estimate(value, None, None)
        low, high = np.nanpercentile(self.draws - other.draws, [2.5, 97.5])
        if self is not other and (by_seeds := _half_width([self.by_seed, other.by_seed])):
            low, high = value - np.hypot(value - low, by_seeds), value + np.hypot(high - value, by_seeds)
        return Estimate(value, float(low), float(high))


def _half_width(samples: list[np.ndarray]) -> float:
    """Of Welch's 95% interval for a difference of means. A filter with one seed adds nothing that can be measured."""
    parts = [(float(one.var(ddof=1)) / len(one), len(one) - 1) for one in samples if len(one) > 1]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0
    from scipy.special import stdtrit

    freedom = 1 / sum((part / variance) ** 2 / count for part, count in parts)
    return float(stdtrit(freedom, 0.975)) * variance**0.5


def may_be_zero(margin: Estimate | None) -> bool:
    return bool(margin and margin.low is not None and margin.high is not None and margin.low <= 0 <= margin.high)
