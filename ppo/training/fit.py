"""`fit`: the one way in which a model is trained. The estimator, `ppo train` and a sweep's trials all come here."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch

from ppo.data import seeds
from ppo.data.dataset import Dataset
from ppo.data.objectives import Objective
from ppo.data.signal import Signal
from ppo.data.store import in_memory
from ppo.data.windows import MIN_WINDOW
from ppo.errors import PpoError
from ppo.inference.filter import Filter
from ppo.io import same_rate
from ppo.models.base import Model
from ppo.models.live.model import Live
from ppo.settings import Scaling, Strict
from ppo.study import DataSpec, TrainingSpec
from ppo.study.contenders import NO_FILTER
from ppo.study.fields import Positive, Seed
from ppo.training.calibration import error_band_of
from ppo.training.job import Job
from ppo.training.journal import Journal
from ppo.training.start import adopted, at_the_rate


class Diverged(PpoError):
    """Training gave no epoch with a finite error."""


class _Choices(Strict):
    learning_rate: Positive | None
    scaling: Scaling
    seed: Seed


def fit(
    model: Model | Filter,
    data: Signal | Sequence[Signal] | str | Path | Dataset,
    objective: Objective,
    *,
    start: str | Path | Filter | None = "auto",
    learning_rate: float | None = None,
    scaling: Scaling | None = None,
    seed: int = 0,
    journal: Journal | None = None,
    **training: Any,
) -> Filter:
    """Train a copy of a model, and return it as a filter, with the weights that scored best on validation.

    A new model first chooses from the data what gradient descent does not learn, such as its frame lengths. A trained
    one goes on from its weights, and comes back as it was if no epoch does better.

    Parameters
    ----------
    model : From `make_model`, or of your own `Model` class; or a `Filter`, for a warm start.
    data : Recordings in memory, of which about 15% are held out for validation; or the path of a run's `dataset.h5`.
    objective : `AddedNoise`, `Pairs` or `Recorrupted`.
    start : For a new default or live model, the filter to start from: a shipped one by name, a model file, a run
        folder or a `Filter`. With "auto" it is a shipped filter where validation favours one, and with None
        there is none.
    learning_rate : By default that of the model's recipe.
    scaling : "level", or the paper's "standard" or "minmax". By default the model's own, which is "level" in a new one.
    seed : For the split, the noise, and any weights that are drawn here.
    journal : Follows the training. A trial's keeps it in a run folder.
    training : `epochs`, `minutes`, `batch_size`, `l2`, `precision` and `device`, as under `training` in a study.
        Training ends at the first of `epochs` and `minutes`; with neither, after five minutes.

    Examples
    --------
    >>> import numpy as np, ppo
    >>> clean = np.sin(np.linspace(0.05, 0.2, 12)[:, None, None] * np.arange(512))  # (batch, channels, time)
    >>> f = ppo.fit(ppo.make_model("wiener"), ppo.Signal(clean), ppo.AddedNoise("white", snr_db=5))
    >>> f.provenance["val_snr_db"] > 10
    True
    """
    spec, journal = TrainingSpec.parse(training), journal or Journal()
    if isinstance(model, Filter) and model.usual_rates_hz:
        model = adopted(model, model.model)
    elif isinstance(model, Model) and start not in (*NO_FILTER, None) and not (model.trained or journal.resume_from):
        if not model.is_open:
            raise PpoError("`start` brings its own architecture and size: use it with the default model alone")
        model = adopted(start, model)
        journal.record.started_from = "a filter" if isinstance(start, Filter) else Path(start).name
    model, trained_hz = (model.model, model.rate_hz) if isinstance(model, Filter) else (model, None)
    if not isinstance(model, Model) or not isinstance(objective, Objective):
        raise PpoError("fit takes a model, the data and an objective: fit(make_model(), Signal(x), AddedNoise())")
    asked = _Choices.parse(
        {"learning_rate": learning_rate, "scaling": scaling or model.normalisation.kind, "seed": seed}
    )
    dataset = _dataset_for(model, data, seed)
    if isinstance(model, Live) and asked.scaling != "level":
        raise PpoError(f"a live model follows the level itself, and takes no {asked.scaling} scaling")
    if isinstance(model, Live) and trained_hz:
        model = at_the_rate(model, trained_hz, dataset.rate_hz)
    elif trained_hz and dataset.rate_hz and not same_rate(trained_hz, dataset.rate_hz):
        raise PpoError(f"the filter was trained at {trained_hz:g} Hz and the data is at {dataset.rate_hz:g} Hz")
    job = Job(dataset, objective, spec, asked.scaling, asked.learning_rate, seed)
    races = start == "auto" and model.is_open and asked.scaling == "level"
    journal.begin(dataset, job.compute_for(model))
    with seeded(seed), _own_process_state():
        if journal.resume_from:
            model.normalisation = dataset.scaler(asked.scaling) or model.normalisation
        else:
            model = job.tuned(deepcopy(model).cpu())
            if races and not model.trained:
                model = job.best_start(model, journal)
                journal.begin(dataset, job.compute_for(model))
        model = job.trained(model, job.held_out(), spec, journal)
        if model.estimates_its_error and objective.has_clean and journal.record.done and journal.record.val_mse:
            journal.error_band = error_band_of(model.eval(), job)
    model.trained = True
    journal.ended(model)
    if journal.record.val_mse is None:
        raise Diverged(f"training diverged ({journal.record.error}): lower the learning rate")
    return replace(journal.filter_of(model.eval().requires_grad_(False)), rate_hz=dataset.rate_hz or trained_hz)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw weights from the seed, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seeds.derive(seed, "weights"))
        yield


def _dataset_for(model: Model, data: Signal | Sequence[Signal] | str | Path | Dataset, seed: int) -> Dataset:
    window = model.window or model.normalisation.window
    if isinstance(data, str | Path):
        data = Dataset(Path(data))
    elif not isinstance(data, Dataset):
        signals = list(data) if isinstance(data, list | tuple) else [data]
        if not signals or not all(isinstance(one, Signal) for one in signals):
            raise PpoError(
                "the data must be a Signal, a list of them, or a data set's path: wrap an array in ppo.Signal"
            )
        shapes = [one.samples.shape for one in cast(list[Signal], signals)]
        if all(shape[2] < MIN_WINDOW <= max(shape) for shape in shapes):
            raise PpoError(f"the signal is shaped {shapes[0]}, as (batch, channels, time): move time to the last axis")
        data = in_memory(cast(list[Signal], signals), DataSpec.parse({"window": window}), seed)
    if window and window != data.window:
        raise PpoError(f"the model takes windows of {window:,} samples, and the data set's have {data.window:,}")
    return data.jointly(model.channels) if model.channels else data


@contextmanager
def _own_process_state() -> Iterator[None]:
    """Flush denormal numbers while fitting, and undo what Lightning does to Ctrl-C once it has met one."""
    handler = signal.getsignal(signal.SIGINT)
    # Weights that L2 shrinks towards zero become denormal, and the processor then takes a hundred times as long.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
