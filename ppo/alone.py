"""Learn to denoise a file from that file alone."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ppo.data.noise_floor import floor_spectrum
from ppo.data.sources import Recording
from ppo.errors import PpoError
from ppo.inference.excerpts import excerpts
from ppo.inference.filter import Filter
from ppo.io import SignalInfo, Source
from ppo.models.classical import Gain
from ppo.runs.records import TrialRecord
from ppo.study import parse_study
from ppo.training.in_memory import learn, minutes_for

SHORTEST = 256
ALIKE_DB = 3.0
FEW_SETTINGS = ("gain", "butterworth", "subtraction", "shrinkage")
"""Filters with too few settings to learn the noise by heart."""
FEWEST_FOR_A_NETWORK = 2**17


class Learnt(NamedTuple):
    filters: list[Filter]
    """One for each channel."""
    deviations: dict[int, float]
    """Of the excerpts. They favour loud pieces, and a filter must meet the noise at the scale it learnt it at."""
    notes: list[str]


def learn_alone(
    source: Source,
    *,
    minutes: float | None = None,
    noise_clip: Path | None = None,
    seed: int = 0,
    on_progress: Callable[[float], object] = lambda share: None,
) -> Learnt:
    """Channels that are about as noisy share a filter."""
    info, varying = source.info, excerpts(source)
    rows = {channel: row for channel, row in varying.items() if len(row) >= SHORTEST}
    if varying and not rows:
        raise PpoError(
            f"{info.path} has {max(map(len, varying.values()))} samples, and learning from it alone needs {SHORTEST}: "
            "train on similar recordings with `ppo train`, then pass --filter"
        )
    notes = [
        f"{name}: constant or nearly empty, so left as it is" for i, name in enumerate(info.channels) if i not in rows
    ]
    if minutes is None:
        minutes = minutes_for(sum(map(len, rows.values())))
    filters, done = [Filter(Gain())] * len(info.channels), 0.0
    for channels in _alike({channel: _noise_db(row) for channel, row in rows.items()}):
        share = len(channels) / len(rows)

        def watch(record: TrialRecord, done: float = done, share: float = share) -> None:
            on_progress(done + share * record.progress * record.trial.model.learns)

        named = {f"{channel} [{info.channels[channel]}]": rows[channel] for channel in channels}
        learnt = _learn(named, info, share * minutes, noise_clip, seed, watch)
        for channel in channels:
            filters[channel] = learnt
        names = ", ".join(info.channels[channel] for channel in sorted(channels))
        notes.append(f"{names}: the best filter was `{learnt.provenance['trial']['model']['name']}`")
        done += share
    return Learnt(filters, {channel: float(row.std(dtype=np.float64)) for channel, row in rows.items()}, notes)


def _noise_db(row: np.ndarray) -> float:
    """The noise's share of the variance."""
    centred = row - row.mean(dtype=np.float64)
    return 10 * math.log10(floor_spectrum(centred / centred.std()).mean() + 1e-9)


def _alike(levels_db: dict[int, float]) -> list[list[int]]:
    """Group channels by their noise: a filter for a noisy one would harm a clean one.

    >>> _alike({0: -10.0, 1: -40.0, 2: -11.0})
    [[1], [2, 0]]
    """
    groups: list[list[int]] = []
    for channel in sorted(levels_db, key=levels_db.__getitem__):
        if not groups or levels_db[channel] > levels_db[groups[-1][0]] + ALIKE_DB:
            groups.append([])
        groups[-1].append(channel)
    return groups


def _learn(
    rows: dict[str, np.ndarray],
    info: SignalInfo,
    minutes: float,
    noise_clip: Path | None,
    seed: int,
    on_record: Callable[[TrialRecord], None],
) -> Filter:
    # The filter is for this very recording, so training and validation each get all of it, as copies that are noised
    # apart. Split by time, a lone transient would be missing from one of them, and the filter would remove it.
    samples = sum(map(len, rows.values()))
    copies = max(2**15 // samples, 5)
    recordings = [
        Recording(row, name, f"copy {copy}", info.rate_hz) for copy in range(copies) for name, row in rows.items()
    ]
    study = {
        "name": "alone",
        "seed": seed,
        # Short windows, since what is left after the last whole one is not used.
        "data": {"window": min(max(min(map(len, rows.values())) // 64, 16), 2048)},
        "noises": [{"kind": "noisy-only", "path": noise_clip}],
        "models": [*FEW_SETTINGS, "fast"] if samples >= FEWEST_FOR_A_NETWORK else FEW_SETTINGS,
        "baselines": False,
        "training": {"minutes": minutes},
    }
    return learn(recordings, parse_study(study), on_record)
