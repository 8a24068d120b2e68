"""EDF, EDF+ and BDF, through edfio. It is handed a few data records at a time, which keeps memory flat.

The output has the input's header and annotations byte for byte.
"""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Any, NamedTuple

import edfio
import numpy as np

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.roles import is_label
from ppo.io.source import Part, ReadOptions, SignalInfo, by_rate, cut_short, distinct, in_ascii, listed, numbered, pick
from ppo.io.spool import ROUNDING, Spool
from ppo.io.variables import check_loadable

_CHUNK_BYTES = 1 << 22
_LABELS, _PHYSICAL_MINIMA, _PHYSICAL_MAXIMA, _SAMPLES = (0, 16), (104, 8), (112, 8), (216, 8)
"""The header has each field for all signals in a row: the bytes a signal before it, and its width."""
_OVERSHOOT = 0.02
"""Of a channel's range. Where the input was saturated, the result may pass the limit by a little, and is clipped."""


class _Scale(NamedTuple):
    """A value is digital * step + zero."""

    step: float
    zero: float

    @classmethod
    def of(cls, physical: Sequence[float], digital: Sequence[int]) -> "_Scale":
        step = (physical[1] - physical[0]) / (digital[1] - digital[0])
        return cls(step, physical[0] - step * digital[0])


class _Header:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            fixed = file.read(256)
            self.count = int(fixed[252:])
            self.bytes = fixed + file.read(256 * max(self.count, 0))
        if len(self.bytes) != 256 * (self.count + 1):
            raise cut_short(path, "its header is incomplete")
        self.is_bdf = fixed[0] == 255
        labels = [self.bytes[self.place(_LABELS, index)].strip() for index in range(self.count)]
        self.ordinary = [index for index, label in enumerate(labels) if label[1:] != b"DF Annotations"]
        """The place of each of edfio's `signals` among all."""

    def place(self, field: tuple[int, int], index: int) -> slice:
        start = 256 + field[0] * self.count + field[1] * index
        return slice(start, start + field[1])


