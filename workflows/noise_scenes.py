"""What the noise of the `ecg` and `speech` studies has in common: scenes, each a random mixture of a few sources."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soxr
from general_signals import scale, unit
from joblib import Parallel, cpu_count, delayed
from numpy.random import Generator
from scipy.fft import irfft, rfft, rfftfreq

from ppo.atomic import atomic

TRAINING_SHARE = 0.6
"""A study trains on this first part of each noise recording. The rest of a scene is made from other sources."""


def excerpt(random: Generator, recording: np.ndarray, length: int, speeds: float) -> np.ndarray:
    """A random piece, up to `speeds` times faster or slower, and sometimes backwards. A short recording is mirrored."""
    speed = scale(random, 1 / speeds, speeds)
    needed = int(length * speed) + 8
    whole = np.pad(recording, (0, max(2 * needed - len(recording), 0)), "reflect")
    piece = whole[(start := random.integers(len(whole) - needed)) : start + needed]
    return soxr.resample(piece - piece.mean(), speed, 1, "MQ")[:length][:: random.choice([1, 1, -1])]


def coloured(random: Generator, noise: np.ndarray, slopes: tuple[float, float], ripple_db: float) -> np.ndarray:
    """Through a filter whose power follows a power law with an exponent among `slopes`, with random bumps on it."""
    octaves = np.log2(np.maximum(2 * rfftfreq(len(noise)), scale(random, 2**-9, 2**-5)))
    knots = np.linspace(-9, 0, random.integers(4, 24))
    decibels = 3 * random.uniform(*slopes) * octaves + np.interp(
        octaves, knots, random.normal(0, ripple_db, len(knots))
    )
    return irfft(rfft(noise) * 10 ** (decibels / 20), len(noise))


def swelling(random: Generator, length: int, spacing: float, spread_db: float) -> np.ndarray:
    """A gain that takes a new random value about every `spacing` samples."""
    knots = np.cumsum(random.exponential(spacing, int(2 * length / spacing) + 4)) - spacing
    return np.interp(np.arange(length), knots, 10 ** (random.normal(0, spread_db, len(knots)) / 20))


def hum(random: Generator, length: int, cycles: float, harmonics: int) -> np.ndarray:
    """A tone of `cycles` a sample, with harmonics of random strength, whose pitch and height waver a little."""
    phase = 2 * np.pi * np.cumsum(cycles * swelling(random, length, length / 4, 0.01))
    orders = range(1, harmonics + 1)
    tone = sum(random.random() ** 2 / order * np.sin(order * phase + random.uniform(0, 7)) for order in orders)
    return tone * swelling(random, length, length / 8, 1)


def mixture(random: Generator, parts: list[np.ndarray], range_db: float) -> np.ndarray:
    return unit(sum(10 ** (-random.uniform(0, range_db) / 20) * unit(part) for part in parts))


def write_scenes(path: Path, count: int, length: int, scene: Callable[[Generator, int, bool], np.ndarray]) -> None:
    """`scene` takes a generator, a length, and whether it may use the training sources or else the held-out ones."""
    edge = int(TRAINING_SHARE * length)

    def rows(numbers: np.ndarray) -> np.ndarray:
        generators = map(np.random.default_rng, numbers)
        scenes = (np.r_[scene(random, edge, True), scene(random, length - edge, False)] for random in generators)
        return np.fromiter(scenes, np.dtype((np.float32, length)), len(numbers))

    shares = np.array_split(np.arange(count), cpu_count())
    save(path, np.concatenate(Parallel(-1)(map(delayed(rows), shares))))


def save(path: Path, rows: np.ndarray) -> None:
    with atomic(path) as partial, partial.open("wb") as file:
        np.save(file, rows.astype(np.float32, copy=False))
