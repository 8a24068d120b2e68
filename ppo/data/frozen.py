"""Frozen sets: a split's recordings with their noise drawn once, so that every model is scored on the same pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Generator, Tensor

from ppo.data import seeds
from ppo.data.dataset import BLOCK, Dataset
from ppo.data.objectives import Objective
from ppo.sampling import evenly_spaced
from ppo.settings import Scaling
from ppo.study.fields import slug

MOST_SCORED = {"validation": 2**21, "evaluation": 2**23}
"""Samples in a frozen set. The paper's split is never thinned."""
_LEAST_THINNED = 4096
FEWEST_TO_TUNE = 2**15
"""Where nothing is held out, a short recording is noised several times over, to give about this many samples."""


@dataclass(frozen=True)
class Frozen:
    """A batch of a frozen set. Each of its signals is a recording, a stretch of one, or a window."""

    noisy: Tensor
    clean: Tensor
    """Both (batch, channels, time), in the data set's scaled units. Without clean data, `clean` is a noisy target."""
    groups: list[str]
    recordings: list[str]
    """One entry for each channel of each signal. Signals of one name are scored as one recording."""
    center: Tensor
    scale: Tensor
    """Float64, and broadcastable to the signals."""

    def in_own_units(self, scaled: Tensor) -> Tensor:
        """Signals of this batch in the units of their recordings, as float64."""
        return torch.addcmul(self.center, scaled, self.scale)

    def in_scaled_units(self, own: Tensor) -> Tensor:
        return (own - self.center).div_(self.scale)


def stored_name(objective: Objective, scaling: Scaling, split: str) -> str:
    return f"frozen/{slug(f'{objective.label}_{scaling}')}/{split}"


def scored_windows(dataset: Dataset, split: str) -> np.ndarray:
    """The indices of the windows in a split's frozen sets: all of them, or evenly spread excerpts."""
    if dataset.as_stored and (stored := dataset.file.get(f"scored/{split}")):
        return stored[()].reshape(len(stored), -1)
    if dataset.split_kind == "windows":
        return dataset.split(split)
    return _sample(dataset, split, MOST_SCORED[split], 2**17)


def frozen_set(dataset: Dataset, objective: Objective, scaling: Scaling, split: str) -> Iterator[Frozen]:
    """As stored or, where the data set holds no such set, drawn from its seed just as a stored one is."""
    indices, name = scored_windows(dataset, split), stored_name(objective, scaling, split)
    if dataset.as_stored and f"{name}/blocks" in dataset.file:
        return _stored(dataset, name, indices, scaling)
    generator = seeds.generator(int(dataset.file.attrs["seed"]), "frozen", objective.label, split)
    return _drawn(dataset, objective.on(dataset, split), indices, scaling, generator)


