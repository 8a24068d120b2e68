"""The Lightning DataModule: training pairs with fresh noise, as a function of the seed and the epoch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Generator, Tensor

from ppo.data import seeds
from ppo.data.augment import with_hard_cases
from ppo.data.batch import Batch
from ppo.data.crops import Crops
from ppo.data.dataset import Dataset
from ppo.data.frozen import scored_windows
from ppo.data.objectives import Objective
from ppo.models.base import Model, Pair, Recipe
from ppo.models.normalisation import PositionScaler, RecordingLevel

RESIDENT_SAMPLES = 2**28
"""A training set up to this size (1 GiB) stays on the device. A larger one streams from the file in shards."""
SHARD_SAMPLES = 2**25
_GPU_CHUNK_SAMPLES = 2**26
_BATCH_WINDOWS, _BATCH_CROP_SAMPLES = 256, 2**15
_LEVEL_ERROR, _LEAST_NOISE = 0.04, 1e-3
"""For a model in units of the noise: the relative error of the level that it is told, and the least such level."""


@dataclass(frozen=True)
class _Pool:
    """Training windows on the device."""

    windows: Batch
    crops: Crops | None

    def take(self, rows: Tensor, generator: Generator, partners: bool) -> Batch:
        batch, count = self.windows.map(lambda column: column.index_select(0, rows)), len(self.windows.signal)
        if not partners:
            return batch
        ahead = torch.randint(1, max(count, 2), rows.shape, generator=generator, device=rows.device)
        return replace(batch, other=self.windows.signal.index_select(0, (rows + ahead) % count))


class NoisyData(LightningDataModule):
    """Gives (noisy, target), each (batch, channels, time), normalised for the model and drawn on the training device.

    An epoch is every training window once or, where the recipe asks for crops, `steps` batches of them. On a GPU one
    item holds many batches, so that Lightning's cost for each item does not show.
    """

    def __init__(
        self,
        dataset: Dataset,
        objective: Objective,
        model: Model,
        recipe: Recipe,
        seed: int,
        device: torch.device | str = "cpu",
    ) -> None:
        super().__init__()
        self.dataset, self.seed, self.device = dataset, seed, torch.device(device)
        self.objective, self.normalisation = objective.on(dataset, "train", device), model.normalisation
        self.indices = dataset.split("train")
        self._joins_up = dataset.joins_up(self.normalisation.kind)
        lengths = [(run.stop - run.start) * dataset.window for run in self._stretches(self.indices)]
        typical = int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))
        self.crop, self.augment, self._hard_cases = None, recipe.augment, recipe.hard_cases
        if recipe.crop:
            roomy = max(2 ** int(np.log2(typical / 1.5)), 16)  # leaves room to vary its place and speed
            self.crop = min(roomy if typical > dataset.window else typical, recipe.crop)
        self._needs_two = any(isinstance(layer, torch.nn.BatchNorm1d) for layer in model.modules())
        self.batch_size, self.steps = self._batches(recipe)
        self._whole_recordings = self._joins_up and (self.crop or dataset.window) == typical
        self._lengths = [self.crop]
        """A recording may end anywhere on the model's grid of frames, so the crops take turns to."""
        if self.crop and self.augment and not self._whole_recordings:
            stride = min(model.reach.stride, self.crop // 8)
            self._lengths = [self.crop - int(share * stride) for share in (0, 0.19, 0.43, 0.61, 0.87)]
        self._match_level = not model.scale_equivariant and objective.has_clean and self.normalisation.kind == "level"
        self.epochs_done = 0
        """Set by whoever counts them. On resuming, Lightning fetches a batch before it restores its own count."""
        self._resident: _Pool | None = None

    def train_dataloader(self) -> "_Epochs":
        return _Epochs(self)

    def single_batches(self) -> "_SingleBatches":
        return _SingleBatches(self)

    def epoch(self, number: int) -> Iterator[Pair]:
        generator = seeds.generator(self.seed, "epoch", number, device=self.device)
        batch_samples = self.batch_size * self.indices.shape[1] * (self.crop or self.dataset.window)
        chunk = max(_GPU_CHUNK_SAMPLES // batch_samples, 1) if self.device.type == "cuda" else 1
        for pool in self._pools(number):
            if pool.crops:
                for done in range(0, self.steps, chunk := min(chunk, 4)):
                    batch = pool.crops.draw(min(chunk, self.steps - done) * self.batch_size, generator)
                    pair = (self.objective.augmented_pair if self.augment else self.objective.pair)(batch, generator)
                    pair = with_hard_cases(pair, self._hard_cases, generator) if self._hard_cases else pair
                    noisy, target = self._normalised(pair, batch, generator)
                    length = self._lengths[done // chunk % len(self._lengths)]
                    yield noisy[..., :length], target[..., :length]
                return
            order = torch.randperm(len(pool.windows.signal), generator=generator, device=self.device)
            for rows in order[: self._usable(len(order))].split(chunk * self.batch_size):
                batch = pool.take(rows, generator, self.objective.needs_partners)
                yield self._normalised(self.objective.pair(batch, generator), batch, generator)

    def _batches(self, recipe: Recipe) -> tuple[int, int]:
        """The size of a batch, and the batches in an epoch."""
        samples = self.indices.size * self.dataset.window
        if not self.crop:
            size = recipe.batch_size or _BATCH_WINDOWS
            return size, -(-self._usable(len(self.indices), size) // size)
        crop_samples = self.crop * self.indices.shape[1]
        size = recipe.batch_size or max(
            min(_BATCH_CROP_SAMPLES, 4 * samples) // crop_samples, 2 if self.indices.shape[1] < 8 else 1
        )
        # Long enough for validation to cost little, and short enough for it to happen often.
        validated = scored_windows(self.dataset, "validation").size * self.dataset.window
        return size, max(min(max(samples, 8 * validated), 2**24) // (size * crop_samples), 20)

    def _usable(self, windows: int, size: int | None = None) -> int:
        """Batch normalisation cannot train on a last batch of one window."""
        return windows - (self._needs_two and windows > 1 and windows % (size or self.batch_size) == 1)

    def _normalised(self, pair: Pair, batch: Batch, generator: Generator) -> Pair:
        """From the data set's units, in which the clean recording has mean 0 and level 1, to the model's own."""
        noisy, target = pair
        if batch.offset is not None:
            target = target + batch.offset
        if self._whole_recordings and isinstance(self.normalisation, RecordingLevel):
            # In use the model gets a recording without its mean, and so without that of the noise just drawn.
            mean = noisy.mean(-1, keepdim=True)
            noisy, target = noisy - mean, target.sub(mean, alpha=self.normalisation.offset_gain)
        if self.normalisation.unit == "noise":
            misjudged = torch.randn(batch.level.shape, generator=generator, device=self.device) * _LEVEL_ERROR
            level = self.objective.noise_level(pair, batch).clamp_min(_LEAST_NOISE) * misjudged.exp()
            noisy, target = noisy / level, target / level
        elif self._match_level:
            gain = pair[1].std() / pair[0].std().clamp_min(1e-12)
            noisy, target = noisy * gain, target * gain
        return noisy, target

    def _stretches(self, indices: np.ndarray) -> list[slice]:
        if self._joins_up:
            return self.dataset.stretches(indices)
        return [slice(row, row + 1) for row in range(len(indices))]

    def _pools(self, number: int) -> Iterator[_Pool]:
        samples = self.indices.size * self.dataset.window
        if samples <= RESIDENT_SAMPLES:
            self._resident = self._resident or self._load(self.indices)
            yield self._resident
            return
        # Runs of neighbours read quickly; many runs to a shard keep its batches mixed. Each has room for a crop.
        roomy = len(self.indices) * self.dataset.window // (4 * (self.crop or 1))
        pieces = np.array_split(self.indices, max(min(-(-samples * 128 // SHARD_SAMPLES), len(self.indices), roomy), 1))
        order = np.random.default_rng(seeds.derive(self.seed, "shards", number)).permutation(len(pieces))
        for shard in np.array_split(order, -(-len(order) // 128)):
            yield self._load(np.concatenate([pieces[piece] for piece in np.sort(shard)]))

    def _load(self, indices: np.ndarray) -> _Pool:
        dataset, rule = self.dataset, self.normalisation
        windows = self.objective.batch(dataset, indices, rule if isinstance(rule, PositionScaler) else None)
        if isinstance(rule, RecordingLevel) and not rule.keeps_offset:
            restored = rule.offset_gain * self.objective.noisy_mean(dataset, indices) + rule.offset_constant
            offset = (dataset.column("mean", indices) - restored) / dataset.column("level", indices)
            windows = replace(windows, offset=offset.float())
        windows = windows.map(lambda column: column.to(self.device))
        if not self.crop:
            return _Pool(windows, None)
        return _Pool(windows, Crops(windows, self._stretches(indices), self.crop, self.objective, self.augment))


@dataclass
class _Epochs:
    data: NoisyData

    def __iter__(self) -> Iterator[Pair]:
        return self.data.epoch(self.data.epochs_done)


class _SingleBatches(_Epochs):
    """One batch an item, and as many as it says, for a user's own training step."""

    def __len__(self) -> int:
        return self.data.steps

    def __iter__(self) -> Iterator[Pair]:
        for noisy, target in super().__iter__():
            yield from zip(noisy.split(self.data.batch_size), target.split(self.data.batch_size), strict=True)
