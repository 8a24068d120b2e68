"""Paths in a run folder, and reading and writing its records. Nothing in it depends on where the folder is."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ppo.atomic import write_text
from ppo.errors import PpoError
from ppo.runs.records import FORMAT_VERSION, Epoch, RunRecord, TrialRecord
from ppo.study import Study
from ppo.study.strict import first_problem


@dataclass(frozen=True)
class TrialFolder:
    path: Path

    @property
    def model(self) -> Path:
        """The best weights so far."""
        return self.path / "model.safetensors"

    @property
    def checkpoint(self) -> Path:
        """For resuming; removed when the trial is done."""
        return self.path / "last.ckpt"

    def read(self) -> TrialRecord | None:
        file = self.path / "trial.json"
        try:
            return TrialRecord.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise PpoError(f"{file} is damaged: {first_problem(error)}") from error

    def write(self, record: TrialRecord) -> None:
        write_text(self.path / "trial.json", record.model_dump_json(indent=1))

    def history(self) -> list[Epoch]:
        file = self.path / "history.json"
        return TypeAdapter(list[Epoch]).validate_json(file.read_bytes()) if file.exists() else []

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
        self.report = self.path / "report.html"

    @cached_property
    def record(self) -> RunRecord:
        if not self.record_file.is_file():
            cause = "it has no run.json" if self.path.exists() else "no such folder"
            raise PpoError(f"{self.path} is not a run folder: {cause}")
        try:
            stored = json.loads(self.record_file.read_bytes())
            if (version := stored["format_version"]) <= FORMAT_VERSION:
                return RunRecord.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else repr(error)
            raise PpoError(f"{self.record_file} is damaged: {cause}") from error
        raise PpoError(f"{self.path} has format version {version}: upgrade pseudo-projection to read it")

    @property
    def study(self) -> Study:
        return self.record.study

    def trial(self, trial_id: str) -> TrialFolder:
        return TrialFolder(self.path / "trials" / trial_id)

    def trials(self) -> list[TrialRecord]:
        records = (TrialFolder(path).read() for path in sorted(self.path.glob("trials/*/")))
        return [record for record in records if record]

    def chosen(self) -> list[TrialRecord]:
        """The best trial of each model, noise and scaling, by validation MSE alone; best first."""
        scored = [record for record in self.trials() if record.val_mse is not None and record.state != "diverged"]
        best: dict[tuple[str, str], TrialRecord] = {}
        for record in sorted(scored, key=lambda record: record.val_mse or 0.0):
            best.setdefault((record.trial.model.label, record.trial.condition.key), record)
        return list(best.values())
