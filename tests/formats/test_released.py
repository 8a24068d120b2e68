"""What a released version stored must open whole in every later one. Never remake these folders: add new ones.

Each is a run on generated tones that holds every architecture, both kinds of scaler, and a paused trial.
"""

import shutil
from pathlib import Path

import pytest

import ppo as package
from ppo.data.dataset import Dataset
from ppo.runs.folder import RunFolder
from ppo.training.scoring import mean_squared_error
from ppo.training.trial import run_trial


@pytest.fixture(params=["v1"])
def run(request, tmp_path):
    return RunFolder(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "run"))


def test_every_model_scores_on_the_data_set_what_it_scored_then(run):
    dataset, chosen = Dataset(run.dataset), run.chosen()
    assert dataset.summary == run.record.data and len(chosen) == 14
    for record in chosen:
        condition, loaded = record.trial.condition, package.load(run.trial(record.trial.id).model)
        pairs = [(rows.noisy, rows.clean) for rows in dataset.frozen(condition, "validation")]
        assert mean_squared_error(loaded.model, pairs, condition.scaling) == pytest.approx(record.val_mse, rel=1e-3)
        assert (loaded.rate_hz, loaded.scaler.kind) == (1000, condition.scaling)


def test_a_paused_trial_goes_on(run):
    (paused,) = (record for record in run.trials() if record.state == "interrupted")
    epochs = []
    assert run_trial(run, paused.trial, on_epoch=lambda record: epochs.append(record.epoch) or "continue").done
    assert epochs == [2]


def test_the_commands_read_it(ppo, run, tmp_path):
    for command in (["status", run.path], ["report", run.path], ["best", run.path, "-o", tmp_path / "m.safetensors"]):
        done = ppo(*command)
        assert done.returncode == 0, done.stderr
