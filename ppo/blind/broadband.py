"""Hiss and steady noise: whiten the recording by its noise map, apply the network, and undo the whitening.

The map is the noise's spectrum times a factor over time, which is below 1 where the noise plainly is weaker.
"""

from dataclasses import dataclass

import numpy as np
import torch

from ppo.blind.ensemble import Effort, estimate
from ppo.blind.onsets import onsets
from ppo.blind.repeats import with_repeats
from ppo.inference.filter import Filter
from ppo.models.hiss import Floor, step_variance

WHITENING_MARGIN = 4096
_WHITENING_RANGE = 1e-5
"""The least power in a noise's spectrum, as a share of the greatest."""
_MOST_DEVIATIONS = 5.0
"""Gaussian noise is hardly ever larger, so no sample is changed by more."""
_CELL, _PLAINLY_WEAKER = 512, 0.7
_MOST_SWING = 8
"""In standard deviations of the noise."""
_LEAD_IN, _NOISE_KEPT = 1024, 0.125
_WHOLE_BAND = 0.9


@dataclass(frozen=True, eq=False)
class Noise:
    spectrum: np.ndarray
    """Power from 0 to half the rate, in even steps, scaled so that white noise gives its variance."""
    flat: bool = False
    """Whether it is the same wherever it is not zero, so that one factor whitens it."""

    @classmethod
    def of(cls, floor: Floor) -> "Noise":
        return cls(floor.spectrum, flat=True)

    @property
    def variance(self) -> float:
        return float(self.spectrum.mean())

    def filtered(self, row: np.ndarray, exponent: float) -> np.ndarray:
        """The row through the spectrum to this power: -1/2 whitens, and 1/2 undoes that."""
        if self.flat:
            return row * float(self.spectrum[0] ** exponent)
        # Mirrored, so that the FFT joins the two ends far from the recording.
        mirrored = np.pad(row, (WHITENING_MARGIN, WHITENING_MARGIN + -len(row) % WHITENING_MARGIN), "symmetric")
        power = np.log(np.maximum(self.spectrum, _WHITENING_RANGE * self.spectrum.max()))
        power = np.interp(np.fft.rfftfreq(len(mirrored)), np.linspace(0, 0.5, len(power)), power)
        return np.fft.irfft(np.fft.rfft(mirrored) * np.exp(exponent * power))[WHITENING_MARGIN:][: len(row)]

    def filler(self, length: int) -> np.ndarray | float:
        """Noise of unit density for the band in which this one has none: the network expects noise everywhere."""
        if (edge := np.count_nonzero(self.spectrum) / len(self.spectrum)) > _WHOLE_BAND:
            return 0.0
        size = length + -length % WHITENING_MARGIN
        spectrum = torch.fft.rfft(torch.randn(size, generator=torch.Generator().manual_seed(0)))
        spectrum[: round(edge * len(spectrum))] = 0
        return torch.fft.irfft(spectrum)[:length].numpy()

    def presence(self, row: np.ndarray, known: np.ndarray) -> np.ndarray:
        """For each sample, the share of this noise that can be there: signal only adds to the steps between samples."""
        if len(row) < 2 * _CELL:
            return known
        expected = np.sqrt(2 / np.pi * step_variance(self.spectrum, 2))
        starts = np.arange(0, len(row) - _CELL // 2, _CELL)
        sizes = np.diff(starts, append=len(row))
        counts = sizes if known.all() else np.maximum(np.add.reduceat(known, starts, dtype=int), 1)
        share = np.add.reduceat(np.abs(np.diff(row, 2)), starts) / counts / (_PLAINLY_WEAKER * expected)
        return known if share.min() >= 1 else known * np.repeat(np.minimum(share, 1) ** 2, sizes)


def noise_in(
    rows: list[np.ndarray], known: list[np.ndarray], noises: list[Noise], network: Filter, effort: Effort
) -> list[np.ndarray]:
    """The noise in channels of one length, centred and with their gaps bridged. It is zero where not `known`."""
    fillers = [noise.filler(len(rows[0])) for noise in noises]
    whitened = (_within_range(noise.filtered(row, -0.5)) for row, noise in zip(rows, noises, strict=True))
    white = np.stack([row + filler for row, filler in zip(whitened, fillers, strict=True)], dtype=np.float32)
    removed = _white_noise_in(white, network, effort)
    _before_onsets(white, removed, network, effort._replace(repeats=False, skips_empty_band=False))
    return [
        noise.filtered((own - filler).astype(row.dtype, copy=False), 0.5) * noise.presence(row, usable)
        for row, usable, own, filler, noise in zip(rows, known, removed, fillers, noises, strict=True)
    ]


def _white_noise_in(white: np.ndarray, network: Filter, effort: Effort) -> np.ndarray:
    given = torch.from_numpy(white)
    signal = estimate(given[:, None], network, effort)[:, 0]
    for noisy, own in zip(given, signal, strict=True) if effort.repeats else ():
        own.copy_(with_repeats(noisy, own, lambda row: network.on_normalised(row[None, None])[0, 0]))
    return (given - signal).clamp_(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).numpy()


def _before_onsets(white: np.ndarray, removed: np.ndarray, network: Filter, effort: Effort) -> None:
    """Filter the stretch before each onset again, followed by its mirror image in place of the event.

    A trace of the noise stays there: against perfect quiet, a picker would take the faintest ripple for the onset.
    """
    places = [(channel, at) for channel, row in enumerate(white) for at in onsets(row)]
    if not places:
        return
    stretches = (white[channel, max(at - _LEAD_IN, 0) : at] for channel, at in places)
    mirrored = np.stack([np.pad(one, (_LEAD_IN - len(one), _LEAD_IN // 2), "symmetric") for one in stretches])
    fade = np.minimum(np.linspace(0, 2, _LEAD_IN // 2, dtype=np.float32), 1)
    for (channel, at), again in zip(places, _white_noise_in(mirrored, network, effort), strict=True):
        old = removed[channel, max(at - len(fade), 0) : at]
        old += fade[-len(old) :] * ((1 - _NOISE_KEPT) * again[_LEAD_IN - len(old) : _LEAD_IN] - old)


def _within_range(white: np.ndarray) -> np.ndarray:
    """Without the part of a slow swing that lies beyond what the network has been trained on."""
    cells = np.add.reduceat(white, np.arange(0, len(white), _CELL)) / _CELL
    if np.abs(cells).max() < _MOST_SWING:
        return white
    slow = np.pad(white.astype(np.float64), 3 * (_CELL // 2), "reflect", reflect_type="odd")
    for _ in range(3):  # Three moving averages leave no corners.
        total = np.r_[0, np.cumsum(slow)]
        slow = (total[_CELL + 1 :] - total[: -_CELL - 1]) / (_CELL + 1)
    beyond = np.maximum(np.abs(slow) - _MOST_SWING, 0)
    return white - np.sign(slow) * beyond**2 / (beyond + _MOST_SWING / 2)
