"""How soon the light commands answer, and how long a set of URMP's size and format takes to prepare.

    python workflows/benchmarks/command_speed.py FOLDER

FOLDER gets 2.4 GB of generated stems in URMP's layout, which later runs reuse and the `paper` study can train on.
"""

import argparse
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import yaml
from timing import in_turn, machine, print_header, print_row, run, seconds

from ppo.shipped import MANIFESTS

RATE_HZ, WINDOWS = 48_000, 16_478
READ_ALL = "import pathlib, soundfile, sys\nfor f in pathlib.Path(sys.argv[1]).rglob('*.wav'): soundfile.read(f)"


def write_stems(folder: Path) -> None:
    names = [file["path"] for file in yaml.safe_load((MANIFESTS / "urmp.yaml").read_bytes())["files"]]
    random = np.random.default_rng(0)
    for name, share in zip(names, np.array_split(np.arange(WINDOWS), len(names)), strict=True):
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            second = np.sin(2 * np.pi * random.integers(60, 900) * np.arange(RATE_HZ) / RATE_HZ) / 4
            soundfile.write(path, np.outer(random.random(len(share)), second).ravel(), RATE_HZ, "PCM_24")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    stems, out = options.folder / "stems", options.folder / "prepared"
    write_stems(stems)

    def python(*arguments: object) -> float:
        return seconds(lambda: run(sys.executable, *arguments))

    def prepare(study: str) -> float:
        shutil.rmtree(out, ignore_errors=True)
        return python("-m", "ppo", "prepare", study, "--data", stems, "-o", out)

    comparisons = [
        {
            "soundfile reads the stems": partial(python, "-c", READ_ALL, stems),
            "ppo prepare smoke": partial(prepare, "smoke"),
            "ppo prepare paper": partial(prepare, "paper"),
        },
        {
            "import torch": partial(python, "-c", "import torch"),
            "ppo --help": partial(python, "-m", "ppo", "--help"),
            "ppo status": partial(python, "-m", "ppo", "status", out),
        },
    ]
    print(machine(), end="\n\n")
    print_header(["work", "seconds", "of the peer's time"])
    for contenders in comparisons:
        medians = in_turn(contenders, options.repeats)
        for name, taken in medians.items():
            print_row([name, taken, taken / next(iter(medians.values()))])


if __name__ == "__main__":
    main()
