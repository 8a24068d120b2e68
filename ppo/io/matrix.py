"""How a stored array lies: which axis is time, and which holds the channels."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ppo.errors import PpoError
from ppo.io.source import check_size
from ppo.io.spool import Spool

FEWEST_SAMPLES, MOST_CHANNELS = 16, 64
"""A side shorter than the first is never time. One longer than the second is not taken for channels unless it shows."""
_SIDE = 512
"""Of the block of samples that is looked at."""


@dataclass(frozen=True)
class Matrix:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    time_axis: int
    reason: str = ""
    """Why that axis is time."""

    @classmethod
    def of(cls, path: Path, name: str, array: Any, axis: int | None = None) -> "Matrix":
        """Of any sliceable array. Axes of length one do not count, so `axis` matters only beside two longer ones."""
        shape = tuple(array.shape)
        sides = sorted((index for index, size in enumerate(shape) if size > 1), key=shape.__getitem__)
        if not shape:
            raise PpoError(f"{path}: {name} is a single number; save a signal as (samples,) or (channels, samples)")
        time_axis, reason = shape.index(max(shape)), "the longer axis is time"
        if len(sides) > 1 and axis is not None:
            if not -len(shape) <= axis < len(shape) or axis % len(shape) not in sides:
                choices = " or ".join(map(str, sorted(sides)))
                raise PpoError(f"{path}: {name} is shaped {shape}, so --axis must be {choices}")
            time_axis, reason = axis % len(shape), f"axis {axis % len(shape)} is time, as --axis says"
        elif len(sides) > 2:
            time_axis, reason = _of_epochs(path, name, array)
        elif len(sides) == 2 and (shape[sides[0]] >= FEWEST_SAMPLES or shape[sides[0]] == shape[sides[1]]):
            check_size(path, shape[sides[0]], shape[sides[1]])
            time_axis, reason = _by_the_samples(path, name, array, *sides)
        matrix = cls(name, shape, array.dtype, time_axis, reason)
        check_size(path, matrix.channels, matrix.samples)
        return matrix

    @classmethod
    def fresh(cls, path: Path, new: Spool) -> "Matrix":
        """The layout of a new file."""
        if new.channels > 1 and new.channels >= new.samples:
            raise PpoError(f"{path}: {new.channels} channels of {new.samples} samples; put time on the last axis")
        shape = (new.samples,) if new.channels == 1 else (new.channels, new.samples)
        return cls("signal", shape, new.dtype, len(shape) - 1)

    @property
    def samples(self) -> int:
        return self.shape[self.time_axis]

    @property
    def channels(self) -> int:
        return math.prod(self.shape) // max(self.samples, 1)

    def notes(self) -> tuple[str, ...]:
        return (f"{self.name} is shaped {self.shape}: {self.reason}",) if self.channels > 1 else ()

    def get(self, array: Any, start: int, stop: int) -> np.ndarray:
        """A stretch of any sliceable array of this shape, as (channels, n)."""
        return np.moveaxis(array[self._index(start, stop)], self.time_axis, -1).reshape(self.channels, -1)

    def put(self, array: Any, start: int, block: np.ndarray) -> None:
        others = self.shape[: self.time_axis] + self.shape[self.time_axis + 1 :]
        array[self._index(start, start + block.shape[1])] = np.moveaxis(block.reshape(*others, -1), -1, self.time_axis)

    def _index(self, start: int, stop: int) -> tuple[slice, ...]:
        return (*[slice(None)] * self.time_axis, slice(start, stop))


def _by_the_samples(path: Path, name: str, array: Any, short: int, long: int) -> tuple[int, str]:
    """Neighbours in time are more alike than neighbours among channels, or among rows that are signals of their own."""
    shape = array.shape
    middle = tuple(slice(max(size - _SIDE, 0) // 2, (size + _SIDE) // 2) for size in shape)
    block = np.asarray(array[middle], np.float64)
    along_short, along_long = _roughness(block, short), _roughness(block, long)
    # A signal in each row is claimed only where the rows' own order shows nothing.
    for axis, found in ((long, along_long < 0.5 * along_short), (short, along_short < 0.5 and 0.8 < along_long < 1.25)):
        if found and shape[short] >= FEWEST_SAMPLES:
            return axis, f"axis {axis} is time, since the samples are smoother along it (--axis overrides)"
    if shape[short] <= MOST_CHANNELS and shape[long] >= 4 * shape[short]:
        return long, "the longer axis is time (--axis overrides)"
    first, second = sorted((short, long))
    raise PpoError(
        f"{path}: {name} is shaped {shape}, and its samples do not show which axis is time: pass --axis {second} "
        f"if each row is a signal, or --axis {first} if each column is"
    )


def _of_epochs(path: Path, name: str, array: Any) -> tuple[int, str]:
    """For three axes or more, such as (epochs, channels, time)."""
    shape, side = array.shape, max(round(2 ** (18 / len(array.shape))), 2)
    check_size(path, 1, math.prod(shape))
    block = np.asarray(array[(slice(side),) * len(shape)], np.float64)
    ranked = sorted((_roughness(block, axis), axis) for axis, size in enumerate(shape) if size >= FEWEST_SAMPLES)
    if len(ranked) == 1 or (ranked and ranked[0][0] < 0.5 * ranked[1][0]):
        return ranked[0][1], f"axis {ranked[0][1]} is time, since it is long and the smoothest (--axis overrides)"
    raise PpoError(f"{path}: {name} is shaped {shape}, and its samples do not show which axis is time: pass --axis")


def _roughness(block: np.ndarray, axis: int) -> float:
    """The squared step between neighbours, over its value for a shuffled order: 1 where the order means nothing."""
    lines = np.nan_to_num(np.moveaxis(block, axis, -1).reshape(-1, block.shape[axis]), posinf=0, neginf=0)
    # What all lines share, such as each channel's offset, says nothing of order and would outweigh the rest.
    lines = lines - lines.mean(0)
    steps, spread = np.square(np.diff(lines)).mean(1), 2 * lines.var(1, ddof=1)
    return float(np.median(steps[spread > 0] / spread[spread > 0])) if spread.any() else 1.0
