"""The table of formats, and the three ways in and out that go through it."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ppo.errors import PpoError
from ppo.io.source import ReadOptions, SignalInfo, Source, numbered, reading
from ppo.io.spool import Spool


@dataclass(frozen=True)
class Format:
    """`module` has `open_file(path, options) -> Source` and `create(path, new, info) -> notes`."""

    name: str
    module: str
    suffixes: str
    library: str = ""
    extra: str = ""

    def load(self, path: Path) -> ModuleType:
        if self.library and not find_spec(self.library):
            raise PpoError(f"{path}: {self.name} needs an extra: in ppo's clone, pip install '.[{self.extra}]'")
        return import_module(f"ppo.io.{self.module}")


_AUDIO = (
    ".wav .flac .ogg .oga .opus .mp3 .aif .aiff .aifc .au .snd .caf .w64 .rf64 .bwf .sph .nist .voc .paf .sf .ircam "
    ".avr .pvf .htk .sds .svx .wve .xi"
)
FORMATS = {
    entry.name: entry
    for entry in (
        Format("audio", "audio", _AUDIO),
        Format("text", "text", ".csv .tsv .txt .tab .dat"),
        Format("Parquet", "parquet", ".parquet .pq"),
        Format("NumPy", "npy", ".npy"),
        Format("NumPy archive", "npz", ".npz"),
        Format("HDF5", "hdf5", ".h5 .hdf5 .hdf"),
        Format("MATLAB", "matlab", ".mat"),
        Format("WFDB", "physionet", ".hea", library="wfdb", extra="wfdb"),
        Format("miniSEED", "seismic", ".mseed .miniseed .ms", library="obspy", extra="seismic"),
        Format("SAC", "seismic", ".sac", library="obspy", extra="seismic"),
    )
}
BY_SUFFIX = {suffix: entry for entry in FORMATS.values() for suffix in entry.suffixes.split()}


def record_header(path: Path) -> Path | None:
    """The header of the WFDB record that `path` names by its signal file or by its bare name."""
    header = path.with_name(f"{path.stem}.hea") if path.name else path
    return header if path.suffix.lower() in ("", ".dat", ".mat") and header.is_file() else None


def _format_of(path: Path) -> Format:
    if path.suffix.lower() not in BY_SUFFIX:
        usual = ", ".join(entry.suffixes.split()[0] for entry in FORMATS.values())
        raise PpoError(f"{path}: the extension names no signal format; use {usual} or another audio extension")
    return BY_SUFFIX[path.suffix.lower()]


def open_signal(path: str | os.PathLike[str], options: ReadOptions = ReadOptions()) -> Source:  # noqa: B008
    """Open a file of any format. Samples are read later, by `blocks` or `read`."""
    path = record_header(Path(path)) or Path(path)
    if not path.is_file():
        raise PpoError(f"{path} is a folder: name a file in it" if path.is_dir() else f"{path}: no such file")
    entry = _format_of(path)
    if not path.stat().st_size:
        raise PpoError(f"{path} is empty: copy or export it again")
    module = entry.load(path)
    with reading(path, entry.name):
        return module.open_file(path, options)


def written_files(source: Source, path: str | os.PathLike[str]) -> list[Path]:
    """The files that `write_like` makes for this path, the one to open first. `Source.files` lists the input's."""
    path = Path(path)
    record = path.suffix.lower() == ".hea" or (source.info.format == "WFDB" and path.suffix.lower() in ("", ".dat"))
    return [path.with_suffix(".hea"), path.with_suffix(".dat")] if record else [path]


def write_like(source: Source, path: str | os.PathLike[str], blocks: Iterable[np.ndarray]) -> list[str]:
    """Write `source` again with `blocks` as its channels' values; another extension converts. Returns notes."""
    targets, info = written_files(source, path), source.info
    path = targets[0]
    entry = _format_of(path)
    module = entry.load(path)
    for target in targets:
        if target.exists() and any(target.samefile(file) for file in source.files()):
            raise PpoError(f"{target} is the input: give the output another name or folder")
    if entry.name == info.format:
        with _spooled(path, source.completed(_checked(blocks, info)), source.dtype) as new:
            return source.rewrite(path, new)
    with _spooled(path, _checked(blocks, info), source.dtype) as new:
        notes = module.create(path, new, info)
    if info.format != "audio":
        notes.append(f"converted to {entry.name}: of {info.path.name}, only the channels are carried over")
    if info.breaks:
        notes.append(f"{path.name} does not record the jumps in time ({len(info.breaks):,})")
    return notes


def write_signal(path: str | os.PathLike[str], samples: ArrayLike, rate_hz: float | None) -> list[str]:
    """Write a new file from an array shaped (channels, n) or (n,). Returns notes."""
    path, values = Path(path), np.atleast_2d(np.asarray(samples))
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise PpoError(f"{path}: samples must be real numbers shaped (channels, n), not {values.dtype} {values.shape}")
    entry, count = _format_of(path), len(values)
    rate_hz = ReadOptions(rate_hz).rate_hz
    info = SignalInfo(path, entry.name, rate_hz, values.shape[1], tuple(numbered(count)), ("",) * count)
    with _spooled(path, [values], np.dtype(np.float32)) as new:
        return entry.load(path).create(path, new, info)


def _checked(blocks: Iterable[np.ndarray], info: SignalInfo) -> Iterator[np.ndarray]:
    seen = 0
    for block in map(np.asarray, blocks):
        if block.ndim != 2 or len(block) != len(info.channels):
            raise PpoError(f"new values for {info.path} must be shaped ({len(info.channels)}, n), not {block.shape}")
        seen += block.shape[1]
        if seen > info.samples:
            break
        yield block
    if seen != info.samples:
        raise PpoError(f"new values for {info.path} must be {info.samples:,} samples long, not {seen:,}")


@contextmanager
def _spooled(path: Path, blocks: Iterable[np.ndarray], dtype: np.dtype[Any]) -> Iterator[Spool]:
    if path.is_dir():
        raise PpoError(f"{path} is a folder: name a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, since /tmp is often small or in memory. The file has no name, so a kill leaves nothing.
    with tempfile.TemporaryFile(dir=path.parent) as file:
        yield Spool(file, blocks, dtype)
