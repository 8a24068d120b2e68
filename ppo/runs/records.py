"""The JSON records in a run folder."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ppo.study import Study, Trial

FORMAT_VERSION = 1

TrialState = Literal["queued", "running", "interrupted", "finished", "stopped", "diverged", "failed"]
"""`stopped` is ended early by ASHA."""


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class DataSummary(Record):
    hash: str
    rate_hz: float | None
    window: int
    windows: dict[str, int]
    """By split: train, validation, evaluation."""
    groups: dict[str, list[str]]
    notes: list[str] = []
    """What the user should know of how the data was taken."""


class RunRecord(Record):
    format_version: int = FORMAT_VERSION
    study: Study
    source: str
    """Where the data came from."""
    fingerprint: str
    """Of the source files, to notice a change."""
    data: DataSummary
    created: str
    versions: dict[str, str]
    git_commit: str | None


class TrialRecord(Record):
    trial: Trial
    state: TrialState = "queued"
    epoch: int = 0
    """Epochs done."""
    progress: float = 0.0
    """The share of its epochs or minutes that it has used."""
    val_mse: float | None = None
    """Of the trial's model file; None until there is one."""
    best_epoch: int | None = None
    seconds: float = 0.0
    joules: float | None = None
    host: str = ""
    device: str = ""
    precision: str = ""
    error: str | None = None

    @property
    def done(self) -> bool:
        """Never to be run again."""
        return self.state in ("finished", "stopped", "diverged")


class Epoch(Record):
    """One point of a learning curve."""

    epoch: int
    seconds: float
    train_loss: float
    val_mse: float
