"""Write under a temporary name, then rename: a reader never sees half a file."""

import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path`, with the same suffix, that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{_mark(path)}-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        # A full network disk may report the failure only now; the old file must outlive that.
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, of: Path | None = None) -> None:
    """What killed writers left there, or left `of` one file. Only for whoever holds the folder, or writes that file."""
    for partial in folder.glob(f".partial-{_mark(of)}-*" if of else ".partial-*"):
        partial.unlink(missing_ok=True)


def _mark(path: Path) -> str:
    """The name itself may be too long to add to."""
    return f"{zlib.crc32(os.fsencode(path.name)):08x}"


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
