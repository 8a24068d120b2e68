"""Each basis, each format, and the commands that read a run: on a small input, and on ten times a usual one.

    python workflows/benchmarks/feature_speed.py [--parts bases formats runs]

Where one library call does the core of the work, it is timed beside ours on the large input. It checks nothing, and
holds the whole file in memory. The WFDB and miniSEED rows need the extras `wfdb` and `seismic`.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import edfio
import h5py
import numpy as np
import pandas as pd
import pywt
import scipy.fft
import scipy.io
import scipy.signal
import soundfile
import torch
from timing import in_turn, machine, print_header, print_row, run, seconds
from train_speed import PAPER_WINDOW, generated

from ppo.bases import BASES, Basis, make_basis
from ppo.data.prepare import prepare_run
from ppo.io import ReadOptions, open_signal, write_like, write_signal
from ppo.study import Study
from ppo.training.local import train_run

RATE_HZ = 8000.0

ROUND_TRIPS: dict[str, Callable[[np.ndarray], object]] = {
    "fourier": lambda rows: scipy.fft.irfft(scipy.fft.rfft(rows, workers=-1), workers=-1),
    "stft": lambda rows: scipy.signal.istft(scipy.signal.stft(rows, nperseg=256)[2]),
    "wavelet": lambda rows: pywt.waverec(pywt.wavedec(rows, "sym8", "periodization"), "sym8", "periodization"),
    "stationary": lambda rows: pywt.iswt(pywt.swt(rows, "sym8", 6, trim_approx=True, norm=True), "sym8", norm=True),
}


def read_hdf5(path: Path) -> object:
    with h5py.File(path) as file:
        return [array[()] for array in file.values()]


READERS: dict[str, Callable[[Path], object]] = {
    "wav": soundfile.read,
    "flac": soundfile.read,
    "ogg": soundfile.read,
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "npy": np.load,
    "npz": lambda path: dict(np.load(path)),
    "h5": read_hdf5,
    "mat": scipy.io.loadmat,
    "hea": lambda path: import_module("wfdb").rdrecord(str(path.with_suffix(""))),
    "edf": lambda path: [signal.data for signal in edfio.read_edf(path).signals],
    "bdf": lambda path: [signal.data for signal in edfio.read_bdf(path).signals],
    "xlsx": partial(pd.read_excel, engine="calamine"),
    "mseed": lambda path: import_module("obspy").read(path),
}


def medians(repeats: int, **work: Callable[[], object]) -> dict[str, float]:
    return in_turn({name: partial(seconds, one) for name, one in work.items()}, repeats)


def there_and_back(basis: Basis, rows: torch.Tensor) -> torch.Tensor:
    return basis.synthesis(basis.analysis(rows))


def bases(folder: Path, repeats: int) -> None:
    print_header(["there and back", "first use, s", "8 windows, s", "2,560 windows, s", "SciPy or PyWavelets, s"])
    rows = torch.randn(2560, PAPER_WINDOW)
    for kind in BASES:
        # PyWavelets' stationary transform takes only as many levels as halve the window evenly.
        basis = make_basis(kind, PAPER_WINDOW, **({"levels": 6} if kind == "stationary" else {}))
        work = {"small": partial(there_and_back, basis, rows[:8]), "large": partial(there_and_back, basis, rows)}
        if kind in ROUND_TRIPS:
            work["peer"] = partial(ROUND_TRIPS[kind], rows.numpy())
        first, taken = seconds(work["small"]), medians(repeats, **work)
        print_row([kind, first, taken["small"], taken["large"], taken.get("peer", "")])


def formats(folder: Path, repeats: int) -> None:
    print_header(["2 channels", "read 10,000 samples, s", "read 5 million, s", "its library, s", "write them back, s"])
    drawn, options = np.random.default_rng(0).normal(0, 0.1, (2, 5_000_000)).astype(np.float32), ReadOptions(RATE_HZ)

    def read(path: Path) -> np.ndarray:
        return open_signal(path, options).read()

    for suffix, library in READERS.items():
        values = drawn[:, :500_000] if suffix == "xlsx" else drawn  # A sheet ends at a million rows.
        small, large, out = (folder / f"{name}.{suffix}" for name in ("small", "large", "out"))
        write_signal(small, values[:, :10_000], rate_hz=RATE_HZ)
        write_signal(large, values, rate_hz=RATE_HZ)
        write = partial(write_like, open_signal(large, options), out, [0.9 * values])
        work = {"small": partial(read, small), "large": partial(read, large), "peer": partial(library, large)}
        print_row([suffix, *medians(repeats, **work, write=write).values()])


def runs(folder: Path, repeats: int) -> None:
    print_header(["run of `fast`, PPO1 and the six baselines", "evaluate, s", "report, s", "best, s"])
    # Under the paper's split every evaluation window is scored.
    settings = {"data": {"split": "windows"}, "noises": "white", "models": ["fast", "ppo1"]}
    study = Study.model_validate(settings | {"training": {"minutes": 0.02}})
    for windows in (250, 25_000):
        made = prepare_run(study, generated(windows, PAPER_WINDOW), folder / str(windows))
        train_run(made)
        options = {"evaluate": [], "report": [], "best": ["-o", folder / "best.safetensors"]}
        work = {name: partial(run, sys.executable, "-m", "ppo", name, made.path, *options[name]) for name in options}
        print_row([f"{windows:,} windows", *medians(repeats, **work).values()])


def main() -> None:
    parts = {part.__name__: part for part in (bases, formats, runs)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts:
            print()
            parts[name](Path(folder), options.repeats)


if __name__ == "__main__":
    main()
