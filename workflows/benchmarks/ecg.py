"""The shipped filter `ecg` beside tuned classical filters and NeuroKit2, on people and noise that none has seen.

    python workflows/benchmarks/ecg.py MITDB NSTDB

The folders hold PhysioNet's MIT-BIH Arrhythmia and Noise Stress Test databases, whole. Needs neurokit2 and wfdb.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import neurokit2
import numpy as np
import soxr
import wfdb
from ecg_records import NOISES, excerpt_at_0_db, read_clean, snr_db, unseen_noise, write_seen_noise
from timing import machine, print_header, print_row
from wfdb.processing import compare_annotations

import ppo
from ppo.models.registry import BASELINES

RATE_HZ, SAMPLES = 360, 5 * 60 * 360
TEST_PEOPLE = (102, 106, 111, 115, 119, 124, 201, 202, 203, 209, 214, 220, 228, 233)
TUNING_PEOPLE = (100, 101, 103, 104, 105, 107, 112, 113, 114, 116, 117, 118, 121, 122, 200, 205, 207, 208, 210, 230)
BEATS, ECTOPIC = set("NLRBAaJSVrFejnE/fQ"), "V"
QRS, PR_SEGMENT, ST_SEGMENT = np.arange(-18, 19), np.arange(-29, -21), np.arange(32, 40)
"""In samples from a beat's mark: within 50 ms, 60 to 80 ms before, and 90 to 110 ms after."""
Method = Callable[[np.ndarray], np.ndarray]


def best_classical(mitdb: Path, nstdb: Path) -> tuple[str, ppo.Filter]:
    people = np.stack([read_clean(mitdb / f"{person}.hea", SAMPLES) for person in TUNING_PEOPLE])
    with tempfile.TemporaryDirectory() as folder:
        noise = ppo.AddedNoise("recorded", 0, path=write_seen_noise(nstdb, Path(folder)))
        tuned = {name: ppo.fit(ppo.make_model(name), ppo.Signal(people, RATE_HZ), noise) for name in BASELINES}
    return max(tuned.items(), key=lambda item: item[1].provenance["val_snr_db"])


def beats_of(record: Path) -> tuple[np.ndarray, np.ndarray]:
    """Their places, and which are ventricular ectopic beats."""
    marks = wfdb.rdann(str(record), "atr", sampfrom=RATE_HZ, sampto=SAMPLES - RATE_HZ)
    kept = np.isin(marks.symbol, list(BEATS))
    return marks.sample[kept], np.array(marks.symbol)[kept] == ECTOPIC


def clinical(estimates: np.ndarray, clean: np.ndarray, beats: list[tuple[np.ndarray, np.ndarray]]) -> list[object]:
    """On each person's first lead, pooled over the beats."""
    heights, st_errors, found = [], [], np.zeros(3)
    for estimate, truth, (places, _) in zip(estimates[:, 0], clean[:, 0], beats, strict=True):
        around, error = places[:, None], estimate - truth
        heights.append(np.ptp(estimate[around + QRS], axis=1) / np.ptp(truth[around + QRS], axis=1))
        st_errors.append(error[around + ST_SEGMENT].mean(1) - error[around + PR_SEGMENT].mean(1))
        peaks = neurokit2.ecg_findpeaks(estimate, RATE_HZ)["ECG_R_Peaks"]
        match = compare_annotations(places, peaks[(peaks > RATE_HZ) & (peaks < SAMPLES - RATE_HZ)], int(0.15 * RATE_HZ))
        found += match.tp, match.fp, match.fn
    height, ectopic = np.concatenate(heights), np.concatenate([marks for _, marks in beats])
    return [
        f"{np.median(height[~ectopic]):.0%}",
        f"{np.median(height[ectopic]):.0%}",
        f"{np.mean(height[ectopic] < 0.5):.1%}",
        round(1000 * np.abs(np.concatenate(st_errors)).mean()),
        f"{2 * found[0] / (found[0] + found.sum()):.4f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mitdb", type=Path)
    parser.add_argument("nstdb", type=Path)
    options = parser.parse_args()
    ours, (name, classical) = ppo.load("ecg"), best_classical(options.mitdb, options.nstdb)
    clean = np.stack([read_clean(options.mitdb / f"{person}.hea", SAMPLES) for person in TEST_PEOPLE])
    beats = [beats_of(options.mitdb / str(person)) for person in TEST_PEOPLE] * len(NOISES)
    random, unseen = np.random.default_rng(0), unseen_noise(options.nstdb, RATE_HZ)
    unseen["hum"] = np.sin(2 * np.pi * 50.05 / RATE_HZ * np.arange(2 * SAMPLES))[None]
    noise = np.array(
        [[[excerpt_at_0_db(random, kind, lead) for lead in one] for one in clean] for kind in unseen.values()]
    )
    methods: dict[str, Method] = {
        "noisy": lambda x: x,
        "NeuroKit2": lambda x: np.apply_along_axis(neurokit2.ecg_clean, -1, x, RATE_HZ),
        name: classical,
        "ecg": lambda x: ours(x, RATE_HZ),
    }
    print(f"{machine()}\n\nOutput SNR in dB at 0 dB, then the measures of the beats under the three recorded noises.\n")
    measures = ["QRS height", "ectopic height", "ectopic under half", "ST error, µV", "R-peak F1"]
    print_header(["", *unseen, "mean of the three", "clean input", *measures])
    truth = np.concatenate([clean] * len(NOISES))
    for label, method in methods.items():
        outputs = method(clean + noise)
        scores, recorded = [snr_db(output, clean) for output in outputs], outputs[: len(NOISES)].reshape(truth.shape)
        untouched = snr_db(method(clean), clean) if label != "noisy" else ""
        print_row([label, *scores, snr_db(recorded, truth), untouched, *clinical(recorded, truth, beats)], ".2f")
    ectopic = np.concatenate([marks for _, marks in beats[: len(TEST_PEOPLE)]])
    print(f"\n{len(ectopic):,} beats, {ectopic.sum()} of them ectopic.\n")

    minute = slice(0, 60 * RATE_HZ)
    noisy, truth = (clean + noise)[: len(NOISES), ..., minute], clean[..., minute]
    print_header(["rate, first minute", "output SNR", "truth within the band", "marked as noise alone"])
    for rate_hz in (125, 250, 360, 500, 1000):
        given, wanted = (np.apply_along_axis(soxr.resample, -1, one, RATE_HZ, rate_hz) for one in (noisy, truth))
        output, error, alone = ours.with_error(given, rate_hz)
        print_row(
            [rate_hz, snr_db(output, wanted), f"{np.mean(abs(output - wanted) <= error):.1%}", f"{alone.mean():.1%}"],
            ".2f",
        )
    print()
    print_header(
        ["noise alone", "output power, dB", "minutes with a peak over 1/4 of the QRS", "marked as noise alone"]
    )
    for kind, given in zip(unseen, noise[..., minute], strict=True):
        output, _, alone = ours.with_error(given, RATE_HZ)
        tall = abs(output).max(-1) > abs(truth).max(-1) / 4
        print_row(
            [kind, 10 * np.log10(output.var() / given.var()), f"{tall.sum()} of {tall.size}", f"{alone.mean():.1%}"],
            ".2f",
        )


if __name__ == "__main__":
    main()
