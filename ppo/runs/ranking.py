"""Rank settings by their mean validation score over seeds, so that one lucky seed decides nothing."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from ppo.runs.records import TrialRecord

Seeds = list[TrialRecord]
"""Trials that differ only in their seeds, the best first."""


def by_settings(records: Iterable[TrialRecord]) -> list[Seeds]:
    found: dict[tuple[str, str], Seeds] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.rank):
        found[record.trial.row, record.trial.settings_key].append(record)
    return list(found.values())


def scored(seeds: Seeds) -> Seeds:
    """Those that count. One that is still training would pull the mean down, and so counts only if none has ended.

    A trial that diverged counts with its best epoch before that.
    """
    with_a_score = [record for record in seeds if record.val_mse is not None]
    return [record for record in with_a_score if record.done or record.grown_from] or with_a_score


def mean_rank(seeds: Seeds) -> float:
    return fmean(record.rank for record in seeds)


def best_settings(records: Iterable[TrialRecord]) -> list[Seeds]:
    """For each row of the results; best first. Settings that lost a seed altogether come after the others."""
    best: dict[str, Seeds] = {}
    usable = [seeds for seeds in by_settings(records) if scored(seeds)]
    for seeds in sorted(usable, key=lambda seeds: (_lost_a_seed(seeds), mean_rank(scored(seeds)))):
        best.setdefault(seeds[0].trial.row, scored(seeds))
    return sorted(best.values(), key=mean_rank)


def _lost_a_seed(seeds: Seeds) -> bool:
    return any(record.done and record.val_mse is None for record in seeds)
