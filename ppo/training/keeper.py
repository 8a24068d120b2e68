"""Keep a trial's folder true to its training: the record, the best model, the learning curve and the checkpoint."""

import math
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ppo.data.dataset import Dataset
from ppo.errors import warn
from ppo.inference.model_file import load
from ppo.models.base import Model
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.study import Trial
from ppo.training.checkpoint import model_in_checkpoint
from ppo.training.device import Compute
from ppo.training.energy import Meter
from ppo.training.journal import Journal, Verdict

_RECORD_SECONDS, _FIRST_MODEL_SECONDS = 2.0, 15.0
_OF_THE_MODEL_FILE = ("val_mse", "val_snr_db", "best_epoch")


class Keeper(Journal):
    record: TrialRecord

    def __init__(self, run: RunFolder, trial: Trial, on_epoch: Callable[[TrialRecord], Verdict | None] | None) -> None:
        super().__init__(on_epoch)
        self.run, self.files = run, run.trial(trial.id)
        self.folder, self.record = self.files.path, self.files.read() or TrialRecord(trial=trial)
        self._saved = self._scores()
        """What the model file on disk scores. The record on disk never claims more."""
        started = {"state": "running", "error": None, "trial": trial, "seconds": 0.0, "host": socket.gethostname()}
        self.record = self.record.model_copy(update=started)
        self._keeps_checkpoint = run.study.training.keep_checkpoints
        self._meter: Meter | None = None
        self._written = self._checkpointed = time.monotonic()

    def resumed(self) -> Model | None:
        """The model in the trial's checkpoint. Without a sound one, a grown trial goes on from its best weights."""
        if self.files.checkpoint.exists():
            if model := model_in_checkpoint(self.files.checkpoint, self.record.trial.plugins):
                self.resume_from = self.files.checkpoint
                return model
            way = "goes on from its best epoch" if self.record.grown_from else "starts again"
            warn(f"{self.files.checkpoint} is damaged, so that trial {way}")
            self.files.checkpoint.unlink()
        if not (ending := self.record.grown_from):
            return None
        self.begins_at, self.record.seconds = ending, ending.seconds
        self.history = self.files.history()[: ending.epoch]
        return load(self.files.model, trust_code=True).model

    def begin(self, dataset: Dataset, compute: Compute) -> None:
        super().begin(dataset, compute)
        self._meter = Meter(compute.device)
        self.write()

    def epoch_ended(self, best: Model, save_checkpoint: Callable[[Path], None]) -> None:
        """By the clock: a large model's checkpoint takes longer to write than an epoch takes to train."""
        now, state = time.monotonic(), self.record.state
        due = now - self._checkpointed >= self.run.study.training.checkpoint_seconds
        if state == "interrupted" or (state == "running" and due):
            save_checkpoint(self.files.checkpoint)
            self._save_model(best)
            self._checkpointed, self._written = time.monotonic(), -math.inf
        elif state == "finished" and self._keeps_checkpoint:
            save_checkpoint(self.files.checkpoint)
        if state == "running" and now - self._written >= _RECORD_SECONDS:
            # So that there is soon something to pull. A short trial of a large model is spared the second writing.
            if self._saved["val_mse"] is None and self.record.seconds >= _FIRST_MODEL_SECONDS:
                self._save_model(best)
            self.files.write_history(self.history)
            self.write()

    def ended(self, best: Model) -> None:
        self._save_model(best, again=self.record.done)
        if self.record.trial.model.learns:
            self.files.write_history(self.history)
        self.write()
        if self.record.done and not (self.record.state == "finished" and self._keeps_checkpoint):
            self.files.checkpoint.unlink(missing_ok=True)

    def origin(self) -> dict[str, Any]:
        run = self.run.record
        settings = {"trial": self.record.trial.model_dump(mode="json"), "study": run.study.model_dump(mode="json")}
        return settings | {"versions": run.versions, "git_commit": run.git_commit}

    def write(self) -> None:
        self.tick()
        if self._meter:
            self.record.joules = self._meter.add_to(self.record.joules)
        self.files.write(self.record.model_copy(update=self._saved))
        self._written = time.monotonic()

    def _scores(self) -> dict[str, Any]:
        return {name: getattr(self.record, name) for name in _OF_THE_MODEL_FILE}

    def _save_model(self, model: Model, again: bool = False) -> None:
        if self.record.val_mse is not None and (again or self._saved != self._scores()):
            self.filter_of(model).save(self.files.model)
            self._saved = self._scores()
