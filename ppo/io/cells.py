"""Cut delimited text into cells without changing a byte, so that all but the new values is written back as it was.

A CSV reader will not do: instruments write rows of unequal length, and a reader forgets quotes, padding and spelling.
"""

import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppo.errors import PpoError

CHUNK_BYTES = 1 << 21
MAX_ROW_BYTES = 1 << 24
PADDING = " \t\r\"'"
MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "?", "inf", "-inf", "+inf")
_SIGN = "[-+\u2212]"
_OTHER_MARK = {".": "[,]", ",": "[.]"}
_SPACES = "[ '\u00a0\u202f\u2019]"


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, its thousands perhaps grouped. Valid for both `re` and Arrow."""
    groups = "|".join(rf"(?:{mark}[0-9]{{3}})+" for mark in (_SPACES, _OTHER_MARK[decimal]))
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{groups})|[0-9]+)"
    return rf"^{_SIGN}?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eEdD]{_SIGN}?[0-9]+)?$"


def numbers(cells: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The cells' values, NaN where there is none, and which cells hold other text.

    >>> numbers(pa.array(["1.234,5", "", "n/a", "high"]), ",")
    (array([1234.5,    nan,    nan,    nan]), array([False, False, False,  True]))
    """
    # Swapped, not replaced: a point among decimal commas must not pass for a decimal mark.
    plain = cells if decimal == "." else pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        values = pc.cast(pc.ascii_trim(plain, PADDING), pa.float64())
        return values.to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
    except pa.ArrowInvalid:
        cells = pc.ascii_trim(cells, PADDING)
    valid = pc.match_substring_regex(cells, number_pattern(decimal))
    text = pc.invert(pc.or_(valid, pc.is_in(pc.ascii_lower(cells), pa.array(MISSING))))
    plain = pc.if_else(valid, cells, None)
    plain = pc.replace_substring_regex(plain, f"{_SPACES}|{_OTHER_MARK[decimal]}", "")
    for old, new in ((",", "."), ("\u2212", "-"), ("d", "e"), ("D", "e")):
        plain = pc.replace_substring(plain, old, new)
    return pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False), text.to_numpy(zero_copy_only=False)


class Cells:
    """The whole rows at the start of `data`; `size` bytes of it. Token 2k is cell k, and token 2k + 1 what ends it."""

    def __init__(self, data: bytes, separator: str, newline: str) -> None:
        raw = np.frombuffer(data, np.uint8)
        ends_row = raw == ord(newline)
        if separator == " ":
            # Of a run of blanks, the first ends a cell and the rest pad the next.
            blank = (raw == ord(" ")) | (raw == ord("\t"))
            ends_cell = ends_row | blank & np.append(False, ~(blank | ends_row)[:-1])
        else:
            ends_cell = ends_row | (raw == ord(separator))
        if b'"' in data:
            for quoted in _quoted_delimiters(separator + newline).finditer(data):
                ends_cell[quoted.start() : quoted.end()] = False
        stops = np.flatnonzero(ends_cell)
        last_cells = np.flatnonzero(ends_row[stops])
        stops = stops[: last_cells[-1] + 1 if len(last_cells) else 0]
        self.counts = np.diff(last_cells, prepend=-1)
        self._firsts = last_cells + 1 - self.counts
        offsets = np.zeros(2 * len(stops) + 1, np.int32)
        offsets[1::2], offsets[2::2] = stops, stops + 1
        if newline == "\n":
            offsets[2 * last_cells + 1] -= raw[stops[last_cells] - 1] == ord("\r")
        self.row_starts, self.size = offsets[2 * self._firsts], int(offsets[-1])
        self._tokens = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))

    def __len__(self) -> int:
        return len(self.counts)

    def column(self, index: int) -> pa.Array:
        """One cell a row; an empty one where the row is too short."""
        absent = self.counts <= index
        if not absent.any():
            return self._tokens.take(2 * (self._firsts + index))
        return self._tokens.take(pa.array(2 * (self._firsts + index), mask=absent)).fill_null("")

    def row(self, index: int) -> list[str]:
        """A row as words, without quotes and padding."""
        tokens = self._tokens.slice(2 * self._firsts[index], 2 * self.counts[index]).view(pa.binary()).to_pylist()
        return [token.decode(errors="replace").strip(PADDING + "\ufeff").replace('""', '"') for token in tokens[::2]]

    def rewritten(self, changes: list[tuple[int, np.ndarray, pa.Array]], separator: str | None = None) -> pa.Buffer:
        """The text again, with new cells given as (column, rows, texts), and perhaps a new separator."""
        parts, order = [self._tokens], np.arange(len(self._tokens))
        if separator:
            clash = pc.match_substring_regex(self._tokens, f'^[^"].*{separator}.')
            parts = [pc.if_else(clash, pc.binary_join_element_wise('"', self._tokens, '"', ""), self._tokens)]
            parts.append(pa.array([separator]))
            between = np.ones(len(order) // 2, bool)
            between[self._firsts + self.counts - 1] = False
            order[1::2][between] = len(order)
        for column, rows, texts in changes:
            present = self.counts[rows] > column
            order[2 * (self._firsts[rows[present]] + column)] = sum(map(len, parts)) + np.flatnonzero(present)
            parts.append(texts)
        return joined(pa.concat_arrays(parts).take(order))


def joined(texts: pa.Array) -> pa.Buffer:
    """The bytes of a newly built array of strings, end to end."""
    _, offsets, data = texts.buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(texts)]]


def _quoted_delimiters(delimiters: str) -> re.Pattern[bytes]:
    """Quoted cells that hold a delimiter. A quote opens only at the start of a cell, so 5" is plain text."""
    d = re.escape(delimiters)
    opening = rf'"(?:(?<![^{d}]")|(?<=[{d}] "))'
    return re.compile(rf'{opening}(?:[^"{d}]|"")*+[{d}](?:[^"]|"")*+(?:"|\Z)'.encode())


def read_cells(path: Path, offset: int, separator: str, newline: str) -> Iterator[Cells]:
    """The rows from byte `offset` on, some at a time. The last row gets a line end if it lacks one."""
    # The next rows are cut while the caller reads these; neither holds Python's lock for long.
    with closing(_cut(path, offset, separator, newline)) as chunks, ThreadPoolExecutor(1) as pool:
        cells = next(chunks, None)
        while cells is not None:
            coming = pool.submit(next, chunks, None)
            yield cells
            cells = coming.result()


def _cut(path: Path, offset: int, separator: str, newline: str) -> Generator[Cells, None, None]:
    with path.open("rb") as file:
        file.seek(offset)
        rest = b""
        while data := file.read(CHUNK_BYTES):
            if b"\0" in data and b"\0" in data.rstrip(b"\0\r\n"):
                raise PpoError(
                    f"{path} is damaged: it has zero bytes among its rows, as after a power cut; remove them"
                )
            cells = Cells(data := rest + data, separator, newline)
            rest = data[cells.size :]
            if len(cells):
                yield cells
            if len(rest) > MAX_ROW_BYTES:
                break
    if rest:
        cells = Cells(rest + newline.encode(), separator, newline)
        if cells.size < len(rest) or len(rest) > MAX_ROW_BYTES:
            start = rest[:30].decode(errors="replace")
            raise PpoError(f"{path}: the row that starts {start!r} does not end; close its quote, or break it up")
        yield cells
