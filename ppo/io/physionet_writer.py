"""Write WFDB headers and signal files. The wfdb package writes only from memory, so the samples are packed here."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.source import SignalInfo, in_ascii
from ppo.io.spool import ROUNDING, Spool

Blocks = Callable[[], Iterator[dict[int, np.ndarray]]]
"""Gives a record's values from the start, some whole frames at a time, by signal."""

_BITS = {"80": 8, "212": 12, "16": 16, "24": 24, "32": 32}
"""The storage formats that are written. The lowest number of each marks a gap."""
_NEAREST = {"508": "80", "310": "212", "311": "212", "524": "24"}
"""For those that are only read. The others fit format 16."""


class _Scale(NamedTuple):
    """A stored number is value * gain + baseline."""

    gain: float
    baseline: int = 0


class _Range:
    """Of one signal's values, and what rounding them at its old gain would cost."""

    def __init__(self, gain: float) -> None:
        self.gain, self.low, self.high, self.squares, self.rounding, self.count = gain, np.inf, -np.inf, 0.0, 0.0, 0

    def add(self, values: np.ndarray) -> None:
        if len(scaled := values[np.isfinite(values)] * np.float64(self.gain)):
            self.low, self.high = min(self.low, scaled.min()), max(self.high, scaled.max())
            self.squares, self.count = self.squares + scaled.var() * len(scaled), self.count + len(scaled)
            self.rounding += np.square(scaled - np.rint(scaled)).sum()

    def fits(self, baseline: int, bits: int) -> bool:
        in_range = max(np.rint(self.high) + baseline, -np.rint(self.low) - baseline) < 2 ** (bits - 1)
        return in_range and self.rounding <= ROUNDING**2 * self.squares + 1e-8 * self.count

    def refitted(self, bits: int) -> _Scale | None:
        """With the gain times the power of two that fills the format. None if even that would round the signal."""
        if not (peak := max(self.high, -self.low)) > 0:
            return _Scale(self.gain)
        factor = 2 ** np.floor(np.log2((2.0 ** (bits - 1) - 2) / peak))
        exact = factor >= 1 and self.rounding <= 1e-8 * self.count
        fine = self.count / 12 <= (ROUNDING * factor) ** 2 * self.squares or not self.squares
        return _Scale(self.gain * factor) if exact or fine else None


def check_name(path: Path) -> None:
    if not re.fullmatch(r"[-\w]+", path.stem, re.ASCII):
        raise PpoError(f"{path}: a WFDB record's name takes only letters, digits, - and _; rename the output")


def stored_signals(header: Any) -> list[int]:
    """Without null signals."""
    return [index for index in range(header.n_sig) if header.file_name[index] != "~" and header.fmt[index] != "0"]


def rename_segments(original: Path, partial: Path, name: str, segments: list[str]) -> None:
    lines, (first, *others) = _lines(original)
    lines[first] = re.sub(r"[^\s/]+", name, lines[first], count=1)
    for index, segment in zip((at for at in others if lines[at].split()[0] != "~"), segments, strict=False):
        lines[index] = re.sub(r"\S+", segment, lines[index], count=1)
    partial.write_bytes("\n".join(lines).encode("latin-1"))


