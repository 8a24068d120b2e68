"""Make a data set: in memory for `fit`, or as a run's HDF5 file with its scalers and frozen noisy sets."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np

from ppo.atomic import atomic
from ppo.data.cleanliness import notes_on_clean_data
from ppo.data.dataset import FORMAT_VERSION, Dataset
from ppo.data.frozen import frozen_set, scored_windows, stored_name
from ppo.data.objectives import Objective, objective_for
from ppo.data.sources import Data, Recordings
from ppo.data.splits import SPLITS
from ppo.data.windows import MIN_WINDOW, TooLittleData, choose_window
from ppo.data.writer import Writer
from ppo.errors import PpoError
from ppo.runs.records import DataSummary
from ppo.settings import Scaling
from ppo.study import DataSpec, Study

MOST_JOINT_BY_DEFAULT = 32
"""With more channels to an example, training would take too few steps in its time."""


def in_memory(
    data: Data, spec: DataSpec | None = None, seed: int = 0, held_out: tuple[str, ...] = ("validation",)
) -> Dataset:
    """A data set that leaves no file. With nothing `held_out`, every split is all of the data."""
    spec = spec or DataSpec()
    recordings = Recordings(data, spec)

    def make(window: int) -> Dataset:
        file = h5py.File(secrets.token_hex(8), "w", driver="core", backing_store=False, block_size=2**24, rdcc_nbytes=0)
        writer, dataset = _with_windows(file, recordings, window, seed, held_out)
        _summarise(writer, dataset)
        return dataset

    return _with_a_window_that_fits(make, _window_for(recordings), spec)


def open_data(study: Study, data: Data) -> tuple[Recordings, int]:
    """The recordings and their window, checked as far as headers allow."""
    objectives = [objective_for(noise) for noise in study.noises]
    twins = next((objective.twins for objective in objectives if objective.twins), None)
    apart = [noise.path for noise in study.noises if noise.path and isinstance(data, Path)]
    recordings = Recordings(data, study.data, twins, apart)
    for objective in objectives:
        objective.check(recordings.rate_hz)
    return recordings, _window_for(recordings)


def write_dataset(study: Study, data: Data, path: Path, *, evaluation_only: bool = False) -> DataSummary:
    """Store the data with the study's scalers and frozen sets. With `evaluation_only`, all of it is evaluation data."""
    recordings, window = open_data(study, data)
    scored = SPLITS[2 if evaluation_only else 1 :]

    def write(window: int) -> DataSummary:
        with atomic(path) as partial, _new_file(partial, path) as file, ThreadPoolExecutor(1) as disk:
            writer, dataset = _with_windows(file, recordings, window, study.seed, () if evaluation_only else scored)
            # Start the way to the disk early, so that the last wait is short.
            flushes = [disk.submit(os.fsync, file.id.get_vfd_handle())]
            for scaling in study.scalings:
                if scaler := dataset.scaler(scaling):
                    file[f"scalers/{scaling}/center"], file[f"scalers/{scaling}/scale"] = scaler.center, scaler.scale
            objectives = {noise.label: objective_for(noise) for noise in study.noises}
            for objective in objectives.values():
                objective.store(dataset)
            for split in scored:
                _store_scored(writer, dataset, split)
                for condition in study.conditions:
                    _store_frozen(writer, dataset, objectives[condition.noise.label], condition.scaling, split)
                    flushes.append(disk.submit(os.fsync, file.id.get_vfd_handle()))
            if any(objective.has_clean for objective in objectives.values()):
                writer.notes += notes_on_clean_data(dataset)
            for flush in flushes:
                flush.result()  # The system reports a failed write only once.
            return _summarise(writer, dataset)

    return _with_a_window_that_fits(write, window, study.data)


