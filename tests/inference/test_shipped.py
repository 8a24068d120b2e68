"""The filters `ecg` and `speech`, and the error band that every shipped filter has."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ppo import PpoError, load
from ppo.inference.guesswork import Stretches
from ppo.io import open_signal, write_signal
from ppo.shipped import FILTERS
from tests.cli.test_denoise import assert_refused
from tests.inference.filters import save_filter
from tests.signals import gated_tones, heartbeats, snr_db, white


def ecg_noise(length, rate_hz):
    time = np.arange(length) / rate_hz
    return 0.3 * np.sin(1.4 * time) + 0.1 * np.sin(2 * np.pi * 50 * time) + 0.04 * white(length)


def vowels(seconds, rate_hz):
    """Syllables of a gliding voice with three formants."""
    time = np.arange(seconds * rate_hz) / rate_hz
    pitch = 130 + 25 * np.sin(4.1 * time)
    phase, voice = 2 * np.pi * np.cumsum(pitch) / rate_hz, 0
    for order in range(1, 26):
        formants = (500 + 200 * np.sin(7 * time), 1500 + 400 * np.sin(5 * time), 2600)
        height = sum(1 / (1 + ((order * pitch - hz) / 120) ** 2) for hz in formants) + 0.3 / order
        voice = voice + height / order**0.7 * np.sin(order * phase)
    return 0.1 * voice * np.sin(9 * time).clip(0) ** 0.7


@pytest.mark.parametrize("name", FILTERS)
def test_each_is_small_and_has_a_card(ppo, name):
    assert FILTERS[name].stat().st_size <= 3_000_000 and load(name).error_band
    assert all(word in ppo("filters", name).stdout for word in (name, "Data:", "Scores:", "Fails:"))


@pytest.mark.parametrize("rate_hz", [125, 250, 360, 500, 2000])
def test_ecg_takes_any_usual_rate(rate_hz):
    clean = heartbeats(20, rate_hz)
    assert snr_db(load("ecg")(clean + ecg_noise(len(clean), rate_hz) + 40, rate_hz), clean) > 17


@pytest.mark.parametrize("rate_hz", [360, 500, 1000])
def test_ecg_removes_strong_white_noise_at_its_own_rate_and_above(rate_hz):
    clean = heartbeats(20, rate_hz)
    assert snr_db(load("ecg")(clean + 0.56 * clean.std() * white(len(clean)), rate_hz), clean) > 15


def test_ecg_is_not_upset_by_drift_a_hundred_times_the_beats():
    clean = heartbeats(60)
    assert snr_db(load("ecg")(clean + np.linspace(0, 100, len(clean)), 360), clean) > 17


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
def test_speech_takes_any_usual_rate(rate_hz):
    clean = vowels(3, rate_hz)
    assert snr_db(load("speech")(clean + clean.std() * white(len(clean)), rate_hz), clean) > 8


def test_the_band_above_a_filters_own_follows_the_gain_of_its_top(monkeypatch):
    filter_, signal = load("speech"), white(48_000 * 4)

    def first_half(noisy, part):
        return (noisy * (noisy.new_ones(noisy.shape[-1]).cumsum(0) < 32_000))[..., part]

    monkeypatch.setattr(filter_.model, "forward_part", first_half)
    result = filter_(signal, 48_000)
    assert_allclose(result[:90_000], signal[:90_000], atol=1e-3)
    assert_allclose(result[100_000:], signal.mean(), atol=1e-3)


@pytest.mark.parametrize(("name", "rate_hz"), [("ecg", 44_100), ("ecg", 10), ("speech", 360)])
def test_a_rate_far_from_a_filters_own_is_refused(ppo, tmp_path, name, rate_hz):
    write_signal(tmp_path / "in.wav", white(2000) / 9, rate_hz)
    assert_refused(
        ppo("denoise", tmp_path / "in.wav", "-o", tmp_path / "out.wav", "--filter", name), "takes rates from"
    )
    with pytest.raises(PpoError, match="must be told"):
        load(name)(white(2000))


def test_ecg_makes_no_beats_out_of_wander_or_muscle_noise(real_data):
    for kind in ("bw", "ma"):
        noise = open_signal(real_data / f"ecg/noise/{kind}.hea").read()[:, -360 * 60 :]
        output, _, alone = load("ecg").with_error(noise, 360)
        assert output.std() < 0.1 * noise.std(1).mean() and alone.mean() > 0.9


def test_hum_alone_is_marked():
    assert load("ecg").with_error(np.sin(0.873 * np.arange(7200)), 360).noise_alone.mean() > 0.9


def test_a_file_gets_its_error_band_and_its_pause_is_marked(ppo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ppo.blind.survey.BLOCK_VALUES", 5000)
    clean = heartbeats(60, 500) * (abs(np.arange(30_000) - 15_000) > 5000)
    noisy = np.stack([clean + ecg_noise(30_000, 500), np.ones(30_000)])
    noisy[0, 700:720] = np.nan
    write_signal("in.csv", noisy, 500)
    done = ppo("denoise", "in.csv", "-o", "out.csv", "--filter", "ecg", "--error", "e.csv", "--plot", "p.svg", "--json")
    ((start, stop),) = json.loads(done.stdout)["noise_alone"]["ch1"]
    assert 19.5 < start < 23 and 37 < stop < 40.5
    error, expected = open_signal("e.csv").read(), load("ecg").with_error(noisy[0], 500)
    assert_allclose(error[0], expected.error, rtol=0.05, atol=1e-4)
    assert not error[1].any() and np.isnan(error[0, 700:720]).all()
    assert all(label in (tmp_path / "p.svg").read_text() for label in ("90% error band", "noise alone"))


@pytest.mark.parametrize("level", [0.03, 0.2])
def test_the_band_without_training_holds_the_truth_and_is_narrower_than_the_noise(ppo, tmp_path, level):
    clean = np.stack([gated_tones(21_600), heartbeats(60)])
    write_signal(tmp_path / "in.npy", 1e-6 * (clean + level * white(clean.shape)) + 1e-3, None)
    assert (
        ppo("denoise", tmp_path / "in.npy", "-o", tmp_path / "out.npy", "--error", tmp_path / "e.npy").returncode == 0
    )
    output, error = (np.load(tmp_path / name) for name in ("out.npy", "e.npy"))
    assert np.mean(abs(output - 1e-3 - 1e-6 * clean) <= error) > 0.85 and np.median(error) < 0.7e-6 * level


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--remove", "hum"], "hiss alone"),
        (["--strength", 0.5], "full"),
        (["--filter", "f.safetensors"], "no estimate"),
    ],
)
def test_an_error_that_is_not_known_is_refused(ppo, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    save_filter(tmp_path / "f.safetensors")
    write_signal("in.wav", heartbeats(9) / 2, 360)
    assert_refused(ppo("denoise", "in.wav", "-o", "out.wav", "--error", "e.wav", *options), message)
    assert not (tmp_path / "out.wav").exists()


def test_stretches_do_not_depend_on_the_blocks():
    marks, stretches = np.repeat([True, False, True, False, True], [100, 50, 10, 40, 300]), Stretches()
    for block in np.split(marks, [30, 100, 155, 201]):
        stretches.add(block)
    assert stretches.spans(100.0) == [(0, 1), (2, 5)]


def test_a_drifting_row_changes_no_other():
    calm = heartbeats(10) + 0.05 * white(3600)
    together = load("ecg")(np.stack([calm, heartbeats(10, seed=1) + np.linspace(0, 50, 3600)]), 360)
    assert_allclose(together[0], load("ecg")(calm, 360), atol=1e-4)
