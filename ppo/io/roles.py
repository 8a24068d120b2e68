"""Which columns are channels, which is the time, and which are neither. Shared by every format with named columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from ppo.errors import PpoError
from ppo.io.matrix import FEWEST_SAMPLES
from ppo.io.source import ReadOptions, SignalInfo, distinct, listed, pick
from ppo.io.timing import Clock, Timing, same_rate

HEAD_ROWS = 1000
_SECONDS = {
    r"s|secs?|seconds?|sek(unden?)?": 1.0,
    r"ms|msecs?|millis(ec(ond)?s?)?": 1e-3,
    r"[uµμ]s(ecs?)?|micros(ec(ond)?s?)?": 1e-6,
    r"ns|nsecs?|nanos(ec(ond)?s?)?": 1e-9,
    r"ps": 1e-12,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"days?": 86_400.0,
}
_TIME = {"time", "times", "timestamp", "timestamps", "datetime", "elapsed", "zeit", "temps", "tiempo", "tempo"}
_MAYBE_TIME = {"t", "ts", "tt", "epoch", "date"}
_COUNTER = r"(sample|row|frame|record|line|packet)s?( ?(no|nr|num|number|index|id|count))?|index|idx|seq(uence)?|n[or]?"
_POSITION = re.compile(r"(\D*?)([-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?)((?:\D.*)?)")
_CODE = r"(marker|event|flag|status|annotation|trigger|trig|stim|stimulus|sti|ttl|digital)s?\d*"
_LABEL = (
    rf"(\w+ )?((id|label|class)s?|{_CODE}( (channel|ch|code|type|id|value|in|input))?( \w?\d+)*)"
    r"|subject|trial|year|month|day|hour|minute"
)


@dataclass(frozen=True)
class Column:
    """`head` is the first values of a number column, or the first seconds of a date column. Blank names are unknown."""

    name: str
    unit: str
    kind: Literal["number", "date", "text", "empty"]
    head: np.ndarray
    is_index: bool = False
    """Whether it is a DataFrame's saved index."""


@dataclass(frozen=True)
class Roles:
    """Positions among the columns. `unit_s` is the time's unit in seconds, None if unknown; `stated` if not assumed."""

    channels: list[int]
    names: tuple[str, ...]
    units: tuple[str, ...]
    time: int | None
    unit_s: float | None
    stated: bool
    notes: tuple[str, ...]
    ordered: bool
    """Whether a column shows that the rows are steps along an axis."""

    def timing(self, clock: Clock, options: ReadOptions, stated_hz: float | None = None) -> Timing:
        """What the time column says, as far as its unit is known. A rate that the file states goes before it.

        So does `--rate`, where the unit is assumed, or where the stamps are rough and about agree.
        """
        timing = Timing() if self.time is None else clock.timing(self.unit_s or 1.0)
        given = stated_hz or options.rate_hz
        if timing.in_bursts and _about(timing.in_bursts.rate_hz, given):
            timing = timing.in_bursts
        if stated_hz:
            # A header's rate may be rounded, as exact stamps then show. Jumps count only if the stamps keep the pace.
            if self.stated and not timing.rough and _about(timing.rate_hz, stated_hz):
                return replace(timing, rate_hz=stated_hz) if same_rate(timing.rate_hz or 0, stated_hz) else timing
            keeps_pace = not self.stated or _about(timing.rate_hz, stated_hz)
            return Timing(stated_hz, timing.breaks * keeps_pace, ("the rate is the one that the file states",))
        if timing.rate_hz is None or (self.stated and not (timing.rough and _about(timing.rate_hz, given))):
            return timing
        if options.rate_hz:
            differs = bool(self.unit_s) and not _about(timing.rate_hz, options.rate_hz)
            note = f"--rate is used, though the time, if it is in seconds, gives {timing.rate_hz:.6g} Hz"
            return Timing(None, timing.breaks, (note,) * differs)
        if self.unit_s:
            return replace(timing, notes=(*timing.notes, "time has no unit and is read as seconds: else give --rate"))
        return Timing(None, timing.breaks, ("time has no known unit: give --rate, or name the column as in 'time_ms'",))

    def info(self, path: Path, kind: str, samples: int, timing: Timing, options: ReadOptions) -> SignalInfo:
        rate_hz, notes = timing.rate_hz or options.rate_hz, self.notes + timing.notes
        return SignalInfo(path, kind, rate_hz, samples, self.names, self.units, timing.breaks, notes)


def _about(first_hz: float | None, second_hz: float | None) -> bool:
    return bool(first_hz and second_hz and abs(first_hz / second_hz - 1) < 0.02)


def is_label(name: str) -> bool:
    """Whether the name is one for event codes or the like.

    >>> [is_label(name) for name in ("STI 014", "Marker Channel", "subject_id", "Status", "Cz", "Strain")]
    [True, True, True, True, False, False]
    """
    return bool(re.fullmatch(_LABEL, " ".join(_words(Column(name, "", "number", np.zeros(0))))))


