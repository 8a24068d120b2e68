"""New values, parked on disk: a writer must know their whole range before it chooses a sample type."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ppo.errors import PpoError
from ppo.io.source import Source, spans

# Rounding counts as harmless while its error stays this far below the signal's spread: 40 dB.
ROUNDING = 0.01


class Spool:
    """Holds (channels, samples) values in `file`, with each channel's range and spread."""

    def __init__(
        self, file: IO[bytes], blocks: Iterable[np.ndarray], dtype: np.dtype[Any], origin: Source | None = None
    ) -> None:
        """With an `origin`, its fill values go back into the gaps. They count for neither range nor spread."""
        self._file, self._origin = file, origin
        self.samples = 0
        for block in blocks:
            if not self.samples:
                self.channels = len(block)
                self.dtype = np.result_type(dtype, block.dtype, np.float32)
                self.low, self.high = np.full((2, self.channels), np.nan)
                self.gaps = np.zeros(self.channels, bool)
                self._squares = np.zeros(self.channels)
            if block.size:
                self._add(np.ascontiguousarray(block, dtype=self.dtype))
        if self.samples:
            self.low, self.high = np.nan_to_num(self.low), np.nan_to_num(self.high)
            self.peak = np.maximum(-self.low, self.high)
            # Taken about each block's own mean, so it errs low: towards the wider sample type.
            self.spread = np.sqrt(self._squares / self.samples)

    def _add(self, block: np.ndarray) -> None:
        origin = self._origin
        stored = origin.fills.restored(block, self.samples, origin.stored_rows) if origin else block
        self._file.write(np.ascontiguousarray(stored.T).data)
        self.samples += block.shape[1]
        for channel, row in enumerate(block):
            finite = np.isfinite(row)
            if not finite.all():
                self.gaps[channel] |= not np.isfinite(stored[channel]).all()
                row = row[finite]
            if row.size:
                self.low[channel] = np.fmin(self.low[channel], row.min())
                self.high[channel] = np.fmax(self.high[channel], row.max())
                self._squares[channel] += row.var(dtype=np.float64) * row.size

    def take(self, start: int, stop: int) -> np.ndarray:
        frames = np.empty((stop - start, self.channels), self.dtype)
        self._file.seek(start * self.channels * self.dtype.itemsize)
        self._file.readinto(frames.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return frames.T

    def blocks(self) -> Iterator[np.ndarray]:
        return (self.take(*span) for span in spans(self.samples, self.channels))

    def within(self, channel: int, low: float, high: float, gain: float = 1.0) -> bool:
        """Whether the channel, times `gain` and rounded, stays from `low` to `high`."""
        ends = np.rint([self.low[channel] * gain, self.high[channel] * gain])
        return low <= float(ends.min()) and float(ends.max()) <= high

    def survives_rounding(self, channel: int, gain: float = 1.0) -> bool:
        """Whether the channel, times `gain`, loses nothing of weight as whole numbers."""
        allowed = abs(gain) * max(ROUNDING * self.spread[channel], 1e-7 * self.peak[channel])
        if allowed >= 12**-0.5:
            return True
        scaled = (block[channel].astype(np.float64) * gain for block in self.blocks())
        return bool(sum(np.nansum((row - np.rint(row)) ** 2) for row in scaled) <= allowed**2 * self.samples)

    def fits_float32(self, channel: int) -> bool:
        """On a large offset, float32 has no digits left for the signal."""
        peak, spread = self.peak[channel], self.spread[channel]
        in_range = not peak or 1e-30 < peak < 1e38
        return bool(self.dtype == np.float32 or (in_range and (peak < 1e4 * spread or not spread)))

    def type_for(
        self, name: str, channels: Iterable[int], old: np.dtype[Any], notes: list[str], gaps: bool | None = None
    ) -> np.dtype[Any]:
        """The array type `old` if it holds these channels, else a wider one, which `notes` then tells of.

        `gaps` overrides what is known of them, for a format that stores only the stretches between.
        """
        channels = list(channels)
        if old.kind in "iu":
            bounds = np.iinfo(old)
            gaps = bool(self.gaps[channels].any()) if gaps is None else gaps
            if not gaps and all(self.within(c, bounds.min, bounds.max) and self.survives_rounding(c) for c in channels):
                return old
        elif old.itemsize > 4 or (old.itemsize == 4 and all(map(self.fits_float32, channels))):
            return old
        wider = self.dtype if old.itemsize <= 2 else np.dtype(np.float64)
        notes.append(f"{name} is written as {wider.name}: {old.name} would clip or round the result")
        return wider


@contextmanager
def spooled(
    path: Path, blocks: Iterable[np.ndarray], dtype: np.dtype[Any], origin: Source | None = None
) -> Iterator[Spool]:
    """For the output `path`."""
    if path.is_dir():
        raise PpoError(f"{path} is a folder: name a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, since /tmp is often small or in memory. The file has no name, so a kill leaves nothing.
    with tempfile.TemporaryFile(dir=path.parent) as file:
        yield Spool(file, blocks, dtype, origin)


def cast(values: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    return (np.rint(values) if dtype.kind in "iu" else values).astype(dtype)