class _File:
    def __init__(self, path: Path) -> None:
        self.path, self.header = path, _Header(path)
        header = self.header
        samples = [int(header.bytes[header.place(_SAMPLES, index)]) for index in range(header.count)]
        if not header.ordinary:
            raise PpoError(f"{path} holds annotations and no signal: name the recording's own file")
        self._starts = np.cumsum([0, *samples]) * (3 if header.is_bdf else 2)
        self._record_bytes, stated = int(self._starts[-1]), int(header.bytes[236:244])
        held, rest = divmod(path.stat().st_size - len(header.bytes), self._record_bytes)
        if held < stated or (stated < 0 and rest):  # -1 is written while the recording goes on.
            raise cut_short(path, f"it holds {held:,} whole data records" + f" of {stated:,}" * (stated > 0))
        self.records = held if stated < 0 else stated
        self.described = self._parsed(b"")

    def chunks(self) -> Iterator[bytes]:
        step = max(_CHUNK_BYTES // self._record_bytes, 1)
        with self.path.open("rb") as file:
            file.seek(len(self.header.bytes))
            for first in range(0, self.records, step):
                yield file.read(min(step, self.records - first) * self._record_bytes)

    def parsed_chunks(self) -> Iterator[Any]:
        return map(self._parsed, self.chunks())

    def jumps(self) -> list[int]:
        """The records of an EDF+D file that do not follow on. Each starts its annotations with its time."""
        notes = next((index for index in range(self.header.count) if index not in self.header.ordinary), None)
        if notes is None or self.described.reserved[3:5] != "+D":
            return []
        first, last = self._starts[notes : notes + 2]
        times = [
            float(chunk[start + first : start + last].partition(b"\x14")[0])
            for chunk in self.chunks()
            for start in range(0, len(chunk), self._record_bytes)
        ]
        return (np.flatnonzero(np.abs(np.diff(times) - self.described.data_record_duration) > 1e-4) + 1).tolist()

    def write(self, path: Path, changes: Sequence[tuple["_Channels", Spool]]) -> list[str]:
        header, scales, widened, clipped = bytearray(self.header.bytes), {}, [], []
        for part, new in changes:
            if new.gaps.any():
                raise PpoError(f"{path}: {part.info.format} cannot hold gaps; write .h5 or .csv")
            for channel, index in enumerate(part.picked):
                signal, scales[index] = self.described.signals[index], part.scales[channel]
                low, high = sorted(signal.physical_range)
                beyond = max(low - new.low[channel], new.high[channel] - high)
                if beyond > _OVERSHOOT * (high - low):
                    ends = _in_eight_characters(min(low, new.low[channel]), max(high, new.high[channel]))
                    ends = ends[:: 1 if signal.physical_max > signal.physical_min else -1]
                    for field, end in zip((_PHYSICAL_MINIMA, _PHYSICAL_MAXIMA), ends, strict=True):
                        header[self.header.place(field, self.header.ordinary[index])] = end.ljust(8).encode()
                    scales[index] = _Scale.of([float(end) for end in ends], signal.digital_range)
                    widened.append(signal.label)
                elif beyond > abs(scales[index].step):
                    clipped.append(signal.label)
        with atomic(path) as partial, partial.open("wb") as file, self.path.open("rb") as original:
            file.write(header)
            done = 0
            for chunk in self.parsed_chunks():
                for part, new in changes:
                    block = new.take(done * part.a_record, (done + chunk.num_data_records) * part.a_record)
                    for index, values in zip(part.picked, block, strict=True):
                        signal, (step, zero) = chunk.signals[index], scales[index]
                        signal.digital[:] = np.rint((values - zero) / step).clip(*signal.digital_range)
                done += chunk.num_data_records
                file.write(memoryview(chunk.to_bytes())[len(header) :])
            original.seek(file.tell())
            shutil.copyfileobj(original, file)
        notes = [f"the physical range of {listed(widened)} is widened to hold the result"] * bool(widened)
        return notes + [f"at saturated samples, {listed(clipped)} stayed within the physical range"] * bool(clipped)

    def _parsed(self, records: bytes) -> Any:
        content, count = bytearray(self.header.bytes), len(records) // self._record_bytes
        content[236:244] = f"{count:<8}".encode()
        content += records
        return (edfio.read_bdf if self.header.is_bdf else edfio.read_edf)(content, header_encoding="latin-1")


class _Channels(Part):
    guesses_fills = False
    whole: _File

    def __init__(self, file: _File, picked: list[int], names: list[str], jumps: list[int], notes: list[str]) -> None:
        self.whole, self.picked = file, picked
        signals = [file.described.signals[index] for index in picked]
        self.a_record = signals[0].samples_per_data_record
        self.scales = [_Scale.of(signal.physical_range, signal.digital_range) for signal in signals]
        steps = max(
            max(map(abs, one.physical_range)) / abs(scale.step) for one, scale in zip(signals, self.scales, strict=True)
        )
        self.dtype = np.dtype(np.float32 if steps < 2**19 else np.float64)
        self.info = SignalInfo(
            file.path,
            file.path.suffix[1:].upper(),
            float(f"{self.a_record / file.described.data_record_duration:.12g}"),
            file.records * self.a_record,
            tuple(names[index] for index in picked),
            tuple(signal.physical_dimension for signal in signals),
            tuple(record * self.a_record for record in jumps),
            tuple(notes),
        )

    def _chunks(self) -> Iterator[np.ndarray]:
        step, zero = np.array(self.scales, self.dtype).T[..., None]
        for chunk in self.whole.parsed_chunks():
            signals = chunk.signals
            block = np.stack([signals[index].digital for index in self.picked], dtype=self.dtype, casting="unsafe")
            yield np.add(np.multiply(block, step, out=block), zero, out=block)


def open_file(path: Path, options: ReadOptions) -> list[Part]:
    file = _File(path)
    signals = file.described.signals
    names = distinct([signal.label or name for signal, name in zip(signals, numbered(len(signals)), strict=True)])
    scaled = [one.digital_min < one.digital_max and one.physical_min != one.physical_max for one in signals]
    picked = [index for index in pick(path, names, options.columns) if scaled[index]]
    picked = picked if options.columns else [index for index in picked if not is_label(signals[index].label)]
    if not picked:
        raise PpoError(f"{path} has no channel that looks like a signal ({listed(names)}): name one with --columns")
    kept = [name for index, name in enumerate(names) if index not in picked]
    notes, jumps = [f"not channels, and kept as they are: {listed(kept)}"] * bool(kept), file.jumps()
    groups = by_rate(picked, [signal.samples_per_data_record for signal in signals])
    return [_Channels(file, group, names, jumps, notes) for group in groups]


def holds_only_annotations(path: Path) -> bool:
    """As a hypnogram does. A damaged file is left for whoever opens it to report."""
    try:
        return not _Header(path).ordinary
    except (OSError, ValueError):
        return False


def _in_eight_characters(low: float, high: float) -> list[str]:
    """A range that holds this one."""

    def spelled(value: float, rounding: str) -> str:
        decimals = (Context(digits, rounding).create_decimal(repr(float(value))) for digits in range(8, 0, -1))
        return next(text for one in decimals for text in (f"{one.normalize():f}", f"{one:E}") if len(text) <= 8)

    return [spelled(low, ROUND_FLOOR), spelled(high, ROUND_CEILING)]


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    kind, rate_hz = path.suffix[1:].upper(), info.needed_rate(path)
    if new.gaps.any():
        raise PpoError(f"{path}: {kind} cannot hold gaps; write .h5 or .csv")
    check_loadable(path, new.samples * new.channels * 8)
    a_record = _samples_a_record(path, rate_hz, new.samples)
    padding, signals = -new.samples % a_record, []
    signal_class, file_class = (edfio.BdfSignal, edfio.Bdf) if kind == "BDF" else (edfio.EdfSignal, edfio.Edf)
    for row, name, unit, spread in zip(new.take(0, new.samples), info.channels, info.units, new.spread, strict=True):
        values, label = np.pad(row.astype(np.float64), (0, padding), "edge"), in_ascii(name)[:16]
        try:
            signals.append(signal_class(values, rate_hz, label=label, physical_dimension=in_ascii(unit)[:8]))
        except ValueError as error:
            raise PpoError(f"{path}: {kind} cannot hold {name!r} ({error}); write .h5 or .csv") from error
        if np.std(signals[-1].data - values) > ROUNDING * spread > 0:
            raise PpoError(f"{path}: {kind} would round {name!r} away; write .h5 or .csv, or use a smaller unit")
    with atomic(path) as partial, warnings.catch_warnings(action="ignore"):
        file_class(signals, data_record_duration=round(a_record / rate_hz, 6)).write(partial)  # type: ignore[arg-type]
    return [f"the last sample is repeated {padding:,} times, to fill {kind}'s last data record"] * bool(padding)


def _samples_a_record(path: Path, rate_hz: float, samples: int) -> int:
    """Records have one length, whose duration the header states in eight characters. About a second is usual."""
    counts = np.arange(1, min(round(10 * rate_hz) + 1000, 2**20))
    seconds = counts / rate_hz
    counts = counts[(np.abs(seconds - seconds.round(4)) < 1e-9 * seconds) & (seconds < 1000)]
    if not len(counts):
        raise PpoError(f"{path}: this format cannot hold a rate of {rate_hz:g} Hz; write .h5 or .csv")
    return int(min(counts, key=lambda count: (-samples % count, abs(np.log(count / rate_hz)))))
