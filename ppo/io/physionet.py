"""WFDB records, as PhysioNet keeps them: a text header (.hea), signal files and annotations, perhaps in segments."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io import physionet_writer as writer
from ppo.io.formats import BY_SUFFIX
from ppo.io.source import (
    Part,
    ReadOptions,
    SignalInfo,
    by_rate,
    check_size,
    cut_short,
    distinct,
    listed,
    numbered,
    pick,
    spans,
)
from ppo.io.spool import Spool

create = writer.create


@dataclass(eq=False)
class _Segment:
    """A record without segments is its own only one. Lengths are in frames, which hold a few samples of each signal."""

    path: Path
    header: Any
    start: int
    frames: int
    signals: dict[int, int]
    """From the whole record's signals to this header's. One that it lacks, or that is null, is a gap."""

    def read(self, first: int, last: int, own: list[int]) -> list[np.ndarray]:
        """Signals by their places in this header."""
        if not self.header.sig_len:
            counts = self.header.samps_per_frame
            return [self._whole[index][first * counts[index] : last * counts[index]] for index in own]
        return _signals(self.path, start=first, stop=last, channels=own)

    @cached_property
    def _whole(self) -> list[np.ndarray]:
        """Without a stated length, wfdb reads all or nothing."""
        return _signals(self.path)

    def adds_up(self, own: int, total: float) -> bool:
        """Whether the sum of a signal's values fits its checksum. With gaps or a skew, it cannot be told."""
        header, stated = self.header, self.header.checksum[own]
        if not (stated and self.frames and np.isfinite(total)) or header.skew[own]:
            return True
        samples = self.frames * header.samps_per_frame[own]
        return not (round(total * header.adc_gain[own]) + samples * header.baseline[own] - stated) % 2**16

    def files(self) -> list[Path]:
        return [self.path, *(self.path.with_name(name) for name in self.header.file_name or () if name != "~")]


def _signals(path: Path, **which: Any) -> list[np.ndarray]:
    return list(wfdb.read_record(path.absolute().with_suffix(""), layout="expanded", **which).signals.values)


def _header(path: Path) -> Any:
    header = wfdb.rdheader(str(path.absolute().with_suffix("")))
    for name in getattr(header, "file_name", None) or ():
        if name != "~" and not path.with_name(name).is_file():
            raise PpoError(f"{path} needs its signal file {name}: put that in the same folder")
    return header


class _Record:
    def __init__(self, path: Path) -> None:
        self.path, self.header = path, _header(path)
        self.is_in_segments = isinstance(self.header, wfdb.MultiRecord)
        self.segments: list[_Segment] = []
        self.frames, listing = 0, [(path.stem, self.header.sig_len)]
        if self.is_in_segments:
            listing = list(zip(self.header.seg_name, self.header.seg_len, strict=True))
        for name, frames in listing:
            if name != "~":
                frames = self._add(path.with_name(name + path.suffix), frames)
            self.frames += frames
        self.layout = self.segments[0].header
        check_size(path, self.layout.n_sig, self.frames)
        for segment in self.segments:
            try:
                if segment.frames and segment.signals:
                    segment.read(segment.frames - 1, segment.frames, list(segment.signals.values()))
            except ValueError as error:
                raise cut_short(segment.path, f"its signal file lacks some of {segment.frames:,} samples") from error

    def _add(self, path: Path, frames: int | None) -> int:
        if not path.is_file():
            raise PpoError(f"{self.path} needs its segment {path.name}: put that in the same folder")
        header = _header(path) if self.is_in_segments else self.header
        stored = writer.stored_signals(header)
        signals = dict(zip(stored, stored, strict=True))
        if self.segments and self.header.layout == "variable":
            names = self.segments[0].header.sig_name
            signals = {names.index(header.sig_name[own]): own for own in stored if header.sig_name[own] in names}
        self.segments.append(segment := _Segment(path, header, self.frames, frames or 0, signals))
        if stored and not frames and not self.is_in_segments:
            segment.frames = len(segment._whole[0]) // header.samps_per_frame[0]
        return segment.frames

    @cached_property
    def annotations(self) -> list[Path]:
        """They are named after the record, with any extension, and end with two zero bytes."""
        own, found = {file for segment in self.segments for file in segment.files()}, []
        for file in sorted(self.path.parent.glob(f"{escape(self.path.stem)}.*")):
            if (
                file.stem == self.path.stem
                and file.suffix.lower() not in BY_SUFFIX
                and file not in own
                and file.is_file()
            ):
                with file.open("rb") as content:
                    content.seek(max(file.stat().st_size - 2, 0))
                    found += [file] * (content.read() == bytes(2))
        return found

    def targets(self, path: Path) -> list[Path]:
        """A header for each segment."""
        if not self.is_in_segments:
            return [path]
        return [path.with_stem(f"{path.stem}_{number:04}") for number in range(len(self.segments))]

    def write(self, path: Path, changes: Sequence[tuple["_Signals", Spool]]) -> list[str]:
        writer.check_name(path)
        notes, targets = [], self.targets(path)
        with ExitStack() as stack:  # The record's own header is entered first, and so appears last.

            def made(file: Path) -> Path:
                return stack.enter_context(atomic(file))

            if self.is_in_segments:
                writer.rename_segments(self.path, made(path), path.stem, [target.stem for target in targets])
            for segment, target in zip(self.segments, targets, strict=True):
                header = made(target)
                signals = (
                    made(target.with_suffix(".dat"))
                    if segment.frames and writer.stored_signals(segment.header)
                    else None
                )
                blocks = _blocks_of(segment, changes)
                notes += writer.rewrite(segment.path, segment.header, blocks, target, header, signals)
            for file in self.annotations:
                shutil.copyfile(file, made(path.with_suffix(file.suffix)))
        return list(dict.fromkeys(notes))


