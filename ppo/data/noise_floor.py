"""The spectrum of the noise in a recording, found without a clean copy."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

BINS = 257
FREQUENCIES = np.linspace(0, 0.5, BINS)
"""In cycles a sample. Spectra are power on this grid, scaled so that white noise gives its variance."""

_MOST_FRAMES = 4096


def clip_spectrum(samples: np.ndarray) -> np.ndarray:
    """Of a clip that holds noise alone: nothing is assumed of its shape."""
    return _on_grid(_power(samples, 2 * (BINS - 1)).mean(axis=0))


def floor_spectrum(samples: np.ndarray) -> np.ndarray:
    """Of the steady noise under a signal, taken to lie between white and pink.

    Low frequencies are seldom free of signal, and signal taken for noise would be removed. So the floor is measured
    in the top three octaves, and extended downwards as a power law.
    """
    measured = _on_grid(_quiet_power(_power(samples, 256)))
    top = slice(BINS // 8, BINS - 2)
    log_f, log_power = np.log(FREQUENCIES[top]), np.log(measured[top] + 1e-30)
    half = len(log_f) // 2
    slope = np.median((log_power[-half:] - log_power[:half]) / (log_f[-half:] - log_f[:half]))
    slope = max(slope, -1.0) if slope < -0.5 and len(samples) >= 2048 else 0.0  # less cannot tell pink from white
    law = np.exp(np.median(log_power - slope * log_f)) * np.maximum(FREQUENCIES, FREQUENCIES[1]) ** slope
    # A band that a codec or an anti-aliasing filter emptied holds no noise either. Short input measures roughly.
    return np.minimum(law, (2 + 2000 / len(samples)) * median_filter(measured, BINS // 16, mode="mirror"))


def _power(samples: np.ndarray, longest_frame: int) -> np.ndarray:
    """(frames, bins), of Hann frames that overlap by half."""
    frame = int(np.clip(2 ** np.floor(np.log2(max(len(samples), 1) / 16)), 8, longest_frame))
    frames = np.lib.stride_tricks.sliding_window_view(samples - samples.mean(), frame)[:: frame // 2]
    if len(frames) > _MOST_FRAMES:  # spread over the recording, in runs so that neighbours stay neighbours
        firsts = np.linspace(0, len(frames) - 64, _MOST_FRAMES // 64).astype(int)
        frames = frames[(firsts[:, None] + np.arange(64)).ravel()]
    taper = np.hanning(frame + 1)[:-1]
    return np.abs(np.fft.rfft(frames * taper)) ** 2 / np.sum(taper**2)


def _quiet_power(power: np.ndarray) -> np.ndarray:
    """Each bin's mean over the frames whose neighbours are quiet.

    The neighbours share no sample with the frame, so unlike a low quantile this choice does not bias the noise.
    """
    band = uniform_filter1d(power, 5, axis=1, mode="mirror")
    around = sum(np.roll(band, shift, axis=0) for shift in (-3, -2, 2, 3))
    quiet = around <= np.quantile(around, 0.4, axis=0)
    # A click between quiet neighbours would still count; the median of noise power is ln 2 of its mean.
    return np.nanmedian(np.where(quiet, power, np.nan), axis=0) / np.log(2)


def _on_grid(spectrum: np.ndarray) -> np.ndarray:
    return np.interp(FREQUENCIES, np.linspace(0, 0.5, len(spectrum)), spectrum)