@contextmanager
def _new_file(partial: Path, path: Path) -> Iterator[h5py.File]:
    """On a full disk HDF5 fails again as it closes, which would hide the cause."""
    file = h5py.File(partial, "w", locking=False, rdcc_nbytes=0)
    try:
        yield file
        file.close()
    except (OSError, RuntimeError) as error:
        if not (found := re.search(r"errno = (\d+)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from error
    finally:
        with suppress(OSError, RuntimeError):
            file.close()


def _window_for(recordings: Recordings) -> int:
    spec = recordings.spec
    if spec.channels == "joint" and spec.split == "windows":
        raise PpoError("the split by window parts a recording's channels: joint channels need the split by group")
    by_time = spec.split == "groups" and recordings.groups < 3
    return choose_window(recordings.lengths, recordings.rate_hz, spec.window, by_time)


def _with_a_window_that_fits[Made](make: Callable[[int], Made], window: int, spec: DataSpec) -> Made:
    """Headers show neither gaps nor how the split will fall, so a window chosen from them may prove too long."""
    while not spec.window and window >= 2 * MIN_WINDOW:
        with suppress(TooLittleData):
            return make(window)
        window //= 2
    return make(window)


def _with_windows(
    file: h5py.File, recordings: Recordings, window: int, seed: int, held_out: tuple[str, ...]
) -> tuple[Writer, Dataset]:
    writer = Writer(file, window, seed, list(recordings.notes))
    file.attrs.update(format_version=FORMAT_VERSION, seed=seed, rate_hz=recordings.rate_hz or 0.0)
    writer.windows(recordings)
    writer.levels(writer.splits(recordings.spec, held_out))
    if recordings.spec.channels == "joint" or (recordings.spec.channels == "auto" and _could_be_joint(Dataset(file))):
        file.attrs["channels"] = Dataset(file).channel_names
    return writer, Dataset(file)


def _could_be_joint(dataset: Dataset) -> bool:
    """Whether all recordings have the same few channels, and taking them together loses next to no window."""
    names, sources = dataset.channel_names, dataset.sources
    alike = set(sources["channel"]) == set(names) and (np.bincount(sources["recording"]) == len(names)).all()
    if not (alike and 1 < len(names) <= MOST_JOINT_BY_DEFAULT) or dataset.split_kind == "windows":
        return False
    with suppress(PpoError):
        joint = dataset.jointly(tuple(names))
        return all(joint.split(split).size >= 0.9 * dataset.split(split).size for split in SPLITS)
    return False


def _store_scored(writer: Writer, dataset: Dataset, split: str) -> None:
    indices = scored_windows(dataset, split)
    dataset.file[f"scored/{split}"] = indices if dataset.channels else indices[:, 0]
    if indices.size < (count := dataset.split(split).size):
        writer.notes.append(f"{split.capitalize()} uses {indices.size:,} of its {count:,} windows, evenly spread.")


def _store_frozen(writer: Writer, dataset: Dataset, objective: Objective, scaling: Scaling, split: str) -> None:
    if not objective.draws_noise:
        return
    folder, window = stored_name(objective, scaling, split), dataset.window
    for rows in frozen_set(dataset, objective, scaling, split):
        writer.append(f"{folder}/noisy", rows.noisy.numpy().reshape(-1, window))
        if not objective.has_clean:
            writer.append(f"{folder}/target", rows.clean.numpy().reshape(-1, window))
    blocks = dataset.blocks(scored_windows(dataset, split), scaling)
    dataset.file[f"{folder}/blocks"] = [(block.start, block.stop, row) for block, row in blocks]


def _summarise(writer: Writer, dataset: Dataset) -> DataSummary:
    splits = {name: dataset.split(name).ravel() for name in SPLITS}
    summary = DataSummary(
        hash=writer.digest.hexdigest()[:16],
        rate_hz=dataset.rate_hz,
        window=dataset.window,
        windows={name: len(indices) for name, indices in splits.items()},
        groups={name: sorted(set(writer.group[indices].tolist())) for name, indices in splits.items()},
        channels=dataset.channels,
        notes=writer.notes,
    )
    dataset.file["summary"], dataset.file.attrs["hash"] = summary.model_dump_json(), summary.hash
    return summary
