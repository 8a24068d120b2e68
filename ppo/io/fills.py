"""Numbers that stand for "no value", such as -9999. They are read as gaps, and written back as they were."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

_NINES = [sign * value for sign in (1, -1) for value in (999.9, 6999, 7999, 9999, 9999.9, 9999.99, 99999, 999999)]
_LIMITS = [-(2**15), 1 - 2**15, 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1]
_HUGE = [
    sign * value for sign in (1, -1) for value in (1e20, 1e30, 1e35, 9.96921e36, 9.9e37, 9.91e37, 1e38, 3.4028235e38)
]
_USUAL = np.array([*_NINES, -99.9, -99.99, -999, -999.25, -999.99, *_LIMITS, *_HUGE], np.float32)
"""Those of loggers, well logs, integer types, climate models, netCDF and SCPI instruments."""
_FEWEST_LEVELS = 8


class Fills:
    """Finds them in each chunk as it is read, and remembers where, as runs."""

    def __init__(self, declared: Mapping[int, Sequence[float]] | None = None, guess: bool = False) -> None:
        """`declared` are the file's own, by channel. With `guess`, a usual one counts if it lies far from the rest."""
        self.declared, self.guess = declared or {}, guess
        self._runs: dict[tuple[int, int], list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]] = {}

    def remove(self, chunk: np.ndarray, position: int) -> None:
        """Put NaN in their place, and in that of infinities. The chunk (channels, n) starts at this sample."""
        if not chunk.size:
            return
        ends = np.stack([np.fmin.reduce(chunk, axis=1), np.fmax.reduce(chunk, axis=1)])
        suspect = np.isinf(ends) | ((_is_usual(ends) | (ends == 0)) if self.guess else False)
        runs = []
        for channel in sorted({*np.flatnonzero(suspect.any(0)).tolist(), *self.declared}):
            row = chunk[channel]
            found = np.isinf(row) | np.isin(row, np.array(self.declared.get(channel, ()), row.dtype))
            if self.guess:
                found |= _guessed(np.where(found, np.nan, row))
            if len(places := np.flatnonzero(found)):
                values = row[places]
                firsts = np.flatnonzero(np.r_[True, (np.diff(places) > 1) | (values[1:] != values[:-1])])
                runs.append((channel, position + places[firsts], np.diff(firsts, append=len(places)), values[firsts]))
                row[places] = np.nan
        if runs:
            self._runs[position, position + chunk.shape[1]] = runs

    def restored(self, block: np.ndarray, position: int, rows: Sequence[int]) -> np.ndarray:
        """A block with them back in those of its places that are still gaps. `rows` gives each channel's row."""
        result, end = block, position + block.shape[1]
        for (first, last), runs in self._runs.items():
            for channel, starts, lengths, values in runs if first < end and position < last else ():
                places = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum()) - position
                inside = (places >= 0) & (places < block.shape[1])
                inside[inside] = np.isnan(block[rows[channel], places[inside]])
                result = block.copy() if result is block else result
                result[rows[channel], places[inside]] = np.repeat(values, lengths)[inside]
        return result

    def notes(self) -> list[str]:
        """Of what has been read so far."""
        counts: Counter[str] = Counter()
        for _, _, lengths, values in (run for runs in self._runs.values() for run in runs):
            counts.update({f"{value:g}": int(lengths[values == value].sum()) for value in np.unique(values)})
        return [f"{value} stands for no value in {count:,} samples, which are gaps" for value, count in counts.items()]


def _is_usual(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.isin(values.astype(np.float32), _USUAL)


def _guessed(row: np.ndarray) -> np.ndarray:
    """A real sample may equal one by chance, but then has neighbours in value. Zeros count on a large offset."""
    usual, zero = _is_usual(row), row == 0
    rest = row[~usual & ~zero & ~np.isnan(row)].astype(np.float64)
    if not len(rest):
        return usual
    low, high = rest.min(), rest.max()
    found = zero & (max(low, -high) > 3 * (high - low) and len(np.unique(rest[:4096])) > _FEWEST_LEVELS)
    for value, count in zip(*np.unique(row[usual], return_counts=True), strict=True):
        if max(low - value, value - high) > (0.5 if count > 1 else 4) * (high - low):
            found |= row == value
    return found