def training_examples(dataset: Dataset, objective: Objective, scaling: Scaling, seed: int) -> list[Frozen]:
    """About a million samples from all over the training split, noised once."""
    indices = _sample(dataset, "train", BLOCK, BLOCK // 16 if dataset.joins_up(scaling) else 1)
    return list(_drawn(dataset, objective.on(dataset, "train"), indices, scaling, seeds.generator(seed, "examples")))


def short_examples(dataset: Dataset, objective: Objective, scaling: Scaling, seed: int, samples: int) -> list[Frozen]:
    """About so many samples of the training split in many short pieces, so that they meet many noises."""
    indices = _sample(dataset, "train", samples * max(dataset.window // _LEAST_THINNED, 1), 2 * _LEAST_THINNED)
    generator = seeds.generator(seed, "short examples")
    return thinned(_drawn(dataset, objective.on(dataset, "train"), indices, scaling, generator), samples)


def thinned(batches: Iterable[Frozen], most_samples: int) -> list[Frozen]:
    """A like share of every batch: the start of long recordings, or some of many short ones."""
    batches, parts = list(batches), []
    share = most_samples / sum(batch.noisy.numel() for batch in batches)
    for batch in batches:
        _, channels, whole = batch.noisy.shape
        by_position = batch.scale.ndim == 1
        length = whole if by_position else min(max(int(share * whole), _LEAST_THINNED), whole)
        step = max(round(length / whole / share), 1)
        groups, recordings = (
            np.reshape(column, (-1, channels))[::step].ravel().tolist() for column in (batch.groups, batch.recordings)
        )
        units = (side if by_position else side[::step] for side in (batch.center, batch.scale))
        parts.append(
            Frozen(batch.noisy[::step, :, :length], batch.clean[::step, :, :length], groups, recordings, *units)
        )
    return parts


def _sample(dataset: Dataset, split: str, most_samples: int, excerpt_samples: int) -> np.ndarray:
    indices = dataset.split(split)
    size = dataset.window * indices.shape[1]
    if dataset.split_kind == "none" and split != "evaluation":
        indices = np.tile(indices, (max(FEWEST_TO_TUNE // (len(indices) * size), 1), 1))
    return indices[evenly_spaced(len(indices), max(most_samples // size, 1), max(excerpt_samples // size, 1))]


def _stored(dataset: Dataset, name: str, indices: np.ndarray, scaling: Scaling) -> Iterator[Frozen]:
    stored, channels = dataset.file[name], indices.shape[1]
    for first, last, row in stored["blocks"][()].tolist():
        sides = {
            side: torch.from_numpy(stored[side][first * channels : last * channels])
            for side in ("noisy", "target")
            if side in stored
        }
        noisy = sides["noisy"].view(-1, channels, row * dataset.window)
        if "target" not in sides:
            sides["target"] = _joined(dataset.scaled(indices[first:last], dataset.scaler(scaling)), row)
        yield _labelled(dataset, indices[first:last:row], scaling, noisy, sides["target"].view_as(noisy))


def _drawn(
    dataset: Dataset, objective: Objective, indices: np.ndarray, scaling: Scaling, generator: Generator
) -> Iterator[Frozen]:
    # Shuffle's partners are a permutation with no window left in place; whole recordings get whole recordings.
    order = np.arange(len(indices))
    if not dataset.joins_up(scaling):
        order = torch.randperm(len(indices), generator=generator).numpy()
    partners = np.empty_like(indices)
    partners[order] = indices[np.roll(order, len(order) // 2)]
    scaler, turn = dataset.scaler(scaling), 0
    for block, row in dataset.blocks(indices, scaling):
        windows, firsts = objective.batch(dataset, indices[block], scaler), indices[block][::row]
        other = dataset.scaled(partners[block], scaler) if objective.needs_partners else windows.other
        batch = replace(
            windows.map(lambda column, row=row: column[::row]),  # type: ignore[misc]
            signal=_joined(windows.signal, row),
            other=None if other is None else _joined(other, row),
            turn=turn,
        )
        noisy, target = objective.pair(batch, generator)
        shift = objective.noisy_mean(dataset, firsts) - dataset.column("mean", firsts)
        if scaler is None and shift.any():  # The sum is float64, since a twin's own offset may be large.
            noisy = noisy + shift / dataset.column("level", firsts)
        yield _labelled(dataset, firsts, scaling, noisy, target)
        turn += firsts.size


def _joined(windows: Tensor, row: int) -> Tensor:
    """(count, channels, window) to (count / row, channels, row * window)."""
    return windows.unflatten(0, (-1, row)).transpose(1, 2).flatten(2).contiguous()


def _labelled(dataset: Dataset, firsts: np.ndarray, scaling: Scaling, noisy: Tensor, clean: Tensor) -> Frozen:
    """`firsts` are the indices of each signal's first window."""
    source, scaler = dataset.index["source"][firsts.ravel()], dataset.scaler(scaling)
    groups, names = (dataset.sources[column][source].tolist() for column in ("group", "name"))
    if dataset.split_kind == "time" and dataset.joins_up(scaling):  # Each stretch has a noise and an SNR of its own.
        rate, unit = (dataset.rate_hz, " s") if dataset.rate_hz else (1, "")
        starts = dataset.index["offset"][firsts.ravel()].tolist()
        spans = (f"{start / rate:.8g} to {(start + noisy.shape[-1]) / rate:.8g}{unit}" for start in starts)
        names = [f"{name}, {span}" for name, span in zip(names, spans, strict=True)]
    if scaler:
        return Frozen(noisy, clean, groups, names, scaler.center, scaler.scale)
    return Frozen(noisy, clean, groups, names, dataset.column("mean", firsts), dataset.column("level", firsts))
