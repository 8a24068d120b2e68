"""Rates, lengths and headers as instruments and encoders write them."""

import io
import struct

import h5py
import numpy as np
import obspy
import pytest
import soundfile
from scipy.io import loadmat, savemat

from ppo.io import find_signals, open_parts, write_like, write_signal
from tests.io.files import noise, opened, rewritten, table

INDEX = np.arange(6000)


def stamped(stamps, title=""):
    return (
        title
        + "x,timestamp\n"
        + "".join(f"{v:.3f},{1.6e9 + t:.6f}\n" for v, t in zip(noise(6000), stamps, strict=True))
    )


def test_packets_take_the_stated_or_the_given_rate_and_have_no_jumps(tmp_path):
    packets = (INDEX // 120 + 1) * 0.48 + INDEX % 120 * 1e-4
    for title, given, rate_hz in (("Sample rate: 250 Hz\n", None, 250), ("", 250, 250), ("", None, None)):
        info = table(tmp_path, stamped(packets, title), rate_hz=given).info
        assert (info.rate_hz, info.breaks) == (rate_hz, ())
    assert len(table(tmp_path, stamped(packets), rate_hz=10_000).info.breaks) == 49  # They are captures after all.


def test_a_clock_that_is_read_late_makes_no_jump_and_a_dropout_does(tmp_path):
    stamps = INDEX / 100 + np.where(INDEX % 97 == 5, 0.008, 0) + (INDEX >= 3000)
    info = table(tmp_path, stamped(stamps)).info
    assert (info.rate_hz, info.breaks) == (100, (3000,))


@pytest.mark.parametrize(
    ("head", "rate_hz", "channels"),
    [
        ("# Sampling Rate (Hz):= 1000.00\n", 1000, ("column 1", "column 2")),
        ("Sampling frequency [kHz]: 2.5\nflow,p\nml/min,atm\n", 2500, ("flow", "p")),
        ("%OpenBCI Raw EEG Data\n%Sample Rate = 250.0 Hz\n", 250, ("EXG Channel 0",)),
    ],
)
def test_headers(tmp_path, head, rate_hz, channels):
    info = table(tmp_path, head + "".join(f"{a:.3f},{b:.3f}\n" for a, b in noise(99, 2))).info
    assert (info.rate_hz, info.channels) == (rate_hz, channels)


@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_that_states_no_length_is_read_whole_and_keeps_its_tag(tmp_path, loud_first):
    parts = [0.2 * noise(8000 if loud_first else 99_000), np.zeros(99_000 if loud_first else 8000)]
    soundfile.write(
        path := tmp_path / "a.mp3",
        np.concatenate(parts[:: 1 if loud_first else -1]),
        44_100,
        bitrate_mode="VARIABLE",
        compression_level=0.1,
    )
    content, tag = path.read_bytes(), b"ID3\3\0\0\0\0\0\x0eTXXX\0\0\0\4\0\0\0a\0b"
    path.write_bytes(tag + content[content.index(b"\xff\xfb", 100) :])
    assert 107_000 <= opened(path).read().shape[1] < 110_000
    assert rewritten(opened(path))[0].read_bytes().startswith(tag)


def test_a_flac_of_unknown_length_is_read_whole(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", 0.1 * noise(9000), 8000)
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)
    path.write_bytes(content)
    assert opened(path).read().shape == (1, 9000)


@pytest.mark.parametrize("container", ["WAVEX", "RF64"])
def test_speakers_and_chunks_outlive_a_wider_sample_type_and_a_conversion_names_them(tmp_path, container):
    soundfile.write(path := tmp_path / "a.wav", 0.1 * noise(999, 4), 8000, format=container)
    content = bytearray(path.read_bytes()) + b"bext\3\0\0\0abc\0"
    struct.pack_into("<I", content, content.index(b"fmt ") + 28, 0x107)
    path.write_bytes(content)
    new, _ = rewritten(opened(path), lambda x: 99 * x)
    written = new.read_bytes()
    assert struct.unpack_from("<I", written, written.index(b"fmt ") + 28) == (0x107,) and written.endswith(b"abc\0")
    np.testing.assert_array_equal(soundfile.read(new)[0].T, 99 * opened(path).read())
    assert "not carried over: bext" in rewritten(opened(path), suffix=".flac")[1][0]


def test_overlapping_traces_keep_their_own_samples(tmp_path):
    traces = [obspy.Trace(np.rint(99 * noise(300, seed=s)).astype("i4"), {"starttime": s}) for s in (0, 200, 600)]
    obspy.Stream(traces).write(tmp_path / "a.mseed", "MSEED")
    for old, new in zip(traces, obspy.read(rewritten(opened(tmp_path / "a.mseed"), np.negative)[0]), strict=True):
        np.testing.assert_array_equal(new.data, -old.data)


def test_a_matlab_object_is_copied_beside_the_signal_and_inside_its_struct(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    savemat(marker := io.BytesIO(), {"q": np.uint32([[7]])})
    inner = marker.getvalue()[128:]

    def datetime(name):
        texts = b"".join(element(1, text) for text in (name, b"MCOS", b"datetime"))
        return element(14, element(6, struct.pack("<II", 17, 0)) + texts + inner)

    savemat(plain := io.BytesIO(), {"s": {"x": noise(99), "when": np.uint32([[7]])}})
    header, body = plain.getvalue()[:128], plain.getvalue()[136:]
    (path := tmp_path / "a.mat").write_bytes(header + datetime(b"t0") + element(14, body[:-56] + datetime(b"")))
    new, _ = rewritten(opened(path), np.negative)
    assert datetime(b"t0") in new.read_bytes() and new.read_bytes().endswith(datetime(b""))
    np.testing.assert_array_equal(loadmat(new, simplify_cells=True)["s"]["x"], -noise(99))


def test_an_hdf5_file_that_the_caller_has_open(tmp_path):
    write_signal(tmp_path / "a.h5", noise(99), 100)
    with h5py.File(tmp_path / "a.h5"):
        assert opened(tmp_path / "a.h5").read().shape == (1, 99)


def test_checksums_and_a_list_of_people_beside_recordings_are_no_signals(tmp_path):
    write_signal(tmp_path / "a.wav", noise(99) / 9, 100)
    write_signal(tmp_path / "people.xlsx", noise(99), None)
    (tmp_path / "files.txt").write_text("0123456789abcdef0123456789012345  1.wav\n" * 9)
    assert find_signals(tmp_path) == [tmp_path / "a.wav"]


def test_a_null_signal_and_a_micro_sign_in_wfdb(tmp_path):
    path, _ = rewritten(table(tmp_path, "t_s,a (\N{MICRO SIGN}V)\n0,1\n1,5\n2,3\n"), suffix=".hea")
    lines = path.read_text().replace("out 1", "b 2").splitlines()
    (header := tmp_path / "b.hea").write_text("\n".join([*lines, "~ 0 200/mV 16 0 0 0 0 unplugged", ""]))
    (source,) = open_parts(header)
    assert source.info.units == ("uV", "mV") and np.isnan(source.read()[1]).all()
    write_like(source, tmp_path / "c.hea", [-source.read()])
    np.testing.assert_array_equal(opened(tmp_path / "c.hea").read(), -source.read())
