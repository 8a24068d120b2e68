"""Fit a study's trials one after another in this process, without Ray."""

from collections.abc import Callable
from pathlib import Path

from ppo.errors import PpoError
from ppo.model_format import copy_trial_model
from ppo.runs.best import best_trial
from ppo.runs.folder import RunFolder
from ppo.runs.plan import queue_trials
from ppo.runs.records import TrialRecord
from ppo.training.trial import run_trial


def train_run(run: RunFolder, on_record: Callable[[TrialRecord], None] | None = None) -> None:
    """`on_record` sees each trial's record after every epoch and at its end."""
    # The baselines are quick: with them first, even an interrupted run has a filter to give.
    trials = sorted(queue_trials(run).asked, key=lambda trial: trial.model.learns)
    records = []
    for trial in trials:
        records.append(run_trial(run, trial, on_epoch=on_record))
        if on_record:
            on_record(records[-1])
    learned = [record for record in records if record.trial.model.learns]
    if learned and all(record.val_mse is None for record in learned):
        raise PpoError(f"{learned[0].trial.model.label} diverged ({learned[0].error}): lower the learning rate")


def keep_best(run: RunFolder) -> Path:
    """Copy the best filter by validation to the top of the run folder."""
    copy_trial_model(run.trial(best_trial(run).trial.id).model, run.model)
    return run.model
