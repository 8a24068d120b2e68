"""Generated signals of kinds that the real data lacks. Each call draws a new one; none is a recording."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ppo.io import write_signal

RATE_HZ = 1000
SAMPLES = 32_768
RECORDINGS = 40

_TIME = np.arange(SAMPLES)


def _events(random: Generator, mean_gap: int) -> np.ndarray:
    return np.sort(random.choice(SAMPLES, SAMPLES // mean_gap, replace=False))


def steps(random: Generator) -> np.ndarray:
    """Constant between jumps, like Donoho and Johnstone's Blocks."""
    jumps = _events(random, 200)
    return random.normal(size=len(jumps) + 1)[np.searchsorted(jumps, _TIME)]


def bumps(random: Generator) -> np.ndarray:
    """Sharp peaks of many widths, like their Bumps."""
    peaks = (random.uniform(1, 5) / (1 + abs(_TIME - at) / random.uniform(8, 60)) ** 4 for at in _events(random, 200))
    return np.sum(list(peaks), axis=0)


def chirps(random: Generator) -> np.ndarray:
    """Overlapping sweeps, up and down."""
    signal = np.zeros(SAMPLES)
    for at in _events(random, 1000):
        length = random.integers(500, 3000)
        phase = 2 * np.pi * np.geomspace(*random.uniform(0.01, 0.4, 2), length).cumsum()
        signal[at : at + length] += (random.uniform(0.3, 1) * np.hanning(length) * np.sin(phase))[: SAMPLES - at]
    return signal


def transients(random: Generator) -> np.ndarray:
    """A structure with three modes, struck now and then."""
    signal, modes = np.zeros(SAMPLES), random.uniform(0.01, 0.25, (3, 1))
    for at in _events(random, 700):
        since = _TIME[: SAMPLES - at]
        ringing = np.exp(-since / random.uniform(30, 200, (3, 1))) * np.sin(2 * np.pi * modes * since)
        signal[at:] += random.normal(size=3) @ ringing
    return signal


def sensor(random: Generator) -> np.ndarray:
    """A slow process that settles to each new set point, with a ripple, on a large offset."""
    from scipy.signal import lfilter

    changes, pole = _events(random, 1500), np.exp(-1 / random.uniform(20, 200))
    set_point = random.normal(size=len(changes) + 1)[np.searchsorted(changes, _TIME)]
    ripple = 0.1 * np.sin(2 * np.pi * _TIME / random.uniform(100, 400))
    return 300 + lfilter([1 - pole], [1, -pole], set_point) + ripple


KINDS: dict[str, Callable[[Generator], np.ndarray]] = {
    kind.__name__: kind for kind in (steps, bumps, chirps, transients, sensor)
}


def write_generated(kind: str, folder: Path) -> None:
    for seed in range(RECORDINGS):
        if not (path := folder / f"{kind}-{seed:02}.wav").exists():
            write_signal(path, KINDS[kind](np.random.default_rng(seed))[None].astype(np.float32), RATE_HZ)
