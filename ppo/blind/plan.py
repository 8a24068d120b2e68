"""Decide from a survey what goes from each channel, then remove it block by block.

The order is clicks, hum, drift, broadband noise: each would mislead the estimates of those after it.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ppo.blind import clicks, drift, hum, steady
from ppo.blind.account import Work
from ppo.blind.broadband import WHITENING_MARGIN, Noise, noise_in
from ppo.blind.diagnosis import Diagnosis
from ppo.blind.ensemble import Effort, network_for
from ppo.blind.request import Request
from ppo.blind.survey import Survey
from ppo.errors import PpoError
from ppo.inference.blocks import Blocks, Tape, with_margins
from ppo.inference.filter import Filter
from ppo.inference.gaps import bridge, is_padding, run_lengths
from ppo.inference.parallel import in_order
from ppo.io import find_signals, open_signal
from ppo.models.hiss import FEWEST_FRAMES, QUIETEST, Spectrogram

BLOCK_VALUES = 2**19
_SAMPLES_A_WORKER = 2**18
"""The network cuts its own smaller blocks, and those decide the memory that a worker takes."""
_MOST_MARGIN = 2**19
_GRID = 2048
"""Blocks start at multiples of this, which the frames and cells of the network and of the clicks divide."""
_SILENCE = 32
"""So many equal samples in a row hold no noise."""


class _Task(NamedTuple):
    """Some channels of a block with its margins. What is removed from them is subtracted from `result`."""

    block: np.ndarray
    part: slice
    channels: list[int]
    result: torch.Tensor


class Plan:
    """
    Attributes
    ----------
    noises : By channel, the broadband noise to remove.
    reasons : By channel, why broadband noise was asked for and is not removed.
    notes : What else the user should know.
    """

    def __init__(self, request: Request, survey: Survey, network: Filter, strength: float = 1.0) -> None:
        self.request, self.survey, self.network, self.strength = request, survey, network, strength
        self.info, self.notes = survey.info, list[str]()
        self.noises: dict[int, Noise] = {}
        self.reasons: dict[int, str] = {}
        self.varying = survey.varying
        known = np.ma.masked_invalid(survey.excerpts.pieces.reshape(len(self.info.channels), -1))
        self.means = known.mean(1).filled(np.nan_to_num(survey.excerpts.low))
        self.hum = self._hum() if "hum" in request.remove else None
        self._clips = _clips(request.noise_clip, self.info.rate_hz) if request.noise_clip else []
        self._prepared: dict[int, np.ndarray] = {}
        if request.uses_the_network:
            for channel in self.varying:
                self._decide(channel)

    @property
    def work(self) -> Work:
        return Work(self.notes, self.request.remove, self.targets, self.reasons)

    @property
    def changed(self) -> list[int]:
        """The channels that something is removed from."""
        return self.varying if self.hum or self.request.remove & {"drift", "clicks"} else list(self.noises)

    def adapt(self, on_progress: Callable[[float], object]) -> None:
        """Train the network further on this recording, for the minutes asked."""
        from ppo.blind.adaptation import adapted

        assert self.request.minutes
        rows = [noise.filtered(self._prepared[channel], -0.5) for channel, noise in self.noises.items()]
        self.network, note = adapted(self.network, rows, self.request.minutes, self.request.seed, on_progress)
        self.notes.append(note)

    @property
    def targets(self) -> list[str]:
        """What is removed, in words."""
        remove, rate_hz, words = self.request.remove, self.info.rate_hz, []
        if "clicks" in remove:
            words.append("clicks")
        if self.hum:
            words.append(
                f"hum at {self.hum.hz:.0f} Hz and its multiples up to {round(self.hum.hz) * self.hum.harmonics} Hz"
            )
        if "drift" in remove:
            words.append(
                f"drift below {self.survey.drift_edge * (rate_hz or 1):.2g} {'Hz' if rate_hz else 'cycles a sample'}"
            )
        if self.noises:
            words.append("a steady background" if "steady" in remove else "hiss")
        return words

    def stream(self, blocks: Blocks) -> Blocks:
        """From and to the recording's blocks (channels, n). Nothing crosses a jump in time."""
        tape, margin = Tape(blocks), self._margin()
        share = -(-BLOCK_VALUES // len(self.info.channels) // _GRID) * _GRID
        size = max(share, 4 * margin, min(4 * share, 12 * margin))  # long enough to repay the margins
        # The blocks of many channels are large already, which leaves less memory for a task.
        task_values = BLOCK_VALUES // (4 if len(self.info.channels) > 8 else 1)
        together = max(task_values // min(size, self.info.samples), 1)
        groups = [self.varying[first : first + together] for first in range(0, len(self.varying) or 1, together)]

        def tasks() -> Iterator[_Task]:
            for start, stop in pairwise([0, *self.info.breaks, self.info.samples]):
                for wide, part in with_margins(tape.stream(stop - start), size, margin, margin):
                    result = wide[:, part].clone()
                    yield from (_Task(wide.numpy(), part, channels, result) for channels in groups)

        for task in in_order(self._carry_out, tasks(), _SAMPLES_A_WORKER):
            if task.channels is groups[-1]:
                yield task.result

    def _carry_out(self, task: _Task) -> _Task:
        for channel, removed in self._removed(task.block, task.channels).items():
            task.result[channel].sub_(
                torch.from_numpy(removed[task.part].astype(task.block.dtype)), alpha=self.strength
            )
        return task

    def _removed(self, block: np.ndarray, channels: list[int]) -> dict[int, np.ndarray]:
        removed, rows, known = {}, {}, {}
        for channel in channels:
            row, known[channel] = _centred(block[channel], self.means[channel])
            rows[channel] = self._without_the_rest(row, known[channel], block[channel])
            if rows[channel] is not row:
                removed[channel] = row - rows[channel]
        if noisy := [channel for channel in channels if channel in self.noises]:
            chosen, usable = ([side[channel] for channel in noisy] for side in (rows, known))
            found = noise_in(chosen, usable, [self.noises[channel] for channel in noisy], self.network, self._effort)
            for channel, noise in zip(noisy, found, strict=True):
                removed[channel] = removed[channel] + noise if channel in removed else noise
        return removed

    def _without_the_rest(self, row: np.ndarray, known: np.ndarray, given: np.ndarray) -> np.ndarray:
        """Without what was asked for beside broadband noise. `given` is the row before it was centred."""
        recorded = _recorded(given) if self.request.remove & {"hum", "drift"} else known
        if "clicks" in self.request.remove:
            row = np.where(known, clicks.declicked(row.astype(np.float64)), row)
        if self.hum and self.info.rate_hz:
            row = row - recorded * hum.hum_in(row, known, self.hum, self.info.rate_hz)
        if "drift" in self.request.remove:
            row = row - recorded * drift.drift_in(row, recorded, self.survey.drift_edge)
        return row

    @property
    def _effort(self) -> Effort:
        return Effort.affordable(len(self.noises) * self.info.samples)

    def _margin(self) -> int:
        reach = network_for(self.network, self._effort.samples).model.reach.past
        needs = [
            *(reach + WHITENING_MARGIN * (not noise.flat) for noise in self.noises.values()),
            hum.MARGIN_SECONDS * self.info.rate_hz if self.hum and self.info.rate_hz else 0,
            drift.MARGIN_CYCLES / self.survey.drift_edge if "drift" in self.request.remove else 0,
        ]
        return min(-(-int(max(needs) + 1) // _GRID) * _GRID, _MOST_MARGIN)

    def _hum(self) -> hum.Hum | None:
        """All channels share the mains, so the clearest speaks for them."""
        rate_hz = self.info.rate_hz
        if not rate_hz:
            raise PpoError(f"removing hum needs the rate, and {self.info.path.name} states none: give --rate (rate=)")
        if rate_hz <= hum.LOWEST_RATE_HZ:
            raise PpoError(f"removing hum needs a rate above {hum.LOWEST_RATE_HZ} Hz, and this one is {rate_hz:g} Hz")
        if not (found := list(filter(None, (self.survey.diagnosis(channel).hum for channel in self.survey.examined)))):
            self.notes.append("no hum at 50 or 60 Hz was found, so none is removed")
            return None
        clearest = max(found, key=lambda one: one.prominence_db)
        return clearest._replace(harmonics=max(one.harmonics for one in found if abs(one.hz - clearest.hz) < 2))

    def _prepare(self, pieces: np.ndarray, channel: int) -> np.ndarray:
        """Excerpts as the network will meet them."""
        if self.request.remove <= {"hiss", "steady"}:
            return pieces
        rows = [self._without_the_rest(*_centred(row, self.means[channel]), row) for row in pieces]
        return np.where(np.isfinite(pieces), rows, np.nan)

    def _decide(self, channel: int) -> None:
        excerpts = self.survey.excerpts
        pieces = self._prepare(own := excerpts.pieces[channel], channel)
        seen = self.survey.diagnosis(channel) if pieces is own else Diagnosis(pieces, self.info.rate_hz)
        if not seen.measurable:
            self.reasons[channel] = "too few samples vary to measure the noise (64 are needed)"
            return
        sample = self._noise_sample(channel, seen)
        if sample is not None:
            noise = Noise(sample)
        elif "steady" in self.request.remove and seen.pauses_only_in_silence:
            self.reasons[channel] = "its only pauses are digital silence, so no background shows: try --noise-span"
            return
        elif "steady" in self.request.remove:
            noise = Noise(steady.background(seen.row, seen.spectrogram))
            if not steady.has_pauses(seen.spectrogram) and _NO_PAUSES not in self.notes:
                self.notes.append(_NO_PAUSES)
        else:
            noise = Noise.of(seen.hiss)
        if noise.variance <= QUIETEST**2 * seen.variance:
            self.reasons[channel] = f"no {'steady noise' if 'steady' in self.request.remove else 'hiss'} was found"
        elif sample is None and not seen.stands_out(noise.spectrum, (excerpts.high - excerpts.low)[channel] / 2):
            self.reasons[channel] = "nothing stands out from its noise floor, so all of it may be signal"
        else:
            self.noises[channel] = noise
            if self.request.minutes:
                self._prepared[channel] = seen.row - seen.row.mean()

    def _noise_sample(self, channel: int, seen: Diagnosis) -> np.ndarray | None:
        """The spectrum of the noise that the user pointed to, if any."""
        name = self.info.channels[channel]
        if self.survey.noise_alone:
            samples = [self._prepare(self.survey.noise_alone.pieces[channel], channel)[0]]
        elif self._clips:
            samples = [row for its, row in self._clips if its == name] or [row for _, row in self._clips]
        else:
            return None
        frames = [one for one in map(Spectrogram, samples) if len(one.power) >= FEWEST_FRAMES]
        if not frames:
            raise PpoError(f"the sample of the noise is silent or empty in {name}: choose another")
        spectra = np.array([steady.spectrum_of_noise(one) for one in frames])
        if self._clips and spectra.mean(1).max() > 10 * spectra.mean(1).min():
            raise PpoError(f"{self.request.noise_clip} holds noises over 10 dB apart: give one clip, with {name}")
        if self._clips and spectra.mean() > 2 * seen.variance:
            raise PpoError(
                f"the noise in {self.request.noise_clip} is stronger than {name}: record it at the same gain"
            )
        return spectra.mean(0)


_NO_PAUSES = "no pauses were found, so only a floor between white and pink counts as steady noise: try --noise-span"


def _clips(path: Path, rate_hz: float | None) -> list[tuple[str, np.ndarray]]:
    from ppo.data.noise_clips import read_clips

    if rate_hz:
        return [(clip.channel, clip.samples) for clip in read_clips(path, rate_hz)]
    sources = map(open_signal, find_signals(path))  # There is no rate to bring them to.
    return [clip for source in sources for clip in zip(source.info.channels, source.read(), strict=True)]


def _recorded(row: np.ndarray) -> np.ndarray:
    """Which samples are neither gaps nor padding."""
    return np.isfinite(row) if (padding := is_padding(row)) is None else np.isfinite(row) & ~padding


def _centred(row: np.ndarray, mean: float) -> tuple[np.ndarray, np.ndarray]:
    """The row without its mean and with its gaps bridged, and which samples are neither gaps nor digital silence."""
    known = np.isfinite(row)
    if (lengths := run_lengths(row, _SILENCE)) is not None:
        known &= lengths < _SILENCE
    row = row - row.dtype.type(mean)
    return row if known.all() else bridge(torch.from_numpy(row), _GRID).numpy(), known
