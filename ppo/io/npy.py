"""NumPy's .npy: one array, no rate. It is mapped anew for each block, which keeps memory flat."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.matrix import Matrix
from ppo.io.rows import without_labels
from ppo.io.source import Interleaved, ReadOptions, SignalInfo, Source, numbered, pick, spans
from ppo.io.spool import Spool, cast


class Npy(Interleaved):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        array = open_memmap(path, mode="r")
        if array.dtype.kind not in "fiu":
            raise PpoError(f"{path} holds {array.dtype}, not real numbers: save a plain array of floats or integers")
        self._matrix = matrix = Matrix.of(path, "the array", array, options.axis)
        self._fortran = not array.flags.c_contiguous
        self.width, self.dtype = matrix.channels, np.result_type(array.dtype, np.float32)
        names = numbered(self.width)
        self.picked = pick(path, names, options.columns)
        channels = tuple(names[index] for index in self.picked)
        self.info = SignalInfo(
            path, "NumPy", options.rate_hz, matrix.samples, channels, ("",) * len(channels), notes=matrix.notes()
        )

    def _frames(self) -> Iterator[np.ndarray]:
        for span in spans(self.info.samples, self.width):
            yield self._matrix.get(open_memmap(self.info.path, mode="r"), *span).astype(self.dtype)

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        dtype = new.type_for("the array", range(new.channels), self._matrix.dtype, notes)
        _write(path, new, self._matrix, dtype, self._fortran)
        return notes


def open_file(path: Path, options: ReadOptions) -> Source:
    return without_labels(Npy(path, options))


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    _write(path, new, Matrix.fresh(path, new), new.dtype, False)
    return [f".npy stores no rate: read it with --rate {info.rate_hz:.12g}"] if info.rate_hz else []


def _write(path: Path, new: Spool, matrix: Matrix, dtype: np.dtype, fortran: bool) -> None:
    # Written, not mapped: a full disk would kill a process that writes through a map.
    header = {"descr": dtype.str, "fortran_order": fortran, "shape": matrix.shape}
    after_time = matrix.shape[: matrix.time_axis] if fortran else matrix.shape[matrix.time_axis + 1 :]
    with atomic(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        origin = file.tell()
        if sum(side > 1 for side in matrix.shape) > 2:  # Epochs are short, and are put together in memory.
            matrix.put(array := np.empty(matrix.shape, dtype), 0, cast(new.take(0, new.samples), dtype))
            file.write(array.tobytes("F" if fortran else "C"))
            return
        for start, stop in spans(new.samples, new.channels):
            block = cast(new.take(start, stop), dtype)
            if math.prod(after_time) > 1:
                file.write(block.T.tobytes())
                continue
            for channel, row in enumerate(block):
                file.seek(origin + (channel * new.samples + start) * dtype.itemsize)
                file.write(row.tobytes())
