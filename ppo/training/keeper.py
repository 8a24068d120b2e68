"""Keep a trial's folder true to its training: the record, the best model and the learning curve."""

import socket
import time

from ppo.data.dataset import Dataset
from ppo.inference.model_file import save
from ppo.models.base import Model
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.study import Trial
from ppo.training.device import Compute
from ppo.training.energy import Meter


class Keeper:
    def __init__(self, run: RunFolder, trial: Trial, dataset: Dataset, compute: Compute) -> None:
        self.run, self.folder, self.dataset = run, run.trial(trial.id), dataset
        self.record = self.folder.read() or TrialRecord(trial=trial)
        self.saved = self.record.val_mse, self.record.best_epoch
        """What the model file on disk scores. The record on disk never claims more."""
        self._meter, self._clock = Meter(compute.device), time.monotonic()
        where = {"host": socket.gethostname(), "device": compute.name, "precision": compute.precision}
        self.record = self.record.model_copy(update={"state": "running", "error": None, "seconds": 0.0, **where})

    def tick(self) -> float:
        """Seconds of training so far."""
        now = time.monotonic()
        self.record.seconds, self._clock = self.record.seconds + now - self._clock, now
        return self.record.seconds

    def write(self) -> None:
        self.tick()
        self.record.joules = self._meter.add_to(self.record.joules)
        self.folder.write(self.record.model_copy(update={"val_mse": self.saved[0], "best_epoch": self.saved[1]}))

    def save_model(self, model: Model) -> None:
        record, origin = self.record, self.run.record
        provenance = {
            "trial": record.trial.model_dump(mode="json"),
            "study": origin.study.model_dump(mode="json"),
            "data_hash": origin.data.hash,
            "val_mse": record.val_mse,
            "epoch": record.best_epoch,
            "versions": origin.versions,
            "git_commit": origin.git_commit,
        }
        scaler = self.dataset.scaler(record.trial.condition.scaling)
        save(self.folder.model, model, scaler=scaler, rate_hz=origin.data.rate_hz, provenance=provenance)
        self.saved = record.val_mse, record.best_epoch