def rewrite(original: Path, header: Any, blocks: Blocks, path: Path, partial: Path, signals: Path | None) -> list[str]:
    """Write a record without segments again, as `path`. Its header keeps all but what describes the stored numbers."""
    lines, (first, *others) = _lines(original)
    lines[first], notes = re.sub(r"\S+", path.stem, lines[first], count=1), []
    if signals:
        stored = stored_signals(header)
        old = {index: _Scale(header.adc_gain[index], header.baseline[index]) for index in stored}
        formats = {header.fmt[index] for index in stored}
        usual = max((name if name in _BITS else _NEAREST.get(name, "16") for name in formats), key=_BITS.__getitem__)
        storage, scales = _fitted(path, blocks, old, usual)
        if scales != old:
            notes.append(
                f"written in format {storage}, with gains to suit: the old ones would clip or round the result"
            )
        elif formats != {storage}:
            notes.append(f"written in format {storage}, not {', '.join(sorted(formats - {storage}))}")
        counts = {index: header.samps_per_frame[index] for index in stored}
        for index, (value, checksum) in _write_signals(signals, blocks, scales, counts, storage).items():
            fields = lines[others[index]].rstrip("\r").split(maxsplit=8)
            fields += ["200", str(header.adc_res[index] or 0), "0", "0", "0", "0"][len(fields) - 2 :]
            fields[:2] = f"{path.stem}.dat", storage + f"x{counts[index]}" * (counts[index] > 1)
            if scales[index] != old[index]:
                unit = "".join(fields[2].partition("/")[1:])
                fields[2:5] = f"{_plain(scales[index].gain)}(0){unit}", str(_BITS[storage]), "0"
            fields[5:8] = str(value), str(checksum), "0"
            lines[others[index]] = " ".join(fields)
    partial.write_bytes("\n".join(lines).encode("latin-1"))
    return notes


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    check_name(path)

    def blocks() -> Iterator[dict[int, np.ndarray]]:
        return (dict(enumerate(block)) for block in new.blocks())

    lines = [f"{path.stem} {new.channels} {_plain(info.needed_rate(path))} {new.samples}"]
    filling = 2 ** np.floor(np.log2((2**31 - 2) / np.where(new.peak > 0, new.peak, 2**30)))
    _, scales = _fitted(path, blocks, dict(enumerate(map(_Scale, filling))), "32")
    with atomic(path) as header, atomic(path.with_suffix(".dat")) as signals:
        for index, (value, checksum) in _write_signals(signals, blocks, scales, dict.fromkeys(scales, 1), "32").items():
            unit = re.sub(r"[^\w^?%/-]", "_", in_ascii(info.units[index])) or "NU"
            name = " ".join(info.channels[index].split())
            lines.append(f"{path.stem}.dat 32 {_plain(scales[index].gain)}(0)/{unit} 32 0 {value} {checksum} 0 {name}")
        header.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return []


def _lines(header: Path) -> tuple[list[str], list[int]]:
    """As Latin-1, which keeps any bytes; and which of the lines are neither blank nor comments."""
    lines = header.read_bytes().decode("latin-1").split("\n")
    return lines, [index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]


def _fitted(path: Path, blocks: Blocks, old: dict[int, _Scale], storage: str) -> tuple[str, dict[int, _Scale]]:
    """The format and the scales. A signal keeps its own while that holds its values."""
    ranges = {index: _Range(scale.gain) for index, scale in old.items()}
    for block in blocks():
        for index, values in block.items():
            ranges[index].add(values)
    if all(ranges[index].fits(scale.baseline, _BITS[storage]) for index, scale in old.items()):
        return storage, old
    for wider in (name for name in ("16", "32") if _BITS[name] >= _BITS[storage]):
        bits = _BITS[wider]
        scales = {
            at: one if ranges[at].fits(one.baseline, bits) else ranges[at].refitted(bits) for at, one in old.items()
        }
        if len(fitted := {index: scale for index, scale in scales.items() if scale}) == len(old):
            return wider, fitted
    raise PpoError(f"{path}: WFDB cannot hold these values without rounding them; write .h5 or .csv")


def _write_signals(
    path: Path, blocks: Blocks, scales: dict[int, _Scale], counts: dict[int, int], storage: str
) -> dict[int, tuple[int, int]]:
    """`counts` are the samples a frame. Returns each signal's first number and checksum."""
    firsts, sums, odd = dict[int, int](), dict.fromkeys(scales, 0), np.zeros(0, np.int64)
    with path.open("wb") as file:
        for block in blocks():
            columns = []
            for index, (gain, baseline) in scales.items():
                scaled = np.rint(block[index] * np.float64(gain)) + baseline
                numbers = np.where(np.isfinite(scaled), scaled, -(2 ** (_BITS[storage] - 1))).astype(np.int64)
                firsts.setdefault(index, int(numbers[0]))
                sums[index] += int(numbers.sum())
                columns.append(numbers.reshape(-1, counts[index]))
            waiting = np.append(odd, np.hstack(columns))
            paired, odd = np.split(waiting, [waiting.size // 2 * 2])
            file.write(_packed(paired, storage))
        file.write(_packed(odd, storage))
    return {index: (firsts[index], (total + 2**15) % 2**16 - 2**15) for index, total in sums.items()}


def _packed(numbers: np.ndarray, storage: str) -> bytes:
    if storage != "212":
        little_endian = (numbers + 128 * (storage == "80")).astype("<i4").view(np.uint8).reshape(-1, 4)
        return little_endian[:, : _BITS[storage] // 8].tobytes()
    # Two 12-bit numbers share three bytes; the middle byte has the high bits of both.
    first, second = (np.append(numbers, [0] * (numbers.size % 2)).astype(np.int64) & 0xFFF).reshape(-1, 2).T
    triples = np.stack([first & 0xFF, first >> 8 | second >> 8 << 4, second & 0xFF], axis=1)
    return triples.astype(np.uint8).tobytes()


def _plain(number: float) -> str:
    return np.format_float_positional(float(number), trim="-")