def positions(names: Sequence[str]) -> dict[int, float]:
    """The columns whose names differ only in a number, as in 900nm and 902nm, if they are many; with those numbers."""
    matches = [_POSITION.fullmatch(name) for name in names]
    forms = Counter((match[1], match[3]) for match in matches if match).most_common(1)
    if not forms or forms[0][1] < FEWEST_SAMPLES:
        return {}
    return {
        i: float(one[2].replace(",", ".")) for i, one in enumerate(matches) if one and one.group(1, 3) == forms[0][0]
    }


def names_an_axis(names: Sequence[str]) -> bool:
    """Whether many names are numbers in order, such as wavelengths. Those that count or name channels are not."""
    found = positions(names)
    if not found or not re.match(r"[-+]?\d", names[min(found)]):
        return False
    values = np.array(list(found.values()))
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all()) and not (values[0] in (0, 1) and (steps == 1).all())


def unit_in(name: str) -> str:
    """The unit in brackets or after a slash.

    >>> unit_in("Voltage (mV)"), unit_in("t / s"), unit_in("signal[2]")
    ('mV', 's', '')
    """
    match = re.search(r"[(\[]([^()\[\]\d][^()\[\]]{0,15})[)\]]$|\s/\s?(\S{1,8})$", name)
    return (match[1] or match[2]).strip() if match else ""


def titled(info: SignalInfo) -> list[str]:
    """The channels' names with their units, as the headings of a new table."""
    pairs = zip(info.channels, info.units, strict=True)
    return [f"{name} ({unit})" if unit and unit_in(name) != unit else name for name, unit in pairs]


def seconds_in(unit: str) -> float | None:
    return next((size for words, size in _SECONDS.items() if re.fullmatch(words, unit.lower())), None)


def _words(column: Column) -> list[str]:
    last = column.name.rpartition("/")[2] if column.name.count("/") and not unit_in(column.name) else column.name
    last = column.name if seconds_in(last) else last
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", last).lower())


def _steps(column: Column) -> np.ndarray:
    return np.diff(column.head[np.isfinite(column.head)])


def _rises(column: Column) -> bool:
    steps = _steps(column)
    return bool((steps > 0).any() and (steps < 0).mean() <= 0.02)


def _ticks_each_row(column: Column) -> bool:
    """Up to its last value: the columns of a slower channel end before the table does."""
    return bool((_steps(column) != 0).sum() > len(np.trim_zeros(np.isfinite(column.head), "b")) / 2)


def _even(column: Column) -> bool:
    if len(_steps(column)) < 2 or not _rises(column):
        return False
    clock = Clock()
    clock.add(column.head)
    timing = clock.timing(1.0)
    return timing.rate_hz is not None and len(timing.breaks) <= 1 + 0.02 * len(column.head)


def _straight(column: Column) -> bool:
    """Stricter than even, for a column with no telling name: the start of a slow wave must not pass for an axis."""
    steps = _steps(column)
    if len(steps) < 4 or (steps > 0).mean() < 0.9 or not _even(column):
        return False
    steps = steps[(steps >= 0) & (steps < 2.5 * np.median(steps))]
    return bool(abs(np.cumsum(steps - steps.mean())).max() <= max(1, len(steps) / 400) * steps.mean())


def _counts(column: Column) -> bool:
    steps = _steps(column)
    return len(steps) > 1 and (steps == 1).mean() >= 0.98 and bool((column.head[0] % 1) == 0)


def _time_unit(column: Column) -> tuple[float | None, bool]:
    """A time column's unit in seconds, and whether that is certain."""
    if column.kind == "date":
        return 1.0, True
    for word in (column.unit, *reversed(_words(column))):
        if size := seconds_in(word):
            return size, True
    values = column.head[np.isfinite(column.head)]
    start = abs(values[0]) if len(values) else 0
    unix = next((size for size in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 < start * size < 3e9), None)  # From 2001 to 2065.
    if unix and re.search("timestamp|unix|epoch|date", "".join(_words(column))):
        return unix, True
    # Whole numbers are as often milliseconds or ticks, and large ones the days of Excel or MATLAB.
    seconds = (values % 1).any() and not column.unit and (start < 20_000 or unix == 1)
    return (1.0 if seconds else None), False


