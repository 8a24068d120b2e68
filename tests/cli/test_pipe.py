"""`ppo denoise - -o -`"""

import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ppo import live_hum, load
from ppo.io import ReadOptions
from ppo.io.pipes import RawPipe, TextPipe
from tests.cli.test_denoise import assert_refused
from tests.signals import heartbeats, white

SIGNAL = np.round(heartbeats(2) + 0.1 * white((2, 720)), 4)
COMMAND = [sys.executable, "-m", "ppo", "denoise", "-", "-o", "-"]


def through(open_pipe, data, seed, live):
    """The bytes come in pieces of any size."""
    edges = np.sort(np.random.default_rng(seed).choice(np.arange(1, len(data)), 60, replace=False))
    pieces = (data[start:stop] for start, stop in zip([0, *edges], [*edges, None], strict=True))
    pipe = open_pipe(lambda: next(pieces, b""))
    return pipe.header + b"".join(pipe.spelled(live.push(block)) for block in pipe.blocks()) + pipe.spelled(
        live.flush()
    ), pipe


@pytest.mark.parametrize("seed", range(12))
def test_a_table_keeps_its_spelling_however_it_arrives(seed):
    random = np.random.default_rng(seed)
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), (" ", ".")][seed % 4]
    newline, title = random.choice(["\n", "\r\n"]), ["# Logger 3"] * int(random.integers(2))
    rows = [separator.join([f"{n / 360:.6f}", *map(str, SIGNAL[:, n]), "0"]).replace(".", decimal) for n in range(720)]
    lines = [*title, separator.join(["time", "I", "II", "marker"]), *rows[:300], "# a remark", *rows[300:]]
    data = (newline.join(lines) + newline * int(random.integers(2))).encode()
    text, pipe = through(lambda read: TextPipe(read, ReadOptions()), data, seed, load("ecg-live").live(360, axis=-1))
    result = text.decode().splitlines()
    assert pipe.rate_hz == pytest.approx(360, rel=1e-4) and not pipe.problem
    assert result.pop(len(title) + 301) == "# a remark" and result[: len(title) + 1] == lines[: len(title) + 1]
    cells = np.array([row.split(separator) for row in result[len(title) + 1 :]])
    assert cells[:, 0].tolist() == [row.split(separator)[0] for row in rows] and set(cells[:, 3]) == {"0"}
    assert_allclose(np.char.replace(cells[:, 1:3], ",", ".").astype(float).T, load("ecg-live")(SIGNAL, 360), atol=1e-5)


def test_a_spoilt_row_is_a_gap_that_is_kept_and_named():
    rows, signal_ = [str(value) for value in SIGNAL[0]], SIGNAL[0].copy()
    rows[200], signal_[200] = "0.1\ufffd3", np.nan
    live = load("ecg-live").live(360, axis=-1)
    text, pipe = through(lambda read: TextPipe(read, ReadOptions()), "\n".join(rows).encode(), 0, live)
    result = text.decode().split()
    assert result.pop(200) == rows[200] and "line 201" in pipe.problem
    assert_allclose(np.array(result, float), np.delete(load("ecg-live")(signal_, 360), 200), atol=1e-5)


@pytest.mark.parametrize("rate", [360, 500])
def test_a_rate_that_the_time_column_contradicts_gets_a_note(rate):
    pieces = iter([("time,I\n" + "".join(f"{n / 360:.6f},{SIGNAL[0, n]}\n" for n in range(720))).encode()])
    pipe = TextPipe(lambda: next(pieces, b""), ReadOptions(rate_hz=rate))
    assert pipe.rate_hz == rate and any("gives 360" in note for note in pipe.notes) == (rate != 360)


@pytest.mark.parametrize(("name", "dtype"), [("s16le", "<i2"), ("S32", "<i4"), ("f32le", "<f4"), ("f64", "<f8")])
def test_raw_samples_come_back_in_their_format(name, dtype):
    samples = (8000 * SIGNAL).astype(dtype)
    live = load("ecg-live").live(360, axis=-1)
    data, pipe = through(lambda read: RawPipe(read, name, 2, 360), samples.T.tobytes() + b"x", 0, live)
    assert_allclose(np.frombuffer(data, dtype).reshape(-1, 2).T, load("ecg-live")(samples, 360), atol=0.51)
    assert "middle of a sample" in pipe.problem


def test_output_comes_while_the_input_is_open_and_ctrl_c_loses_none():
    options = ["--filter", "ecg-live", "--rate", "360", "--format", "f32le"]
    with subprocess.Popen([*COMMAND, *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(SIGNAL[0].astype("<f4").tobytes())
        assert select.select([process.stdout], [], [], 120)[0]
        early = os.read(process.stdout.fileno(), 2**16)
        process.send_signal(signal.SIGINT)
        result = np.frombuffer(early + process.stdout.read(), "<f4")
    assert len(early) // 4 >= 720 - 89 and process.returncode == 130
    assert_allclose(result, load("ecg-live")(SIGNAL[0], 360), atol=1e-5)


def test_hum_is_removed_from_rows_of_text():
    noisy = SIGNAL[0] + np.sin(2 * np.pi * 50 / 360 * np.arange(720))
    text = "".join(f"{value}\n" for value in noisy)
    done = subprocess.run([*COMMAND, "--remove", "hum", "--rate", "360"], input=text, capture_output=True, text=True)
    assert done.returncode == 0 and "at 360 Hz" in done.stderr
    assert_allclose(np.array(done.stdout.split(), float), live_hum(360).push(noisy))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", [], "--latency"),
        (b"", ["--filter", "speech"], "--latency"),
        (b"", ["--remove", "hum,drift"], "only hum works live"),
        (b"", ["--remove", "hum", "--plot", "p.png"], "a pipe takes only"),
        (b"", ["--remove", "hum", "--rate", 500], "empty"),
        (b"0.5\n0.7\n" * 99, ["--remove", "hum"], "--rate"),
        (bytes(4000), ["--remove", "hum", "--rate", 500], "--format"),
        (b"RIFF" + bytes(99), ["--remove", "hum", "--rate", 500, "--format", "s16le"], "WAV file"),
        (b"", ["--remove", "hum", "--rate", 500, "--format", "mp3"], "s16le"),
        (b"", ["--remove", "hum", "--format", "s16le"], "--rate"),
        (np.random.default_rng(0).bytes(30_000), ["--remove", "hum", "--rate", 500], "not UTF-8 text"),
        (b"0.5\n0.7\n" * 99, ["--remove", "hum", "--rate", 500, "--format", "s16le"], "is text"),
        ((900 * SIGNAL).astype("<i2").tobytes(), ["--remove", "hum", "--rate", 500, "--format", "f32le"], "no sense"),
        (b"ecg:512,b:256\n" * 99, ["--remove", "hum", "--rate", 500], "labels before its numbers"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_what_cannot_go_through_a_pipe_is_refused(ppo, tmp_path, monkeypatch, data, options, message):
    (tmp_path / "input").write_bytes(data)
    monkeypatch.setattr("torch.set_num_threads", lambda count: None)
    with (tmp_path / "input").open("rb") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert_refused(ppo("denoise", "-", "-o", "-", *options), message)
