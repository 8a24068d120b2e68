"""Samples in a pipe: raw numbers, or the rows of a text table. What comes out is spelled like what went in."""

import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ppo.errors import PpoError, unknown
from ppo.io.cells import MAX_ROW_BYTES, Cells
from ppo.io.source import ReadOptions
from ppo.io.text import Text

RAW_FORMATS = {"s16le": "<i2", "s32le": "<i4", "f32le": "<f4", "f64le": "<f8"}
"""By ffmpeg's names."""
FIRST_ROWS = 80
"""Of a table. They show its separator, its header and which columns are channels."""
_NAME = Path("the input")
_CONTAINERS = {b"RIFF": "WAV", b"RF64": "WAV", b"fLaC": "FLAC", b"OggS": "Ogg", b"FORM": "AIFF", b".sox": "SoX"}
_FIRST_BYTES = 64
"""Of raw samples. They show whether the input is something else."""
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_ROWS = re.compile(rb"(?=.*[\r\n])(?=.*[0-9])[\t\r\n -~]+", re.DOTALL)

Read = Callable[[], bytes]
"""Waits for some bytes, and gives none at the end."""


class RawPipe:
    """Samples without a header, the channels interleaved."""

    def __init__(self, read: Read, name: str, channels: int, rate_hz: float | None) -> None:
        name = name.lower().removesuffix("le") + "le"
        if name not in RAW_FORMATS:
            raise PpoError(f"--format: {unknown('format', name.removesuffix('le'), ['text', *RAW_FORMATS])}")
        self._read, self._dtype, self._channels = read, np.dtype(RAW_FORMATS[name]), channels
        self.rate_hz, self.notes, self.header = rate_hz, list[str](), b""
        self.problem: str | None = None
        """What was wrong with the input, once it has ended."""
        self._first = b""
        while len(self._first) < _FIRST_BYTES and (more := read()):
            self._first += more
        self._check(self._first[:_FIRST_BYTES])

    def blocks(self) -> Iterator[np.ndarray]:
        """Each is (channels, time)."""
        data, size = self._first, self._channels * self._dtype.itemsize
        while True:
            whole = len(data) // size * size
            yield self._values(data[:whole]).reshape(-1, self._channels).T
            if not (more := self._read()):
                break
            data = data[whole:] + more
        if whole < len(data):
            self.problem = "the input ends in the middle of a sample: check --format and --channels"

    def spelled(self, block: np.ndarray) -> bytes:
        if self._dtype.kind == "i":
            block = block.round().clip(np.iinfo(self._dtype).min, np.iinfo(self._dtype).max)
        return block.T.astype(self._dtype).tobytes()

    @np.errstate(invalid="ignore")  # A signalling NaN is a gap like any other.
    def _values(self, data: bytes) -> np.ndarray:
        return np.frombuffer(data, self._dtype).astype(np.float64)

    def _check(self, first: bytes) -> None:
        if container := _CONTAINERS.get(first[:4]):
            raise PpoError(f"the input is a {container} file, not raw samples: use `sox -t raw`, or `ffmpeg -f s16le`")
        if len(first) < _FIRST_BYTES:
            return
        if _ROWS.fullmatch(first):
            raise PpoError("the input is text, not raw samples: leave --format out")
        sizes = abs(self._values(first))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        if 4 * ((sizes < 1e-30) | (sizes > 1e30)).sum() > len(sizes):
            raise PpoError("as floating-point numbers, the input makes no sense: check --format, which may be s16le")


class TextPipe:
    """A table, made out from its first rows as a file's is. Only the channels' cells change."""

    def __init__(self, read: Read, options: ReadOptions) -> None:
        self._read, self._data = read, b""
        while max(map(self._data.count, (b"\n", b"\r"))) < FIRST_ROWS and (more := self._more()):
            self._data += more
        if not self._data.strip():
            raise PpoError("the input is empty")
        if 20 * len(_CONTROL.findall(self._data)) > len(self._data):
            raise PpoError("the input is not UTF-8 text: for raw samples, give --format")
        first = self._data.splitlines(keepends=True)
        with tempfile.TemporaryDirectory(prefix="ppo-") as folder:
            # A fixed number of whole rows, so that the result does not depend on how they arrive.
            (copy := Path(folder, "rows")).write_bytes(b"".join(first[: FIRST_ROWS - 1]))
            self._table = table = Text(_NAME, options, copy)
        self.rate_hz, self.notes = table.info.rate_hz, list(table.info.notes)
        self.header, self._data = self._data[: table.layout.offset], self._data[table.layout.offset :]
        self.problem: str | None = None
        # Of the rows that were read and not yet written: their text, and each sample's first byte and old values.
        self._held, self._starts, self._values = b"", np.zeros(0, int), np.zeros((len(table.info.channels), 0))

    def blocks(self) -> Iterator[np.ndarray]:
        """Each is (channels, time). A spoilt row counts as a sample, and its unreadable cells as gaps."""
        layout, stamps, ended = self._table.layout, self._table.new_stamps(), False
        line, spoilt = layout.skipped, 0
        while True:
            if len(cells := self._cells(self._data)):
                rows = self._table.parsed(cells, line, stamps)
                samples = np.flatnonzero(rows.sure | rows.gap | rows.bad)
                if rows.bad.any():
                    spoilt += int(rows.bad.sum())
                    where = f"line {line + np.flatnonzero(rows.bad)[-1] + 1}"
                    self.problem = f"unreadable rows were kept as they are: {spoilt:,}, the last at {where}"
                values = np.where(rows.bad, np.nan, rows.values)[:, samples]
                self._starts = np.r_[self._starts, len(self._held) + cells.row_starts[samples]]
                self._held, self._values = self._held + self._data[: cells.size], np.hstack([self._values, values])
                self._data, line = self._data[cells.size :], line + len(cells)
                yield values
            if ended:
                return
            ended = not (more := self._more())
            self._data += layout.newline.encode() * bool(self._data) if ended else more

    def spelled(self, block: np.ndarray) -> bytes:
        """The rows of the next samples with these values, and any remarks that follow them."""
        count = block.shape[1]
        size = self._starts[count] if count < len(self._starts) else len(self._held)
        if not size:
            return b""
        cells = self._cells(self._held[:size])
        rows = np.searchsorted(cells.row_starts, self._starts[:count])
        text = self._table.with_values(cells, rows, self._values[:, :count], block).to_pybytes()
        self._held, self._starts, self._values = self._held[size:], self._starts[count:] - size, self._values[:, count:]
        return text

    def _cells(self, data: bytes) -> Cells:
        return Cells(data, self._table.layout.separator, self._table.layout.newline)

    def _more(self) -> bytes:
        if len(self._data) > MAX_ROW_BYTES:
            raise PpoError("the input has a row that does not end: close its quote or, for raw samples, give --format")
        return self._read()
