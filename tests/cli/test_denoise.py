import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from ppo.io import open_signal, write_signal
from tests.inference.filters import RATE_HZ, make_filter, noisy_sine, save_filter

SIGNAL = (0.2 * noisy_sine(3000, (2,))).astype(np.float32)
COMMAND = [sys.executable, "-m", "ppo", "denoise"]


@pytest.fixture
def denoise(ppo, tmp_path, monkeypatch):
    """Runs with a filter, in a folder that holds in.wav."""
    monkeypatch.chdir(tmp_path)
    save_filter(tmp_path / "model.safetensors")
    write_signal("in.wav", SIGNAL, RATE_HZ)
    return lambda *arguments: ppo("denoise", "--filter", "model.safetensors", *arguments)


def read(path):
    return open_signal(path).read()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(done, message):
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1, done.stderr


@pytest.mark.parametrize("suffix", [".wav", ".csv", ".npy", ".hea"])
def test_a_file_gives_what_the_array_gives(denoise, monkeypatch, suffix):
    monkeypatch.setattr("ppo.blind.survey.BLOCK_VALUES", 700)
    write_signal(f"a{suffix}", SIGNAL, RATE_HZ)
    done = denoise(f"a{suffix}", "-o", f"b{suffix}", "--residual", f"r{suffix}", "--rate", 360, "--strength", 0.5)
    assert done.returncode == 0, done.stderr
    assert_allclose(read(f"b{suffix}"), make_filter("wiener")(SIGNAL, strength=0.5), atol=1e-5)
    assert_allclose(read(f"b{suffix}") + read(f"r{suffix}"), SIGNAL, atol=1e-5)


@pytest.mark.parametrize("suffix", [".wav", ".ogg"])
def test_strength_zero_returns_the_input_exactly(denoise, ppo, tmp_path, suffix):
    soundfile.write(f"a{suffix}", SIGNAL.T, 8000)
    assert ppo("denoise", f"a{suffix}", "-o", f"b{suffix}", "--strength", 0).returncode == 0
    assert (tmp_path / f"a{suffix}").read_bytes() == (tmp_path / f"b{suffix}").read_bytes()
    assert denoise("in.wav", "-o", "b.npy", "--strength", 0).returncode == 0
    assert_array_equal(read("b.npy"), SIGNAL)


def test_a_table_keeps_its_other_columns_its_gaps_and_its_jumps(denoise):
    times = (np.arange(3000) + 5000 * (np.arange(3000) >= 1200)) / RATE_HZ
    table = pd.DataFrame({"time": times, "a": SIGNAL[0], "b": SIGNAL[1]})
    table.loc[77, "a"] = np.nan
    table.to_csv("a.csv", index=False)
    table.assign(a=[*table.a[:1200], *table.a[:1199:-1]]).to_csv("b.csv", index=False)
    for name in "ab":
        assert denoise(f"{name}.csv", "-o", "out/", "--columns", "a").returncode == 0
    one, other = pd.read_csv("out/a.csv"), pd.read_csv("out/b.csv")
    assert one[["time", "b"]].equals(pd.read_csv("a.csv")[["time", "b"]])
    assert np.flatnonzero(one.a.isna()).tolist() == [77]
    assert_allclose(one.a[:1200], other.a[:1200], atol=1e-5)


def test_rates(denoise):
    write_signal("slow.wav", SIGNAL, 250)
    write_signal("bare.npy", SIGNAL, None)
    assert_refused(
        denoise("slow.wav", "-o", "b.wav"), "slow.wav: the filter was trained at 360 Hz and the signal is at 250"
    )
    assert_refused(denoise("slow.wav", "-o", "b.wav", "--rate", 360), "states 250 Hz, but --rate is 360")
    assert_refused(denoise("bare.npy", "-o", "b.npy"), "states no rate: give it with --rate")
    assert "above 180 Hz is removed" in denoise("bare.npy", "-o", "b.npy", "--rate", 500, "--resample").stdout
    assert denoise("slow.wav", "-o", "b.wav", "--resample", "--plot", "b.png").returncode == 0
    assert open_signal("b.wav").info.rate_hz == 250
    assert_allclose(read("b.wav"), make_filter("wiener")(SIGNAL, rate=250, resample=True), atol=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        "in.wav -o in.wav",
        "in.wav -o .",
        "in.wav -o new/../in.wav",
        "in.wav -o hard.wav",
        "soft.wav -o in.wav",
        "in.wav -o b.wav --residual soft.wav",
        "in.wav -o b.wav --plot soft.png",
        "in.wav -o model.wav",
        "record.hea -o record.dat",
        "record.dat -o record",
        "record.hea -o b.hea --residual record.hea",
        "data -o data",
        "data -o linked",
        "data -o data/inner",
    ],
)
def test_the_input_is_never_overwritten(denoise, tmp_path, arguments):
    for name in ("record.hea", "data/a.wav", "data/inner/a.wav"):
        write_signal(name, SIGNAL, RATE_HZ)
    (tmp_path / "hard.wav").hardlink_to("in.wav")
    for link, target in {
        "soft.wav": "in.wav",
        "soft.png": "in.wav",
        "linked": "data",
        "model.wav": "model.safetensors",
    }.items():
        (tmp_path / link).symlink_to(target)
    before = contents(tmp_path)
    assert_refused(denoise(*arguments.split()), "would overwrite the input")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("none.wav -o b.wav", "no such file"),
        ("in.wav -o b.wav --residual b.wav", "written twice"),
        ("in.wav -o b.docx", "end it in .wav"),
        ("in.wav -o b.wav --plot b.wav", "must end in"),
        (". -o b.wav", "must be one too"),
        ("in.wav -o b.wav --strength 2", "between 0 and 1"),
        ("in.wav -o b.wav --minutes 1", "leave out --filter"),
        ("in.wav -o b.wav --filter in.wav", "not a model file"),
    ],
)
def test_bad_arguments_write_nothing(denoise, tmp_path, arguments, message):
    before = contents(tmp_path)
    assert_refused(denoise(*arguments.split()), message)
    assert contents(tmp_path) == before


