"""Training batches with fresh noise, as a function of the seed and the epoch, drawn on the training device."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Generator, Tensor

from ppo.data import seeds
from ppo.data.crops import Crops
from ppo.data.dataset import Dataset
from ppo.data.noise import Batch
from ppo.models.base import Pair
from ppo.study import Condition

RESIDENT_SAMPLES = 2**28
"""A training set up to this size (1 GiB) stays on the device. A larger one streams from the file in shards."""
SHARD_SAMPLES = 2**25
_GPU_CHUNK_SAMPLES = 2**26


@dataclass(frozen=True)
class Pool:
    """Training windows on the device."""

    indices: np.ndarray
    windows: Batch

    def take(self, rows: Tensor, generator: Generator, partners: bool) -> Batch:
        signal, level, other, spectrum = (
            None if column is None else column.index_select(0, rows)
            for column in (self.windows.signal, self.windows.level, self.windows.other, self.windows.spectrum)
        )
        assert signal is not None and level is not None
        if partners:
            count = len(self.indices)
            ahead = torch.randint(1, max(count, 2), rows.shape, generator=generator, device=rows.device)
            other = self.windows.signal.index_select(0, (rows + ahead) % count)
        return Batch(signal, level, other, spectrum)


class NoisyData(LightningDataModule):
    """An epoch is every training window once or, with `crop`, `steps` batches of crops from anywhere in them.

    On a GPU one item holds many batches, so that Lightning's cost for each item does not show.
    """

    def __init__(
        self,
        dataset: Dataset,
        condition: Condition,
        seed: int,
        batch_size: int,
        device: torch.device | str = "cpu",
        crop: int | None = None,
        steps: int = 0,
    ) -> None:
        super().__init__()
        self.dataset, self.condition, self.seed = dataset, condition, seed
        self.batch_size, self.device, self.crop, self.steps = batch_size, torch.device(device), crop, steps
        self.noise = dataset.noise(condition.noise, "train", device)
        self.indices = dataset.split("train")
        self.epochs_done = 0
        """Set by whoever counts them. On resuming, Lightning fetches a batch before it restores its own count."""
        self._resident: Pool | None = None
        self.validation = [
            (rows.noisy.to(device), rows.clean.to(device)) for rows in dataset.frozen(condition, "validation")
        ]

    def train_dataloader(self) -> "_Epochs":
        return _Epochs(self)

    def epoch(self, number: int) -> Iterator[Pair]:
        generator = seeds.generator(self.seed, "epoch", number, device=self.device)
        batch_samples = self.batch_size * (self.crop or self.dataset.window)
        chunk = max(_GPU_CHUNK_SAMPLES // batch_samples, 1) if self.device.type == "cuda" else 1
        partners = self.condition.noise.kind == "shuffle"
        for pool in self._pools(number):
            if self.crop:
                crops = Crops(pool.windows, self._stretches(pool), self.crop, self.noise)
                for done in range(0, self.steps, chunk := min(chunk, 4)):
                    yield crops.draw(min(chunk, self.steps - done) * self.batch_size, generator)
                return
            order = torch.randperm(len(pool.indices), generator=generator, device=self.device)
            for rows in order.split(chunk * self.batch_size):
                yield self.noise(pool.take(rows, generator, partners), generator)

    def _stretches(self, pool: Pool) -> list[slice]:
        if self.dataset.whole(self.condition.scaling):
            return self.dataset.stretches(pool.indices)
        return [slice(row, row + 1) for row in range(len(pool.indices))]

    def _pools(self, number: int) -> Iterator[Pool]:
        window = self.dataset.window
        if len(self.indices) * window <= RESIDENT_SAMPLES:
            self._resident = self._resident or self._load(self.indices)
            yield self._resident
            return
        # Runs of neighbours read quickly; many runs to a shard keep its batches mixed.
        pieces = np.array_split(
            self.indices, min(-(-len(self.indices) * window * 128 // SHARD_SAMPLES), len(self.indices))
        )
        order = np.random.default_rng(seeds.derive(self.seed, "shards", number)).permutation(len(pieces))
        for shard in np.array_split(order, -(-len(order) // 128)):
            yield self._load(np.concatenate([pieces[piece] for piece in np.sort(shard)]))

    def _load(self, indices: np.ndarray) -> Pool:
        windows = self.dataset.batch(indices, self.condition)
        moved: dict[str, Any] = {
            name: value.to(self.device) for name, value in vars(windows).items() if isinstance(value, Tensor)
        }
        return Pool(indices, replace(windows, **moved))


@dataclass
class _Epochs:
    data: NoisyData

    def __iter__(self) -> Iterator[Pair]:
        return self.data.epoch(self.data.epochs_done)
