"""Write a data set: windows, splits, scalers and the frozen noisy sets."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

import h5py
import numpy as np

from ppo.atomic import atomic
from ppo.data import seeds
from ppo.data.dataset import BLOCK, FORMAT_VERSION, Dataset
from ppo.data.excerpts import scored_windows
from ppo.data.noise import Noise
from ppo.data.noise_sources import store_noise
from ppo.data.sources import Data, Recordings
from ppo.data.splits import SPLITS, Splits, split_groups, split_time, split_windows
from ppo.data.windows import choose_window, cut, require_enough, window_starts
from ppo.errors import PpoError
from ppo.runs.records import DataSummary
from ppo.study import Condition, Scaling, Study


def open_data(study: Study, data: Data) -> tuple[Recordings, int]:
    """The recordings and their window, checked as far as headers allow."""
    twins = next((noise.path for noise in study.noises if noise.kind == "pairs"), None)
    apart = [noise.path for noise in study.noises if noise.path and isinstance(data, Path)]
    recordings = Recordings(data, study.data, twins, apart)
    for noise in study.noises:
        Noise(noise, recordings.rate_hz).check()
        if noise.path and noise.kind != "pairs" and not noise.path.exists():
            raise PpoError(f"{noise.path}: no such file or folder of noise")
        if noise.kind == "recorded" and not recordings.rate_hz:
            raise PpoError(f"the noise in {noise.path} must be brought to the data's rate: say what that rate is")
    by_time = study.data.split == "groups" and recordings.groups < 3
    return recordings, choose_window(recordings.lengths, recordings.rate_hz, study.data.window, by_time)


def write_dataset(study: Study, data: Data, path: Path, *, evaluation_only: bool = False) -> DataSummary:
    recordings, window = open_data(study, data)
    with (
        atomic(path) as partial,
        h5py.File(partial, "w", locking=False, rdcc_nbytes=0) as file,
        ThreadPoolExecutor(1) as disk,
    ):
        writer = _Writer(file, study, window, list(recordings.notes))
        file.attrs.update(format_version=FORMAT_VERSION, seed=study.seed, rate_hz=recordings.rate_hz or 0.0)
        writer.windows(recordings)
        # Start the way to the disk early, so that the last wait is short.
        flushes = [disk.submit(os.fsync, file.id.get_vfd_handle())]
        splits = writer.splits(evaluation_only)
        writer.levels(splits)
        dataset = Dataset(partial, file)
        for scaling in study.scalings:
            _fit_scaler(dataset, scaling, splits["train"])
        for noise in study.noises:
            store_noise(dataset, noise, study.data, evaluation_only)
        for split in SPLITS[2 if evaluation_only else 1 :]:
            writer.scored(dataset, split)
            for condition in study.conditions:
                writer.frozen(dataset, split, condition)
                flushes.append(disk.submit(os.fsync, file.id.get_vfd_handle()))
        for flush in flushes:
            flush.result()  # The system reports a failed write only once.
        summary = DataSummary(
            hash=writer.digest.hexdigest()[:16],
            rate_hz=recordings.rate_hz,
            window=window,
            windows={name: len(indices) for name, indices in splits.items()},
            groups={name: sorted(set(writer.group[indices].tolist())) for name, indices in splits.items()},
            notes=writer.notes,
        )
        file["summary"] = summary.model_dump_json()
        file.attrs["hash"] = summary.hash
    return summary


class _Writer:
    def __init__(self, file: h5py.File, study: Study, window: int, notes: list[str]) -> None:
        self.file, self.study, self.window, self.notes = file, study, window, notes
        self.digest = sha256(f"{study.seed} {window}".encode())

    def windows(self, recordings: Recordings) -> None:
        sources: dict[tuple[str, str], int] = {}
        columns: dict[str, list[np.ndarray]] = defaultdict(list)
        flat, gapped, short = set(), set(), set()
        for recording in recordings:
            starts = window_starts(recording, self.window)
            if len(starts) < len(recording.samples) // self.window:
                gapped.add(recording.name)
            if len(recording.samples) < self.window and not recording.start:
                short.add(recording.name)
            if not len(starts):
                continue
            windows = cut(recording.samples, starts, self.window)
            if windows.min() == windows.max():
                flat.add(recording.name)
                continue
            # Float32 holds what is left after a baseline, so that a large offset costs no precision.
            baseline = windows.dtype.type(windows[0].mean())
            stored = self._append("windows", windows - baseline)
            if recording.noisy is not None:
                self._append("twins", cut(recording.noisy, starts, self.window) - baseline)
            source = sources.setdefault((recording.name, recording.group), len(sources))
            columns["source"].append(np.full(len(starts), source))
            columns["offset"].append(starts + recording.start)
            columns["baseline"].append(np.full(len(starts), baseline, np.float64))
            columns["mean"].append(stored.mean(axis=1, dtype=np.float64) + baseline)
            columns["variance"].append(stored.var(axis=1, dtype=np.float64))
        causes = {"constant recordings": flat, "recordings' gaps": gapped, "recordings shorter than a window": short}
        left_out = [f"{len(names)} {why}, such as {min(names)}" for why, names in causes.items() if names]
        self.notes += [f"Left out {what}." for what in left_out]
        cause = f" (after leaving out {' and '.join(left_out)})" if left_out else ""
        require_enough(sum(map(len, columns["source"])), self.window, cause)
        self.index = {name: np.concatenate(parts) for name, parts in columns.items()}
        for position, name in enumerate(("name", "group")):
            texts = [source[position].encode(errors="replace") for source in sources]
            self.file.create_dataset(f"sources/{name}", data=texts, dtype=h5py.string_dtype())
        self.group = self.file["sources/group"].asstr()[()][self.index["source"]]

    def splits(self, evaluation_only: bool) -> Splits:
        how: str = self.study.data.split
        group, everything = np.unique(self.group, return_inverse=True)[1], np.arange(len(self.group))
        if evaluation_only:
            splits = {name: everything if name == "evaluation" else everything[:0] for name in SPLITS}
        elif how == "windows":
            splits = split_windows(len(group), self.study.seed)
        elif by_group := split_groups(group, self.study.seed):
            splits = by_group
        else:
            how, splits = "time", split_time(group, self.index["offset"], self.window)
            self.notes.append("Too few or too uneven groups to keep some apart, so each is split by time, with a gap.")
        if not evaluation_only and not all(map(len, splits.values())):
            raise PpoError("too little data to keep some apart for validation and evaluation: add recordings")
        self.file.attrs["split"] = how
        for name, indices in splits.items():
            self.file[f"splits/{name}"] = indices
            self.digest.update(indices.data)
        return splits

    def levels(self, splits: Splits) -> None:
        """Store the mean and level of each part: a recording's windows within one split, so that nothing crosses."""
        side = np.full(len(self.group), len(SPLITS))
        for number, indices in enumerate(splits.values()):
            side[indices] = number
        part = np.unique(self.index["source"] * (len(SPLITS) + 1) + side, return_inverse=True)[1]
        count, own_mean = np.bincount(part), self.index["mean"]
        mean = (np.bincount(part, own_mean) / count)[part]
        level = np.sqrt(np.bincount(part, self.index.pop("variance") + (own_mean - mean) ** 2) / count)
        if not level.all():  # a flat part of a recording that varies elsewhere
            level[level == 0] = np.median(level[level > 0]) if level.any() else 1.0
        for name, column in (self.index | {"mean": mean, "level": level[part], "part": part}).items():
            self.file[f"index/{name}"] = column

    def scored(self, dataset: Dataset, split: str) -> None:
        self.file[f"scored/{split}"] = indices = scored_windows(dataset, split)
        if len(indices) < (count := len(dataset.split(split))):
            self.notes.append(f"{split.capitalize()} uses {len(indices):,} of its {count:,} windows, evenly spread.")

    def frozen(self, dataset: Dataset, split: str, condition: Condition) -> None:
        folder, indices = f"frozen/{condition.key}/{split}", self.file[f"scored/{split}"][()]
        blocks = dataset.blocks(indices, condition.scaling)
        self.file[f"{folder}/blocks"] = [(block.start, block.stop, row) for block, row in blocks]
        generator = seeds.generator(self.study.seed, "frozen", condition.noise.label, split)
        for noisy, target in dataset.noised(condition, split, indices, generator):
            self._append(f"{folder}/noisy", noisy.numpy().reshape(-1, self.window))
            if condition.noise.kind == "noisy-only":
                self._append(f"{folder}/target", target.numpy().reshape(-1, self.window))

    def _append(self, name: str, rows: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(rows, np.float32)
        if name not in self.file:
            shape = (max(2**14 // self.window, 1), self.window)
            self.file.create_dataset(name, (0, self.window), np.float32, maxshape=(None, self.window), chunks=shape)
        stored = self.file[name]
        stored.resize(len(stored) + len(rows), axis=0)
        stored[-len(rows) :] = rows
        self.digest.update(rows.data)
        return rows


def _fit_scaler(dataset: Dataset, scaling: Scaling, train: np.ndarray) -> None:
    if scaling == "level":
        return
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    scaler = StandardScaler() if scaling == "standard" else MinMaxScaler((-1, 1))
    for indices in np.array_split(train, min(len(train) * dataset.window // BLOCK + 1, len(train))):
        scaler.partial_fit(dataset.rows(indices) + dataset.index["baseline"][indices, None])
    if scaling == "standard":
        center, scale = scaler.mean_, scaler.scale_
    else:
        center, scale = -scaler.min_ / scaler.scale_, 1 / scaler.scale_
    dataset.file[f"scalers/{scaling}/center"], dataset.file[f"scalers/{scaling}/scale"] = center, scale
