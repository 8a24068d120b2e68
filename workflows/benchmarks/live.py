"""The live filters beside their peers, on people, voices and noise that none has seen.

    python workflows/benchmarks/live.py ecg MITDB NSTDB
    python workflows/benchmarks/live.py speech PAIRS GTCRN
    python workflows/benchmarks/live.py blocks
    python workflows/benchmarks/live.py memory

The folders are those of ecg.py and speech.py, whose packages it needs too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from timing import machine, print_header, print_row, seconds

import ppo
from ppo.export.live import run_steps

RATES_HZ = {"ecg-live": 360, "speech-live": 16_000}


class TimedSession(onnxruntime.InferenceSession):
    """On one core. It keeps the time of each run."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        super().__init__(path, options)
        self.times: list[float] = []

    def run(self, outputs: None, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        start = time.perf_counter()
        results = super().run(outputs, inputs)
        self.times.append(time.perf_counter() - start)
        return results


def exported(name: str) -> TimedSession:
    with tempfile.TemporaryDirectory() as folder:
        ppo.load(name).export(path := Path(folder, "step.onnx"))
        return TimedSession(path)


def ecg(mitdb: Path, nstdb: Path) -> None:
    from ecg import RATE_HZ, SAMPLES, TEST_PEOPLE, TUNING_PEOPLE, best_classical
    from ecg_records import NOISES, excerpt_at_0_db, read_clean, snr_db, unseen_noise, write_seen_noise

    train, clean = (
        np.stack([read_clean(mitdb / f"{person}.hea", SAMPLES) for person in people])
        for people in (TUNING_PEOPLE, TEST_PEOPLE)
    )
    random, unseen = np.random.default_rng(0), unseen_noise(nstdb, RATE_HZ).values()
    noisy = clean + np.array(
        [[[excerpt_at_0_db(random, kind, lead) for lead in one] for one in clean] for kind in unseen]
    )
    print_header(["output SNR in dB", *NOISES, "mean"])

    def show(label: str, filter_: ppo.Filter) -> None:
        scores = [snr_db(output, clean) for output in filter_(noisy, RATE_HZ)]
        print_row([label, *scores, float(np.mean(scores))], ".2f")

    show(*best_classical(mitdb, nstdb))
    show("ecg-live", ppo.load("ecg-live"))
    with tempfile.TemporaryDirectory() as folder:
        seen = write_seen_noise(nstdb, Path(folder))
        for label, start in (("from new weights", None), ("by default", "auto")):
            denoiser = ppo.Denoiser(seen, 0, latency=250, rate=RATE_HZ, minutes=4.5, start=start)
            took = seconds(partial(denoiser.fit, train))
            show(f"250 ms, {label}, {took:.0f} s", denoiser.filter_)


def gtcrn_steps(session: TimedSession, noisy: np.ndarray) -> np.ndarray:
    """Its graph takes one frame of the STFT, and three caches."""
    window, padded = np.sin(np.pi * np.arange(512) / 512), np.pad(noisy, (256, 512))
    spectrum, *names = (port.name for port in session.get_inputs())
    caches, total = [np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]], np.zeros(len(padded))
    for start in range(0, len(padded) - 511, 256):
        frame = np.fft.rfft(padded[start : start + 512] * window).astype(np.complex64).view(np.float32)
        result, *caches = session.run(
            None, {spectrum: frame.reshape(1, 257, 1, 2), **dict(zip(names, caches, strict=True))}
        )
        total[start : start + 512] += np.fft.irfft(result.ravel().view(np.complex64)) * window
    return total[256 : 256 + len(noisy)]


def speech(pairs_folder: Path, gtcrn: Path) -> None:
    from pesq import pesq
    from pystoi import stoi
    from speech import RATE_HZ, read, si_sdr_db

    pairs = [
        (read(pairs_folder / "noisy" / file.name), read(file)) for file in sorted(pairs_folder.glob("clean/*.wav"))
    ]
    methods = {
        "GTCRN": (gtcrn_steps, TimedSession(gtcrn / "stream/onnx_models/gtcrn_simple.onnx")),
        "speech-live": (run_steps, exported("speech-live")),
    }
    # They take turns, so that a slow spell falls on both alike.
    outputs = [{name: run(session, noisy) for name, (run, session) in methods.items()} for noisy, _ in pairs]
    print(f"{len(pairs)} pairs.\n")
    print_header(["", "SI-SDR", "PESQ", "STOI", "ms a step of 16 ms"])
    for name in ("noisy", *methods):
        results = [(own.get(name, noisy), clean) for own, (noisy, clean) in zip(outputs, pairs, strict=True)]
        scores = [[si_sdr_db(y, x), pesq(RATE_HZ, x, y, "wb"), stoi(x, y, RATE_HZ)] for y, x in results]
        step = f"{1000 * np.mean(methods[name][1].times):.3f}" if name in methods else ""
        print_row([name, *np.mean(scores, 0).tolist(), step], ".2f")


def blocks() -> None:
    """The time for a block, as a share of its own duration."""
    print_header(["", "rate", "block", "median", "99th percentile"])

    def show(label: str, rate_hz: int, size: int, times: list[float]) -> None:
        print_row([label, rate_hz, size, *(np.quantile(times, (0.5, 0.99)) * rate_hz / size).tolist()], ".3f")

    cases = [("ecg-live", 360, 9), ("speech-live", 16_000, 256), ("speech-live", 48_000, 480), ("hum", 48_000, 480)]
    for name, rate_hz, size in cases:
        live = ppo.live_hum(rate_hz) if name == "hum" else ppo.load(name).live(rate_hz)
        signal = np.random.default_rng(0).normal(size=(2000, size)).astype(np.float32)
        show(f"{name}, push", rate_hz, size, [seconds(partial(live.push, block)) for block in signal])
        if RATES_HZ.get(name) == rate_hz:
            run_steps(session := exported(name), signal.ravel())
            show(f"{name}, ONNX", rate_hz, size, session.times)


def memory() -> None:
    """The command's peak memory on a pipe of noise."""
    print_header(["", "MB for one minute", "MB for ten hours", "share of real time"])
    for name, rate_hz in RATES_HZ.items():
        minute, peaks = np.random.default_rng(0).normal(0, 999, 60 * rate_hz).astype("<i2").tobytes(), []
        command = [sys.executable, "-m", "ppo", "denoise", "-", "-o", "-", "--format", "s16le", "--filter", name]
        for minutes in (1, 600):
            start = time.perf_counter()
            process = subprocess.Popen(
                [*command, "--rate", str(rate_hz)], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            )
            with process.stdin as pipe:
                pipe.writelines([minute] * minutes)
            peaks.append(round(os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6))
        print_row([name, *peaks, (time.perf_counter() - start) / 36_000], ".2g")


def main() -> None:
    parts: dict[str, Callable[..., None]] = {part.__name__: part for part in (ecg, speech, blocks, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folders", type=Path, nargs="*")
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(machine(), end="\n\n")
    parts[options.part](*options.folders)


if __name__ == "__main__":
    main()
