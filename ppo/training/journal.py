"""Follow one fit: how far it is, its learning curve, and what it may tell its caller."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ppo.data.dataset import Dataset
from ppo.inference.filter import Filter
from ppo.models.base import Model
from ppo.models.error_band import ErrorBand
from ppo.runs.provenance import git_commit, versions
from ppo.runs.records import Ending, Epoch, Progress
from ppo.training.device import Compute

Verdict = Literal["continue", "stop", "pause"]


class Journal:
    """It keeps everything in memory. A trial's `Keeper` also keeps it in the trial's folder.

    After each epoch `on_epoch` gets the record, and may end the fit ("stop") or have it save and return ("pause").
    """

    folder: Path | None = None
    """For TensorBoard's events."""
    resume_from: Path | None = None
    """The checkpoint that the model given to `fit` came from."""
    begins_at = Ending(epoch=0, seconds=0)
    """Without a checkpoint: how much of the budget the model given to `fit` has used."""
    error_band: ErrorBand | None = None
    """Of the final weights."""

    def __init__(self, on_epoch: Callable[[Any], Verdict | None] | None = None) -> None:
        self.on_epoch = on_epoch
        self.record: Progress = Progress(state="running")
        self.history: list[Epoch] = []
        self._clock = time.monotonic()

    def begin(self, dataset: Dataset, compute: Compute) -> None:
        self.dataset, self.record.device, self.record.precision = dataset, compute.name, compute.precision

    def tick(self) -> float:
        """Seconds of fitting so far."""
        now = time.monotonic()
        self.record.seconds, self._clock = self.record.seconds + now - self._clock, now
        return self.record.seconds

    def verdict(self) -> Verdict:
        return (self.on_epoch(self.record.model_copy()) if self.on_epoch else None) or "continue"

    def epoch_ended(self, best: Model, save_checkpoint: Callable[[Path], None]) -> None:
        """The moment to save, if there is a place to."""

    def ended(self, best: Model) -> None:
        """The fit has finished, stopped, paused or diverged."""

    def filter_of(self, model: Model) -> Filter:
        record = self.record
        scores = {"val_mse": record.val_mse, "val_snr_db": record.val_snr_db, "epoch": record.best_epoch}
        provenance = self.origin() | scores | {"data_hash": self.dataset.summary.hash, "from": record.started_from}
        return Filter(model, self.dataset.rate_hz, provenance, error_band=self.error_band)

    def origin(self) -> dict[str, Any]:
        return {"versions": versions(), "git_commit": git_commit()}
