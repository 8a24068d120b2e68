"""How a stored array lies: which axis is time, and which holds the channels."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ppo.errors import PpoError
from ppo.io.source import check_size
from ppo.io.spool import Spool


@dataclass(frozen=True)
class Matrix:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    time_axis: int

    @classmethod
    def of(cls, path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Matrix":
        """Time is the longer axis. Axes of length one do not count."""
        if not shape or sum(size > 1 for size in shape) > 2:
            raise PpoError(f"{path}: {name} is shaped {shape}; reshape it to (samples,) or (channels, samples)")
        if max(shape) > 1 and shape.count(max(shape)) > 1:
            raise PpoError(f"{path}: {name} is square, {shape}, so either axis could be time; save each channel apart")
        matrix = cls(name, shape, dtype, shape.index(max(shape)))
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
        return (f"{self.name} is shaped {self.shape}: the longer axis is time",) if self.channels > 1 else ()

    def get(self, array: Any, start: int, stop: int) -> np.ndarray:
        """A stretch of any sliceable array of this shape, as (channels, n)."""
        return np.moveaxis(array[self._index(start, stop)], self.time_axis, -1).reshape(self.channels, -1)

    def put(self, array: Any, start: int, block: np.ndarray) -> None:
        others = self.shape[: self.time_axis] + self.shape[self.time_axis + 1 :]
        array[self._index(start, start + block.shape[1])] = np.moveaxis(block.reshape(*others, -1), -1, self.time_axis)

    def _index(self, start: int, stop: int) -> tuple[slice, ...]:
        return (*[slice(None)] * self.time_axis, slice(start, stop))
