"""Fit one trial in its folder. A sweep's workers and `ppo train` both come through here."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ppo.atomic import remove_partials
from ppo.data.dataset import Dataset
from ppo.data.objectives import objective_for
from ppo.models.base import Model
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.study import Trial, build_model
from ppo.training.fit import Diverged, fit, seeded
from ppo.training.journal import Verdict
from ppo.training.keeper import Keeper


def run_trial(
    run: RunFolder,
    trial: Trial,
    *,
    dataset: Path | None = None,
    on_epoch: Callable[[TrialRecord], Verdict | None] | None = None,
) -> TrialRecord:
    """Fit the trial, from its checkpoint if it has one. `dataset` is a nearer copy of the run's.

    After each epoch `on_epoch` may end the trial early ("stop") or have it save and return ("pause").
    """
    folder, study, trial = run.trial(trial.id), run.study, run.study.completed(trial)
    seed = trial.seed or 0
    if (record := folder.read()) and record.done:
        return record
    remove_partials(folder.path)
    keeper, data = Keeper(run, trial, on_epoch), Dataset(dataset or run.dataset)

    def model() -> Model:
        with seeded(seed):
            of_the_data = data.window, trial.condition.scaling, data.channels, study.data.channels == "auto"
            return keeper.resumed() or build_model(trial.model, *of_the_data)

    try:
        with suppress(Diverged):  # The record says so.
            fit(
                model(),
                data,
                objective_for(trial.condition.noise, study.score),
                start=trial.model.start,
                learning_rate=trial.learning_rate,
                scaling=trial.condition.scaling,
                seed=seed,
                journal=keeper,
                **dict(study.training_of(trial)),
            )
    except BaseException as error:
        keeper.record.state = "failed" if isinstance(error, Exception) else "interrupted"
        keeper.record.error = f"{type(error).__name__}: {error}" if isinstance(error, Exception) else None
        with suppress(OSError):  # the disk may be the cause
            keeper.write()
        raise
    return keeper.record