def _blocks_of(segment: _Segment, changes: Sequence[tuple["_Signals", Spool]]) -> writer.Blocks:
    def blocks() -> Iterator[dict[int, np.ndarray]]:
        for first, last in spans(segment.frames, sum(segment.header.samps_per_frame)):
            values: dict[int, np.ndarray] = {}
            for part, new in changes:
                block = new.take(*((segment.start + frame) * part.a_frame for frame in (first, last)))
                values |= {
                    segment.signals[at]: row
                    for at, row in zip(part.picked, block, strict=True)
                    if at in segment.signals
                }
            if others := [own for own in writer.stored_signals(segment.header) if own not in values]:
                values |= dict(zip(others, segment.read(first, last, others), strict=True))
            yield values

    return blocks


class _Signals(Part):
    guesses_fills, dtype = False, np.dtype(np.float64)
    whole: _Record

    def __init__(self, record: _Record, picked: list[int], names: list[str]) -> None:
        self.whole, self.picked, self._damaged = record, picked, set[str]()
        self.a_frame = record.layout.samps_per_frame[picked[0]]
        units, breaks = dict[int, str](), []
        for segment in record.segments:
            own = {at: segment.header.units[segment.signals[at]] for at in picked if at in segment.signals}
            if any(units.get(at, unit) != unit for at, unit in own.items()):  # The values jump with their unit.
                breaks.append(segment.start * self.a_frame)
            units |= own
        self.info = SignalInfo(
            record.path,
            "WFDB",
            float(record.header.fs) * self.a_frame,
            record.frames * self.a_frame,
            tuple(names[at] for at in picked),
            tuple(units.get(at, record.layout.units[at]) or "" for at in picked),
            tuple(breaks),
        )

    def notes(self) -> list[str]:
        damaged = listed(sorted(self._damaged))
        return super().notes() + [f"{damaged} may be damaged: the header has another checksum"] * bool(self._damaged)

    def files(self) -> list[Path]:
        record = self.whole
        return [record.path, *(file for segment in record.segments for file in segment.files()), *record.annotations]

    def rewritten_files(self, path: Path) -> list[Path]:
        record = self.whole
        segments = (file for target in record.targets(path) for file in (target, target.with_suffix(".dat")))
        return list(dict.fromkeys([path, *segments, *(path.with_suffix(file.suffix) for file in record.annotations)]))

    def _chunks(self) -> Iterator[np.ndarray]:
        count, done = len(self.picked), 0
        for segment in self.whole.segments:
            yield from self._gap(segment.start - done)
            rows = [row for row, at in enumerate(self.picked) if at in segment.signals]
            own, sums = [segment.signals[self.picked[row]] for row in rows], np.zeros(count)
            for first, last in spans(segment.frames, count * self.a_frame):
                block = np.full((count, (last - first) * self.a_frame), np.nan)
                for row, values in zip(rows, segment.read(first, last, own) if rows else (), strict=True):
                    block[row] = values
                sums += block.sum(1)
                yield block
            pairs = zip(rows, own, strict=True)
            self._damaged |= {self.info.channels[row] for row, at in pairs if not segment.adds_up(at, sums[row])}
            done = segment.start + segment.frames
        yield from self._gap(self.whole.frames - done)

    def _gap(self, frames: int) -> Iterator[np.ndarray]:
        count = len(self.picked)
        return (np.full((count, last - first), np.nan) for first, last in spans(frames * self.a_frame, count))


def open_file(path: Path, options: ReadOptions) -> list[Part]:
    record = _Record(path)
    layout = record.layout
    names = distinct([name or number for name, number in zip(layout.sig_name, numbered(layout.n_sig), strict=True)])
    groups = by_rate(pick(path, names, options.columns), layout.samps_per_frame)
    return [_Signals(record, group, names) for group in groups]
