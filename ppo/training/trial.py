"""Fit one trial. A sweep's workers and `ppo train` both come through here."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from ppo.atomic import remove_partials
from ppo.data import seeds
from ppo.data.dataset import Dataset
from ppo.data.excerpts import examples
from ppo.models.base import Examples, Model
from ppo.models.registry import ARCHITECTURES, build_model
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.study import Trial
from ppo.training.device import Compute, choose
from ppo.training.keeper import Keeper
from ppo.training.scoring import as_a_model_sees, mean_squared_error

if TYPE_CHECKING:
    from ppo.training.supervisor import OnEpoch


def run_trial(
    run: RunFolder, trial: Trial, *, dataset: Path | None = None, on_epoch: "OnEpoch | None" = None
) -> TrialRecord:
    """Fit the trial in its folder, from its checkpoint if it has one. `dataset` is a nearer copy of the run's.

    After each epoch `on_epoch` may end the trial early ("stop") or have it save and return ("pause").
    """
    folder = run.trial(trial.id)
    if (record := folder.read()) and record.done:
        return record
    remove_partials(folder.path)
    compute = choose(run.study.training) if trial.model.learns else Compute(torch.device("cpu"), "fp32")
    keeper = Keeper(run, trial, Dataset(dataset or run.dataset), compute)
    try:
        keeper.write()
        with _own_state(seeds.derive(run.study.seed, "weights")):
            _fit(keeper, compute, on_epoch)
        keeper.write()
    except BaseException as error:
        keeper.record.state = "failed" if isinstance(error, Exception) else "interrupted"
        keeper.record.error = f"{type(error).__name__}: {error}" if isinstance(error, Exception) else None
        with suppress(OSError):  # the disk may be the cause
            keeper.write()
        raise
    if keeper.record.done:
        folder.checkpoint.unlink(missing_ok=True)
    return keeper.record


def _fit(keeper: Keeper, compute: Compute, on_epoch: "OnEpoch | None") -> None:
    trial, dataset = keeper.record.trial, keeper.dataset
    model = _model(keeper)
    if trial.model.learns:
        from ppo.training.fit import fit

        fit(model, keeper, compute, on_epoch)
        return
    pairs = ((rows.noisy, rows.clean) for rows in dataset.frozen(trial.condition, "validation"))
    keeper.record.val_mse = mean_squared_error(model, pairs, trial.condition.scaling)
    keeper.save_model(model)
    keeper.record.state, keeper.record.progress = "finished", 1.0


def _model(keeper: Keeper) -> Model:
    if keeper.folder.checkpoint.exists():
        settings = torch.load(keeper.folder.checkpoint, "cpu", weights_only=True, mmap=True)["hyper_parameters"]
        return ARCHITECTURES[settings["architecture"]](**settings["config"])
    trial, dataset = keeper.record.trial, keeper.dataset
    scaling = trial.condition.scaling
    model = build_model(trial.model, dataset.window, relative=scaling == "level")
    if type(model).tuned is Model.tuned:
        return model
    train, validation = (
        [as_a_model_sees(pair, model.window, scaling) for pair in pairs]
        for pairs in examples(dataset, trial.condition, keeper.run.study.seed)
    )
    return model.tuned(Examples(train, validation))


@contextmanager
def _own_state(seed: int) -> Iterator[None]:
    """Seed torch for the trial alone, and undo what Lightning does to Ctrl-C once it has met one."""
    handler = signal.getsignal(signal.SIGINT)
    # Weights that L2 shrinks towards zero become denormal, and the processor then takes a hundred times as long.
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
