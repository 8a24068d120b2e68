"""What an evaluation finds, and its form as results.csv. Imports no torch."""

import base64
import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.evaluation.metrics import NOISE_LEVELS
from ppo.runs.records import Record
from ppo.scores import decibels
from ppo.study import Condition, Score

NOT_AVAILABLE = "not available"


def _packed(array: np.ndarray) -> str:
    file = io.BytesIO()
    np.save(file, array.astype(np.float32))
    return base64.b64encode(file.getvalue()).decode()


def _unpacked(value: np.ndarray | str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(value))) if isinstance(value, str) else value


Array = Annotated[np.ndarray, PlainValidator(_unpacked), PlainSerializer(_packed)]


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float | None
    high: float | None


class Result(Record):
    """One model under one noise and scaling. docs/results.md defines the figures; None is one that has no meaning."""

    model: str
    kind: str
    """The model's name in a study, whatever its label."""
    classical: bool
    val_mse: float | None = None
    val_snr_db: float | None = None
    eval_mse: Estimate
    eval_nmse: Estimate | None = None
    snr_gain_db: Estimate | None = None
    margin_db: Estimate | None = None
    margin_mse: Estimate | None = None
    """These two: how far its error is below that of the classical filter that validation ranks first."""
    output_snr_db: float | None = None
    worst_snr_db: float | None = None
    si_sdr_db: float | None = None
    gain_by_level_db: dict[str, float | None] = dict.fromkeys(NOISE_LEVELS)
    clean_snr_db: float | None = None
    learning_rate: float | None = None
    epochs: int | None = None
    weights: int
    multiply_adds: int
    latency_ms: float
    train_seconds: float | None = None
    train_joules: float | None = None
    trial: str | None = None
    diverged: bool = False
    """Whether its training diverged after the epoch that is scored."""
    note: str | None = None
    """What it does to a recording's offset, unless it keeps it."""
    seeds: int = 1
    val_mean: float | None = None
    val_std: float | None = None
    eval_mean: float | None = None
    eval_std: float | None = None
    """These four: of the study's score over the seeds. Margins are means too; all else is of the best seed."""
    behind_first: Estimate | None = None
    """How far it is behind the first row: in decibels or, without clean data, in MSE."""
    tied_with: tuple[str, ...] = ()
    """The models that it cannot be told apart from."""


class Floor(Record):
    """An NMSE that is known without training anything."""

    label: str
    nmse: float
    meaning: str


class Example(Record):
    """A stretch of evaluation data, before and after."""

    source: str
    noisy: Array
    clean: Array | None
    outputs: dict[str, Array]
    """By model: the winner first."""
    weights: Array | None = None
    """(coefficients,) or (frequencies, frames)."""
    weights_of: str = ""


class ByRecording(Record):
    """One entry for each recording of the evaluation set, in the data set's scaled units."""

    names: list[str]
    groups: list[str]
    clean_power: Array
    noise_power: Array
    mse: dict[str, Array]
    """By model."""

    def snr_db(self, error_power: np.ndarray) -> np.ndarray:
        """NaN for a silent recording."""
        snr_db = decibels(self.clean_power.astype(np.float64), error_power.astype(np.float64))
        return np.where(self.clean_power > 0, snr_db, np.nan)

    @property
    def input_snr_db(self) -> np.ndarray:
        """NaN where there is no noise."""
        return np.where(self.noise_power > 0, self.snr_db(self.noise_power), np.nan)


class Comparison(Record):
    """The models that were scored on one frozen set, best on validation first."""

    condition: Condition
    score: Score = "mse"
    """What validation ranked by, and so what the margins and gains are in."""
    data_hash: str
    results: list[Result]
    intervals: str
    """What was resampled."""
    input_nmse: float | None
    floors: tuple[Floor, ...] = ()
    by_recording: ByRecording | None = None
    example: Example | None = None
    """From the recording with the winner's median output SNR."""
    worst: Example | None = None

    @property
    def title(self) -> str:
        return self.condition.description

    @property
    def has_clean(self) -> bool:
        return self.condition.noise.has_clean

    def first(self, *, classical: bool) -> Result | None:
        return next((result for result in self.results if result.classical == classical), None)


def check_replaceable(path: Path) -> None:
    """Recordings are CSV files too, so a slip in naming the output must not cost one."""
    if path.exists():
        with path.open("rb") as file:
            if not file.read(100).startswith(b"model,noise,scaling,"):
                raise PpoError(f"{path} exists and is not a table of results: name another file")


def write_csv(path: Path, comparisons: Iterable[Comparison]) -> None:
    write_table(path, result_rows(comparisons))


def result_rows(comparisons: Iterable[Comparison]) -> list[dict[str, Any]]:
    return [_row(comparison, result) for comparison in comparisons for result in comparison.results]


def write_table(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """The rows share their keys, which make the header."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        for number, row in enumerate(rows):
            if number == 0:
                writer.writerow(row)
            writer.writerow(map(_inert, row.values()))


def _row(comparison: Comparison, result: Result) -> dict[str, Any]:
    condition = comparison.condition
    row: dict[str, Any] = {"model": result.model, "noise": condition.noise.label, "scaling": condition.scaling}
    for name, value in result:
        if Result.model_fields[name].annotation in (Estimate, Estimate | None):
            row |= zip((name, f"{name}_low", f"{name}_high"), value or (None,) * 3, strict=True)
        elif isinstance(value, dict):
            row |= {f"gain_db_{band.replace(' ', '_')}": gain for band, gain in value.items()}
        elif isinstance(value, tuple):
            row[name] = "; ".join(value)
        else:
            row[name] = NOT_AVAILABLE if name == "train_joules" and value is None else value
    row |= {"score": comparison.score, "data_hash": comparison.data_hash, "intervals": comparison.intervals}
    return row


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula; behind an apostrophe it stays text.

    >>> [_inert(cell) for cell in ("=1+1", "ppo1", -1.5)]
    ["'=1+1", 'ppo1', -1.5]
    """
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
