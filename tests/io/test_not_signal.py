"""Stretches and columns that are not signal stay as they were, and do no harm to the rest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ppo.atomic import atomic
from ppo.io import write_signal
from tests.io.files import noise, opened, rewritten

CLEAN = np.sin(np.arange(6000) / 15)
NOISY = CLEAN + 0.2 * noise(6000)
FILTER = next(Path(__file__).parents[1].glob("formats/v1/trials/fast_*/model.safetensors"))


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".h5", ".mat", ".parquet", ".mseed", ".xlsx"])
@pytest.mark.parametrize(("fill", "offset"), [(-9999, 0), (-999.25, 50), (9.96921e36, 0), (0, 1000), (65535, 0)])
def test_a_sentinel_is_a_gap_and_is_written_back(tmp_path, suffix, fill, offset):
    x, places = offset + noise(2, 300), [0, 70, 71, 72, 299]
    x[1, places] = fill
    write_signal(tmp_path / f"a{suffix}", x, 100)
    source = opened(tmp_path / f"a{suffix}", columns=[3 if suffix in (".csv", ".parquet", ".xlsx") else 2])
    assert np.flatnonzero(np.isnan(source.read())).tolist() == places and "5 samples" in source.fills.notes()[0]
    again = opened(rewritten(source, lambda y: y + 1)[0])
    again.fills.guess = False
    x[1, ~np.isin(np.arange(300), places)] += 1
    np.testing.assert_allclose(again.read(), x, rtol=1e-13, atol=1e-14)


def test_such_a_number_among_its_like_is_a_sample(tmp_path):
    x = np.stack([np.rint(600 * noise(5000)), np.maximum(noise(5000), 0), 5.0 * (noise(5000) > 0)])
    x[0, :3] = -999
    np.save(tmp_path / "a.npy", x)
    np.testing.assert_array_equal(opened(tmp_path / "a.npy").read(), x)


@pytest.mark.parametrize("how", [("--filter", FILTER), ("--remove", "hiss,drift")], ids=["trained", "untrained"])
def test_padding_dropouts_codes_and_clocks_stay(tmp_path, ppo, how):
    x, index = NOISY.copy(), np.arange(6000)
    x[2000:2400], x[-500:] = x[2000], 0
    others = {"din": (index % 900 < 9) * (index // 900), "packet": index % 256, "uptime": index / 7 + noise(6000) / 99}
    pd.DataFrame({"x": x} | others).to_csv(tmp_path / "a.csv", index=False)
    rate = ["--rate", 1000] if how[0] == "--filter" else []
    done = ppo("denoise", tmp_path / "a.csv", "-o", tmp_path / "b.csv", *rate, *how)
    assert "event codes" in done.stdout and "like a clock" in done.stdout, done.stderr
    old, new = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    changed = old != new
    assert not changed[list(others)].any().any() and not changed.x[2000:2400].any() and not changed.x[-500:].any()
    assert changed.x[:2000].all()


def test_a_killed_runs_partial_file_goes_with_the_next(tmp_path, ppo):
    write_signal(tmp_path / "a.wav", NOISY / 4, 8000)
    left = [atomic(tmp_path / name) for name in ("b.wav", "other.wav")]
    partials = [one.__enter__() for one in left]
    for partial in partials:
        partial.touch()
    ppo("denoise", tmp_path / "a.wav", "-o", tmp_path / "b.wav")
    assert [partial.exists() for partial in partials] == [False, True]


def test_the_residual_is_zero_in_channels_that_were_left_out(tmp_path, ppo):
    pd.DataFrame({"t_s": np.arange(6000) / 100, "a": NOISY, "b": NOISY[::-1]}).to_csv(tmp_path / "a.csv", index=False)
    ppo("denoise", tmp_path / "a.csv", "-o", tmp_path / "b.csv", "--columns", "b", "--residual", tmp_path / "r.csv")
    old, new, rest = (pd.read_csv(tmp_path / f"{name}.csv", index_col=0) for name in "abr")
    pd.testing.assert_frame_equal(new + rest, old)
    assert rest.b.std() > 0.15


def test_zero_bytes_among_the_rows_are_damage(tmp_path, ppo):
    (tmp_path / "a.csv").write_bytes(b"x\n" + b"1.5\n2.5\n" * 900 + bytes(99) + b"\n3.5\n")
    assert "zero bytes" in ppo("inspect", tmp_path / "a.csv").stderr
