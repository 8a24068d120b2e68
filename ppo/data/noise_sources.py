"""Store what a noise needs beyond its settings: recorded clips, or the spectrum of the noise already there."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ppo.data.dataset import BLOCK, Dataset
from ppo.data.sources import Recording, Recordings
from ppo.errors import PpoError
from ppo.study import DataSpec, NoiseSpec
from ppo.study.schema import slug

MOST_NOISE_SAMPLES = 2**29
SHORTEST_CLIP = 64
_SHARES = {"train": (0.0, 0.6), "validation": (0.61, 0.8), "evaluation": (0.81, 1.0)}


def store_noise(dataset: Dataset, noise: NoiseSpec, data: DataSpec, evaluation_only: bool) -> None:
    rate_hz = float(dataset.file.attrs["rate_hz"]) or None
    if noise.kind == "recorded":
        assert noise.path
        clips = [clip.samples for clip in _read_clips(noise.path, DataSpec(rate_hz=rate_hz))]
        for split, (start, stop) in ({"evaluation": (0.0, 1.0)} if evaluation_only else _SHARES).items():
            parts = [clip[int(start * len(clip)) : int(stop * len(clip))] for clip in clips]
            parts = [((part - part.mean()) / part.std()).astype(np.float32) for part in parts if np.ptp(part)]
            if not parts:
                raise PpoError(f"the noise in {noise.path} is silent from {start:.0%} to {stop:.0%} of its length")
            for number, part in enumerate(parts):
                dataset.file[f"noises/{slug(noise.label)}/{split}/{number}"] = part
    elif noise.kind == "noisy-only":
        dataset.file["noise_spectra"] = _spectra(dataset, noise.path, data.model_copy(update={"rate_hz": rate_hz}))


def _read_clips(path: Path, spec: DataSpec) -> list[Recording]:
    recordings = Recordings(path, spec)
    if sum(recordings.lengths) > MOST_NOISE_SAMPLES:
        raise PpoError(f"{path} holds more than {MOST_NOISE_SAMPLES:,} samples of noise: use a part of it")
    clips, seen = [], Counter[str]()
    for recording in recordings:
        samples = recording.samples[np.isfinite(recording.samples)]
        if len(samples) >= SHORTEST_CLIP and np.ptp(samples):
            seen[recording.group] += 1
            clips.append((seen[recording.group], replace(recording, samples=samples - samples.mean())))
    if not clips:
        raise PpoError(f"the noise in {path} is silent, or shorter than {SHORTEST_CLIP} samples")
    # Every file's first channel comes before any second one, so that a few turns meet many kinds of noise.
    return [clip for _, clip in sorted(clips, key=lambda turn: turn[0])]


def _spectra(dataset: Dataset, clip: Path | None, spec: DataSpec) -> np.ndarray:
    """One row a part, relative to the part's variance."""
    from ppo.data.noise_floor import clip_spectrum, floor_spectrum

    measured = [(_channel(one.name), clip_spectrum(one.samples)) for one in _read_clips(clip, spec)] if clip else []
    part, names, spectra = dataset.index["part"], dataset.file["sources/name"].asstr()[()], []
    for members in np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1]):
        if not clip:
            excerpt = dataset.scaled(members[: 4 * BLOCK // dataset.window], "level")
            spectra.append(floor_spectrum(excerpt.numpy().ravel()))
            continue
        name = names[dataset.index["source"][members[0]]]
        own = np.array([one for channel, one in measured if channel == _channel(name)] or [one for _, one in measured])
        if own.mean(1).max() > 10 * own.mean(1).min():
            raise PpoError(f"{clip} holds noises over 10 dB apart: give one clip, with the channels of {name}")
        spectra.append(own.mean(0) / dataset.index["level"][members[0]] ** 2)
    if clip and np.median(np.mean(spectra, axis=1)) > 2:
        raise PpoError(f"the noise in {clip} is stronger than the recordings themselves: record it at the same gain")
    return np.array(spectra, np.float32)


def _channel(name: str) -> str:
    """A recording of a file with several channels is named `file [channel]`."""
    return name.rpartition(" [")[2] if name.endswith("]") else ""
