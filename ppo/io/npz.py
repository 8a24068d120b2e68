"""NumPy's .npz: named arrays, loaded whole. Pickled members are never loaded, only copied."""

import shutil
import zipfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.lib.format import read_array, read_array_header_1_0, read_magic, write_array

from ppo.atomic import atomic
from ppo.io.matrix import Matrix
from ppo.io.rows import without_labels
from ppo.io.source import ReadOptions, SignalInfo, Source
from ppo.io.spool import Spool
from ppo.io.variables import Variables, check_loadable, new_facts


class Npz(Variables):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._arrays = {}
        with zipfile.ZipFile(path) as archive:
            check_loadable(path, sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                with archive.open(name) as member:
                    if name.endswith(".npy") and read_magic(member) == (1, 0):
                        if read_array_header_1_0(member)[2].hasobject:
                            continue
                        member.seek(0)
                        self._arrays[name.removesuffix(".npy")] = read_array(member)
        super().__init__(path, "NumPy archive", options, self._arrays)

    def _opened(self) -> nullcontext[dict[str, np.ndarray]]:
        return nullcontext(self._arrays)

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        changed = {f"{matrix.name}.npy": (matrix, dtype) for matrix, dtype in self._new_types(new, notes).items()}
        with atomic(path) as partial, zipfile.ZipFile(self.info.path) as old, zipfile.ZipFile(partial, "w") as archive:
            for member in old.infolist():
                archive.compression = member.compress_type
                with archive.open(member.filename, "w", force_zip64=True) as target, old.open(member) as original:
                    if member.filename in changed:
                        matrix, dtype = changed[member.filename]
                        array = self._arrays[matrix.name]
                        write_array(target, self._fill(matrix, array, np.empty_like(array, dtype), new))
                    else:
                        shutil.copyfileobj(original, target)
        return notes


def open_file(path: Path, options: ReadOptions) -> Source:
    return without_labels(Npz(path, options))


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    check_loadable(path, new.samples * new.channels * new.dtype.itemsize)
    signal = new.take(0, new.samples).reshape(Matrix.fresh(path, new).shape)
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, signal=signal, **new_facts(info))
    return []