def _role(column: Column, earlier: set[str], last: bool, clocks: list[Column]) -> str:
    """`earlier` are the roles to its left and `clocks` the time columns there; `last` if no numbers follow."""
    if column.kind != "number":
        return "time" if column.kind == "date" else column.kind
    words, leading = _words(column), not last and not earlier & {"time", "axis", "channel"}
    phrase = " ".join(words)
    timed = bool(seconds_in(column.unit) or (words and seconds_in(words[-1])))
    if _TIME & set(words) and (_rises(column) or all(word in _TIME or seconds_in(word) for word in words)):
        return "time"
    hinted = bool(words) and words[0] in _MAYBE_TIME
    if timed and (hinted or leading) and _rises(column):
        return "time"
    if (timed or hinted) and _even(column) and (leading or not clocks or timed):
        return "time" if timed or not _counts(column) else "counter"
    if (_counts(column) and leading) or (re.fullmatch(_COUNTER, phrase) and _even(column) and not column.head[0] % 1):
        return "counter"
    if not column.name and any(np.array_equal(column.head, clock.head, equal_nan=True) for clock in clocks):
        return "time"
    beside_signal = not column.name and not clocks and "channel" in earlier and not _counts(column)
    if (leading or beside_signal) and _straight(column):
        return "axis" if column.name else "time"
    return "label" if column.is_index or (is_label(column.name) and not np.nansum(column.head % 1)) else "channel"


def assign(path: Path, columns: Sequence[Column], options: ReadOptions, signals: Iterable[int] = ()) -> Roles:
    """Give each column its role. Those at `signals` are channels whatever they look like."""
    roles: list[str] = []
    certain, earlier, clocks = set(signals), set[str](), list[Column]()
    if names_an_axis([column.name for column in columns]):
        certain |= {i for i in positions([column.name for column in columns]) if columns[i].kind == "number"}
    last_number = max((i for i, column in enumerate(columns) if column.kind == "number"), default=0)
    for i, column in enumerate(columns):
        roles.append("channel" if i in certain else _role(column, earlier, i >= last_number, clocks))
        earlier.add(roles[-1])
        clocks += [column] * (roles[-1] == "time")
    names = distinct([column.name or f"column {i + 1}" for i, column in enumerate(columns)])
    channels = [i for i, role in enumerate(roles) if role == "channel"]
    if options.columns:
        channels = pick(path, names, options.columns)
        # Naming the time beside the channels is natural, and does not ask for it to be denoised.
        channels = [i for i in channels if roles[i] != "time"] or channels
        for i in channels:
            if columns[i].kind in ("text", "date"):
                raise PpoError(f"{path}: column {names[i]!r} holds {columns[i].kind}s; give --columns one of numbers")
            roles[i] = "channel"
    if not channels:
        seen = ", ".join(f"{name!r}: {role}" for name, role in list(zip(names, roles, strict=True))[:8])
        raise PpoError(f"{path} has no column that looks like a signal ({seen}): name one with --columns")
    time = _time_of(path, columns, names, roles, channels)
    notes = [] if time is None else [f"time is taken from {names[time]!r}"]
    used = {*channels, time}
    if kept := [name for i, name in enumerate(names) if i not in used and _worth_naming(columns[i])]:
        notes.append(f"not channels, and kept as they are: {listed(kept)}")
    unit_s, stated = (None, False) if time is None else _time_unit(columns[time])
    chosen, units = tuple(names[i] for i in channels), tuple(columns[i].unit for i in channels)
    return Roles(channels, chosen, units, time, unit_s, stated, tuple(notes), bool(earlier & {"time", "axis"}))


def _worth_naming(column: Column) -> bool:
    return bool(column.name) or column.kind == "number"


def _time_of(
    path: Path, columns: Sequence[Column], names: list[str], roles: list[str], chosen: list[int]
) -> int | None:
    """The time column of the chosen channels. Where there are several, each serves the columns to its right."""
    times = [i for i, role in enumerate(roles) if role == "time"]
    if not times:
        return None
    # A clock that ticks more slowly than the rows, as of whole seconds, serves only where there is no other.
    times = [i for i in times if _ticks_each_row(columns[i])] or times

    def serving(channel: int) -> int:
        nearest = max((i for i in times if i < channel), default=times[0])
        adjacent = [i for i in times if "channel" not in roles[min(i, nearest) : max(i, nearest)]]
        return max(adjacent, key=lambda i: (_time_unit(columns[i])[1], (_steps(columns[i]) > 0).sum()))

    groups: dict[str, list[int]] = {}
    for channel in chosen:
        time = columns[serving(channel)]
        step = np.median(_steps(time)) if len(_steps(time)) else 0
        groups.setdefault(f"{step * (_time_unit(time)[0] or 1):.2g}", []).append(channel)
    if len(groups) > 1:
        offers = " or ".join(f"--columns {_spelled(names, group)} (step {step})" for step, group in groups.items())
        raise PpoError(f"{path} has time columns of different rates; read one rate at a time: {offers}")
    return serving(chosen[0])


def _spelled(names: list[str], group: list[int]) -> str:
    return ",".join(names[i] if len(group) < 4 and names[i].isidentifier() else str(i + 1) for i in group)
