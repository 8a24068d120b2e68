"""Channels together against channels apart: LUDB's eight independent leads, each with its own recorded noise at 0 dB.

    python workflows/benchmarks/channels.py LUDB NSTDB

People whose number ends in 1 or 6, and the noise after its first 15 minutes, are only scored on. Needs wfdb.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from ecg_records import NOISES, excerpt_at_0_db, read_clean, snr_db, unseen_noise, write_seen_noise
from timing import machine, print_header, print_row

import ppo

RATE_HZ, INDEPENDENT = 500, [0, 1, 6, 7, 8, 9, 10, 11]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ludb", type=Path)
    parser.add_argument("nstdb", type=Path)
    parser.add_argument("--minutes", type=float, default=4.2, help="of training, for each way")
    parser.add_argument("--ways", nargs="+", choices=["apart", "joint"], default=["apart", "joint"])
    options = parser.parse_args()
    train, clean = (
        np.stack([read_clean(path)[INDEPENDENT] for path in sorted(options.ludb.glob(f"*[{digits}].hea"))])
        for digits in ("02345789", "16")
    )
    random, unseen = np.random.default_rng(0), unseen_noise(options.nstdb, RATE_HZ)
    noise = np.array([[excerpt_at_0_db(random, unseen[random.choice(NOISES)], lead) for lead in one] for one in clean])
    others = [0, 1, 2, 4, 5, 6, 7]
    noisy, dead, loose = (clean + noise for _ in range(3))
    dead[:, 3], loose[:, 3] = np.nan, 10 * noise[:, 3]
    shared = clean + noise[:, :1] / clean[:, :1].std(2, keepdims=True) * clean.std(2, keepdims=True)
    print(f"Mean output SNR in dB. {machine()}\n")
    cases = ["eight leads", "seven of them", "with V2 missing", "with V2 only noise", "one noise in all"]
    print_header(["channels", "started from", *cases, "truth within the band"])
    with tempfile.TemporaryDirectory() as folder:
        seen = write_seen_noise(options.nstdb, Path(folder))
        for way in options.ways:
            f = ppo.Denoiser(seen, 0, channels=way, rate=RATE_HZ, minutes=options.minutes).fit(train).filter_
            output, error, _ = f.with_error(noisy)
            sevens = [snr_db(one[:, others], clean[:, others]) for one in (output, f(dead), f(loose))]
            within = f"{np.mean(abs(output - clean) <= error):.1%}"
            print_row(
                [way, f.provenance["from"], snr_db(output, clean), *sevens, snr_db(f(shared), clean), within], ".2f"
            )


if __name__ == "__main__":
    main()
