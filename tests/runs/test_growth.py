"""A run grows: only what is new is trained, and longer training goes on from where it ended."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from ppo import PpoError
from ppo.data.prepare import prepare_run
from ppo.runs.folder import RunFolder
from ppo.runs.plan import queue_trials
from ppo.study import parse_study
from ppo.training.local import train_run
from tests.runs.made_up import amend
from tests.signals import tones

FIRST = {"noises": "white", "models": [{"name": "ppo", "depth": 1}], "learning_rates": 0.01, "baselines": False}


def grow(folder, epochs=2, training=None, **settings):
    """Returns the run, and the epochs that each trial did now."""
    training = {"epochs": epochs, "batch_size": 48, "device": "cpu"} | (training or {})
    study = parse_study(FIRST | {"data": {"window": 64}, "training": training} | settings)
    run, done = prepare_run(study, tones(), folder), {}
    before = {record.trial.id: record.epoch for record in run.trials()}

    def note(record):
        if record.epoch > before.get(record.trial.id, 0):
            done.setdefault(record.trial.id, set()).add(record.epoch)

    train_run(run, note)
    return run, {name: sorted(epochs) for name, epochs in done.items()}


def files(run):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in run.path.glob("trials/*/*")}


@pytest.mark.parametrize(
    ("more", "new"),
    [
        ({}, 0),
        ({"learning_rates": [0.01, 0.02]}, 1),
        ({"learning_rates": [0.02]}, 1),
        ({"seeds": [0, 1, 2]}, 2),
        ({"models": [{"name": "ppo", "depth": 1}, "dae1"]}, 1),
        ({"training": {"batch_size": [48, 24], "l2": [0, 0.01]}}, 3),
        ({"training": {"batch_size": 24}}, 1),
    ],
)
def test_only_what_is_new_is_trained_and_finished_trials_are_untouched(tmp_path, more, new):
    run, _ = grow(tmp_path)
    before = files(run)
    run, done = grow(tmp_path, **more)
    assert list(done.values()) == [[1, 2]] * new and len(run.trials()) == 2 + new
    assert before.items() <= files(run).items()


@pytest.mark.parametrize(
    "more", [{"models": [{"name": "ppo", "depth": [1, 2]}]}, {"bases": ["fourier", "stft"]}], ids=["depths", "bases"]
)
def test_a_trial_is_known_again_when_growth_changes_its_names(tmp_path, more):
    run, _ = grow(tmp_path)
    model = run.trial(run.chosen()[0].trial.id).model
    before = model.stat().st_mtime_ns
    run, done = grow(tmp_path, seeds=[0, 1], **more)
    assert len(done) == 3 and model.stat().st_mtime_ns == before
    assert sorted(map(len, run.choices())) == [1, 2, 2]


def test_longer_training_ends_as_if_it_had_been_asked_for_at_once(tmp_path):
    grow(tmp_path / "grown")
    grown, done = grow(tmp_path / "grown", epochs=5)
    straight, _ = grow(tmp_path / "straight", epochs=5)
    ((name, epochs),) = done.items()
    ours, theirs = grown.trial(name), straight.trial(name)
    assert epochs == [3, 4, 5] and ours.read().state == "finished"
    torch.testing.assert_close(load_file(ours.model), load_file(theirs.model), rtol=0, atol=0)
    assert [point.val_mse for point in ours.history()] == [point.val_mse for point in theirs.history()]


@pytest.mark.parametrize("model", ["ppo1", "fast"])
@pytest.mark.parametrize("keep", [True, False])
def test_longer_training_goes_on_with_or_without_a_checkpoint(tmp_path, model, keep):
    settings = {"models": model, "training": {"keep_checkpoints": keep, "batch_size": 8}}
    run, _ = grow(tmp_path, **settings)
    (before,) = (record for record in run.trials() if record.trial.model.learns)
    folder = run.trial(before.trial.id)
    assert folder.checkpoint.exists() == keep
    assert list(grow(tmp_path, 4, **settings)[1].values()) == [[3, 4]]
    history = folder.history()
    assert [point.epoch for point in history] == [1, 2, 3, 4] and history[2].train_loss < history[0].train_loss
    assert folder.read().rank <= before.rank and folder.read().seconds > before.seconds


def test_more_minutes_add_only_the_difference(tmp_path):
    run, first = grow(tmp_path, None, {"minutes": 0.005, "batch_size": 1})
    ((name, epochs),) = first.items()
    seconds = run.trial(name).read().seconds
    assert grow(tmp_path, None, {"minutes": seconds / 60 + 0.005, "batch_size": 1})[1][name][0] == epochs[-1] + 1
    assert run.trial(name).read().seconds >= seconds + 0.3


def test_a_kill_between_the_last_checkpoint_and_the_record_adds_no_epoch(tmp_path):
    run, done = grow(tmp_path)
    (name,) = done
    amend(run, name, state="running")
    assert not grow(tmp_path)[1] and (run.trial(name).read().state, run.trial(name).read().epoch) == ("finished", 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "other seed settings"),
        ({"noises": ["white", "pink"]}, "other noises settings"),
        ({"data": {"window": 32}}, "other data settings"),
        ({"score": "mse"}, "other score settings"),
        ({"epochs": 1}, "2 epochs, and training can only grow longer"),
    ],
)
def test_what_would_not_compare_is_refused(tmp_path, change, cause):
    run, _ = grow(tmp_path)
    before = run.record_file.read_bytes()
    with pytest.raises(PpoError, match=cause):
        grow(tmp_path, **change)
    assert run.record_file.read_bytes() == before


def test_a_run_of_version_1_grows_from_its_own_settings(tmp_path, monkeypatch):
    run = RunFolder(shutil.copytree(Path(__file__).parents[1] / "formats/v1", tmp_path / "run"))
    monkeypatch.setattr("ppo.data.prepare.fingerprint", lambda _: run.record.fingerprint)
    old, (size,) = run.trials(), run.study.training.batch_size or [None]
    assert not {trial.id for trial in queue_trials(run).left} & {one.trial.id for one in old if one.done}
    longer = run.study.training.model_copy(update={"epochs": run.study.training.epochs + 1})
    models = [run.study.models[0].model_copy(update={"batch_size": (3,), "label": "new"}), *run.study.models]
    grown = prepare_run(run.study.model_copy(update={"training": longer, "models": tuple(models)}), [], run.path)
    train_run(grown)
    for before in old:
        now = grown.trial(before.trial.id).read()
        assert now.done and now.rank <= before.rank + 0.2 * abs(before.rank)
        assert (now.epoch, now.trial.batch_size) == ((longer.epochs, size) if now.trial.model.learns else (0, None))
