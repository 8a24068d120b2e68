import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from ppo.errors import PpoError
from ppo.io import formats, open_signal, write_like, write_signal
from tests.io.files import noise, opened, rewritten

EXACT = [".csv", ".tsv", ".parquet", ".npy", ".npz", ".h5", ".mat", ".mseed"]
ALL = [*EXACT, ".wav", ".flac", ".hea", ".sac"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("suffix", ALL)
def test_round_trip_keeps_length_rate_channels_and_values(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    channels, length = 1 if suffix == ".sac" else rng.integers(1, 5), rng.integers(5, 3000)
    rate_hz = rng.choice([100, 44_100] if suffix in (".wav", ".flac") else [0.1, 12.5, 100, 250])
    scale = 0.1 if suffix == ".flac" else 10.0 ** rng.integers(-9, 7)
    x = scale * noise(channels, length, seed=seed)
    tolerance = {"rtol": 0, "atol": 0 if suffix in EXACT else 2e-6 * scale}
    write_signal(tmp_path / f"in{suffix}", x, rate_hz)
    source = opened(tmp_path / f"in{suffix}", rate_hz if suffix == ".npy" else None)
    assert (source.info.rate_hz, source.info.samples, source.info.breaks) == (rate_hz, length, ())
    np.testing.assert_allclose(source.read(), x, **tolerance)

    size = rng.integers(1, length)
    blocks = list(source.blocks(size))
    assert {block.shape for block in blocks[:-1]} == {(channels, size)}
    write_like(source, tmp_path / f"out{suffix}", (-block / 2 for block in blocks))
    again = opened(tmp_path / f"out{suffix}", rate_hz if suffix == ".npy" else None)
    assert (again.info.rate_hz, again.info.channels) == (rate_hz, source.info.channels)
    np.testing.assert_allclose(again.read(), -x / 2, **tolerance)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz", ".h5", ".mat", ".wav", ".hea", ".sac", ".xlsx"])
@pytest.mark.parametrize("rate_hz", [360, 44_100, 5e8])
def test_rates_come_back_exactly(tmp_path, suffix, rate_hz):
    write_signal(tmp_path / f"a{suffix}", noise(50), rate_hz)
    assert opened(tmp_path / f"a{suffix}", rate_hz=7).info.rate_hz == rate_hz


@pytest.mark.parametrize("suffix", [*EXACT, ".wav", ".hea"])
def test_a_gap_an_offset_and_unchosen_channels_survive(tmp_path, suffix):
    x = 1e6 + noise(3, 200)
    x[1, 0] = x[2, 70] = x[1, -1] = np.nan
    write_signal(tmp_path / f"a{suffix}", x, 100)
    name = opened(tmp_path / f"a{suffix}").info.channels[1]
    path, _ = rewritten(opened(tmp_path / f"a{suffix}", columns=[name.upper()]), lambda y: y + 1)
    np.testing.assert_allclose(opened(path).read(), x + np.c_[[0, 1, 0]], rtol=0, atol=1e-3)


@pytest.mark.parametrize("suffix", ALL)
@pytest.mark.parametrize("values", [[0.25], [0.0] * 101, [0.5] * 101])
def test_one_sample_zeros_and_a_constant(tmp_path, suffix, values):
    write_signal(tmp_path / f"a{suffix}", values, 100)
    path, _ = rewritten(opened(tmp_path / f"a{suffix}", 100))
    assert opened(path, 100).read().tolist() == [values]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz", ".h5", ".mat", ".hea", ".edf", ".bdf", ".xlsx"])
def test_converting_carries_names_units_and_rate(tmp_path, suffix):
    (tmp_path / "a.tsv").write_text("t\tlead I\tII\nms\tmV\tuV\n0\t1\t2\n4\t3\t5\n8\t2\t1\n")
    path, notes = rewritten(opened(tmp_path / "a.tsv"), suffix=".h5")
    info = opened(rewritten(opened(path.rename(tmp_path / "b.h5")), suffix=suffix)[0]).info
    assert (info.rate_hz, info.units) == (250, ("mV", "uV"))
    assert info.channels[0].startswith("lead I")
    assert "only the channels" in notes[0]


@pytest.mark.parametrize("suffix", [*ALL, ".ogg", ".aiff", ".edf", ".bdf", ".xlsx"])
@pytest.mark.parametrize("damage", ["empty", "garbage", "truncated"])
def test_damaged_files_get_one_line_that_names_them(tmp_path, suffix, damage):
    path = tmp_path / f"a{suffix}"
    write_signal(path, 0.1 * noise(1 if suffix == ".sac" else 3, 20_000), 8000)
    victim = path.with_suffix(".dat") if suffix == ".hea" and damage == "truncated" else path
    data = victim.read_bytes()
    half = data.index(b"\n", len(data) // 2) + 4 if suffix in (".csv", ".tsv") else len(data) // 2 + 1
    victim.write_bytes(
        {"empty": b"", "garbage": np.random.default_rng(0).bytes(5000), "truncated": data[:half]}[damage]
    )
    with pytest.raises(PpoError, match=rf"^\S*a\{suffix}\b[^\n]*$"):
        open_signal(path).read()


@pytest.mark.parametrize("suffix", ALL)
def test_a_failure_on_the_way_leaves_the_old_output(tmp_path, suffix):
    write_signal(tmp_path / f"a{suffix}", 0.1 * noise(100), 100)
    (tmp_path / f"b{suffix}").write_text("old")
    before, source = sorted(tmp_path.iterdir()), opened(tmp_path / f"a{suffix}")
    with pytest.raises(PpoError, match="100 samples long, not 60"):
        write_like(source, tmp_path / f"b{suffix}", [source.read()[:, :60]])
    with pytest.raises(PpoError, match="is the input"):
        write_like(source, source.info.path, source.blocks())
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / f"b{suffix}").read_text() == "old"


@pytest.mark.parametrize("suffix", [".wav", ".npy", ".h5", ".hea", ".parquet"])
def test_memory_does_not_grow_with_length(tmp_path, suffix):
    peaks = []
    for length in (600_000, 2_400_000):
        write_signal(tmp_path / f"a{suffix}", noise(length).astype(np.float32), 1000)
        tracemalloc.start()
        source = opened(tmp_path / f"a{suffix}")
        write_like(source, tmp_path / f"b{suffix}", source.blocks())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_refusals_name_the_way_out(tmp_path, monkeypatch):
    with pytest.raises(PpoError, match="no samples"):
        write_signal(tmp_path / "a.wav", [], 100)
    with pytest.raises(PpoError, match="put time on the last axis"):
        write_signal(tmp_path / "a.npy", noise(1000, 2), 100)
    with pytest.raises(PpoError, match=r"use \.wav, \.csv"):
        write_signal(tmp_path / "a.docx", noise(9), 100)
    with pytest.raises(PpoError, match="give --rate"):
        write_signal(tmp_path / "a.wav", noise(9), None)
    with pytest.raises(PpoError, match="positive number"):
        opened(tmp_path / "a.npy", rate_hz=float("nan"))
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    for suffix, extra in ((".hea", "wfdb"), (".sac", "seismic")):
        with pytest.raises(PpoError, match=rf"pip install '\.\[{extra}\]'"):
            write_signal(tmp_path / f"a{suffix}", noise(9), 100)


def test_libraries_load_only_with_their_format():
    code = "import sys, ppo.io; print({'torch', 'pyarrow', 'h5py', 'scipy', 'wfdb', 'soundfile'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
