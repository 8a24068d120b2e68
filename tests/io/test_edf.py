import json

import edfio
import numpy as np
import pytest

from ppo import PpoError
from ppo.io import find_signals, open_parts, write_signal
from tests.io.files import noise, opened, rewritten
from tests.io.saved import make_edf

pytestmark = pytest.mark.filterwarnings("ignore")


def test_line_noise_goes_from_64_channels_and_mne_finds_the_events(tmp_path, ppo):
    mne = pytest.importorskip("mne")
    eeg, hum = noise(64, 256 * 20).cumsum(1) / 4, 20 * np.sin(2 * np.pi * 50 / 256 * np.arange(256 * 20))
    signals = [edfio.EdfSignal(row + hum, 256, label=f"E{i}", physical_dimension="uV") for i, row in enumerate(eeg)]
    signals.append(edfio.EdfSignal(noise(20), 1, label="SpO2"))
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(3.5, None, "left")]).write(tmp_path / "a.edf")
    said = json.loads(ppo("denoise", tmp_path / "a.edf", "-o", tmp_path / "b.edf", "--remove", "hum", "--json").stdout)
    assert any("kept as it is: SpO2" in note for note in said["notes"])
    raw = mne.io.read_raw_edf(tmp_path / "b.edf", verbose="error")
    assert mne.events_from_annotations(raw, verbose="error")[0][:, 0].tolist() == [896]
    assert np.std(raw.get_data()[:64] * 1e6 - eeg) < 0.2


def test_each_rate_is_a_part_and_converting_needs_a_choice(tmp_path, ppo):
    make_edf(path := tmp_path / "a.edf", noise(2, 2000) / 2)
    assert [(p.info.channels, p.info.rate_hz, p.info.units) for p in open_parts(path)] == [
        (("a",), 200, ("uV",)),
        (("b",), 100, ("mV",)),
    ]
    assert "pick from one with --columns" in ppo("denoise", path, "-o", tmp_path / "b.csv").stderr
    assert json.loads(ppo("inspect", path, "--json").stdout)["parts"][0]["rate_hz"] == 100


@pytest.mark.parametrize("gain", [-30, 1234567])
def test_a_result_beyond_the_physical_range_widens_it(tmp_path, gain):
    make_edf(path := tmp_path / "a.edf", noise(2, 2000) / 2)
    source = opened(path, columns=["a"])
    path, notes = rewritten(source, lambda x: gain * x)
    np.testing.assert_allclose(opened(path, columns=["a"]).read(), gain * source.read(), atol=abs(gain) * 1e-4)
    assert "widened" in notes[0]


def test_an_interrupted_recording_has_jumps_and_an_unfinished_one_its_length(tmp_path):
    signal = edfio.EdfSignal(noise(500), 100, label="a")
    content = edfio.Edf([signal], annotations=[]).to_bytes().replace(b"EDF+C", b"EDF+D")
    content = content[:236] + b"-1      " + content[244:].replace(b"+4\x14", b"+8\x14").replace(b"+3\x14", b"+7\x14")
    (tmp_path / "a.edf").write_bytes(content)
    source = opened(tmp_path / "a.edf")
    assert (source.info.samples, source.info.breaks) == (500, (300,))
    assert rewritten(source)[0].read_bytes() == content


def test_a_hypnogram_is_no_recording(tmp_path):
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "W")]).write(tmp_path / "hypnogram.edf")
    write_signal(tmp_path / "psg.edf", noise(100), 100)
    assert find_signals(tmp_path) == [tmp_path / "psg.edf"]
    with pytest.raises(PpoError, match="annotations and no signal"):
        opened(tmp_path / "hypnogram.edf")


@pytest.mark.parametrize(
    ("rate_hz", "length", "padding"), [(250, 1237, 0), (360, 3600, 0), (256, 1001, 7), (0.5, 9, 0)]
)
def test_a_new_file_has_the_rate_and_says_if_it_is_padded(tmp_path, rate_hz, length, padding):
    notes = write_signal(tmp_path / "a.bdf", x := noise(2, length), rate_hz)
    source = opened(tmp_path / "a.bdf")
    assert (source.info.rate_hz, source.info.samples, len(notes)) == (rate_hz, length + padding, padding > 0)
    np.testing.assert_allclose(source.read()[:, :length], x, atol=1e-5)
