"""Dates and times of day, however they are spelled, as seconds."""

import re
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

DAY = 86_400
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?:[a-z]{3,9},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]?{_MONTH}[-, ]*(?:\d\d){{1,2}}|{_MONTH} +\d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|\d{{4}}[- ]{_MONTH}[- ]\d\d?)"
)
_CLOCK = (
    r"(?P<first>\d+):(?P<second>\d\d)(?::(?P<third>\d\d))?(?:[.,:](?P<fraction>\d+))?"
    r"(?:[ " + "\u202f" + r"]?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|[a-z]{3,4})?(?:(?P<zone_hours>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?"
)
# Valid for both `re` and Arrow. Every part is optional, so an empty cell matches too.
_STAMP = (
    rf"(?i)^\[?(?P<date>{_DATE}|\d+ days?)?[t, _]*"
    rf"(?:{_CLOCK}|(?P<count>-?\d+(?:\.\d+)?(?:e-?\d+)?) ?(?P<milli>m)?s(?:ec)?)?\]?$"
)
_FIRST_DAY = datetime(2000, 1, 1)


def stamp_parts(text: str) -> tuple[bool, bool]:
    """Whether a cell holds a date, and whether a time of day.

    >>> stamp_parts("2 May 2022 3:56 PM"), stamp_parts("15:56:24.376"), stamp_parts("CH1")
    ((True, True), (False, True), (False, False))
    """
    match = re.match(_STAMP, text)
    return (bool(match["date"]), bool(match["first"] or match["count"])) if match else (False, False)


def either_order(text: str) -> bool:
    """Whether day and month could be either way round, as in 01/02/2024. With points, the day comes first."""
    return bool(re.search(r"(?<![-/\d])\d\d?[-/]\d\d?[-/]\d", text))


@lru_cache(maxsize=4096)
def _day(text: str, day_first: bool) -> float:
    if elapsed := re.fullmatch(r"(\d+) days?", text, re.IGNORECASE):  # As pandas writes durations.
        return float(elapsed[1])
    year_first = bool(re.match(r"\D*\d{4}", text))
    try:
        date = parser.parse(text, dayfirst=day_first and not year_first, yearfirst=year_first)
    except (ValueError, OverflowError):
        return np.nan
    return (date - _FIRST_DAY).days


class Stamps:
    """Turns stamps into seconds since the first one's day; since 1970, float64 would lose the microseconds."""

    def __init__(self, day_first: bool) -> None:
        self._day_first = day_first
        self._origin: float | None = None

    def seconds(self, cells: pa.Array) -> np.ndarray:
        """NaN for a cell that is no stamp."""
        days, seconds = _iso(cells) or self._spelled(cells)
        if self._origin is None and np.isfinite(days).any():
            self._origin = days[np.isfinite(days)][0]
        return (days - (self._origin or 0)) * DAY + seconds

    def _spelled(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        parts = pc.extract_regex(cells, _STAMP)

        def part(name: str, prefix: str = "") -> np.ndarray:
            text = pc.struct_field(parts, name)
            text = pc.if_else(pc.equal(text, ""), None, pc.binary_join_element_wise(prefix, text, ""))
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)

        dates = pc.dictionary_encode(pc.struct_field(parts, "date").fill_null(""))
        known = np.array([_day(text, self._day_first) if text else np.inf for text in dates.dictionary.to_pylist()])
        days = known[dates.indices.to_numpy()]
        first, second, third, fraction = part("first"), part("second"), part("third"), part("fraction", "0.")
        half = pc.ascii_lower(pc.struct_field(parts, "half").fill_null("")).to_numpy(zero_copy_only=False)
        first = np.where(half == "", first, first % 12 + 12 * (half == "p"))
        # 12:34.5 is minutes and seconds; 12:34 is hours and minutes.
        no_hours = np.isnan(third) & ~np.isnan(fraction)
        seconds = (60 * first + second) * np.where(no_hours, 1, 60) + np.nan_to_num(third) + np.nan_to_num(fraction)
        zone = np.nan_to_num(part("zone_hours"))
        seconds -= 3600 * zone + np.copysign(60 * np.nan_to_num(part("zone_minutes")), zone)
        milli = pc.binary_length(pc.struct_field(parts, "milli").fill_null("")).to_numpy()
        seconds = np.where(np.isnan(seconds), part("count") / 1000.0**milli, seconds)  # MATLAB's "0.004 sec".
        undated = np.isinf(days)
        return np.where(undated, self._origin or 0, days), np.where(undated, seconds, np.nan_to_num(seconds))


def _iso(cells: pa.Array) -> tuple[np.ndarray, np.ndarray] | None:
    """The fast way, for ISO 8601 throughout."""
    for zone in (None, "UTC"):
        try:
            pc.cast(cells[:1], pa.timestamp("ns", zone))  # A failing cast still goes through every cell.
            stamps = pc.cast(cells, pa.timestamp("ns", zone)).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        days = stamps.astype("datetime64[D]")
        return (days - np.datetime64(_FIRST_DAY)) / np.timedelta64(1, "D"), (stamps - days) / np.timedelta64(1, "s")
    return None
