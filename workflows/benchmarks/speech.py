"""The shipped filter `speech` beside pretrained peers, on voices and kinds of noise that it has not seen.

    python workflows/benchmarks/speech.py PAIRS --gtcrn GTCRN --ul-unas UL_UNAS --dtln DTLN

PAIRS holds `clean/` and `noisy/`, with WAV files of the same names, such as VoiceBank-DEMAND's test set. The others are
checkouts of Xiaobin-Rong/gtcrn, Xiaobin-Rong/ul-unas and breizhn/DTLN. Needs pesq, pystoi, einops and onnxruntime.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from pesq import pesq
from pystoi import stoi
from speech_peers import Method, dtln, gtcrn, ul_unas
from timing import machine, print_header, print_row

import ppo

RATE_HZ = 16_000


def read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32")
    return soxr.resample(samples, rate, RATE_HZ)


def si_sdr_db(estimate: np.ndarray, clean: np.ndarray) -> float:
    estimate, clean = estimate - estimate.mean(), clean - clean.mean()
    target = clean * (estimate @ clean) / (clean @ clean)
    return float(10 * np.log10(np.square(target).sum() / np.square(estimate - target).sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    peers = {"GTCRN": gtcrn, "UL-UNAS": ul_unas, "DTLN": dtln}
    for name in peers:
        parser.add_argument(f"--{name.lower()}", type=Path, dest=name)
    options = parser.parse_args()
    torch.set_num_threads(1)
    files = sorted((options.pairs / "clean").glob("*.wav"))
    pairs = [(read(options.pairs / "noisy" / file.name), read(file)) for file in files]
    ours, duration = ppo.load("speech"), sum(len(noisy) for noisy, _ in pairs) / RATE_HZ
    methods: dict[str, Method] = {"noisy": lambda noisy: noisy}
    methods |= {name: peer(vars(options)[name]) for name, peer in peers.items() if vars(options)[name]}
    methods["speech"] = lambda noisy: ours(noisy, RATE_HZ)
    print(f"{len(pairs)} pairs, {duration:.0f} s. Times are shares of real time on one core. {machine()}\n")
    print_header(["", "SI-SDR", "PESQ", "STOI", "time, file by file", "time, as one recording"])
    for name, method in methods.items():
        scores, times = [], []
        for noisy, clean in pairs:
            output = method(noisy)
            scores.append([si_sdr_db(output, clean), pesq(RATE_HZ, clean, output, "wb"), stoi(clean, output, RATE_HZ)])
        for recordings in ([noisy for noisy, _ in pairs], [np.concatenate([noisy for noisy, _ in pairs])]) * 2:
            start = time.perf_counter()
            for recording in recordings:
                method(recording)
            times.append((time.perf_counter() - start) / duration)
        print_row([name, *np.mean(scores, 0).tolist(), *(f"{min(times[way::2]):.4f}" for way in (0, 1))], ".2f")
    print()
    print_header(["rate", "SI-SDR, noisy", "SI-SDR", "truth within the band"])
    for rate_hz in (8000, 16_000, 48_000):
        rows = []
        for noisy, clean in ([soxr.resample(side, RATE_HZ, rate_hz) for side in pair] for pair in pairs):
            output, error, _ = ours.with_error(noisy, rate_hz)
            rows.append([si_sdr_db(noisy, clean), si_sdr_db(output, clean), np.mean(abs(output - clean) <= error)])
        before, after, within = np.mean(rows, 0).tolist()
        print_row([rate_hz, before, after, f"{within:.1%}"], ".2f")


if __name__ == "__main__":
    main()
