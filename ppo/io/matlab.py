"""MATLAB files. Up to v7 they are loaded whole; v7.3 is HDF5 and streams."""

import io
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.hdf5 import Hdf5
from ppo.io.matlab_elements import MatFile
from ppo.io.matrix import Matrix
from ppo.io.rows import without_labels
from ppo.io.source import ReadOptions, SignalInfo, Source
from ppo.io.spool import Spool
from ppo.io.variables import Variables, check_loadable, new_facts

_MAX_VARIABLE_BYTES = 1 << 31


class Mat(Variables):
    def __init__(self, path: Path, options: ReadOptions, version: int) -> None:
        check_loadable(path, path.stat().st_size)
        self._file = MatFile(path) if version else None
        pieces = self._file.plain_variables() if self._file else [path.read_bytes()]
        self._variables = {name: value for piece in pieces for name, value in _load(piece).items() if name[:2] != "__"}
        self._arrays = dict(_leaves(self._variables))
        super().__init__(path, "MATLAB", options, self._arrays)

    def _opened(self) -> nullcontext[dict[str, np.ndarray]]:
        return nullcontext(self._arrays)

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        changed = {}
        for matrix, dtype in self._new_types(new, notes).items():
            old = self._arrays[matrix.name]
            changed[matrix.name] = self._fill(matrix, old, np.empty_like(old, dtype), new)
        with atomic(path) as partial, partial.open("wb") as file:
            if self._file:
                self._file.write(file, changed)
            else:
                matlab.savemat(file, self._variables | changed, format="4")
        return notes


def open_file(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        version = matlab.matfile_version(file)[0]
    return without_labels(Hdf5(path, options, "MATLAB") if version == 2 else Mat(path, options, version))


def _load(content: bytes) -> dict[str, Any]:
    # MATLAB packs whole doubles into integers. mat_dtype restores them, but would drop imaginary parts.
    with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
        try:
            return matlab.loadmat(io.BytesIO(content), mat_dtype=True)
        except np.exceptions.ComplexWarning:
            return matlab.loadmat(io.BytesIO(content))


def _leaves(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The arrays, also those inside structs."""
    for name, value in variables.items():
        if type(value) is not np.ndarray:
            continue
        if value.dtype.names and value.size == 1:
            yield from _leaves({field: value[field].item() for field in value.dtype.names}, f"{prefix}{name}/")
        elif value.dtype == object and all(np.asarray(cell).dtype.kind == "U" for cell in value.flat):
            yield prefix + name, np.array(["".join(cell.flat) for cell in value.flat])
        else:
            yield prefix + name, value


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    if new.samples * new.channels * new.dtype.itemsize >= _MAX_VARIABLE_BYTES:
        raise PpoError(f"{path}: a .mat variable ends at 2 GiB; write .h5, which MATLAB reads with h5read")
    signal = new.take(0, new.samples).reshape(Matrix.fresh(path, new).shape).T
    with atomic(path) as partial, partial.open("wb") as file:
        matlab.savemat(file, {"signal": signal, **new_facts(info)}, oned_as="column")
    return []
