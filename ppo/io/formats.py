"""The table of formats, and the three ways in and out that go through it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from ppo.atomic import remove_partials
from ppo.errors import PpoError
from ppo.io.source import Part, ReadOptions, SignalInfo, Source, listed, numbered, reading
from ppo.io.spool import spooled


@dataclass(frozen=True)
class Format:
    """`module` has `open_file(path, options)`, for a Source or a list of Parts, and `create(path, new, info)`."""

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
        Format("text", "text", ".csv .tsv .txt .tab .dat .lvm"),
        Format("Excel", "workbook", ".xlsx .xlsm"),
        Format("spreadsheet", "workbook", ".xls .xlsb .ods"),
        Format("Parquet", "parquet", ".parquet .pq"),
        Format("NumPy", "npy", ".npy"),
        Format("NumPy archive", "npz", ".npz"),
        Format("HDF5", "hdf5", ".h5 .hdf5 .hdf"),
        Format("MATLAB", "matlab", ".mat"),
        Format("EDF", "edf", ".edf"),
        Format("BDF", "edf", ".bdf"),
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


def is_miniseed(path: Path) -> bool:
    """By its first record, since archives name such files NET.STA.LOC.CHA.D.YEAR.DAY."""
    with suppress(OSError), path.open("rb") as file:
        return bool(re.match(rb"[0-9 \0]{6}[DRQM][ \0][ -~\0]{12}([\7\10].|.[\7\10])", file.read(22), re.DOTALL))
    return False


def _format_of(path: Path, unnamed_is_miniseed: bool = False) -> Format:
    if path.suffix.lower() in BY_SUFFIX:
        return BY_SUFFIX[path.suffix.lower()]
    if unnamed_is_miniseed:
        return FORMATS["miniSEED"]
    usual = ", ".join(entry.suffixes.split()[0] for entry in FORMATS.values())
    raise PpoError(f"{path}: the extension names no signal format; use {usual} or another audio extension")


def open_parts(path: str | os.PathLike[str], options: ReadOptions = ReadOptions()) -> list[Source]:  # noqa: B008
    """Open a file of any format: one source for each rate or sheet in it, the largest first.

    Samples are read later, by `blocks` or `read`.
    """
    path = record_header(Path(path)) or Path(path)
    if not path.is_file():
        raise PpoError(f"{path} is a folder: name a file in it" if path.is_dir() else f"{path}: no such file")
    entry = _format_of(path, is_miniseed(path))
    if not path.stat().st_size:
        raise PpoError(f"{path} is empty: copy or export it again")
    module = entry.load(path)
    with reading(path, entry.name):
        opened = module.open_file(path, options)
    parts: list[Source] = opened if isinstance(opened, list) else [opened]
    for part in parts:
        part.all_named = bool(options.columns)
    return sorted(parts, key=lambda part: -part.info.samples * len(part.info.channels))


def open_signal(path: str | os.PathLike[str], options: ReadOptions = ReadOptions()) -> Source:  # noqa: B008
    """The same, for a file whose chosen channels have one rate and one length."""
    source, *others = open_parts(path, options)
    if others:
        raise in_parts([source, *others])
    return source


def in_parts(parts: Sequence[Source]) -> PpoError:
    described = "; ".join(
        listed(part.info.channels, 3) + (f" at {part.info.rate_hz:g} Hz" if part.info.rate_hz else "") for part in parts
    )
    return PpoError(f"{parts[0].info.path} has several rates or sheets ({described}): pick from one with --columns")


def written_files(source: Source, path: str | os.PathLike[str]) -> list[Path]:
    """The files that `write_like` makes for this path, the one to open first. `Source.files` lists the input's."""
    path = Path(path)
    if source.info.format == "WFDB" and path.suffix.lower() in ("", ".dat", ".hea"):
        return source.rewritten_files(path.with_suffix(".hea"))
    return [path.with_suffix(".hea"), path.with_suffix(".dat")] if path.suffix.lower() == ".hea" else [path]


def write_like(source: Source, path: str | os.PathLike[str], blocks: Iterable[np.ndarray]) -> list[str]:
    """Write `source` again with `blocks` as its channels' values; another extension converts. Returns notes."""
    return write_parts(path, [(source, blocks)])


def write_parts(path: str | os.PathLike[str], changes: Sequence[tuple[Source, Iterable[np.ndarray]]]) -> list[str]:
    """The same for several parts of one file."""
    source, blocks = changes[0]
    targets, info = written_files(source, path), source.info
    path = targets[0]
    entry = _format_of(path, info.format == "miniSEED")
    module, inputs = entry.load(path), {_identity(file) for file in source.files()}
    for target in targets:
        if target.exists() and _identity(target) in inputs:
            raise PpoError(f"{target} is the input: give the output another name or folder")
        remove_partials(target.parent, of=target)
    if entry.name == info.format:
        with ExitStack() as stack:
            spools = [
                (part, stack.enter_context(spooled(path, part.completed(_checked(new, part.info)), part.dtype, part)))
                for part, new in changes
            ]
            return source.whole.write(path, spools) if isinstance(source, Part) else source.rewrite(path, spools[0][1])
    if len(changes) > 1:
        raise PpoError(f"{in_parts([part for part, _ in changes])}, or give {path.name} its extension")
    with spooled(path, _checked(blocks, info), source.dtype) as new:
        notes = module.create(path, new, info)
    if info.format != "audio":
        notes.append(f"converted to {entry.name}: of {info.path.name}, only the channels are carried over")
    if info.breaks:
        notes.append(f"{path.name} does not record the jumps in time ({len(info.breaks):,})")
    return notes


def _identity(file: Path) -> tuple[int, int]:
    return file.stat().st_dev, file.stat().st_ino


def write_signal(path: str | os.PathLike[str], samples: ArrayLike, rate_hz: float | None) -> list[str]:
    """Write a new file from an array shaped (channels, n) or (n,). Returns notes."""
    path, values = Path(path), np.atleast_2d(np.asarray(samples))
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise PpoError(f"{path}: samples must be real numbers shaped (channels, n), not {values.dtype} {values.shape}")
    entry, count = _format_of(path), len(values)
    rate_hz = ReadOptions(rate_hz).rate_hz
    info = SignalInfo(path, entry.name, rate_hz, values.shape[1], tuple(numbered(count)), ("",) * count)
    with spooled(path, [values], np.dtype(np.float32)) as new:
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
