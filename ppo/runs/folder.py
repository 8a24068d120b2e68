"""Paths in a run folder, and reading and writing its records. Nothing in it depends on where the folder is."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ppo.atomic import write_text
from ppo.errors import PpoError, warn
from ppo.runs.ranking import Seeds, best_settings
from ppo.runs.records import FORMAT_VERSION, Epoch, RunRecord, TrialRecord
from ppo.settings import first_problem
from ppo.study import Study


@dataclass(frozen=True)
class TrialFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "trial.json"

    @property
    def model(self) -> Path:
        """The best weights so far."""
        return self.path / "model.safetensors"

    @property
    def checkpoint(self) -> Path:
        """For resuming, and for training on once the trial has finished."""
        return self.path / "last.ckpt"

    def read(self) -> TrialRecord | None:
        """None if there is no record. A damaged one costs only its own trial, which then counts as not done."""
        try:
            return TrialRecord.model_validate_json(self.record_file.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            warn(f"{self.record_file} is damaged: that trial is left out until the run's command trains it again")
            return None

    def write(self, record: TrialRecord) -> None:
        write_text(self.record_file, record.model_dump_json(indent=1))

    def history(self) -> list[Epoch]:
        file = self.path / "history.json"
        try:
            return TypeAdapter(list[Epoch]).validate_json(file.read_bytes()) if file.exists() else []
        except ValidationError:
            warn(f"{file} is damaged, so that learning curve is left out")
            return []

    def write_history(self, history: list[Epoch]) -> None:
        write_text(self.path / "history.json", json.dumps([epoch.model_dump() for epoch in history]))


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self.record_file = self.path / "run.json"
        self.dataset = self.path / "dataset.h5"
        self.model = self.path / "model.safetensors"
        """The best filter, once `ppo train` or `ppo demo` has ended."""
        self.results = self.path / "results.csv"
        self.by_recording = self.path / "by-recording.csv"
        self.trial_table = self.path / "trials.csv"
        self.report = self.path / "report.html"

    @cached_property
    def record(self) -> RunRecord:
        if not self.record_file.is_file():
            cause = "it has no run.json" if self.path.exists() else "no such folder"
            raise PpoError(f"{self.path} is not a run folder: {cause}")
        try:
            stored = json.loads(self.record_file.read_bytes())
            if (version := stored["format_version"]) <= FORMAT_VERSION:
                if version == 1:
                    stored["study"]["score"] = "mse"  # the only one there was
                return RunRecord.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else repr(error)
            raise PpoError(f"{self.record_file} is damaged ({cause}): restore it, or start a new run") from error
        raise PpoError(f"{self.path} has format version {version}: upgrade pseudo-projection to read it")

    @property
    def study(self) -> Study:
        return self.record.study

    def trial(self, trial_id: str) -> TrialFolder:
        return TrialFolder(self.path / "trials" / trial_id)

    def trials(self) -> list[TrialRecord]:
        records = filter(None, (TrialFolder(path).read() for path in sorted(self.path.glob("trials/*/"))))
        return [record.model_copy(update={"trial": self.study.completed(record.trial)}) for record in records]

    def choices(self) -> list[Seeds]:
        """For each model, noise and scaling, the trials of the settings that validation prefers; best first."""
        return best_settings(self.trials())

    def chosen(self) -> list[TrialRecord]:
        """The best seed of each of the `choices`."""
        return [seeds[0] for seeds in self.choices()]
