"""Which files of a folder are signals."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ppo.errors import PpoError, listed, warn
from ppo.io.formats import BY_SUFFIX, is_miniseed, open_signal, record_header

_PAPERWORK = re.compile(
    r"(read_?me|licen[cs]e)([-_. ].*)?|notes?|copying|changelog|changes|sources|authors|citation|manifest|metadata"
    r"|records|annotators|requirements|\w*sums",
    re.IGNORECASE,
)
"""Names that usually describe a data set. Such a file with a rate, or many rows of numbers, is data all the same."""
_FEWEST_ROWS = 256


def find_signals(path: str | os.PathLike[str]) -> list[Path]:
    """A file itself, or the signal files in and below a folder, sorted. A WFDB record is listed by its header."""
    path = Path(path)
    if not path.is_dir():
        file = record_header(path) or path
        if not file.exists():
            raise PpoError(f"{path}: no such file or folder")
        return [file]
    found: list[Path] = []
    visited = set()
    for folder, below, names in os.walk(path, followlinks=True):
        # Data sets are often put together from links, and a link may lead back up.
        real = Path(folder).resolve()
        is_run = Path(folder) != path and ("run.json" in names or ("dataset.h5" in names and "trials" in below))
        if real in visited or is_run:
            below.clear()
            continue
        visited.add(real)
        below[:] = sorted(name for name in below if not name.startswith((".", "__MACOSX")))
        files = [Path(folder, name) for name in names if not name.startswith((".", "~$"))]
        parts = {part for file in files if file.suffix == ".hea" for part in _parts(file)}
        found += [file for file in files if file.name not in parts and _is_signal(file)]
    # Beside recordings, a workbook usually lists or describes them.
    if (books := [file for file in found if _module(file) == "workbook"]) and len(books) < len(found):
        warn(f"workbooks beside other signal files are left out ({listed([book.name for book in books])}): name each")
        found = [file for file in found if _module(file) != "workbook"]
    if not found:
        raise PpoError(f"{path} holds no signal files (.wav, .csv, .npy, .h5, .mat, .hea, ...): check the folder")
    return sorted(found)


def _parts(header: Path) -> set[str]:
    """The signal files and segments that belong to a WFDB record: each line after the first starts with one."""
    lines = [line.split() for line in header.read_text(errors="replace").splitlines()]
    names = [words[0] for words in lines if words and not words[0].startswith("#")][1:]
    return {f"{header.stem}.dat", *names, *(f"{name}.hea" for name in names)}


def _module(file: Path) -> str | None:
    return BY_SUFFIX[file.suffix.lower()].module if file.suffix.lower() in BY_SUFFIX else None


def _is_signal(file: Path) -> bool:
    suffix, module = file.suffix.lower(), _module(file)
    if module == "edf":
        from ppo.io.edf import holds_only_annotations

        return not holds_only_annotations(file)
    if module != "text":
        return bool(module) or (file.is_file() and is_miniseed(file))
    if suffix == ".txt" and _is_prose(file):
        return False
    if not _PAPERWORK.fullmatch(file.stem):
        return True
    with suppress(PpoError, OSError):
        info = open_signal(file).info
        if info.rate_hz or (info.samples >= _FEWEST_ROWS and not _is_prose(file)):
            return True
    if suffix != ".txt":
        warn(f"{file} is left out, since it seems to describe the data: rename it if it is a signal")
    return False


def _is_prose(file: Path) -> bool:
    """Whether letters far outnumber digits at the end of a file, where a table would have its rows.

    The digits of checksums count as letters.
    """
    if not file.is_file() or not os.access(file, os.R_OK):
        return False  # Whoever opens it reports why.
    with file.open("rb") as text:
        text.seek(max(0, file.stat().st_size - 8192))
        tail = re.sub(rb"(?i)\b(?=\d*[a-f])[0-9a-f]{32,}\b", b"x" * 32, text.read())
    return len(re.findall(rb"[A-Za-z]", tail)) > 2 * len(re.findall(rb"[0-9]", tail))
