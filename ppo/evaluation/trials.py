"""Score a run's trials, and refuse any that was not trained on the run's data."""

from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Any

import torch

from ppo.data.dataset import Dataset
from ppo.errors import PpoError
from ppo.evaluation.example import examples
from ppo.evaluation.floors import floors
from ppo.evaluation.results import Comparison
from ppo.evaluation.scoring import Scorer
from ppo.inference import model_file
from ppo.inference.filter import Filter
from ppo.models.projection import Projection
from ppo.runs.folder import RunFolder
from ppo.runs.ranking import Seeds
from ppo.study import Condition
from ppo.study.fields import short


@torch.no_grad()
def compare_trials(run: RunFolder, choices: list[Seeds], trust_code: bool) -> Comparison:
    """The choices share a noise and a scaling, and come best first."""
    scorer = scorer_of(run, choices[0][0].trial.condition)
    tallies, bases, shown = [], {}, dict[bool, tuple[str, Filter]]()
    for seeds in choices:
        spec, filters = seeds[0].trial.model, filters_of(run, seeds, trust_code)
        loaded = next(filters)
        tallies.append(scorer.add(spec.label, loaded, filters, **described(seeds)))
        shown.setdefault(spec.learns, (spec.label, loaded))  # the best learned and the best classical filter
        if isinstance(loaded.model, Projection) and spec.basis:
            bases[spec.basis.label] = loaded.model.basis
    comparison = scorer.comparison(ranked=True)
    comparison.floors = floors(scorer, bases)
    comparison.example, comparison.worst = examples(scorer, tallies[0], dict(shown.values()))
    return comparison


def scorer_of(run: RunFolder, condition: Condition) -> Scorer:
    dataset = Dataset(run.dataset)
    _check_hash(run, str(run.dataset), dataset.summary.hash)
    return Scorer(dataset, condition, run.study.score)


def filters_of(run: RunFolder, seeds: Seeds, trust_code: bool) -> Iterator[Filter]:
    for record in seeds:
        loaded = model_file.load(path := run.trial(record.trial.id).model, trust_code=trust_code)
        _check_hash(run, str(path), loaded.provenance.get("data_hash"))
        yield loaded


def described(seeds: Seeds) -> dict[str, Any]:
    """The fields of a Result that were recorded in training."""
    record, scores = seeds[0], [one.score for one in seeds]
    return {
        "kind": short(record.trial.model.name),
        "classical": not record.trial.model.learns,
        "val_mean": fmean(scores),
        "val_std": stdev(scores) if len(scores) > 1 else None,
        "val_mse": record.val_mse,
        "val_snr_db": record.val_snr_db,
        "learning_rate": record.trial.learning_rate,
        "epochs": record.epoch if record.trial.model.learns else None,
        "train_seconds": record.seconds,
        "train_joules": record.joules,
        "trial": record.trial.id,
        "diverged": record.state == "diverged",
    }


def _check_hash(run: RunFolder, name: str, data_hash: str | None) -> None:
    if data_hash != run.record.data.hash:
        raise PpoError(
            f"{name} belongs to other data (hash {data_hash!s:.12}, the run's is {run.record.data.hash:.12}):"
            " put the run's own file back, or compare models with `ppo evaluate MODEL... --data DATA`"
        )
