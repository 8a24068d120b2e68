"""The JSON records in a run folder."""

import math
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from ppo.study import Study, Trial

FORMAT_VERSION = 2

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
    channels: tuple[str, ...] | None = None
    """Their names, where a recording's channels are taken jointly."""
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


class Scores(NamedTuple):
    """How a model does on the validation set."""

    mse: float
    """Pooled over all samples, in the data set's scaled units."""
    snr_db: float | None
    """The mean over recordings of the output SNR. None where the study ranks by MSE."""

    @property
    def rank(self) -> float:
        """What every choice minimises."""
        return self.mse if self.snr_db is None else -self.snr_db


class Progress(Record):
    """How one fit stands."""

    state: TrialState = "queued"
    epoch: int = 0
    """Epochs done."""
    progress: float = 0.0
    """The share of its epochs or minutes that it has used."""
    val_mse: float | None = None
    val_snr_db: float | None = None
    """The `Scores` of the best weights so far; None until there are any."""
    best_epoch: int | None = None
    started_from: str | None = None
    """The filter whose weights it began with."""
    seconds: float = 0.0
    joules: float | None = None
    host: str = ""
    device: str = ""
    precision: str = ""
    error: str | None = None

    @property
    def done(self) -> bool:
        """Not to be run again, unless it finished and the study then asks for longer training."""
        return self.state in ("finished", "stopped", "diverged")

    @property
    def rank(self) -> float:
        """Lower is better."""
        return math.inf if self.val_mse is None else Scores(self.val_mse, self.val_snr_db).rank

    @property
    def score(self) -> float:
        """What it is ranked by, as users read it: an SNR in decibels, or an MSE."""
        return self.rank if self.val_snr_db is None else self.val_snr_db


class Ending(Record):
    epoch: int
    seconds: float


class TrialRecord(Progress):
    trial: Trial
    grown_from: Ending | None = None
    """Where it had finished, before the study asked for longer training."""

    @property
    def validation(self) -> str:
        """The score that it is ranked by, in words."""
        if self.val_mse is None:
            return ""
        if self.val_snr_db is None:
            return f"MSE {self.val_mse:.4g}"
        # Against a noisy target the figure ranks models, but is not their SNR.
        has_clean = self.trial.condition.noise.has_clean
        return f"SNR {self.val_snr_db:z.2f} dB" if has_clean else f"score {self.val_snr_db:z.2f}"


class Epoch(Record):
    """One point of a learning curve."""

    epoch: int
    seconds: float
    train_loss: float
    val_mse: float
    val_snr_db: float | None = None
