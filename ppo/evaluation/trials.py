"""Score a run's trials, and refuse any that was not trained on the run's data."""

import torch

from ppo.data.dataset import Dataset
from ppo.errors import PpoError
from ppo.evaluation.example import ExampleMaker
from ppo.evaluation.floors import floors
from ppo.evaluation.results import Comparison
from ppo.evaluation.scoring import Contender, Scorer
from ppo.inference import model_file
from ppo.models.projection import Projection
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.training.scoring import predict


@torch.no_grad()
def compare_trials(run: RunFolder, records: list[TrialRecord], trust_code: bool) -> Comparison:
    """The records share a noise and a scaling, and come best first."""
    dataset = Dataset(run.dataset)
    _check_hash(run, str(run.dataset), dataset.summary.hash)
    scorer = Scorer(dataset, records[0].trial.condition)
    maker = ExampleMaker(next(scorer.batches()), dataset.summary.rate_hz, scorer.has_clean)
    bases = {}
    for record in records:
        contender = _contender(run, record, trust_code)
        maker.offer(contender, scorer.add(contender))
        if isinstance(contender.model, Projection) and contender.spec.basis:
            bases[contender.spec.basis.label] = contender.model.basis
    comparison = scorer.comparison(ranked=True)
    comparison.floors = floors(scorer, bases)
    comparison.example = maker.example
    return comparison


def _contender(run: RunFolder, record: TrialRecord, trust_code: bool) -> Contender:
    trial = record.trial
    path = run.trial(trial.id).model
    loaded = model_file.load(path, trust_code=trust_code)
    _check_hash(run, str(path), loaded.provenance.get("data_hash"))
    return Contender(
        label=trial.model.label,
        spec=trial.model,
        model=loaded.model,
        denoise=lambda signal, _: predict(loaded.model, signal, trial.condition.scaling),
        training={
            "val_mse": record.val_mse,
            "learning_rate": trial.learning_rate,
            "epochs": record.epoch if trial.model.learns else None,
            "train_seconds": record.seconds,
            "train_joules": record.joules,
            "trial": trial.id,
        },
    )


def _check_hash(run: RunFolder, name: str, data_hash: str | None) -> None:
    if data_hash != run.record.data.hash:
        raise PpoError(
            f"{name} belongs to other data (hash {data_hash!s:.12}, the run's is {run.record.data.hash:.12}):"
            " put the run's own file back, or compare models with `ppo evaluate MODEL... --data DATA`"
        )
