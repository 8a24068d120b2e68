"""Write the ECGs and the noise that `ecg` is trained on.

    python workflows/ecg_data.py MITDB QTDB LUDB NSTDB FOLDER

The four folders hold PhysioNet's MIT-BIH Arrhythmia, QT, Lobachevsky University and MIT-BIH Noise Stress Test
databases. FOLDER gets `ecg/` and `ecg-noise.npy`. What any benchmark here scores on is left out.
Needs the `wfdb` extra.
"""

import argparse
from pathlib import Path

import numpy as np
import soxr
from benchmarks.qt_beats import TEST_RECORDS
from general_signals import scale, unit
from noise_scenes import coloured, excerpt, hum, mixture, save, swelling, write_scenes
from numpy.random import Generator
from scipy.signal import butter, filtfilt, iirnotch, sosfiltfilt

from ppo.io import open_signal

RATE_HZ, SCENES, SCENE_LENGTH = 360, 2000, 20_480
MITDB_PEOPLE = (100, 101, 104, 105, 107, 113, 114, 116, 117, 121, 122, 200, 205, 207, 210, 212, 213, 215, 217, 221, 222)
MITDB_PEOPLE += (231, 232)
PIECE, PIECES_A_LEAD = 20 * RATE_HZ, 16
TRAINING_MINUTES, HELD_OUT_MINUTES = (0, 9), (9, 12)
Sources = dict[str, np.ndarray]


def read(record: Path) -> np.ndarray:
    source = open_signal(record)
    leads = np.nan_to_num(source.read())
    return soxr.resample((leads - leads.mean(1, keepdims=True)).T, source.info.rate_hz, RATE_HZ).T


def band(signal: np.ndarray, edge_hz: float, kind: str) -> np.ndarray:
    return sosfiltfilt(butter(2, edge_hz, kind, fs=RATE_HZ, output="sos"), signal, padtype="even", padlen=720)


def cleaned(leads: np.ndarray) -> np.ndarray:
    """Without their own wander and hum."""
    for mains_hz in (50, 60):
        leads = filtfilt(*iirnotch(mains_hz, 60, RATE_HZ), leads, method="gust")
    return band(leads, 0.5, "highpass")


def quietest_pieces(leads: np.ndarray) -> np.ndarray:
    """Of each lead, the pieces with the least muscle noise and wander. Neither measure counts ectopic beats."""
    clean, muscle, wander = (
        one[:, : leads.shape[1] // PIECE * PIECE].reshape(len(leads), -1, PIECE)
        for one in (cleaned(leads), band(leads, 40, "highpass"), band(leads, 0.3, "lowpass"))
    )
    noise = (10 * np.median(abs(muscle), 2) + wander.std(2)) / (clean.std(2) + 1e-9)
    return np.concatenate([lead[order[:PIECES_A_LEAD]] for lead, order in zip(clean, noise.argsort(1), strict=True)])


def recorded(random: Generator, length: int, channels: np.ndarray) -> np.ndarray:
    piece = excerpt(random, channels[random.integers(len(channels))], length, 1.4)
    if random.random() < 0.5:  # Mirrored, so that its ends do not meet in a jump.
        piece = coloured(random, np.r_[piece, piece[::-1]], (-0.5, 0.7), 3)[:length]
    return piece * swelling(random, length, scale(random, 0.5, 10) * RATE_HZ, random.choice([0, 0, 4]))


def strides(random: Generator, length: int, channels: np.ndarray) -> np.ndarray:
    """Motion with a rhythm, as in walking: a few recorded strokes recur, each time a little different."""
    period, total = int(scale(random, 0.4, 2.5) * RATE_HZ), np.zeros(length + 8 * RATE_HZ)
    source = band(excerpt(random, channels[random.integers(len(channels))], 16 * period, 1.5), 0.7, "highpass")
    strokes = source.reshape(8, -1) * np.hanning(2 * period) ** 2
    usual, variety, start = strokes[strokes.std(1).argmax()], random.uniform(0.2, 1), 0
    while start < length + period:
        stroke = usual + variety * random.normal(size=8) @ strokes / 3
        stroke = soxr.resample(stroke, scale(random, 0.87, 1.15), 1, "LQ")[: len(total) - start]
        total[start : start + len(stroke)] += scale(random, 0.5, 1.5) * stroke
        start += int(period * scale(random, 0.8, 1.25))
    return mixture(random, [total[period : period + length], recorded(random, length, channels)], 12)


def pops(random: Generator, length: int) -> np.ndarray:
    """An electrode's contact changes: a step that dies away."""
    total, time = np.zeros(length), np.arange(length)
    for start in random.integers(length, size=random.integers(2, 12)):
        rise, fall = scale(random, 0.5, 30), scale(random, 5, 1000)
        total[start:] += random.normal() * (np.exp(-time / (rise + fall)) - np.exp(-time / rise))[: length - start]
    return total


def generated(random: Generator, length: int, kind: str) -> np.ndarray:
    if kind == "pops":
        return pops(random, length)
    if kind == "hum":
        mains_hz = random.choice([50, 60]) * random.uniform(0.99, 1.01)
        return hum(random, length, mains_hz / RATE_HZ, random.integers(1, 4))
    gain = swelling(random, length, scale(random, 0.3, 5) * RATE_HZ, random.choice([0, 6]))
    return coloured(random, random.normal(size=length), (-2, 1), random.choice([0, 4])) * gain


KINDS = {"em": 0.3, "strides": 0.1, "ma": 0.24, "bw": 0.16, "hiss": 0.1, "hum": 0.07, "pops": 0.03}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("mitdb", "qtdb", "ludb", "nstdb", "folder"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    long = [options.mitdb / f"{person}.hea" for person in MITDB_PEOPLE]
    repeats_mitdb = set(options.qtdb.glob("sel[12]??.hea"))
    long += [
        path for path in options.qtdb.glob("sel*.hea") if path not in repeats_mitdb and path.stem not in TEST_RECORDS
    ]
    for path in long:
        save(options.folder / "ecg" / f"{path.stem}.npy", quietest_pieces(read(path)))
    for path in options.ludb.glob("*[02345789].hea"):
        save(options.folder / "ecg" / f"ludb{path.stem}.npy", cleaned(read(path)))
    noises = {name: read(options.nstdb / f"{name}.hea") for name in ("bw", "em", "ma")}

    def scene(random: Generator, length: int, trains: bool) -> np.ndarray:
        start, stop = (60 * RATE_HZ * minute for minute in (TRAINING_MINUTES if trains else HELD_OUT_MINUTES))

        def part(kind: str) -> np.ndarray:
            if kind == "strides":
                return strides(random, length, noises["em"][:, start:stop])
            if kind in noises:
                return recorded(random, length, noises[kind][:, start:stop])
            return generated(random, length, kind)

        parts = [part(kind) for kind in random.choice(list(KINDS), random.choice([1, 1, 2, 3]), p=list(KINDS.values()))]
        # The offset tells the study that a recording's own offset is noise.
        return unit(mixture(random, parts, 20)) + 2

    write_scenes(options.folder / "ecg-noise.npy", SCENES, SCENE_LENGTH, scene)


if __name__ == "__main__":
    main()
