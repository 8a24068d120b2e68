import numpy as np
import pytest
import torch

from ppo import AddedNoise, Denoiser, PpoError, Signal, fit, load, make_model
from ppo.runs.folder import RunFolder
from ppo.study import parse_study
from ppo.training.start import adopted
from tests.cli.test_denoise import assert_refused
from tests.cli.test_train import write
from tests.signals import heartbeats, tones, white

BEATS = np.stack([heartbeats(12, seed=seed) for seed in range(8)])


@pytest.mark.parametrize("name", ["ecg", "speech"])
def test_a_start_does_what_its_filter_does(name):
    shipped, signal = load(name), torch.randn(2, 3000)
    assert torch.allclose(adopted(name, make_model())(signal), shipped(signal, shipped.rate_hz), atol=1e-5)


def test_validation_takes_a_shipped_filter_where_that_is_ahead(monkeypatch):
    monkeypatch.setattr("ppo.training.start._FEWEST_HEAT_STEPS", 1)
    warm, cold = (Denoiser("pink", 5, epochs=1, rate=360, start=start).fit(BEATS) for start in ("auto", None))
    assert warm.filter_.provenance["from"] == "ecg" and "started from ecg" in " ".join(warm.notes_)
    assert cold.filter_.provenance["from"] is None
    assert warm.filter_.provenance["val_snr_db"] > cold.filter_.provenance["val_snr_db"] + 3


def test_a_start_keeps_slow_signal_that_its_filter_would_remove():
    wandering = Signal((BEATS + np.sin(np.arange(BEATS.shape[1]) / 400))[:, None], 500.0)
    result = fit(load("ecg"), wandering, AddedNoise("white", 10), epochs=1)
    assert not result.model.config.detrend and result.model.normalisation.keeps_offset and result.rate_hz == 500


def test_the_command_goes_on_from_a_users_own_filter(ppo, tmp_path):
    clean = write(tmp_path / "clean", tones(8, 2048))
    first = fit(make_model("fast"), tones(8, 2048), AddedNoise("white", 5), epochs=4)
    first.save(tmp_path / "first.safetensors")
    options = ["--noise", "white", "--snr", 5, "--epochs", 1, "--from", tmp_path / "first.safetensors"]
    assert ppo("train", clean, "-o", tmp_path / "run", *options).returncode == 0
    run = RunFolder(tmp_path / "run")
    (record,) = (one for one in run.trials() if one.trial.model.learns)
    second = load(run.trial(record.trial.id).model)
    assert record.started_from == "first.safetensors" and second.model.config.stages == first.model.config.stages
    assert_refused(ppo("train", clean, "-o", tmp_path / "b", *options, "--model", "fast"), "its own architecture")
    assert_refused(ppo("train", clean, "-o", tmp_path / "c", *options[:-1], "egc"), "no such model file")
    with pytest.raises(PpoError, match="trained at 1000 Hz"):
        fit(make_model(), Signal(white((8, 1, 512)), 50.0), AddedNoise(), start=first, epochs=1)


def test_the_start_is_an_axis_of_a_study():
    study = parse_study({"noises": "white", "models": {"name": "default", "from": ["none", "ecg"]}, "baselines": False})
    labels = [(trial.model.label, trial.model.start) for trial in study.grid() if trial.model.learns]
    assert labels == [("default-from-none", "none"), ("default-from-ecg", "ecg")]
