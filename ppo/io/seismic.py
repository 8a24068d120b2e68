"""miniSEED and SAC, through ObsPy, loaded whole. Traces lie on one time axis, with NaN where a channel has none."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import obspy

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.miniseed_flags import carry_flags
from ppo.io.source import Part, ReadOptions, SignalInfo, by_rate, cut_short, pick, spans
from ppo.io.spool import Spool, cast
from ppo.io.timing import plainest_rate
from ppo.io.variables import check_loadable

MAX_GAP_SAMPLES = 10**8
_ENCODINGS = {"int16": "INT16", "int32": "INT32", "float32": "FLOAT32", "float64": "FLOAT64"}
_SMALLEST_RECORD = 128
_READ_OPTIONS = {"SAC": {"round_sampling_interval": False}, "MSEED": {"details": True}}
"""With `details`, a trace ends where the timing quality changes, so that this is written back."""


class _File:
    def __init__(self, path: Path) -> None:
        check_loadable(path, path.stat().st_size)
        self.path, self.stream = path, _read(path, _format(path))

    def write(self, path: Path, changes: Sequence[tuple["_Channels", Spool]]) -> list[str]:
        notes: list[str] = []
        replaced = {}
        for part, new in changes:
            for trace, channel, offset in part.placed:
                values = new.take(offset, offset + len(trace))[channel]
                dtype = new.type_for(trace.id, [channel], trace.data.dtype, notes, gaps=not np.isfinite(values).all())
                replaced[id(trace)] = fresh = obspy.Trace(cast(values, dtype.newbyteorder("=")), trace.stats.copy())
                if "mseed" in fresh.stats:
                    # Steim coding stores differences, in at most 30 bits.
                    steim = "STEIM" in fresh.stats.mseed.encoding and dtype.kind == "i" and np.ptp(values) < 2**29
                    fresh.stats.mseed.encoding = fresh.stats.mseed.encoding if steim else _ENCODINGS[dtype.name]
        stream = obspy.Stream([replaced.get(id(trace), trace) for trace in self.stream])
        return list(dict.fromkeys(notes + _write(path, stream, changes[0][1], self.path)))


class _Channels(Part):
    def __init__(self, file: _File, traces: list[obspy.Trace], names: dict[str, str]) -> None:
        """`names` are those of the chosen ids."""
        self.whole, path = file, file.path
        rate_hz, start = traces[0].stats.sampling_rate, min(trace.stats.starttime for trace in traces)
        ends = {(name, 1): 0 for name in names if any(trace.id == name for trace in traces)}
        self.placed: list[tuple[obspy.Trace, int, int]] = []
        for trace in sorted(traces, key=lambda trace: trace.stats.starttime):
            # After a clock is reset, traces of one channel overlap. The later one then gets a row of its own.
            offset = round((trace.stats.starttime - start) * rate_hz)
            row = next((trace.id, lane) for lane in count(1) if ends.get((trace.id, lane), 0) <= offset)
            ends[row] = offset + len(trace)
            self.placed.append((trace, list(ends).index(row), offset))
        samples = max(ends.values())
        if samples - sum(map(len, traces)) > MAX_GAP_SAMPLES:
            raise PpoError(f"{path}: its traces lie over {MAX_GAP_SAMPLES:,} samples apart; split it by time")
        self.dtype = np.result_type(np.float32, *{trace.data.dtype for trace in traces})
        channels = tuple(names[name] + f" #{lane}" * (lane > 1) for name, lane in ends)
        notes = ["between traces there are gaps, which stay gaps"] * (sum(map(len, traces)) < samples * len(ends))
        notes += ["traces of one channel overlap in time, and are taken apart"] * any(lane > 1 for _, lane in ends)
        kind = "SAC" if _format(path) == "SAC" else "miniSEED"
        self.info = SignalInfo(path, kind, float(rate_hz), samples, channels, ("",) * len(ends), notes=tuple(notes))

    def _chunks(self) -> Iterator[np.ndarray]:
        for start, stop in spans(self.info.samples, len(self.info.channels)):
            block = np.full((len(self.info.channels), stop - start), np.nan, self.dtype)
            for trace, channel, offset in self.placed:
                low, high = max(start, offset), min(stop, offset + len(trace))
                if low < high:
                    block[channel, low - start : high - start] = trace.data[low - offset : high - offset]
            yield block


def open_file(path: Path, options: ReadOptions) -> list[Part]:
    file = _File(path)
    traces = [trace for trace in file.stream if trace.data.dtype.kind in "fi" and len(trace)]  # Not the logs.
    ids = list(dict.fromkeys(trace.id for trace in traces))
    codes = [name.rpartition(".")[2] for name in ids]
    names = codes if all(codes) and len(set(codes)) == len(ids) else ids
    chosen = {ids[index]: names[index] for index in pick(path, names, options.columns)}
    picked = [index for index, trace in enumerate(traces) if trace.id in chosen]
    if not picked:
        raise PpoError(f"{path} holds no samples: export it again")
    groups = by_rate(picked, [f"{trace.stats.sampling_rate:.6g}" for trace in traces])
    return [_Channels(file, [traces[index] for index in group], chosen) for group in groups]


def _format(path: Path) -> str:
    return "SAC" if path.suffix.lower() == ".sac" else "MSEED"


def _read(path: Path, kind: str) -> obspy.Stream:
    # ObsPy gets an open file, as it takes a name for a pattern or an address. It only warns of a lost record.
    with path.open("rb") as file, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stream = obspy.read(file, format=kind, check_compression=False, **_READ_OPTIONS[kind])
    if kind == "SAC":  # It stores the step as a float32.
        stream[0].stats.sampling_rate = plainest_rate(1 / float(stream[0].stats.sac.delta), 1e-7)
    lost = any(word in str(warning.message).lower() for warning in caught for word in ("end of file", "skip"))
    if kind == "MSEED" and (lost or path.stat().st_size % _SMALLEST_RECORD):
        raise cut_short(path, "a record is incomplete")
    return stream


def _write(path: Path, stream: obspy.Stream, new: Spool, original: Path | None = None) -> list[str]:
    if _format(path) == "SAC" and not all(map(new.fits_float32, range(new.channels))):
        raise PpoError(f"{path}: SAC holds float32, which would round the signal away; write .mseed")
    with atomic(path) as partial:
        with partial.open("wb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "File will be written with more than one")
            stream.write(file, format=_format(path))
        wanted, stored = ({t.stats.sampling_rate for t in traces} for traces in (stream, _read(partial, _format(path))))
        if abs(max(stored) - max(wanted)) > 1e-6 * max(wanted):
            raise PpoError(f"{path}: this format cannot hold a rate of {max(wanted):g} Hz; write .h5 or .csv")
        return carry_flags(original, partial) if original and _format(path) == "MSEED" else []


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    if _format(path) == "SAC" and new.channels > 1:
        raise PpoError(f"{path}: SAC holds one channel; pick it with --columns, or write .mseed")
    if new.channels > 999:
        raise PpoError(f"{path}: miniSEED's codes name at most 999 channels; write .h5")
    check_loadable(path, new.samples * new.channels * new.dtype.itemsize)
    fit = all(len(name) <= 3 and name.isascii() and name.isalnum() for name in info.channels)
    codes = info.channels if fit else [f"{number + 1:03}" for number in range(new.channels)]
    header = {"sampling_rate": info.needed_rate(path)}
    rows = zip(codes, new.take(0, new.samples), strict=True)
    return _write(path, obspy.Stream([obspy.Trace(row.copy(), {**header, "channel": code}) for code, row in rows]), new)
