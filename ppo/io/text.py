"""CSV, TSV and other text tables. Writing replaces the channels' cells and leaves every other byte alone."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.cells import MISSING, PADDING, Cells, joined, numbers, read_cells
from ppo.io.dates import DAY, Stamps, either_order, stamp_parts
from ppo.io.layout import SEPARATORS, is_number, is_text, read_layout, unspaced
from ppo.io.roles import Column, assign, titled
from ppo.io.rows import along_its_axis
from ppo.io.source import ReadOptions, SignalInfo, Source, cut_short, spans
from ppo.io.spool import Spool
from ppo.io.timing import Clock, Timing

MAX_FOOTER_ROWS = 50
# Tektronix lists its settings beside the first rows of data.
_SETTINGS_ROWS = 32


@dataclass(frozen=True)
class Rows:
    """Some rows, read. A `sure` row is a sample. Before the last of those, a `gap` is one too and `bad` is an error."""

    cells: Cells
    first: int
    values: np.ndarray
    times: list[np.ndarray]
    sure: np.ndarray
    gap: np.ndarray
    bad: np.ndarray

    def samples(self, end: int) -> np.ndarray:
        return np.flatnonzero((self.sure | self.gap)[: max(end - self.first, 0)])


class Text(Source):
    dtype = np.dtype(np.float64)

    def __init__(self, path: Path, options: ReadOptions, content: Path | None = None) -> None:
        """`content` holds the text, if `path` is not text itself."""
        self._path, self._content = path, content or path
        self.layout = layout = read_layout(path, self._content, options)
        if layout.signals and not options.columns:
            options = replace(options, columns=[index + 1 for index in layout.signals])
        self._words = [[row[i] if i < len(row) else "" for row in layout.rows] for i in range(len(layout.names))]
        columns = [self._column(i) for i in range(len(layout.names))]
        self.roles = roles = assign(path, columns, options, layout.signals)
        self._stamped = self._stamp_columns(roles.time) if roles.time is not None else []
        self._double_spaced = sum(row == [""] for row in layout.rows) >= len(layout.rows) // 2 > 1
        example = " ".join(next(filter(None, self._words[i])) for i in self._stamped)
        self._orders = [True, False] if either_order(example) else [True]
        clocks = [Clock(DAY if not stamp_parts(example)[0] and ":" in example else None) for _ in self._orders]
        samples, notes = self._scan(clocks)
        timings = sorted((roles.timing(clock, options, layout.rate_hz) for clock in clocks), key=_worse)
        timing = timings[0]
        if _worse(timings[0]) == _worse(timings[-1]) and timings[0].rate_hz != timings[-1].rate_hz:
            if not options.rate_hz:
                raise PpoError(f"{path}: in {example!r} the day or the month could come first; give --rate")
            timing = Timing()
        if layout.stated_rows and not self._ends_its_line():
            raise cut_short(path, "its last line does not end")
        if samples < layout.stated_rows:
            notes.append(f"its header announces {layout.stated_rows:,} rows, and it holds {samples:,}")
        _refuse_stacked(path, columns, self._words, roles.time)
        self.info = roles.info(path, "text", samples, replace(timing, notes=(*timing.notes, *notes)), options)

    def _column(self, index: int) -> Column:
        layout, words = self.layout, self._words[index]
        name, unit = layout.names[index], layout.units[index]
        filled = [word for word in words if word.lower() not in MISSING]
        if not filled:
            return Column(name, unit, "empty", np.zeros(0))
        rows = [i for i, row in enumerate(layout.rows) if any(row)]
        if 2 * sum(any(stamp_parts(word)) and not is_number(word) for word in filled[:50]) > len(filled[:50]):
            return Column(name, unit, "date", Stamps(True).seconds(pa.array(words).take(rows)))
        beside = index > 0 and any(map(is_text, self._words[index - 1][:3])) and not name
        settings = beside and not any(words[_SETTINGS_ROWS:]) and not all(words[i] for i in rows)
        # Numbers with the other decimal mark count too: they must be reported, not passed over as text.
        wordy = settings or 2 * sum(map(is_number, filled)) < len(filled)
        values = numbers(pa.array(words).take(rows), layout.decimal)[0]
        is_index = index == 0 and name in ("", "Unnamed: 0") and len(layout.names) > 1 and all(layout.names[1:])
        return Column(name, unit, "text" if wordy else "number", values, is_index)

    def _stamp_columns(self, time: int) -> list[int]:
        """The columns that spell the time, if it is not a number: one, or a date and then a time of day."""
        parts = [stamp_parts(next(filter(None, words), "")) for words in self._words]
        if parts[time] == (False, True) and (True, False) in parts:
            return [parts.index((True, False)), time]
        return [time] if any(parts[time]) else []

    def _read(self) -> Iterator[Rows]:
        layout, stamps = self.layout, self.new_stamps()
        first = layout.skipped
        for cells in read_cells(self._content, layout.offset, layout.separator, layout.newline):
            yield self.parsed(cells, first, stamps)
            first += len(cells)

    def new_stamps(self) -> list[Stamps]:
        """The readers of the dates, for one pass through the rows."""
        return [Stamps(day_first) for day_first in self._orders]

    def parsed(self, cells: Cells, first: int, stamps: list[Stamps]) -> Rows:
        """Rows that are laid out as this table's, from line `first` on."""
        layout, roles = self.layout, self.roles
        parsed = [numbers(cells.column(index), layout.decimal) for index in roles.channels]
        values = np.stack([column for column, _ in parsed])
        spoilt = np.any([text for _, text in parsed], axis=0)
        if cells.counts.max() > len(layout.names):  # A number too many: the row's cells have shifted.
            spoilt |= ~np.isnan(numbers(cells.column(len(layout.names)), layout.decimal)[0])
        filled = ~np.isnan(values).all(axis=0)
        times: list[np.ndarray] = []
        if roles.time is None:
            spaces = self._double_spaced or layout.separator == " "
            sure = filled & ~spoilt
            gap = ~filled & ~spoilt & (cells.counts > max(roles.channels)) & ~(spaces & (cells.counts == 1))
            for row in np.flatnonzero(gap)[::-1][:MAX_FOOTER_ROWS].tolist():
                sure[row] = any(cells.row(row)[index] for index in roles.channels)  # Spelled out, as NaN.
            bad = spoilt
        else:
            times, unreadable = self._times(cells, stamps)
            timed = ~np.isnan(times[0])
            sure, gap = timed | (filled & ~unreadable), np.zeros(len(cells), bool)
            bad = spoilt | (unreadable & filled)
        if layout.remarks:
            data = ~pc.is_in(cells.column(0), pa.array(layout.remarks)).to_numpy(zero_copy_only=False)
            sure, gap, bad = sure & data, gap & sure & data, bad & data
        for row in np.flatnonzero(bad & ~sure)[: 100 * MAX_FOOTER_ROWS].tolist():
            bad[row] = not self._is_remark(cells.row(row))
        return Rows(cells, first, values, times, sure, gap & ~spoilt, bad)

    def _times(self, cells: Cells, stamps: list[Stamps]) -> tuple[list[np.ndarray], np.ndarray]:
        """The time in each reading of day and month, and the rows where something else stands."""
        if not self._stamped:
            times, text = numbers(cells.column(self.roles.time or 0), self.layout.decimal)
            return [times], text
        parts = [pc.ascii_trim(cells.column(index), PADDING) for index in self._stamped]
        texts = pc.binary_join_element_wise(*parts, " ")
        readings = [reader.seconds(texts) for reader in stamps]
        return readings, np.isnan(readings[0]) & (pc.binary_length(parts[-1]).to_numpy() > 0)

    def _is_remark(self, row: list[str]) -> bool:
        """A comment, or the header again."""
        names = self.layout.names
        return bool(re.match(r"#(?![A-Z/0]+[!?])|%|//", row[0])) or (any(names) and row[: len(names)] == names)

    def _scan(self, clocks: list[Clock]) -> tuple[int, list[str]]:
        """Go through the file once, to count its samples and to fail now rather than halfway through the work."""
        samples = pending = footer = gaps = self._end = 0
        complaint, widths = None, deque[int](maxlen=20)
        for rows in self._read():
            widths.extend(rows.cells.counts[-20:])
            sure, bad = np.flatnonzero(rows.sure), np.flatnonzero(rows.bad)
            if len(bad) and not complaint:
                row = rows.first + bad[0]
                complaint = (row, PpoError(f"{self._path}, line {row + 1}: {self._complaint(rows, int(bad[0]))}"))
            footer += len(bad)
            counted = np.flatnonzero(rows.sure | rows.gap)
            pending += len(counted)
            if len(sure):
                self._end, samples = rows.first + int(sure[-1]) + 1, pending - int((counted > sure[-1]).sum())
            if complaint and (complaint[0] < self._end or footer > MAX_FOOTER_ROWS):
                raise complaint[1]
            gaps += int(np.isnan(rows.values[:, rows.samples(self._end)]).sum())
            for clock, times in zip(clocks, rows.times, strict=False):
                clock.add(times[counted])
        if complaint and footer >= samples:
            raise complaint[1]
        *earlier, cells = widths
        lacks_a_channel = rows.sure[-1] and cells <= max(self.roles.channels)
        is_shorter = cells < min(earlier, default=0) and is_number(rows.cells.row(len(rows.cells) - 1)[0])
        if (lacks_a_channel or is_shorter) and not self._ends_its_line():
            raise cut_short(self._path, f"line {rows.first + len(rows.cells)} stops in the middle")
        layout = self.layout
        marks = SEPARATORS[layout.separator] if len(layout.names) > 1 else "one column"
        notes = [
            f"{marks}, decimal {'point' if layout.decimal == '.' else 'comma'}, data from line {layout.skipped + 1}"
        ]
        notes += [f"what follows line {self._end} is not data, and is kept as it is"] * bool(footer)
        return int(samples), notes + [f"cells without a value, read as gaps: {gaps:,}"] * bool(gaps)

    def _complaint(self, rows: Rows, index: int) -> str:
        row, decimal = rows.cells.row(index), self.layout.decimal
        for column, name in zip(self.roles.channels, self.roles.names, strict=True):
            if column < len(row) and numbers(pa.array([row[column]]), decimal)[1][0]:
                fault = "has another decimal mark than the rest" if is_number(row[column]) else "is not a number"
                return f"{row[column][:40]!r} in {name!r} {fault}; mend or empty the cell, or give --columns"
        if rows.times and np.isnan(rows.times[0][index]):
            return f"{row[self.roles.time or 0][:40]!r} is not a time like those above it; mend or empty the cell"
        return f"{len(row)} cells stand where other rows have {len(self.layout.names)}; mend or remove the row"

    def _ends_its_line(self) -> bool:
        with self._content.open("rb") as file:
            file.seek(-1, io.SEEK_END)
            return file.read() == self.layout.newline.encode()

    def _chunks(self) -> Iterator[np.ndarray]:
        return (rows.values[:, rows.samples(self._end)] for rows in self._read())

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        layout, done = self.layout, 0
        separator = None
        if path.suffix.lower() != self._content.suffix.lower():
            separator = {".csv": "," if layout.decimal == "." else ";", ".tsv": "\t"}.get(path.suffix.lower())
        with self._content.open("rb") as original:
            above = original.read(layout.offset)
        with atomic(path) as partial, partial.open("wb") as file:
            titles = Cells(above, layout.separator, layout.newline)
            if separator and layout.separator == " ":
                file.writelines(f"{separator.join(unspaced(titles.row(i)))}\n".encode() for i in range(len(titles)))
            else:
                file.write(titles.rewritten([], separator) if len(titles) else above)
            for rows in self._read():
                samples = rows.samples(self._end)
                block = new.take(done, done + len(samples))
                done += len(samples)
                file.write(self.with_values(rows.cells, samples, rows.values[:, samples], block, separator))
            if not self._ends_its_line():
                file.truncate(file.tell() - 1)
        return []

    def with_values(
        self, cells: Cells, rows: np.ndarray, before: np.ndarray, after: np.ndarray, separator: str | None = None
    ) -> pa.Buffer:
        """The cells' text, with the channels' values (channels, samples) replaced in these rows."""
        layout, changes = self.layout, []
        for column, old, values in zip(self.roles.channels, before, after, strict=True):
            changed = (old != values) & (np.isfinite(old) | np.isfinite(values))
            needs_word = layout.separator == " " or self.roles.time is None
            texts = _spelled(values[changed], layout.decimal, "nan" if needs_word else "")
            if (separator or layout.separator) == layout.decimal:
                texts = pc.binary_join_element_wise('"', texts, '"', "")
            changes.append((column, rows[changed], texts))
        return cells.rewritten(changes, separator)


