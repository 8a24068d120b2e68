"""The rate and the jumps of a time column, from stamps that may be rounded, jittered, repeated or missing."""

from dataclasses import dataclass

import numpy as np

# How many stamps settle what a usual step is, and how many steps are averaged to see the rate drift.
_CALIBRATION = 4096
_STRETCH = 64
_FEWEST_PACKETS = 8


@dataclass(frozen=True)
class Timing:
    """`rate_hz` is None if the stamps give none; `notes` then says why."""

    rate_hz: float | None = None
    breaks: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    rough: bool = False
    """Whether the stamps are rounded or jitter, so that the rate is only an estimate."""
    in_bursts: "Timing | None" = None
    """Where the stamps may be those of packets as they arrived: the reading if they are the samples' own."""


class Clock:
    """Takes a time column piece by piece, in flat memory. Times of day have a `period`.

    >>> clock = Clock()
    >>> clock.add(np.round(np.r_[0:1000, 1500:2000] / 360, 3))
    >>> timing = clock.timing(1.0)
    >>> timing.rate_hz, timing.breaks
    (360.0, (1000,))
    """

    def __init__(self, period: float | None = None) -> None:
        self._period = period
        self._seen = 0
        # Only the rows at which the stamp changes: those not yet judged, after the last that was.
        self._rows, self._times = np.zeros(0, np.int64), np.zeros(0)
        self._step = 0.0
        self._breaks: list[np.ndarray] = []
        self._steps = self._span_rows = 0
        self._span = self._jumped = self._wobble = 0.0
        self._slowest, self._fastest = 0.0, np.inf

    def add(self, times: np.ndarray) -> None:
        known = np.flatnonzero(np.isfinite(times))
        rows, stamps = np.append(self._rows, known + self._seen), np.append(self._times, times[known])
        changed = np.diff(stamps, prepend=np.nan) != 0
        self._rows, self._times = rows[changed], stamps[changed]
        self._seen += len(times)
        if len(self._rows) >= _CALIBRATION:
            self._judge()

    def _calibrate(self, lapses: np.ndarray, counts: np.ndarray) -> None:
        self._sign = -1 if np.median(lapses) < 0 else 1
        # A clock slower than the samples repeats each stamp; then it is the ticks that come evenly.
        self._coarse = bool((counts > 1).mean() > 0.05 and counts.sum() - len(counts) > 2)
        steps = self._sign * lapses / (1 if self._coarse else counts)
        usual = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
        self._jitter = float(np.median(abs(steps - usual))) / usual
        self._limit = usual * max(1.5, 1 + 9 * self._jitter)
        # Rounding makes some steps a tick longer, at even intervals. Dropped rows come at uneven ones.
        doubled = np.flatnonzero((steps > self._limit) & (steps < 2.5 * usual))
        if len(doubled) > 3 and np.ptp(np.quantile(np.diff(doubled), [0.1, 0.9], method="nearest")) <= 1:
            self._limit = 2.5 * usual
        even = (steps > 0) & (steps <= self._limit)
        self._step = abs(lapses[even].sum()) / counts[even].sum()

    def _judge(self) -> None:
        lapses, counts, rows = np.diff(self._times), np.diff(self._rows), self._rows[1:]
        self._rows, self._times = self._rows[-1:], self._times[-1:]
        if self._period:
            lapses = (lapses + self._period / 2) % self._period - self._period / 2
        if not len(lapses):
            return
        first = not self._step
        if first:
            self._calibrate(lapses, counts)
        lapses = self._sign * lapses
        allowed = np.maximum(self._limit, 1.5 * self._step * (counts - 1)) if self._coarse else self._limit * counts
        even = (lapses > 0) & (lapses <= allowed)
        # A stamp that was read late is made up for by the next step. After dropped rows, time does not catch up.
        excess = lapses - self._step * counts
        made_up = np.append(excess[:-1] + excess[1:] < 0.6 * excess[:-1], False)
        even |= (lapses > 0) & (lapses < 3 * allowed) & made_up & np.append(lapses[1:] > 0, False)
        self._breaks.append(rows[~even])
        self._steps += len(lapses)
        self._jumped += lapses[~even].clip(0).sum()
        if self._coarse:  # The first tick, and each next to a jump, was recorded only in part.
            even &= np.append(not first, even[:-1])
        lapses, counts = lapses[even], counts[even]
        self._span += lapses.sum()
        self._span_rows += int(counts.sum())
        self._wobble = max(self._wobble, abs(lapses - self._step * counts).max(initial=self._coarse * self._step / 4))
        if whole := len(lapses) // _STRETCH * _STRETCH:
            means = lapses[:whole].reshape(-1, _STRETCH).sum(1) / counts[:whole].reshape(-1, _STRETCH).sum(1)
            self._slowest, self._fastest = max(self._slowest, means.max()), min(self._fastest, means.min())

    def timing(self, unit_s: float) -> Timing:
        """The verdict, once every stamp is added. `unit_s` is the stamps' unit in seconds."""
        self._judge()
        if not self._span:
            return Timing(notes=("the time column has too few different stamps to give a rate: give --rate",))
        breaks = np.concatenate(self._breaks)
        bursts = len(breaks) > max(4, 0.02 * self._steps) and self._jumped > self._span
        scattered = len(breaks) > max(1, 0.25 * self._steps) or self._jitter > 0.35
        if bursts or scattered or self._slowest > 1.5 * self._fastest:
            return Timing(notes=("the time steps are uneven: resample, or give --rate to take the rows as even",))
        doubt = 4 * self._wobble * np.sqrt(len(breaks) + 1) / self._span
        rate_hz = plainest_rate(self._span_rows / self._span / unit_s, float(np.clip(doubt, 1e-9, 0.01)))
        notes = ["time runs backwards: the rows are taken in the order they stand"] if self._sign < 0 else []
        if rough := bool(self._wobble > 0.05 * self._step):
            notes.append("the time stamps are rounded or jitter: the rate is their average")
        timing = Timing(rate_hz, tuple(breaks.tolist()), tuple(notes), rough)
        if len(breaks) >= _FEWEST_PACKETS and self._jumped > self._span:
            overall = self._seen / (self._span + self._jumped) / unit_s
            note = f"the rows come in bursts: give --rate, {rate_hz:g} if each is a recording, or about {overall:.4g}"
            return Timing(notes=(f"{note} if they are packets of one",), in_bursts=timing)
        return timing


def same_rate(first: float, second: float) -> bool:
    """Rates worked out from rounded time stamps differ in their last digits."""
    return abs(first - second) <= 1e-4 * max(first, second)


def plainest_rate(rate_hz: float, doubt: float) -> float:
    """The plainest rate, or failing that the plainest step, within the relative `doubt` of the measured one."""
    for digits in range(1, 13):
        rate, step = float(f"{rate_hz:.{digits}g}"), float(f"{1 / rate_hz:.{max(digits - 2, 1)}g}")
        for candidate in (rate, 1 / step) if digits > 2 else (rate,):
            if abs(candidate - rate_hz) <= doubt * rate_hz:
                return candidate
    return rate_hz
