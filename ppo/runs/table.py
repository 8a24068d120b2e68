"""A run's trials as rows: RUN/trials.csv, and the DataFrame of `ppo.Run.trials`."""

import json
from typing import Any

from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.study import Trial
from ppo.study.fields import short

_FIRST = ("trial", "model", "variant", "noise", "scaling")
_TRAINING = ("learning_rate", "batch_size", "l2", "seed")
_OUTCOME = ("state", "epoch", "best_epoch", "val_snr_db", "val_mse", "seconds", "joules", "host", "device", "error")
_TAKEN = {*_FIRST, *_TRAINING, *_OUTCOME, "basis", "chosen"}


def trial_rows(run: RunFolder) -> list[dict[str, Any]]:
    """Each has every column. A setting that a trial's model lacks, or leaves at its default, is None."""
    records = run.trials()
    names = list(dict.fromkeys(name for record in records for name in shape_of(record.trial)))
    chosen = {record.trial.id for record in run.chosen()}
    return [_row(record, names) | {"chosen": record.trial.id in chosen} for record in records]


def shape_of(trial: Trial) -> dict[str, Any]:
    """The settings of its model by their columns. An option goes by its own name, unless a column has that."""
    columns: dict[str, Any] = {"basis": short(trial.model.basis.kind)} if trial.model.basis else {}
    for key, value in trial.model.flat.items():
        name = key.removeprefix("options.")
        taken = name != key and (name in _TAKEN or name in trial.model.settings)
        plain = json.dumps(value) if isinstance(value, list | dict) else value
        columns[key if taken else name] = short(value) if value in trial.plugins else plain
    return columns


def _row(record: TrialRecord, names: list[str]) -> dict[str, Any]:
    trial, shape = record.trial, shape_of(record.trial)
    first = (trial.id, trial.family, trial.model.label, trial.condition.noise.label, trial.condition.scaling)
    return (
        dict(zip(_FIRST, first, strict=True))
        | {name: shape.get(name) for name in names}
        | {name: getattr(trial, name) if trial.model.learns else None for name in _TRAINING}
        | {name: getattr(record, name) for name in _OUTCOME}
    )
