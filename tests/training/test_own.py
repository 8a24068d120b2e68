"""A user's own module as a competitor."""

import shutil
from pathlib import Path

import pytest
import torch

import ppo
from ppo.runs.plan import queue_trials
from ppo.study import load_study, parse_study
from ppo.sweep.cost import Sizes
from ppo.training.trial import run_trial
from tests.runs.test_growth import grow
from tests.signals import prepared, tones

CODE = Path(__file__).parents[1] / "own_modules.py"


def learned(run):
    (record,) = (record for record in run.trials() if record.trial.model.learns)
    return record, ppo.load(run.trial(record.trial.id).model, trust_code=True)


@pytest.mark.parametrize(
    "model",
    [
        {"name": f"{CODE}:Tied", "hidden": 6, "options": {"activation": "Tanh"}},
        {"name": "ppo", "network": f"{CODE}:Tied", "options": {"hidden": 6, "activation": "Tanh"}},
    ],
    ids=["model", "network"],
)
def test_batch_normalisation_dropout_and_tied_weights_train_save_and_grow(tmp_path, model):
    count = grow(tmp_path / "count", models="gain")[0].record.data.windows["train"]
    settings = {"models": [model], "training": {"batch_size": count - 1}}  # The last batch has one window.
    grow(tmp_path / "grown", 2, **settings)
    (record, grown), (_, straight) = (
        learned(grow(tmp_path / name, 4, **settings)[0]) for name in ("grown", "straight")
    )
    layers = grown.model.network.layers
    assert layers[3].weight is layers[6].weight and layers[3].in_features == 6 and isinstance(layers[4], torch.nn.Tanh)
    torch.testing.assert_close(grown.model.state_dict(), straight.model.state_dict(), rtol=0, atol=0)
    assert Sizes(parse_study({"noises": "white"}), 64).of(record.trial.model).multiply_adds > 0
    assert grown(torch.randn(1000)).shape == (1000,)


def test_a_lightning_module_is_trained_by_its_own_step_optimiser_and_scheduler(tmp_path):
    grow(tmp_path, 1, models=f"{CODE}:Lit", learning_rates=0.02)
    run, _ = grow(tmp_path, 3, models=f"{CODE}:Lit", learning_rates=0.02)
    steps, gap = -(-run.record.data.windows["train"] // 48), 0.25
    for rate in (0.02, 0.01, 0.005):
        gap *= (1 - 2 * rate) ** steps
    assert float(learned(run)[1].model.network.gain) == pytest.approx(0.25 - gap, rel=1e-5)


@pytest.mark.parametrize("name", ["Plateau", "OneCycle", "Manual"])
def test_the_usual_lightning_habits_work_and_train_on(tmp_path, name):
    grow(tmp_path, 2, {"batch_size": 8}, models=f"{CODE}:{name}", learning_rates=[])
    record, loaded = learned(grow(tmp_path, 8, {"batch_size": 8}, models=f"{CODE}:{name}", learning_rates=[])[0])
    assert (record.state, record.epoch) == ("finished", 8)
    assert float(loaded.model.network.gain) == pytest.approx(0.25, abs=0.01)


def test_a_lightning_module_that_sets_its_own_rate_is_not_repeated_for_the_studys():
    models = ["ppo1", {"name": f"{CODE}:Lit", "lr": [0.1, 0.2, 0.3]}]
    study = {"noises": "white", "models": models, "learning_rates": [1, 2], "training": {"l2": [0, 1]}}
    labels = [trial.model.label for trial in parse_study(study).grid() if trial.model.learns]
    assert labels == ["ppo1"] * 4 + ["Lit-lr0.1", "Lit-lr0.2", "Lit-lr0.3"]
    with pytest.raises(ppo.PpoError, match="none of the study's models"):
        parse_study(study | {"models": models[1:], "training": {}})


def test_a_ppo_model_class_enters_as_it_is_and_its_file_may_move(tmp_path):
    for folder, epochs in (("here", 1), ("there", 2)):
        (tmp_path / folder).mkdir()
        code = shutil.copy(CODE.with_name("own_model.py"), tmp_path / folder)
        run, done = grow(tmp_path / "run", epochs, models=[{"name": f"{code}:Mixer", "taps": 3}])
        assert list(done.values()) == [[epochs]] and learned(run)[1].model.reach.past == 2
        shutil.rmtree(tmp_path / folder)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (f"{CODE}:Missing", "cannot load"),
        ({"name": f"{CODE}:Tied", "hiden": 3}, "unexpected keyword argument 'hiden'"),
        ("torch.nn:Identity", "has no weights to train"),
        ("builtins:object", "must give an nn.Module"),
        (f"{CODE}:Halving", r"gave the shape \(1, 1, 32\) for a signal shaped \(1, 1, 64\)"),
    ],
)
def test_a_module_that_cannot_work_is_named_before_any_training(model, cause):
    with pytest.raises(ppo.PpoError, match=cause):
        _ = Sizes(parse_study({"noises": "white", "models": [model]}), 64).most_weights


def test_the_example_u_nets_learn(tmp_path):
    models = load_study(CODE.parents[1] / "examples/unet.yaml").models[1:]
    run, _ = prepared(
        tmp_path,
        tones(80, 256),
        noises={"kind": "white", "snr_db": 0},
        models=models,
        training={"epochs": 5, "batch_size": 8},
    )
    scores = {trial.model.label: run_trial(run, trial).val_snr_db for trial in queue_trials(run).left}
    assert all(scores[label] > scores["gain"] + 1 for label in ("UNet-width8", "UNet-width16", "LitUNet")), scores