def test_in_a_folder_one_bad_file_does_not_stop_the_rest(denoise, tmp_path):
    for name in ("data/a.wav", "data/more/z.flac"):
        write_signal(name, SIGNAL, RATE_HZ)
    (tmp_path / "data/bad.wav").write_text("not audio")
    done = denoise("data", "-o", "out", "--residual", "removed")
    assert done.returncode == 1 and "data/bad.wav" in done.stderr and "1 of 3 files failed" in done.stderr
    for folder in (tmp_path / "out", tmp_path / "removed"):
        assert sorted(contents(folder)) == [folder / "a.wav", folder / "more/z.flac"]


@pytest.mark.parametrize(("kind", "length"), [("fast", 3000), ("ppo1/standard", 300), ("dae1", 1)])
def test_plot(denoise, tmp_path, kind, length):
    save_filter(tmp_path / "model.safetensors", kind)
    write_signal(name := r"$\bad{$.wav", SIGNAL[:, :length], RATE_HZ)
    assert denoise(name, "-o", "b.wav", "--plot", "b.svg").returncode == 0
    picture = (tmp_path / "b.svg").read_text()
    assert "before" in picture and ("Weights" in picture) == (kind != "dae1")


def test_a_terminal_gets_a_progress_bar(denoise, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    write_signal("[red].wav", SIGNAL, RATE_HZ)
    shown = denoise("[red].wav", "-o", "b.wav").stderr
    assert "Denoising [red].wav" in shown and "100%" in shown


MEASURED = """
import sys
from ppo.cli import build_app
for name in sys.argv[1:]:
    build_app()(["denoise", name, "-o", "out.wav", "--filter", "model.safetensors"], standalone_mode=False)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
import ppo
ppo.load("default.safetensors")([0, 1, 0])
build_app()(["denoise", sys.argv[1], "-o", "out.wav"], standalone_mode=False)
print(*sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_and_no_heavy_library_is_imported(denoise, tmp_path):
    save_filter(tmp_path / "model.safetensors", "fast")
    save_filter(tmp_path / "default.safetensors", "default")
    for name, repeats in (("short.wav", 800), ("long.wav", 2800)):  # Both fill the queue of blocks.
        soundfile.write(name, np.tile(SIGNAL[0], repeats), int(RATE_HZ))
    done = subprocess.run([sys.executable, "-c", MEASURED, "short.wav", "long.wav"], capture_output=True, text=True)
    short_kb, long_kb = map(int, done.stderr.split())
    assert long_kb - short_kb < 20_000  # The long file alone is 24,000 as floats.
    heavy = {"ray", "pytorch_lightning", "sklearn", "h5py", "matplotlib", "pandas", "scipy", "sympy", "torch._dynamo"}
    assert not heavy & set(done.stdout.split())


def test_a_kill_while_writing_leaves_the_old_output(denoise, tmp_path):
    soundfile.write("long.wav", np.tile(SIGNAL[0], 1500), int(RATE_HZ))
    output = tmp_path / "out" / "b.flac"
    output.parent.mkdir()
    output.write_bytes(b"old")
    with subprocess.Popen([*COMMAND, "long.wav", "-o", output, "--filter", "model.safetensors"]) as process:
        while process.poll() is None and len(list(output.parent.iterdir())) == 1:
            time.sleep(0.001)
        process.kill()
    assert process.returncode < 0
    assert output.read_bytes() == b"old" or read(output).shape == (1, 4_500_000)
