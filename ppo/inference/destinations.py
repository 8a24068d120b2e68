"""Where each output of `ppo denoise` goes, checked before any is written: none may replace an input or another."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ppo.errors import PpoError
from ppo.io import find_signals
from ppo.io.formats import BY_SUFFIX

PICTURES = (".png", ".svg", ".pdf")


class Job(NamedTuple):
    """One file to denoise, and what to write."""

    input: Path
    output: Path
    residual: Path | None = None
    plot: Path | None = None
    error: Path | None = None

    @property
    def written(self) -> list[Path]:
        return [path for path in (self.output, self.residual, self.error, self.plot) if path]


def plan(
    source: Path, output: str, residual: str | None, plot: str | None, error: str | None, also_read: Sequence[Path]
) -> list[Job]:
    """One job a signal file. A folder's outputs are folders of the same layout."""
    jobs = []
    for file in find_signals(source):
        within = file.relative_to(source) if source.is_dir() else Path(file.name)
        jobs.append(
            Job(
                file,
                _signal_path(output, source, within),
                _signal_path(residual, source, within) if residual else None,
                _plot_path(plot, source, within) if plot else None,
                _signal_path(error, source, within) if error else None,
            )
        )
    read = [part for file in (*(job.input for job in jobs), *also_read) for part in _with_sidecars(file)]
    _refuse_clashes(read, [part for job in jobs for path in job.written for part in _with_sidecars(path)])
    return jobs


def _names_a_folder(given: str, source: Path) -> bool:
    if source.is_dir() and not Path(given).is_dir() and (Path(given).exists() or _is_file_name(given)):
        raise PpoError(f"{source} is a folder, so {given} must be one too")
    return source.is_dir() or Path(given).is_dir() or given.endswith(("/", os.sep))


def _is_file_name(given: str) -> bool:
    return Path(given).suffix.lower() in (*BY_SUFFIX, *PICTURES)


def _signal_path(given: str, source: Path, within: Path) -> Path:
    path = Path(given)
    if _names_a_folder(given, source):
        return path / within
    if within.suffix.lower() == ".hea" and path.suffix.lower() in ("", ".dat"):
        return path.with_suffix(".hea")
    # An archive names its miniSEED files by their day, and so may the output.
    if path.suffix.lower() not in BY_SUFFIX and within.suffix.lower() in BY_SUFFIX:
        raise PpoError(f"{given}: end it in {within.suffix} or another signal format's extension, or in / for a folder")
    return path


def _plot_path(given: str, source: Path, within: Path) -> Path:
    if _names_a_folder(given, source):
        return Path(given, f"{within}.png")
    if Path(given).suffix.lower() not in PICTURES:
        raise PpoError(f"{given}: a plot's name must end in one of {', '.join(PICTURES)}")
    return Path(given)


def _with_sidecars(path: Path) -> list[Path]:
    return [path, path.with_suffix(".dat")] if path.suffix.lower() == ".hea" else [path]


def _refuse_clashes(read: list[Path], written: list[Path]) -> None:
    inputs = {_identity(path): path for path in read}
    outputs = set()
    for path in written:
        identity = _identity(path)
        if identity in inputs:
            raise PpoError(f"{path} would overwrite the input {inputs[identity]}: write to another name or folder")
        if identity in outputs:
            raise PpoError(f"{path} would be written twice: give each output a name of its own")
        outputs.add(identity)


def _identity(path: Path) -> object:
    """The same for two names of one file: through links, and on disks that ignore letter case."""
    # Resolved first: `new/../x.wav` does not exist until writing makes `new`.
    real = Path(os.path.realpath(path))
    if real.exists():
        return real.stat().st_dev, real.stat().st_ino
    return real
