"""MATLAB files. Up to v7 they are loaded whole; v7.3 is HDF5 and streams."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.io import matlab

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.hdf5 import Hdf5
from ppo.io.matrix import Matrix
from ppo.io.source import ReadOptions, SignalInfo, Source
from ppo.io.spool import Spool
from ppo.io.variables import Variables, check_loadable, new_facts

# A v5 file is this many bytes of header, then its variables one after another.
_HEADER = 128
_MAX_VARIABLE_BYTES = 1 << 31


class Mat(Variables):
    def __init__(self, path: Path, options: ReadOptions, version: int) -> None:
        self._version = version
        with path.open("rb") as file:
            listing = matlab.whosmat(file)
            check_loadable(path, sum(math.prod(shape) for _, shape, kind in listing if kind != "sparse"))
            self._variables = {name: _load(file, name) for name, _, _ in listing if not name.startswith("__")}
        self._arrays = dict(_leaves(self._variables))
        super().__init__(path, "MATLAB", options, self._arrays)

    def _opened(self) -> nullcontext[dict[str, np.ndarray]]:
        return nullcontext(self._arrays)

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        changed: dict[str, Any] = {}
        for matrix, dtype in self._new_types(new, notes).items():
            old, names = self._arrays[matrix.name], matrix.name.split("/")
            if names[0] not in changed:
                changed[names[0]] = deepcopy(self._variables[names[0]])
            holder: Any = changed
            for name in names[:-1]:
                holder = holder[name][0, 0]
            holder[names[-1]] = self._fill(matrix, old, np.empty_like(old, dtype), new)
        with atomic(path) as partial, partial.open("wb") as file, self.info.path.open("rb") as original:
            header = original.read(_HEADER)
            if not self._version or not header.endswith(b"IM"):  # v4, or from a big-endian machine.
                file.write(_saved(self._variables | changed))
                return notes
            # The other variables are copied as bytes: SciPy cannot write back tables, dates and other objects.
            file.write(header)
            for name, variable in matlab.varmats_from_mat(original):
                if name in ("", "__function_workspace__"):  # The objects' data, to which the header points.
                    header = header[:116] + file.tell().to_bytes(8, "little") + header[124:]
                file.write((_saved({name: changed[name]}) if name in changed else variable.getvalue())[_HEADER:])
            file.seek(0)
            file.write(header)
        return notes


def open_file(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        version = matlab.matfile_version(file)[0]
    return Hdf5(path, options, "MATLAB") if version == 2 else Mat(path, options, version)


def _load(file: BinaryIO, name: str) -> Any:
    # MATLAB packs whole doubles into integers. mat_dtype restores them, but would drop imaginary parts.
    with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
        try:
            return matlab.loadmat(file, mat_dtype=True, variable_names=[name])[name]
        except np.exceptions.ComplexWarning:
            return matlab.loadmat(file, variable_names=[name])[name]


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


def _saved(variables: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    matlab.savemat(buffer, variables, long_field_names=True, oned_as="column")
    return buffer.getvalue()


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    if new.samples * new.channels * new.dtype.itemsize >= _MAX_VARIABLE_BYTES:
        raise PpoError(f"{path}: a .mat variable ends at 2 GiB; write .h5, which MATLAB reads with h5read")
    signal = new.take(0, new.samples).reshape(Matrix.fresh(path, new).shape).T
    with atomic(path) as partial:
        partial.write_bytes(_saved({"signal": signal, **new_facts(info)}))
    return []
