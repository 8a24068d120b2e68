"""HDF5, which MATLAB's v7.3 files are too. The output is a copy of the file with the signal's datasets rewritten."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ppo.atomic import atomic
from ppo.io.matrix import Matrix
from ppo.io.rows import without_labels
from ppo.io.source import MAX_CHANNELS, ReadOptions, SignalInfo, Source, cut_short, spans
from ppo.io.spool import Spool
from ppo.io.variables import Variables, new_facts

_OF_HDF5 = ("DIMENSION_LIST", "REFERENCE_LIST", "DIMENSION_LABELS")
"""Attributes that tie datasets together."""


class Hdf5(Variables):
    def __init__(self, path: Path, options: ReadOptions, kind: str = "HDF5") -> None:
        self._path = path
        self._names: list[str] = []
        facts: dict[str, Any] = {}

        def visit(name: str, node: h5py.HLObject) -> None:
            # MATLAB keeps cells under #refs#, and stores text and truth values as integers.
            if name.startswith("#") or node.attrs.get("MATLAB_class") in (b"char", b"logical"):
                return
            facts.update({f"{name}/{key}".lstrip("/"): node.attrs[key] for key in node.attrs if key not in _OF_HDF5})
            if isinstance(node, h5py.Dataset) and node.size:
                self._names.append(name)
                if node.dtype.kind in "fiu" and node.fillvalue:
                    facts[f"{name}/fillvalue"] = node.fillvalue
                if node.size == 1 or (node.dtype.kind in "SO" and node.size <= MAX_CHANNELS):
                    facts[name] = node[()]

        with _open(path) as file:
            visit("", file)
            file.visititems(visit)
        super().__init__(path, kind, options, facts)
        with self._opened() as datasets:
            for dataset in (datasets[matrix.name] for matrix in self._chosen):
                # HDF5 makes up what was never written, so a tiny file can claim any size. No filter packs this well.
                if not _elsewhere(dataset) and dataset.nbytes > 2**24 + 10_000 * dataset.id.get_storage_size():
                    raise cut_short(path, f"{dataset.name} claims {dataset.size:,} values and stores few or none")

    @contextmanager
    def _opened(self) -> Iterator[dict[str, h5py.Dataset]]:
        with _open(self._path) as file:
            yield {name: file[name] for name in self._names}

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        notes: list[str] = []
        with atomic(path) as partial, self._opened() as originals:
            shutil.copyfile(self._path, partial)
            with _open(partial, "r+") as file:
                for matrix, dtype in self._new_types(new, notes).items():
                    old = originals[matrix.name]
                    # Writing through a dataset that is stored in other files would change the input.
                    if dtype != old.dtype or _elsewhere(old):
                        _replace(file, matrix.name, dtype)
                    self._fill(matrix, old, file[matrix.name], new)
        return notes


def open_file(path: Path, options: ReadOptions) -> Source:
    return without_labels(Hdf5(path, options))


def _open(path: Path, mode: str = "r") -> h5py.File:
    try:
        return h5py.File(path, mode, locking=False, rdcc_nbytes=1 << 25)  # Lustre has no locks.
    except OSError as error:
        if "locking" not in str(error):
            raise
        return h5py.File(path, mode)  # The caller has it open, and HDF5 wants the same settings for both.


def _elsewhere(dataset: h5py.Dataset) -> bool:
    return bool(dataset.is_virtual or dataset.external)


def _replace(file: h5py.File, name: str, dtype: np.dtype[Any]) -> None:
    old = file[name]
    del file[name]
    storage = {"chunks": old.chunks, "compression": old.compression, "compression_opts": old.compression_opts}
    storage |= {"shuffle": old.shuffle, "fletcher32": old.fletcher32, "fillvalue": old.fillvalue}
    dataset = file.create_dataset(name, old.shape, dtype, maxshape=old.maxshape if old.chunks else None, **storage)
    for key in old.attrs:
        dataset.attrs.create(key, old.attrs[key], dtype=old.attrs.get_id(key).dtype)
    if "MATLAB_class" in dataset.attrs and dtype.kind == "f":
        dataset.attrs["MATLAB_class"] = np.bytes_("single" if dtype.itemsize == 4 else "double")


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    matrix = Matrix.fresh(path, new)
    with atomic(path) as partial, _open(partial, "w") as file:
        dataset = file.create_dataset(matrix.name, matrix.shape, matrix.dtype)
        dataset.attrs.update(new_facts(info))
        for start, stop in spans(new.samples, new.channels):
            matrix.put(dataset, start, new.take(start, stop))
    return []
