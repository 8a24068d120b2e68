"""Mains hum: find it, follow its phase, and subtract each harmonic as a slowly changing sinusoid.

    hum(t) = sum over h of Re( a_h(t) exp(i h phi(t)) )

All harmonics share the phase phi, which wanders with the grid. Once it is known, each amplitude a_h is nearly constant
and can be averaged over seconds. So the signal around each harmonic stays, where a notch would remove it.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MAINS_HZ = (50, 60)
LOWEST_RATE_HZ = 2 * (MAINS_HZ[0] + 1)
SHORTEST_SECONDS = 0.4
MARGIN_SECONDS = 10
MOST_HARMONICS = 40
_CELL_CYCLES = 5
_CLEAR = 10
"""The ratio of powers in one cell at which a harmonic's phase is plain to see."""
_WIDTHS = (1.5, 2.5, 4, 7, 12, 24, 48, 96)
"""Of the Gaussian kernels that cross-validation chooses from, in cells."""


class Hum(NamedTuple):
    hz: float
    harmonics: int
    """How many to remove, counting the fundamental."""
    prominence_db: float
    """Of the strongest, over the spectrum around it."""


def find_hum(pieces: np.ndarray, rate_hz: float) -> Hum | None:
    """In pieces (count, length) of one channel, centred and without gaps."""
    length = min(pieces.shape[1], round(4 * rate_hz))
    if length < SHORTEST_SECONDS * rate_hz or rate_hz <= LOWEST_RATE_HZ:
        return None
    segments = sliding_window_view(pieces, length, axis=1)[:, :: length // 2].reshape(-1, length)
    if not len(segments := segments[np.ptp(segments, axis=1) > 0][:64]):
        return None
    size = 1 << (2 * length - 1).bit_length()
    hz = np.fft.rfftfreq(size, 1 / rate_hz)
    hz = hz[hz < (MOST_HARMONICS + 1) * 61]
    # A low quantile favours what is always there over a loud note.
    sizes = np.abs(np.fft.rfft(segments * np.hanning(length), size)[:, : len(hz)])
    spectrum_db = 20 * np.log10(np.quantile(sizes, 0.3, axis=0) + 1e-300)
    by_chance_db, around_hz, found = 2.5 + 15 / np.sqrt(len(segments)), max(4, 8 * rate_hz / length), []
    for mains in MAINS_HZ:
        orders = np.arange(1, min(int((rate_hz / 2 - 1) / mains), MOST_HARMONICS) + 1)
        if not len(orders):
            continue
        candidates = mains + np.linspace(-0.5, 0.5, 101)
        background = [np.median(spectrum_db[np.abs(hz - order * mains) < around_hz]) for order in orders]
        above = np.interp(candidates[:, None] * orders, hz, spectrum_db) - background
        score = np.maximum(above - by_chance_db, 0).sum(1)
        best = above[score.argmax()]
        seen = orders[best > by_chance_db]
        if best[:3].max() > by_chance_db + 3 and 5 < score.argmax() < len(score) - 6:
            count = min(max(seen[-1] + 2, 7), len(orders))
            found.append((score.max(), Hum(float(candidates[score.argmax()]), int(count), float(best.max()))))
    return max(found)[1] if found else None


def hum_in(row: np.ndarray, known: np.ndarray, hum: Hum, rate_hz: float) -> np.ndarray:
    """The hum in one channel, estimated from the samples that are `known`."""
    hop, orders = round(_CELL_CYCLES * rate_hz / hum.hz), np.arange(1, hum.harmonics + 1)
    if len(row) < 3 * hop or not known.any():
        return np.zeros(len(row))
    step = 2 * np.pi * hum.hz / rate_hz
    time = np.arange(-(-len(row) // hop) * hop)
    knots = np.arange(0, len(time) + 1, hop)
    # The slope, so that a large slow signal does not leak into the cells.
    usable = np.pad(known[1:] & known[:-1], (1, len(time) - len(row)))
    slope = np.pad(np.diff(row), (1, len(time) - len(row))) * usable
    cover = _in_cells(usable, hop)

    def carriers(wander: np.ndarray) -> Iterator[np.ndarray]:
        turns = (step * time + np.interp(time, knots, wander)) / (2 * np.pi)
        angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)  # Its sine is then ten times as quick.
        carrier = first = np.cos(angle) + 1j * np.sin(angle)
        for _ in orders:
            yield carrier
            carrier = carrier * first

    def demodulated(wander: np.ndarray) -> np.ndarray:
        """Each harmonic's complex amplitude in each cell, (harmonics, cells)."""
        sums = np.stack([_in_cells(slope * carrier.conj(), hop) for carrier in carriers(wander)])
        return 2 * sums / np.maximum(cover, 1) / (1 - np.exp(-1j * step * orders))[:, None]

    share = (cover / hop) ** 2 + 1e-9
    wander = _wander(demodulated(np.zeros(len(knots))), share)
    measured = demodulated(wander)
    amplitudes, total = _smoothed(measured, _weights(measured, share)), np.zeros(len(time))
    for amplitude, carrier in zip(amplitudes, carriers(wander), strict=True):
        if amplitude.any():
            total += (np.interp(time, knots, amplitude) * carrier).real
    return total[: len(row)] * known


def _in_cells(values: np.ndarray, hop: int) -> np.ndarray:
    """Sums under triangular windows that overlap by half: one for each multiple of `hop`."""
    cells, rising = values.reshape(-1, hop), np.arange(hop) / hop
    late = cells @ rising
    return np.pad(cells.sum(1) - late, (0, 1)) + np.pad(late, (1, 0))


def _wander(measured: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The fundamental's phase in each cell: first from the clearest low harmonic, then refined on all of them."""
    orders, weights = np.arange(1, len(measured) + 1)[:, None], _weights(measured, share)
    rough = _smoothed(measured[:7], weights[:7])
    # The lowest that is clear enough: a held note may pass for a higher one.
    clearest = int(np.minimum(np.median(weights[:7] * np.abs(rough) ** 2, axis=1), _CLEAR).argmax())
    wander = np.unwrap(np.angle(rough[clearest])) / (clearest + 1)
    for _ in range(3):
        turned = measured * np.exp(-1j * orders * wander)
        weights = _weights(turned, share)
        steady = _local_line(turned, weights, _WIDTHS[-2])
        trust = (weights * np.abs(orders * steady) ** 2).sum(0) + 1e-300
        error = (weights * orders * (turned * steady.conj()).imag).sum(0) / trust
        wander = _smoothed((wander + error)[None], trust[None])[0].real
    return wander


def _weights(measured: np.ndarray, share: np.ndarray) -> np.ndarray:
    """One over the local variance of the signal in each cell, so that pauses count most."""
    weights = np.broadcast_to(share, measured.shape)
    for width in (2.5, 4):
        error = np.pad(np.abs(measured - _local_line(measured, weights, width)) ** 2, ((0, 0), (2, 2)), "reflect")
        variance = sliding_window_view(error, 5, axis=1).mean(-1)
        weights = share / (variance + 0.5 * np.median(variance, axis=1, keepdims=True) + 1e-3 * variance.mean() + 1e-30)
    return weights


def _smoothed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row under the kernel that best predicts its cells from their further neighbours; or zero, if that does."""
    narrow, wide = (_LocalLines(values, weights, widest) for widest in (_WIDTHS[len(_WIDTHS) // 2], _WIDTHS[-1]))
    fits = ((narrow if 2 * at <= len(_WIDTHS) else wide).at(width, hole=1) for at, width in enumerate(_WIDTHS))
    guesses = [np.zeros_like(values), *fits]
    choices = np.argmin([(weights * np.abs(values - guess) ** 2).sum(1) for guess in guesses], axis=0)
    result = np.zeros_like(values, dtype=complex)
    for choice in set(choices.tolist()) - {0}:
        rows = choices == choice
        result[rows] = _local_line(values[rows], weights[rows], _WIDTHS[choice - 1])
    return result


class _LocalLines:
    """Local linear regression along each row, under Gaussian kernels up to `widest`. The rows are transformed once."""

    def __init__(self, values: np.ndarray, weights: np.ndarray, widest: float) -> None:
        self.cells = values.shape[1]
        least = self.cells + min(int(4 * widest), self.cells)
        step = 1 << max(least.bit_length() - 3, 1)
        self.size = -(-least // step) * step  # a length that an FFT is quick on
        weights = weights / weights.max(1, keepdims=True) + 1e-9
        self.weights, self.values = np.fft.rfft(weights, self.size), np.fft.fft(weights * values, self.size)

    def at(self, width: float, hole: int = -1) -> np.ndarray:
        """Without the cells within `hole` of the kernel's middle."""
        kernels = _kernels(width, hole, min(int(4 * width), self.cells - 1), self.size)
        total, lean, spread = np.fft.irfft(self.weights * kernels[..., : self.size // 2 + 1])[..., : self.cells]
        mean, trend = np.fft.ifft(self.values * kernels[:2])[..., : self.cells]
        spread = spread + 1e-3 * total
        determinant = total * spread - lean**2
        return mean * (spread / determinant) - trend * (lean / determinant)


@lru_cache(maxsize=64)
def _kernels(width: float, hole: int, reach: int, size: int) -> np.ndarray:
    """The spectra of a Gaussian times the offset to the powers 0, 1 and 2."""
    offsets, kernels = np.arange(-reach, reach + 1), np.zeros((3, 1, size))
    gaussian = np.exp(-0.5 * (offsets / width) ** 2) * (np.abs(offsets) > hole)
    kernels[:, 0, offsets] = [gaussian * (offsets / width) ** power for power in range(3)]
    return np.fft.fft(kernels)


def _local_line(values: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    return _LocalLines(values, weights, width).at(width)
