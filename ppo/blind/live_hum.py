"""Remove mains hum from a live signal, with no delay: each harmonic is predicted from the last few seconds.

Every tenth of a second, the harmonics of 50 and of 60 Hz are measured, with the power beside each. The frequency that
best lines up those measurements is the mains'. A harmonic's amplitude is their mean over the longest time in which it
has not clearly changed, and zero unless it stands clear of the signal.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ppo.blind.hum import LOWEST_RATE_HZ, MAINS_HZ, MOST_HARMONICS
from ppo.errors import PpoError
from ppo.inference.filter import check_strength
from ppo.inference.live import LiveStream

MAX_RATE_HZ = 384_000
_CELL_SECONDS, _CELLS, _FEWEST_CELLS = 0.1, 80, 4
_DEVIATIONS_HZ = np.linspace(-0.5, 0.5, 101)
_LOW_HARMONICS, _FREQUENCY_CELLS = 7, 10
"""The frequency is taken from so many harmonics, with a memory of so many cells."""
_AMPLITUDE_CELLS = (30, 8, 2)
"""The memories over which an amplitude is averaged, the longest first."""
_CLEAR, _PRESENT = 5, 30
"""Ratios of power to what chance gives: for a change in one harmonic, and for the low harmonics together."""


def live_hum(rate: float, *, strength: float = 1.0, axis: int | None = None) -> LiveStream:
    """Start to remove 50 or 60 Hz hum from a signal as it arrives. The latency is zero, and it locks on in a second.

    Parameters
    ----------
    rate : The sampling rate in hertz.
    strength : From 0, which returns the input, to 1.
    axis : The blocks' time axis, if it is not the last.

    Examples
    --------
    >>> hum = np.sin(2 * np.pi * 50.1 * np.arange(2000) / 500)
    >>> bool(abs(live_hum(500).push(hum)[1000:]).max() < 0.02)
    True
    """
    if not LOWEST_RATE_HZ < rate <= MAX_RATE_HZ:
        raise PpoError(f"live hum removal takes rates above {LOWEST_RATE_HZ} Hz, up to {MAX_RATE_HZ:,}, not {rate:g}")
    check_strength(strength)
    return LiveStream(_Canceller(rate), strength, axis, 1.0)


@dataclass
class _State:
    samples: np.ndarray
    """(rows, two cells and a sample). The second cell is being filled."""
    measured: np.ndarray
    variance: np.ndarray
    """Both (rows, mains, harmonics, cells), the latest last. Phases are carried on to now, at the nominal rate."""
    prediction: np.ndarray
    """(rows, cell): the hum in the cell that is being filled."""
    at_its_end: np.ndarray
    """(rows, harmonics): the predicted amplitudes where that cell ends."""
    filled: int = 0


class _Canceller:
    hop, delay = 1, 0

    def __init__(self, rate_hz: float) -> None:
        self.rate_hz, self.cell = rate_hz, round(_CELL_SECONDS * rate_hz)
        self.orders = np.arange(1, min(int((rate_hz / 2 - 1) / MAINS_HZ[0]), MOST_HARMONICS) + 1)
        hz = np.outer(MAINS_HZ, self.orders)
        self.exists = hz < rate_hz / 2 - 1
        # The triangular window has zeros one cell's frequency to each side, so those places hold no hum.
        steps = 2 * np.pi * (hz / rate_hz + np.array([0, -1, 1])[:, None, None] / self.cell)
        time = np.arange(-self.cell, self.cell)
        self.window = (1 - abs(time + 0.5) / self.cell) / self.cell
        # The samples' slope is measured, so that a large slow signal does not leak in.
        slope_gain = np.where(self.exists, 1 - np.exp(-1j * steps[0]), np.inf)
        probes = 2 * self.window[:, None, None, None] * np.exp(-1j * np.multiply.outer(time, steps)) / slope_gain
        self.probes = probes.reshape(len(time), -1).view(float)
        self.advance = np.exp(1j * steps[0] * self.cell)[..., None]
        self.ages = np.arange(_CELLS, 0, -1)
        self.turns = 2j * np.pi * self.cell / rate_hz * self.orders[:, None] * self.ages
        """Times a deviation in hertz: the phase that each measurement has gained since it was made."""
        self.search = np.exp(self.turns[:_LOW_HARMONICS, :, None] * _DEVIATIONS_HZ)

    def step(self, samples: Tensor, state: _State | tuple[()]) -> tuple[Tensor, _State]:
        result, done = samples.detach().cpu().numpy().copy(), 0
        state = state or self._first_state(len(result))
        while done < result.shape[1]:
            part = result[:, done : (done := done + self.cell - state.filled)]
            place = slice(state.filled, state.filled + part.shape[1])
            state.samples[:, self.cell + 1 :][:, place] = np.where(np.isfinite(part), part, np.nan)
            part -= state.prediction[:, place]
            state.filled = place.stop % self.cell
            if not state.filled:
                self._measure(state)
                self._predict(state)
        return torch.from_numpy(result).to(samples.device), state

    def _first_state(self, rows: int) -> _State:
        shape = (rows, *self.exists.shape, _CELLS)
        samples, amplitudes = np.full((rows, 2 * self.cell + 1), np.nan), np.zeros((rows, len(self.orders)), complex)
        return _State(
            samples, np.zeros(shape, complex), np.full(shape, np.inf), np.zeros((rows, self.cell)), amplitudes
        )

    def _measure(self, state: _State) -> None:
        slope = np.diff(state.samples)
        cover = (np.isfinite(slope) @ self.window)[:, None, None]
        sums = (np.nan_to_num(slope) @ self.probes).view(complex).reshape(len(slope), 3, *self.exists.shape)
        own, beside = sums[:, 0] / np.maximum(cover, 0.5), np.square(abs(sums[:, 1:])).mean(1)
        variance = np.where((cover > 0.5) & (beside > 0), beside + 1e-6 * abs(own) ** 2, np.inf)
        state.measured = np.concatenate([state.measured[..., 1:], own[..., None]], 3) * self.advance
        state.variance = np.concatenate([state.variance[..., 1:], variance[..., None]], 3)
        state.samples[:, : self.cell + 1] = state.samples[:, self.cell :]

    def _predict(self, state: _State) -> None:
        rows, count = np.arange(len(state.measured)), np.isfinite(state.variance).sum(3, keepdims=True)
        # Two neighbours say little of a cell's variance, so the median steadies it. Pauses still count most.
        median = np.take_along_axis(np.sort(state.variance), np.minimum(count // 2, _CELLS - 1), 3)
        weights = (count >= _FEWEST_CELLS) / (0.5 * state.variance + 0.8 * median)
        mains, deviation_hz, present = self._frequency(state.measured, weights)
        aligned = state.measured[rows, mains] * np.exp(self.turns * deviation_hz[:, None, None])
        amplitudes = np.zeros_like(state.at_its_end)
        for cells in _AMPLITUDE_CELLS:
            shares, variance = self._shares(weights[rows, mains], cells)
            change = (shares * aligned).sum(2) - amplitudes
            amplitudes += change * (1 - np.maximum(abs(change) ** 2 / (_CLEAR * variance), 1) ** -2)
        # The window passes a harmonic less the further it lies from its nominal place.
        response = np.sinc(self.orders * deviation_hz[:, None] * self.cell / self.rate_hz) ** 2
        amplitudes *= present[:, None] / np.maximum(response, 0.3)
        step = 2 * np.pi * (np.take(MAINS_HZ, mains) + deviation_hz)[:, None] / self.rate_hz
        time, ends = np.arange(self.cell), np.stack([state.at_its_end, amplitudes], 2)
        carrier, total = np.exp(1j * step * time), np.zeros((2, len(rows), self.cell), complex)
        for harmonic in ends.T.swapaxes(0, 1)[::-1]:  # by Horner's rule
            total += harmonic[..., None]
            total *= carrier
        # It fades from the last prediction to this one, so that it makes no clicks.
        state.prediction = total[0].real + np.minimum(4 * time / self.cell, 1) * (total[1] - total[0]).real
        state.at_its_end = amplitudes * np.exp(1j * step * self.cell * self.orders)

    def _frequency(self, measured: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: which mains it is, its deviation in hertz, and whether there is hum at all."""
        shares, variance = self._shares(weights[:, :, :_LOW_HARMONICS], _FREQUENCY_CELLS)
        scaled = shares * measured[:, :, :_LOW_HARMONICS] / np.sqrt(variance)[..., None]
        scores = np.square(abs(scaled[..., None, :] @ self.search)).sum((2, 3))
        rows, mains = np.arange(len(scores)), scores.max(2).argmax(1)
        best = scores[rows, mains].argmax(1).clip(1, len(_DEVIATIONS_HZ) - 2)
        below, peak, above = (scores[rows, mains, best + side] for side in (-1, 0, 1))
        between = np.clip((above - below) / np.maximum(2 * (2 * peak - below - above), 1e-9), -1, 1)  # by a parabola
        return mains, _DEVIATIONS_HZ[best] + between * np.diff(_DEVIATIONS_HZ[:2]), peak > _PRESENT

    def _shares(self, weights: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each measurement in a weighted mean that forgets over so many cells, and the variance of that mean."""
        fading = np.exp(-self.ages / cells)
        total = weights @ fading
        known = total > 0
        total = np.where(known, total, 1)
        return weights * fading / total[..., None], np.where(known, weights @ fading**2 / total / total, math.inf)
