"""The recordings and the noise that the ECG benchmarks share."""

from pathlib import Path

import numpy as np
import soxr

import ppo
from ppo.data.conditioning import conditioned
from ppo.io import open_signal, write_signal
from ppo.study import DataSpec

NOISES = ("bw", "em", "ma")
SEEN_MINUTES = 15
"""Of the noise records. Nothing is trained or tuned on what follows."""


def read_clean(record: Path, samples: int | None = None) -> np.ndarray:
    """(leads, time), high-passed at 0.5 Hz to take out the recording's own wander."""
    source = open_signal(record)
    signal = ppo.Signal(source.read()[None, :, :samples].astype(np.float64), source.info.rate_hz)
    return conditioned(signal, source.info.rate_hz, DataSpec(highpass_hz=0.5)).samples[0]


def unseen_noise(folder: Path, rate_hz: float) -> dict[str, np.ndarray]:
    """By kind, (channels, time)."""
    records = {kind: open_signal(folder / f"{kind}.hea").read()[:, SEEN_MINUTES * 60 * 360 :] for kind in NOISES}
    return {kind: soxr.resample(noise.T.astype(np.float64), 360, rate_hz).T for kind, noise in records.items()}


def write_seen_noise(folder: Path, parent: Path) -> Path:
    (out := parent / "seen").mkdir()  # The name seeds the draws of the noise.
    for kind in NOISES:
        write_signal(out / f"{kind}.wav", open_signal(folder / f"{kind}.hea").read()[:, : SEEN_MINUTES * 60 * 360], 360)
    return out


def excerpt_at_0_db(random: np.random.Generator, noise: np.ndarray, lead: np.ndarray) -> np.ndarray:
    start = random.integers(noise.shape[1] - len(lead))
    piece = noise[random.integers(len(noise)), start : start + len(lead)]
    return (piece - piece.mean()) / piece.std() * lead.std()


def snr_db(estimate: np.ndarray, clean: np.ndarray) -> float:
    """The mean over the leads."""
    return float(np.mean(10 * np.log10(clean.var(-1) / np.square(estimate - clean).mean(-1))))
