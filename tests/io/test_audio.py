import numpy as np
import pytest
import soundfile

from ppo.errors import PpoError
from ppo.io import find_signals, write_like, write_signal
from tests.io.files import noise, opened, rewritten


@pytest.fixture
def pcm(tmp_path):
    numbers = np.r_[-32768, 32767, 20_000, 3000 * noise(500)].astype(np.int16)
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 8000, 1, "PCM_16") as file:
        file.title = "A title"
        file.write(numbers)
    return opened(tmp_path / "a.wav")


def test_unchanged_values_give_the_same_file(pcm):
    path, notes = rewritten(pcm)
    assert (path.read_bytes(), notes) == (pcm.info.path.read_bytes(), [])


@pytest.mark.parametrize("gain", [-1, 1.5, -3, 1e-6])
def test_what_16_bits_would_clip_or_round_gets_floats(pcm, gain):
    path, notes = rewritten(pcm, lambda x: gain * x)
    assert "FLOAT" in notes[0]
    np.testing.assert_array_equal(opened(path).read(), gain * pcm.read())


def test_a_new_wav_holds_any_value(tmp_path):
    write_signal(tmp_path / "a.wav", [1.5, -3, 1e-6], 8000)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], [1.5, -3, 1e-6], rtol=1e-7)


@pytest.mark.parametrize("suffix", [".flac", ".ogg"])
@pytest.mark.parametrize("gain", [3, 1e-9, np.nan])
def test_a_format_without_room_is_refused(pcm, suffix, gain):
    with pytest.raises(PpoError, match=r"write a \.wav"):
        rewritten(pcm, lambda x: gain * x, suffix)


def test_a_rate_that_audio_would_round_is_refused(tmp_path):
    with pytest.raises(PpoError, match=r"rate of 12\.5 Hz"):
        write_signal(tmp_path / "a.wav", noise(9), 12.5)


def test_a_wav_written_to_a_pipe_has_no_length_and_is_read(pcm):
    expected, data = pcm.read(), pcm.info.path.read_bytes()
    at = data.index(b"data") + 4
    pcm.info.path.write_bytes(data[:4] + b"\xff" * 4 + data[8:at] + b"\xff" * 4 + data[at + 4 :])
    np.testing.assert_array_equal(opened(pcm.info.path).read(), expected)


@pytest.mark.parametrize("suffix", [".ogg", ".opus", ".mp3"])
def test_lossy_formats_keep_length_and_say_so(tmp_path, suffix):
    x = 0.5 * np.sin(np.arange(100_001) / 10)
    write_signal(tmp_path / f"a{suffix}", x, 48_000)
    path, notes = rewritten(opened(tmp_path / f"a{suffix}"))
    assert "lossy" in notes[0]
    assert np.std(opened(path).read()[0] - x) < (0.03 if suffix == ".opus" else 0.01)


def test_real_recordings_come_back(real_data, tmp_path):
    for file in find_signals(real_data / "audio"):
        source = opened(file)
        write_like(source, tmp_path / file.name, source.blocks())
        error = np.std(opened(tmp_path / file.name).read() - source.read())
        assert error <= (0.03 * source.read().std() if file.suffix == ".ogg" else 0)