def open_file(path: Path, options: ReadOptions) -> Source:
    return along_its_axis(Text(path, options), options)


def _worse(timing: Timing) -> tuple[bool, int]:
    return timing.rate_hz is None, len(timing.breaks)


def _refuse_stacked(path: Path, columns: list[Column], words: list[list[str]], time: int | None) -> None:
    """Rows that take turns between sensors would otherwise pass for one fast signal."""
    if time is None or np.sum(np.diff(columns[time].head) == 0) < 0.4 * len(columns[time].head):
        return
    for column, cells in zip(columns, words, strict=True):
        turns = sum(a != b for a, b in pairwise(cells))
        if column.kind == "text" and 3 * len(set(cells)) < len(cells) < turns / 0.9:
            raise PpoError(f"{path}: rows share a time and take turns by {column.name!r}; give each its own column")


def _spelled(values: np.ndarray, decimal: str, gap: str) -> pa.Array:
    """The shortest digits that read back as the same numbers."""
    texts = pc.cast(pa.array(values, pa.float64(), mask=~np.isfinite(values)), pa.string()).fill_null(gap)
    return texts if decimal == "." else pc.replace_substring(texts, ".", decimal)


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    # A leading apostrophe keeps a spreadsheet from running a name as a formula.
    names = ["'" * name.startswith(("=", "+", "-", "@", "\t", "\r")) + name for name in titled(info)]
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(["time (s)"] * bool(info.rate_hz) + names)
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(header.getvalue().encode())
        for start, stop in spans(new.samples, new.channels):
            time = [np.arange(start, stop) / info.rate_hz] if info.rate_hz else []
            columns = [_spelled(values, ".", "" if time else "nan") for values in (*time, *new.take(start, stop))]
            file.write(joined(pc.binary_join_element_wise(pc.binary_join_element_wise(*columns, separator), "", "\n")))
    return []
