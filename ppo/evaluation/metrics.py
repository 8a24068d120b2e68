"""Error metrics from a few float64 sums a window, so that a set is read once and never held in memory."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

RESOLUTION = 1e-15
"""The least ratio of energies that float32 samples can show: 150 dB."""

NOISE_LEVELS = {"below 0": -np.inf, "0 to 5": 0.0, "5 to 10": 5.0, "10 to 20": 10.0, "above 20": 20.0}
"""Bands of a window's input SNR in dB, by their lower ends."""


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where `bottom` is zero, which callers leave out."""
    return top / np.where(bottom > 0, bottom, np.nan)


def decibels(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A ratio of energies in dB, held within 150 dB either way. Nothing over nothing is 0 dB.

    >>> decibels(np.array([100.0, 1.0, 0.0, 0.0]), np.array([1.0, 0.0, 1.0, 0.0])).round(6).tolist()
    [20.0, 150.0, -150.0, 0.0]
    """
    least = np.maximum(np.maximum(top, bottom) * RESOLUTION, np.finfo(np.float64).tiny)
    return 10 * np.log10(np.maximum(top, least) / np.maximum(bottom, least))


def number(value: np.ndarray | float) -> float | None:
    return float(value) if np.isfinite(value) else None


class Sums(NamedTuple):
    """One entry a window or recording. Noise is the input less the clean signal, and error the output less it."""

    samples: np.ndarray
    clean: np.ndarray
    noise: np.ndarray
    error: np.ndarray
    """These three are energies."""
    error_times_clean: np.ndarray
    clean_sum: np.ndarray
    error_sum: np.ndarray


class Tally:
    """One filter's errors on one set. Add every batch, then read the figures."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.groups: list[str] = []
        """The group of each window."""
        self._sources: list[str] = []
        self._batches: list[np.ndarray] = []

    def add(
        self, noisy: np.ndarray, clean: np.ndarray, estimate: np.ndarray, groups: Sequence[str], sources: Sequence[str]
    ) -> None:
        """Take signals shaped (batch, time), with the group and the recording of each row."""
        starts = np.arange(0, clean.shape[1], self.window)
        clean = clean.astype(np.float64)
        noise, error = noisy - clean, estimate - clean
        factors = [(clean, clean), (noise, noise), (error, error), (error, clean), (clean, 1.0), (error, 1.0)]
        sums = [np.add.reduceat(one * other, starts, axis=1).ravel() for one, other in factors]
        samples = np.tile(np.diff(starts, append=clean.shape[1]), len(clean))
        self._batches.append(np.stack([samples, *sums]))
        self.groups += [group for group in groups for _ in starts]
        self._sources += [source for source in sources for _ in starts]

    @cached_property
    def windows(self) -> Sums:
        return Sums(*np.concatenate(self._batches, axis=1))

    @cached_property
    def _recordings(self) -> Sums:
        owner = np.unique(self._sources, return_inverse=True)[1]
        return Sums(*(np.bincount(owner, column) for column in self.windows))

    def output_snr_db(self) -> float | None:
        """The mean over the recordings that are not silent."""
        _, clean, _, error, *_ = self._recordings
        return _mean(decibels(clean, error)[clean > 0])

    def si_sdr_db(self) -> float | None:
        """Scale-invariant SDR, offsets removed: the mean over the recordings that are not constant."""
        samples, energy, _, error, both, clean_sum, error_sum = self._recordings
        clean = energy - clean_sum**2 / samples
        error = error - error_sum**2 / samples
        both = both - clean_sum * error_sum / samples
        # The output is (1 + along) * clean, plus the part of the error that is orthogonal to clean.
        along = ratio(both, clean)
        distortion = np.maximum(error - along * both, clean * RESOLUTION)
        return _mean(decibels((1 + along) ** 2 * clean, distortion)[clean > energy * 1e-12])

    def gain_by_level_db(self) -> dict[str, float | None]:
        """The SNR gain over the windows in each band of input SNR. Windows without noise are in none."""
        sums = self.windows
        band = np.digitize(decibels(sums.clean, sums.noise), list(NOISE_LEVELS.values())) - 1
        noise, error = (np.bincount(band, x * (sums.noise > 0), len(NOISE_LEVELS)) for x in (sums.noise, sums.error))
        return dict(zip(NOISE_LEVELS, map(number, gain_db(noise, error)), strict=True))


def gain_db(noise: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Output SNR less input SNR; NaN where there was no noise."""
    return np.where(noise > 0, decibels(noise, error), np.nan)


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size else None
