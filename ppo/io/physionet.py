"""WFDB records, as PhysioNet keeps them: a text header (.hea) and signal files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import wfdb

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.source import Interleaved, ReadOptions, SignalInfo, check_size, cut_short, numbered, pick, spans
from ppo.io.spool import Spool

# The storage formats that are written, and their bits. The lowest number of each marks a gap.
_BITS = {"212": 12, "16": 16, "32": 32}


@dataclass(frozen=True)
class _Lead:
    """A stored number is value * gain + baseline."""

    name: str
    unit: str
    gain: float = 1.0
    baseline: int = 0


class Record(Interleaved):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._name = str(path.absolute().with_suffix(""))
        self._header = header = wfdb.rdheader(self._name)
        for name in getattr(header, "file_name", None) or ():
            if not path.with_name(name).is_file():
                raise PpoError(f"{path} needs its signal file {name}: put that in the same folder")
        samples = header.sig_len or wfdb.rdrecord(self._name, physical=False).sig_len
        check_size(path, header.n_sig, samples)
        try:
            last = wfdb.rdrecord(self._name, **({"sampfrom": samples - 1, "sampto": samples} if header.sig_len else {}))
        except ValueError as error:
            raise cut_short(path, f"its signal file lacks some of the {samples:,} samples") from error
        if any(count != 1 for count in last.samps_per_frame or ()):
            raise PpoError(f"{path} has several samples a frame, so mixed rates: convert it with WFDB's xform")
        self.width, self._storage = last.n_sig, (last.fmt or ["16"])[0]
        names = [name or number for name, number in zip(last.sig_name, numbered(self.width), strict=True)]
        self._leads = [
            _Lead(name, last.units[i] or "", *((last.adc_gain[i], last.baseline[i]) if last.adc_gain else ()))
            for i, name in enumerate(names)
        ]
        self.picked, self.dtype = pick(path, names, options.columns), np.dtype(np.float64)
        channels, units = zip(*((names[i], self._leads[i].unit) for i in self.picked), strict=True)
        self.info = SignalInfo(path, "WFDB", float(header.fs), samples, channels, units)

    def files(self) -> list[Path]:
        return [self.info.path, *map(self.info.path.with_name, getattr(self._header, "file_name", ()))]

    def _frames(self) -> Iterator[np.ndarray]:
        if not self._header.sig_len:  # Without a stated length, wfdb reads all or nothing.
            yield wfdb.rdrecord(self._name).p_signal.T
            return
        for start, stop in spans(self.info.samples, self.width):
            yield wfdb.rdrecord(self._name, sampfrom=start, sampto=stop).p_signal.T

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        header = self._header
        start = f" {header.base_time.isoformat()}" if header.base_time else ""
        start += f" {header.base_date:%d/%m/%Y}" if header.base_date else ""
        storage, leads = self._storage if self._storage in _BITS else "16", self._leads
        notes = []
        if not all(_holds(new, i, lead, storage) for i, lead in enumerate(leads)):
            storage, leads = _refit(path, new, leads)
            notes.append(
                f"written in format {storage}, with gains to suit: the old ones would clip or round the result"
            )
        _write(path, new, float(header.fs), leads, storage, start, header.comments or [])
        return notes


open_file = Record


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    storage, leads = _refit(path, new, [_Lead(*pair) for pair in zip(info.channels, info.units, strict=True)], ("32",))
    _write(path, new, info.needed_rate(path), leads, storage, "", [])
    return []


def _holds(new: Spool, channel: int, lead: _Lead, storage: str) -> bool:
    top = 2 ** (_BITS[storage] - 1) - 1
    in_range = new.within(channel, -top - lead.baseline, top - lead.baseline, lead.gain)
    return in_range and new.survives_rounding(channel, lead.gain)


def _refit(
    path: Path, new: Spool, leads: list[_Lead], choices: tuple[str, ...] = ("16", "32")
) -> tuple[str, list[_Lead]]:
    """Scale each gain by the power of two that fills the format, which leaves untouched leads exact."""
    for storage in choices:
        room = 2.0 ** (_BITS[storage] - 1) - 2
        fitted = [
            replace(lead, gain=lead.gain * 2 ** np.floor(np.log2(room / abs(peak * lead.gain))), baseline=0)
            if peak
            else replace(lead, baseline=0)
            for lead, peak in zip(leads, new.peak, strict=True)
        ]
        if all(_holds(new, i, lead, storage) for i, lead in enumerate(fitted)):
            return storage, fitted
    raise PpoError(f"{path}: WFDB cannot hold these values without rounding them; write .h5 or .csv")


def _packed(numbers: np.ndarray, storage: str) -> bytes:
    if storage != "212":
        return numbers.astype(f"<i{_BITS[storage] // 8}").tobytes()
    # Two 12-bit numbers share three bytes; the middle byte has the high bits of both.
    first, second = (np.append(numbers, [0] * (numbers.size % 2)).astype(np.int64) & 0xFFF).reshape(-1, 2).T
    triples = np.stack([first & 0xFF, first >> 8 | second >> 8 << 4, second & 0xFF], axis=1)
    return triples.astype(np.uint8).tobytes()


def _write(
    path: Path, new: Spool, rate_hz: float, leads: list[_Lead], storage: str, start: str, comments: list[str]
) -> None:
    # The wfdb package writes only from memory, so the samples are packed here.
    if not re.fullmatch(r"[-\w]+", path.stem, re.ASCII):
        raise PpoError(f"{path}: a WFDB record's name takes only letters, digits, - and _; rename the output")
    bits, signal_file = _BITS[storage], path.with_suffix(".dat")
    gains, baselines = np.array([(lead.gain, lead.baseline) for lead in leads]).T
    sums, first, odd = np.zeros(len(leads), np.int64), None, np.zeros(0, np.int64)
    with atomic(path) as header, atomic(signal_file) as signals, signals.open("wb") as file:
        for block in new.blocks():
            scaled = np.rint(block.T * gains) + baselines
            numbers = np.where(np.isfinite(scaled), scaled, -(2 ** (bits - 1))).astype(np.int64)
            first = numbers[0] if first is None else first
            sums += numbers.sum(axis=0)
            waiting = np.append(odd, numbers)
            paired, odd = np.split(waiting, [waiting.size // 2 * 2])
            file.write(_packed(paired, storage))
        file.write(_packed(odd, storage))
        assert first is not None
        lines = [f"{path.stem} {len(leads)} {_plain(rate_hz)} {new.samples}{start}"]
        for lead, value, checksum in zip(leads, first, sums.astype(np.int16), strict=True):
            unit = re.sub(r"[^\w^?%/-]", "_", lead.unit, flags=re.ASCII) or "NU"
            scale = f"{_plain(lead.gain)}({lead.baseline})/{unit}"
            name = " ".join(lead.name.split())
            lines.append(f"{signal_file.name} {storage} {scale} {bits} 0 {value} {checksum} 0 {name}")
        header.write_text("\n".join([*lines, *(f"#{comment}" for comment in comments), ""]), encoding="utf-8")


def _plain(number: float) -> str:
    return np.format_float_positional(float(number), trim="-")
