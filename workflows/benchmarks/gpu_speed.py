"""The time that `speech` takes on a GPU, beside GTCRN and UL-UNAS, from an array on the host to an array on the host.

    python workflows/benchmarks/gpu_speed.py GTCRN UL_UNAS

These are checkouts of Xiaobin-Rong/gtcrn and Xiaobin-Rong/ul-unas. Needs einops.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from speech_peers import gtcrn, ul_unas
from timing import in_turn, machine, print_header, print_row, seconds

import ppo

RATE_HZ = 16_000
CASES = {"5 s": (1, 5), "64 clips of 10 s": (64, 10), "10 minutes": (1, 600)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gtcrn", type=Path)
    parser.add_argument("ul_unas", type=Path)
    parser.add_argument("--device", default="cuda")
    options, ours = parser.parse_args(), ppo.load("speech")
    methods = {
        "speech": lambda noisy: ours(torch.from_numpy(noisy).to(options.device), RATE_HZ).cpu().numpy(),
        "GTCRN": gtcrn(options.gtcrn, options.device),
        "UL-UNAS": ul_unas(options.ul_unas, options.device),
    }
    print(f"Milliseconds, as medians of five. {machine(options.device)}\n")
    print_header(["", *methods, "ratio"])
    for label, (rows, duration) in CASES.items():
        noisy = np.random.default_rng(0).normal(size=(rows, duration * RATE_HZ)).astype(np.float32)
        timers = {name: partial(seconds, partial(method, noisy)) for name, method in methods.items()}
        in_turn(timers, 1)  # The first call loads kernels and plans FFTs.
        own, *peers = (1000 * time for time in in_turn(timers, 5).values())
        print_row([label, own, *peers, min(peers) / own], ".1f")


if __name__ == "__main__":
    main()
