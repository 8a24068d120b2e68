"""The account that ends every denoising: what noise there was, what went, and what was seen but left."""

from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ppo.blind.excerpts import Excerpts
from ppo.blind.findings import Findings, Seen, findings, hum_seen
from ppo.blind.survey import Survey
from ppo.errors import listed

_BAND_EDGES = (0, 1 / 512, 1 / 128, 1 / 32, 1 / 8, 1 / 2)
"""In cycles a sample: two octaves each."""
_UNLIKE_DB, _LEAST_SHARE = 8, 0.01
_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Work:
    """What a method set out to do. A `trained` filter has only notes."""

    notes: list[str]
    asked: frozenset[str] = frozenset()
    targets: list[str] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)
    """By channel, why no broadband noise is removed."""
    trained: bool = False


@dataclass
class Account:
    """What one denoising did. `str` gives it in words, and `as_dict` as plain values.

    Long recordings are measured on evenly spaced excerpts. Shares are means over the channels.
    """

    noise: Findings
    """In the input."""
    removed: list[str]
    """The noises that were aimed at, in words."""
    removed_share: float
    """The power of the input less the output, over that of the input without its mean."""
    bands: list[dict[str, float]]
    """The same by band: `low`, `high` and `removed_share`."""
    frequency_unit: str
    unlike_channels: dict[str, float]
    """The removed share of each channel that lost far more, or far less, than the median one."""
    left: list[Seen]
    """Noises that the output still shows."""
    unchanged: dict[str, list[str]] = field(default_factory=dict)
    """By reason, the channels from which no broadband noise was removed."""
    notes: list[str] = field(default_factory=list)
    noise_alone: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """By channel, the stretches where the filter found next to no signal, if its error was estimated."""
    trained: bool = False
    """Whether the filter was a trained one, which takes no `--remove`."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        bands = ", ".join(
            f"{_rounded(band['low'])}-{_rounded(band['high'])}: {_percent(band['removed_share'])}"
            for band in self.bands
        )
        rows = [("Noise", self.noise.hiss_in_words())]
        if self.removed_share:
            rows += [
                (
                    "Removed",
                    f"{_percent(self.removed_share)} of the power"
                    + f", as {listed(self.removed)}" * bool(self.removed),
                ),
                (f"By band, in {self.frequency_unit}", bands),
            ]
        else:
            rows.append(("Removed", "nothing"))
        if self.unlike_channels:
            shares = [f"{name} lost {_percent(share)}" for name, share in self.unlike_channels.items()]
            rows.append(("Unlike the rest", listed(shares)))
        others_went = {"hiss", "a steady background"} < {"hiss", "a steady background", *self.removed}
        label = "No hiss removed" if others_went else "Kept as it was"
        rows += [(label, f"{listed(names)}: {why}") for why, names in self.unchanged.items()]
        when = " in a second run on the result, without --filter" * self.trained
        rows += [("Left", f"{seen.description}: {seen.advice}{when}") for seen in self.left]
        unit = " s" if self.frequency_unit == "Hz" else ""
        for name, spans in list(self.noise_alone.items())[:_MOST_CHANNELS]:
            rows.append(
                (f"Noise alone in {name}", listed([f"{start:.6g} to {stop:.6g}{unit}" for start, stop in spans]))
            )
        if (more := len(self.noise_alone) - _MOST_CHANNELS) > 0:
            rows.append(("Noise alone", f"also in {more} more channels, which --json lists"))
        return [f"{label}: {text}" for label, text in [*rows, *(("Note", note) for note in self.notes)]]


def account(before: Survey, after: Survey, work: Work) -> Account:
    """From surveys of the input and of the output."""
    info, found, varying = before.info, findings(before), before.varying
    edges = [edge for edge in _BAND_EDGES if not edge or edge * before.excerpts.pieces.shape[2] >= 4 or edge == 0.5]
    whole, gone = _band_powers(before.excerpts, after.excerpts, varying, edges)
    shares, rate = gone.sum(1) / whole.sum(1), info.rate_hz or 1.0
    # A band with next to nothing in it would show any change as thousands of per cent.
    by_band = (gone / np.maximum(whole, np.maximum(gone, 1e-12 * whole.sum(1, keepdims=True)))).sum(0) / max(
        len(varying), 1
    )
    unchanged: dict[str, list[str]] = {}
    reasons = (
        dict.fromkeys(set(range(len(info.channels))).difference(varying), "it is constant or empty")
        | before.not_signals
        | work.reasons
    )
    for channel, name in enumerate(info.channels):
        if why := reasons.get(channel):
            unchanged.setdefault(why, []).append(name)
    left = [seen for seen in found.seen if seen.kind not in work.asked and _remains(seen, before, after)]
    if "hum" in work.asked:  # There may be a second mains.
        left += hum_seen(after)
    return Account(
        noise=found,
        removed=work.targets,
        removed_share=float(shares.mean()) if len(shares) else 0.0,
        bands=[
            {"low": low * rate, "high": high * rate, "removed_share": float(share)}
            for (low, high), share in zip(pairwise(edges), by_band, strict=True)
        ],
        frequency_unit="Hz" if info.rate_hz else "cycles a sample",
        unlike_channels={info.channels[varying[at]]: float(shares[at]) for at in _unlike(shares)},
        left=left,
        unchanged=unchanged,
        notes=work.notes,
        trained=work.trained,
    )


def _remains(seen: Seen, before: Survey, after: Survey) -> bool:
    """A trained filter may have removed it."""
    channel = before.info.channels.index(seen.channels[0])
    first, then = before.diagnosis(channel), after.diagnosis(channel)
    if seen.kind == "hum":
        return bool(then.hum)
    powers = {
        "clicks": lambda one: one.click_share * one.variance,
        "drift": lambda one: one.drift_share(before.drift_edge) * one.variance,
        "steady": lambda one: one.steady_variance,
    }
    return powers[seen.kind](then) > powers[seen.kind](first) / 4


def _band_powers(before: Excerpts, after: Excerpts, channels: list[int], edges: list[float]) -> np.ndarray:
    """Of the input and of what was removed: (2, channels, bands). Each piece is mirrored, so that its ends join."""
    length = before.pieces.shape[2]
    starts, powers = (
        np.ceil(np.array(edges[:-1]) * 2 * length).astype(int),
        np.zeros((2, len(channels), len(edges) - 1)),
    )
    for number, channel in enumerate(channels):
        given = before.pieces[channel]
        known = np.isfinite(given)
        sides = np.where(
            known, [given - given[known].mean() if known.any() else given, given - after.pieces[channel]], 0
        )
        spectra = np.abs(np.fft.rfft(np.concatenate([sides, sides[..., ::-1]], -1))) ** 2
        spectra[..., 0] /= 2  # Every other bin stands for two.
        powers[:, number] = np.add.reduceat(spectra.sum(1), starts, axis=1)
    powers[0] += 1e-300
    return powers


def _unlike(shares: np.ndarray) -> list[int]:
    if len(shares) < 3:
        return []
    shares_db = 10 * np.log10(np.maximum(shares, _LEAST_SHARE / 10))
    typical = np.quantile(shares_db, 0.5, method="lower")
    matters = np.maximum(shares_db, typical) > 10 * np.log10(_LEAST_SHARE)
    return np.flatnonzero(matters & (np.abs(shares_db - typical) > _UNLIKE_DB)).tolist()


def _rounded(frequency: float) -> str:
    return np.format_float_positional(frequency, 3 if frequency >= 100 else 2, fractional=False, trim="-")


def _percent(share: float) -> str:
    """
    >>> [_percent(share) for share in (0.5, 0.0312, 1e-5)]
    ['50%', '3.1%', '<0.1%']
    """
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"
