"""miniSEED and SAC, through ObsPy, loaded whole. Traces lie on one time axis, with NaN where a channel has none."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import obspy

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.source import ReadOptions, SignalInfo, Source, cut_short, listed, pick, spans
from ppo.io.spool import Spool, cast
from ppo.io.variables import check_loadable

MAX_GAP_SAMPLES = 10**8
_ENCODINGS = {"int16": "INT16", "int32": "INT32", "float32": "FLOAT32", "float64": "FLOAT64"}
_SMALLEST_RECORD = 128


class Seismic(Source):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        check_loadable(path, path.stat().st_size)
        self._stream = _read(path, _format(path))
        traces = [trace for trace in self._stream if trace.data.dtype.kind in "fi" and len(trace)]  # Not the logs.
        ids = list(dict.fromkeys(trace.id for trace in traces))
        codes = [name.rpartition(".")[2] for name in ids]
        names = codes if all(codes) and len(set(codes)) == len(ids) else ids
        picked = pick(path, names, options.columns)
        channels, ids = tuple(names[i] for i in picked), [ids[i] for i in picked]
        traces = [trace for trace in traces if trace.id in ids]
        rate_hz, start = traces[0].stats.sampling_rate, min(trace.stats.starttime for trace in traces)
        if any(abs(trace.stats.sampling_rate - rate_hz) > 1e-6 * rate_hz for trace in traces):
            raise PpoError(f"{path}: {listed(channels)} differ in rate; pick those of one rate with --columns")
        self._placed = [(t, ids.index(t.id), round((t.stats.starttime - start) * rate_hz)) for t in traces]
        samples = max(offset + len(trace) for trace, _, offset in self._placed)
        if samples - sum(map(len, traces)) > MAX_GAP_SAMPLES:
            raise PpoError(f"{path}: its traces lie over {MAX_GAP_SAMPLES:,} samples apart; split it by time")
        self.dtype = np.result_type(np.float32, *{trace.data.dtype for trace in traces})
        kind = "SAC" if _format(path) == "SAC" else "miniSEED"
        notes = ("between traces there are gaps, which stay gaps",) * (len(traces) > len(ids))
        self.info = SignalInfo(path, kind, float(rate_hz), samples, channels, ("",) * len(ids), notes=notes)

    def _chunks(self) -> Iterator[np.ndarray]:
        for start, stop in spans(self.info.samples, len(self.info.channels)):
            block = np.full((len(self.info.channels), stop - start), np.nan, self.dtype)
            for trace, channel, offset in self._placed:
                low, high = max(start, offset), min(stop, offset + len(trace))
                if low < high:
                    block[channel, low - start : high - start] = trace.data[low - offset : high - offset]
            yield block

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        replaced = {}
        for trace, channel, offset in self._placed:
            values = new.take(offset, offset + len(trace))[channel]
            dtype = new.type_for(trace.id, [channel], trace.data.dtype, notes, gaps=not np.isfinite(values).all())
            replaced[id(trace)] = fresh = obspy.Trace(cast(values, dtype.newbyteorder("=")), trace.stats.copy())
            if "mseed" in fresh.stats:
                # Steim coding stores differences, in at most 30 bits.
                steim = "STEIM" in fresh.stats.mseed.encoding and dtype.kind == "i" and new.peak[channel] < 2**28
                fresh.stats.mseed.encoding = fresh.stats.mseed.encoding if steim else _ENCODINGS[dtype.name]
        _write(path, obspy.Stream([replaced.get(id(trace), trace) for trace in self._stream]), new)
        return list(dict.fromkeys(notes))


open_file = Seismic


def _format(path: Path) -> str:
    return "SAC" if path.suffix.lower() == ".sac" else "MSEED"


def _read(path: Path, kind: str) -> obspy.Stream:
    # ObsPy gets an open file, as it takes a name for a pattern or an address. It only warns of a lost record.
    with path.open("rb") as file, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        stream = obspy.read(file, format=kind, check_compression=False)
    lost = any(word in str(warning.message).lower() for warning in caught for word in ("end of file", "skip"))
    if kind == "MSEED" and (lost or path.stat().st_size % _SMALLEST_RECORD):
        raise cut_short(path, "a record is incomplete")
    return stream


def _write(path: Path, stream: obspy.Stream, new: Spool) -> None:
    if _format(path) == "SAC" and not all(map(new.fits_float32, range(new.channels))):
        raise PpoError(f"{path}: SAC holds float32, which would round the signal away; write .mseed")
    with atomic(path) as partial:
        with partial.open("wb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "File will be written with more than one")
            stream.write(file, format=_format(path))
        wanted, stored = ({t.stats.sampling_rate for t in traces} for traces in (stream, _read(partial, _format(path))))
        if abs(max(stored) - max(wanted)) > 1e-6 * max(wanted):
            raise PpoError(f"{path}: this format cannot hold a rate of {max(wanted):g} Hz; write .h5 or .csv")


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
    _write(path, obspy.Stream([obspy.Trace(row.copy(), {**header, "channel": code}) for code, row in rows]), new)
    return []
