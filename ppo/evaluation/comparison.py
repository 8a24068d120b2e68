"""Evaluate a run: the trials that validation chose, each noise and scaling on its own frozen set."""

import contextlib
import hashlib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from ppo.atomic import write_text
from ppo.errors import PpoError
from ppo.evaluation.recordings import write_recordings
from ppo.evaluation.results import Comparison, write_csv, write_table
from ppo.runs.folder import RunFolder
from ppo.runs.ranking import Seeds
from ppo.runs.records import Record
from ppo.runs.table import trial_rows


class Evaluation(Record):
    """RUN/evaluation.json. The report reads it, and so needs neither torch, the data set nor the models."""

    stamp: str
    """Of the chosen trials, to notice that they changed."""
    comparisons: list[Comparison]


def evaluate_run(run: RunFolder, *, again: bool = False, trust_code: bool = False) -> list[Comparison]:
    """Write the run's three tables. The last evaluation is reused while the same trials are chosen, unless `again`."""
    data_hash, chosen = run.record.data.hash, run.choices()
    if not chosen:
        raise PpoError(f"{run.path} has no trained model yet: `ppo status` shows how far it is")
    # Of the records as they are stored, so that a field added in a later release does not outdate an evaluation.
    stored = (to_json(from_json(run.trial(one.trial.id).record_file.read_bytes())) for seeds in chosen for one in seeds)
    stamp = hashlib.sha256(b"".join([data_hash.encode(), *stored])).hexdigest()
    file = run.path / "evaluation.json"
    evaluation = None if again else _stored(file)
    if not evaluation or evaluation.stamp != stamp:
        evaluation = Evaluation(stamp=stamp, comparisons=_compare(run, chosen, trust_code))
        write_text(file, evaluation.model_dump_json())
    write_csv(run.results, evaluation.comparisons)
    write_recordings(run.by_recording, evaluation.comparisons)
    write_table(run.trial_table, trial_rows(run))
    return evaluation.comparisons


def _stored(file: Path) -> Evaluation | None:
    with contextlib.suppress(FileNotFoundError, ValidationError):
        return Evaluation.model_validate_json(file.read_bytes())
    return None


def _compare(run: RunFolder, chosen: list[Seeds], trust_code: bool) -> list[Comparison]:
    from ppo.evaluation.trials import compare_trials

    by_condition = {condition.key: list[Seeds]() for condition in run.study.conditions}
    for seeds in chosen:
        by_condition[seeds[0].trial.condition.key].append(seeds)
    return [compare_trials(run, records, trust_code) for records in by_condition.values() if records]
