"""Supervised training on clean recordings, with noise drawn anew for every batch."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Generator

from ppo.data.augment import draw_length, equalised, sometimes_quiet, sometimes_shared, speed_perturbed
from ppo.data.batch import Batch
from ppo.data.dataset import Dataset
from ppo.data.noise import ADDITIVE, CORRUPTIONS, Noise
from ppo.data.noise_clips import clips_by_split
from ppo.data.objectives.base import Objective
from ppo.errors import PpoError, unknown
from ppo.models.base import Pair
from ppo.plugins import is_plugin
from ppo.study import NoiseSpec
from ppo.study.fields import slug


class AddedNoise(Objective):
    """Learn to recover clean x from x + n, by minimising |f(x + n) - x|^2 over fresh draws of the noise n.

    Parameters
    ----------
    kind : "white", "pink", "brown", "blue", "hum", "impulses", a sum of those such as "hum+pink", "recorded", the
        paper's "shuffle", "outliers" and "clean", or the user's own function as `module:function`.
    snr_db : One number or a range, in decibels against the variance of the whole recording. By default 0 to 20.
    path : For "recorded": a file or folder of noise recordings.
    options : Of the kind of noise, such as `{"hz": 50}` for hum.
    settings : `score` and `distance`, as for any `Objective`.
    """

    def __init__(
        self,
        kind: str = "white",
        snr_db: float | tuple[float, float] | None = None,
        *,
        path: str | Path | None = None,
        options: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if "+" not in kind and kind not in ADDITIVE | CORRUPTIONS and not is_plugin(kind):
            raise PpoError(unknown("noise", kind, ADDITIVE | CORRUPTIONS))
        self.spec = NoiseSpec.parse({"kind": kind, "snr_db": snr_db, "path": path, "options": options or {}})
        self.label, self.noise = self.spec.label, Noise(self.spec)
        self.needs_partners = kind == "shuffle"
        self.noise_may_hold_offset = kind == "recorded" or is_plugin(kind)

    def check(self, rate_hz: float | None) -> None:
        Noise(self.spec, rate_hz).check()
        if self.spec.path and not self.spec.path.exists():
            raise PpoError(f"{self.spec.path}: no such file or folder of noise")
        if self.spec.path and not rate_hz:
            raise PpoError(f"the noise in {self.spec.path} must be brought to the data's rate: say what that rate is")

    def store(self, dataset: Dataset) -> None:
        if not self.spec.path:
            return
        for split, clips in clips_by_split(self.spec.path, dataset).items():
            for number, (samples, offset) in enumerate(clips):
                name = f"{self._folder}/{split}/{number}"
                dataset.file.create_dataset(name, data=samples).attrs["offset"] = offset

    def on(self, dataset: Dataset, split: str, device: torch.device | str = "cpu") -> Self:
        ready, clips = copy(self), self._clips(dataset, split) if self.spec.path else []
        on_device = [(torch.from_numpy(samples).to(device), offset) for samples, offset in clips]
        ready.noise = Noise(self.spec, dataset.rate_hz, on_device)
        ready.noise.check()
        return ready

    def pair(self, batch: Batch, generator: Generator) -> Pair:
        noisy = self.noise(batch, generator)
        if batch.offset is not None and is_plugin(self.spec.kind):  # A model never sees the offset that it adds.
            noisy = noisy - (noisy - batch.signal).mean(-1, keepdim=True)
        return noisy, batch.signal

    def augmented(self, batch: Batch, length: int, generator: Generator) -> Batch:
        batch = speed_perturbed(batch, length, generator)
        return batch if self.needs_partners else equalised(batch, generator)

    def augmented_pair(self, batch: Batch, generator: Generator) -> Pair:
        signal = batch.signal
        # A few minutes of recorded noise are soon learnt by heart, so it is augmented like the signal.
        if self.noise.clips and (length := draw_length(signal.shape[-1], generator)):
            silence = Batch(signal.new_zeros(*signal.shape[:-1], length), batch.level)
            noise = replace(silence, signal=self.noise(silence, generator))
            pair = signal + self.augmented(noise, signal.shape[-1], generator).signal, signal
        else:
            pair = self.pair(batch, generator)
        if signal.shape[1] > 1 and self.spec.snr_db:
            pair = sometimes_shared(pair, generator)
        return sometimes_quiet(pair, generator, gradually=self.spec.snr_db is not None)

    @property
    def _folder(self) -> str:
        return f"noises/{slug(self.label)}"

    def _clips(self, dataset: Dataset, split: str) -> list[tuple[np.ndarray, float]]:
        if stored := dataset.file.get(f"{self._folder}/{split}"):
            clips = (stored[str(number)] for number in range(len(stored)))
            return [(clip[()], float(clip.attrs.get("offset", 0.0))) for clip in clips]
        assert self.spec.path
        if (key := ("clips", self.spec.path)) not in dataset.cache:
            self.check(dataset.rate_hz)
            dataset.cache[key] = clips_by_split(self.spec.path, dataset)
        return dataset.cache[key][split]
