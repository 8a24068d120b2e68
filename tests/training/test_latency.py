import numpy as np
import pytest

from ppo import Denoiser, PpoError, load
from ppo.data.prepare import prepare_run
from ppo.evaluation.report import write_report
from ppo.io import write_signal
from ppo.study import parse_study
from ppo.training.local import train_run
from tests.cli.test_denoise import assert_refused
from tests.signals import heartbeats, snr_db, white

CLEAN = np.stack([heartbeats(10, seed=seed) for seed in range(10)])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, row in enumerate(CLEAN):
        write_signal(f"clean/{number}.npy", row, None)
    return tmp_path / "clean"


def test_a_denoiser_with_a_latency_learns_and_its_file_is_live(tmp_path):
    denoiser = Denoiser(snr=0, latency=100, rate=360, epochs=3, start=None).fit(CLEAN[:8])
    denoiser.save(tmp_path / "f.safetensors")
    live, noisy = load(tmp_path / "f.safetensors").live(), CLEAN[8:] + CLEAN.std() * white((2, 3600))
    assert 30 <= live.latency <= 36 and any("is live" in note for note in denoiser.notes_)
    assert snr_db(np.hstack([live.push(noisy), live.flush()]), CLEAN[8:]) > 5


@pytest.mark.parametrize(("own_offsets", "gain"), [(0, 0), (3, 1)])
def test_slow_wander_does_not_pass_as_an_offset_unless_the_signals_have_one(tmp_path, own_offsets, gain):
    """The wander has no mean over a recording, but has one over the filter's memory."""
    write_signal(tmp_path / "wander.wav", np.sin(np.arange(400_000) * (2 * np.pi / 9000)) / 2, 360)
    clean = np.stack([heartbeats(100, seed=seed) for seed in range(8)])
    clean = (clean - clean.mean(1, keepdims=True)) / clean.std() + own_offsets * white((8, 1))
    denoiser = Denoiser(tmp_path / "wander.wav", 0, latency=100, rate=360, minutes=0.01, start=None).fit(clean)
    assert denoiser.filter_.model.normalisation.offset_gain == gain


def test_a_shipped_start_is_brought_to_the_rate():
    filter_ = Denoiser(latency=250, rate=500, epochs=1, start="ecg-live").fit(CLEAN).filter_
    assert (filter_.rate_hz, filter_.latency, filter_.provenance["from"]) == (500, 119, "ecg-live")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--latency", 100], "states no sampling rate"),
        (["--latency", 1, "--rate", 360], "at least one sample"),
        (["--latency", 0, "--rate", 360], "greater than 0"),
        (["--latency", 100, "--model", "dae1"], "needs the whole recording"),
        (["--latency", 100, "--from", "ecg"], "only from a live filter"),
        (["--latency", 100, "--channels", "joint"], "each channel apart"),
        (["--model", "live"], "needs a latency"),
    ],
)
def test_what_cannot_be_live_is_refused_and_leaves_no_run(ppo, folder, options, message):
    assert_refused(ppo("train", folder, "-o", "run", "--noise", "white", "--epochs", 1, *options), message)
    assert not (folder.parent / "run" / "run.json").exists()


def test_a_start_that_waits_too_long_is_refused():
    with pytest.raises(PpoError, match=r"latency of 247\.2 ms"):
        Denoiser(latency=100, rate=360, epochs=1, start="ecg-live").fit(CLEAN)


def test_the_report_plots_the_score_against_the_latency(folder):
    models = {"name": "default", "latency": [20, 100], "width": 8, "depth": 2}
    study = {"data": {"rate_hz": 360}, "noises": "white", "models": models, "baselines": False}
    run = prepare_run(parse_study(study | {"training": {"epochs": 1}}), folder, folder.parent / "run")
    train_run(run)
    assert "Validation score against latency" in write_report(run).read_text()
    learned = [record.trial.id for record in run.trials() if record.trial.model.learns]
    assert sorted(load(run.trial(name).model).latency for name in learned) == [7, 35]


def test_a_classical_filter_is_never_kept_in_place_of_a_live_one(ppo, folder):
    options = "--noise", "hum", "--rate", 360, "--latency", 10, "--epochs", 1, "--learning-rate", 1e-6
    assert "A classical filter" in ppo("train", folder, "-o", "run", *options).stdout
    assert ppo("best", "run", "-o", "best.safetensors").returncode == 0
    assert load("run").latency == load("best.safetensors").latency == 3
