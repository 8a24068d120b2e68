"""Read a stored data set. The layout is specified in docs/formats.md."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Generator, Tensor

from ppo.data.noise import Batch, Noise
from ppo.data.scalers import Scaler
from ppo.data.windows import runs
from ppo.errors import PpoError
from ppo.models.base import Pair
from ppo.runs.records import DataSummary
from ppo.study import Condition, NoiseSpec, Scaling
from ppo.study.schema import slug

FORMAT_VERSION = 1
BLOCK = 2**20
"""Samples read, noised or scored at a time, and so the longest stretch that is scored as one recording."""


@dataclass(frozen=True)
class Frozen:
    """Rows of a frozen set, (batch, time) in scaled units. A row is a whole recording or a window."""

    noisy: Tensor
    clean: Tensor
    groups: list[str]
    sources: list[str]
    center: Tensor
    scale: Tensor
    """Float64, broadcastable to the rows: in the recording's own units a row is row * scale + center."""


class Dataset:
    def __init__(self, path: Path, file: h5py.File | None = None) -> None:
        """`file` is for the writer, which reads back what it has stored so far."""
        self.path = path
        self._open = {os.getpid(): file} if file else {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.path,)

    @property
    def file(self) -> h5py.File:
        """Opened once in each process: an HDF5 handle does not survive a fork."""
        if os.getpid() not in self._open:
            try:
                file = h5py.File(self.path, "r", locking=False, rdcc_nbytes=0)
                version = file.attrs["format_version"]
            except (OSError, KeyError) as error:
                raise PpoError(f"{self.path} is {'damaged' if self.path.exists() else 'missing'}: {error}") from error
            if version > FORMAT_VERSION:
                raise PpoError(f"{self.path} has format version {version}: upgrade pseudo-projection to read it")
            self._open[os.getpid()] = file
        return self._open[os.getpid()]

    @cached_property
    def summary(self) -> DataSummary:
        return DataSummary.model_validate_json(self.file["summary"][()])

    @cached_property
    def window(self) -> int:
        return int(self.file["windows"].shape[1])

    @cached_property
    def index(self) -> dict[str, np.ndarray]:
        """One entry a window: source, offset, baseline, mean, level, part."""
        return {name: column[()] for name, column in self.file["index"].items()}

    def split(self, name: str) -> np.ndarray:
        return self.file[f"splits/{name}"][()]

    def scaler(self, scaling: Scaling) -> Scaler:
        if scaling == "level":
            return Scaler()
        stored = self.file[f"scalers/{scaling}"]
        return Scaler(scaling, torch.from_numpy(stored["center"][()]), torch.from_numpy(stored["scale"][()]))

    def noise(self, spec: NoiseSpec, split: str, device: torch.device | str = "cpu") -> Noise:
        stored = self.file.get(f"noises/{slug(spec.label)}/{split}", {})
        clips = [torch.from_numpy(stored[str(number)][()]).to(device) for number in range(len(stored))]
        return Noise(spec, float(self.file.attrs["rate_hz"]) or None, clips)

    def rows(self, indices: np.ndarray, name: str = "windows") -> np.ndarray:
        """Windows as stored: less their baseline."""
        # Only a handle marked read-only keeps its reader from row to row, which is ten times as fast.
        stored = h5py.Dataset(self.file[name].id, readonly=True)
        out = np.empty((len(indices), self.window), np.float32)
        for run in runs(np.diff(indices) != 1):
            out[run] = stored[int(indices[run.start]) : int(indices[run.stop - 1]) + 1]
        return out

    def scaled(self, indices: np.ndarray, scaling: Scaling, name: str = "windows") -> Tensor:
        windows, scaler = torch.from_numpy(self.rows(indices, name)), self.scaler(scaling)
        baseline = self._column("baseline", indices)
        if scaler.center is None or scaler.scale is None:
            shift = self._column("mean", indices) - baseline
            return windows.sub_(shift.float()).div_(self._column("level", indices).float())
        # Large offsets cancel in float64 before they meet the float32 samples.
        middle = scaler.center.mean()
        windows.add_((baseline - middle).float()).sub_((scaler.center - middle).float())
        return windows.div_(scaler.scale.float())

    def batch(self, indices: np.ndarray, condition: Condition) -> Batch:
        """Windows with all that the condition's noise needs of them, but for `shuffle`'s partners."""
        raw_level, scale = self._column("level", indices), self.scaler(condition.scaling).scale
        level = torch.ones_like(raw_level) if scale is None else raw_level * scale.pow(-2).mean().sqrt()
        twins = self.scaled(indices, condition.scaling, "twins") if condition.noise.kind == "pairs" else None
        spectrum = None
        if condition.noise.kind == "noisy-only":
            spectrum = (torch.from_numpy(self._spectra[self.index["part"][indices]]) * level**2).float()
        return Batch(self.scaled(indices, condition.scaling), level.float(), twins, spectrum)

    def whole(self, scaling: Scaling) -> bool:
        """Whether neighbouring windows join up into recordings."""
        return scaling == "level" and self.file.attrs["split"] != "windows"

    def stretches(self, indices: np.ndarray) -> list[slice]:
        """Positions in `indices` whose windows follow each other in one recording."""
        apart = np.diff(self.index["offset"][indices]) != self.window
        return runs(apart | (np.diff(self.index["part"][indices]) != 0))

    def blocks(self, indices: np.ndarray, scaling: Scaling) -> Iterator[tuple[slice, int]]:
        """Positions in `indices` to take together, and how many windows make a row."""
        most, whole = max(BLOCK // self.window, 1), self.whole(scaling)
        longest = most
        if self.file.attrs["split"] == "time":  # a lone recording must still meet several noises and SNRs
            longest = min(most, max(len(indices) // 8, 2**14 // self.window, 1))
        pending, length = slice(0, 0), 0
        for stretch in self.stretches(indices) if whole else [slice(0, len(indices))]:
            count = stretch.stop - stretch.start
            edges = np.linspace(stretch.start, stretch.stop, -(-count // longest) + 1).astype(int).tolist()
            for first, last in pairwise(edges):
                row = last - first if whole else 1
                if row == length and last - pending.start <= most:  # short recordings of one length share a batch
                    pending = slice(pending.start, last)
                    continue
                if length:
                    yield pending, length
                pending, length = slice(first, last), row
        yield pending, length

    def noised(self, condition: Condition, split: str, indices: np.ndarray, generator: Generator) -> Iterator[Pair]:
        """These windows of a split with noise drawn once, in the rows that a frozen set has."""
        noise = self.noise(condition.noise, split)
        # Shuffle's partners are a permutation with no window left in place; whole recordings get whole recordings.
        order = np.arange(len(indices))
        if not self.whole(condition.scaling):
            order = torch.randperm(len(indices), generator=generator).numpy()
        partners = np.empty_like(indices)
        partners[order] = indices[np.roll(order, len(order) // 2)]
        turn = 0
        for block, row in self.blocks(indices, condition.scaling):
            windows = self.batch(indices[block], condition)
            signal = windows.signal.view(-1, row * self.window)
            other = self.scaled(partners[block], condition.scaling) if noise.spec.kind == "shuffle" else windows.other
            other = None if other is None else other.view_as(signal)
            spectrum = None if windows.spectrum is None else windows.spectrum[::row]
            yield noise(Batch(signal, windows.level[::row], other, spectrum, turn), generator)
            turn += len(signal)

    def frozen(self, condition: Condition, split: str) -> Iterator[Frozen]:
        stored, indices = self.file[f"frozen/{condition.key}/{split}"], self.file[f"scored/{split}"][()]
        for first, last, row in stored["blocks"][()].tolist():
            block = slice(first, last)
            noisy = torch.from_numpy(stored["noisy"][block]).view(-1, row * self.window)
            if "target" in stored:
                clean = torch.from_numpy(stored["target"][block])
            else:
                clean = self.scaled(indices[block], condition.scaling)
            firsts, scaler = indices[block][::row], self.scaler(condition.scaling)
            groups, sources = (names[self.index["source"][firsts]].tolist() for names in self._sources)
            center = self._column("mean", firsts) if scaler.center is None else scaler.center
            scale = self._column("level", firsts) if scaler.scale is None else scaler.scale
            yield Frozen(noisy, clean.view_as(noisy), groups, sources, center, scale)

    @cached_property
    def _sources(self) -> list[np.ndarray]:
        return [self.file[f"sources/{name}"].asstr()[()] for name in ("group", "name")]

    @cached_property
    def _spectra(self) -> np.ndarray:
        return self.file["noise_spectra"][()]

    def _column(self, name: str, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(self.index[name][indices])[:, None]
