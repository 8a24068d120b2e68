"""Any model with any objective, scaling, basis and shape of data: train, evaluate, pull the best, and denoise."""

import csv
import random
import sys

import numpy as np
import pytest

import ppo as package
from ppo.bases import BASES
from ppo.data import dataset, frozen, module, sources
from ppo.data.prepare import prepare_run
from ppo.evaluation import recordings, scoring
from ppo.io import open_signal, write_signal
from ppo.models import registry
from ppo.study import parse_study
from ppo.training.local import train_run
from tests import own_model
from tests.signals import scores_by_calling

RATE_HZ = 500
LENGTHS = {
    "one long file": lambda draw: [draw.randint(9000, 12_000)],
    "two files": lambda draw: [draw.randint(2000, 3000) for _ in range(2)],
    "three files": lambda draw: [2100] * 3,
    "many short": lambda draw: [draw.randint(70, 200)] * 45,
    "unequal": lambda draw: [draw.choice([10, 150, 333, 1500, 4000]) for _ in range(9)] + [1500] * 3,
    "gaps": lambda draw: [draw.randint(2000, 3000) for _ in range(5)],
    "past every cap": lambda draw: [draw.randint(7000, 9000) for _ in range(4)],
}
AXES = {
    "model": [*(name for name in registry.MODELS if not name.endswith("-live")), "mixer"],  # Those fix their rate.
    "noise": [
        "white",
        "hum+pink",
        "hum",
        "impulses",
        "outliers",
        "shuffle",
        "clean",
        "recorded",
        "pairs",
        "noisy-only",
    ],
    "scaling": ["level", "level", "level", "standard", "minmax"],
    "basis": list(BASES),
    "channels": [1, 2, 3],
    "shape": list(LENGTHS),
    "split": ["groups", "groups", "groups", "windows"],
    "window": [None, None, 50, 64],
    "score": ["snr", "snr", "mse"],
    "joint": [False, False, True],
}


def cases(count):
    """Each axis is dealt from shuffled decks of its values, so that every value comes up in few cases."""
    draw = random.Random(0)
    decks = {axis: [v for _ in range(count) for v in draw.sample(values, len(values))] for axis, values in AXES.items()}
    return [{axis: deck[number] for axis, deck in decks.items()} | {"seed": number} for number in range(count)]


def write_data(folder, case):
    draw, noise = random.Random(case["seed"]), np.random.default_rng(case["seed"])
    for number, length in enumerate(LENGTHS[case["shape"]](draw)):
        phase = np.arange(length) * noise.uniform(0.05, 0.3) + noise.uniform(0, 6, (case["channels"], 1))
        clean = 1e-3 * (np.sin(phase) + 40)
        if case["shape"] == "gaps":
            clean[:, 700:720] = clean[0, 1500] = np.nan
        write_signal(folder / "clean" / f"{number}.npz", clean, RATE_HZ)
        noisy = clean + 1e-3 * (noise.normal(0, 0.4, clean.shape) + noise.normal())
        write_signal(folder / "noisy" / f"{number}.npz", noisy, RATE_HZ)
    write_signal(folder / "noise.npz", noise.normal(size=(1, 3000)).cumsum(1), RATE_HZ)


def study_of(folder, case):
    paths = {"recorded": folder / "noise.npz", "pairs": folder / "noisy"}
    is_live = case["model"] == "live"
    joint = case["joint"] or case["model"] == "mixer"
    data = {"window": case["window"], "channels": "joint"} if joint else {key: case[key] for key in ("window", "split")}
    return parse_study(
        {
            "seed": case["seed"],
            "data": data,
            "noises": {"kind": case["noise"], "path": paths.get(case["noise"])},
            "scalings": "level" if is_live else case["scaling"],
            "models": {"name": case["model"], "latency": 40 if is_live else None},
            "bases": case["basis"] if registry.MODELS[case["model"]].takes_basis else "fourier",
            "score": case["score"],
            "baselines": False,
            "training": {
                "epochs": 1,
                "batch_size": 4 if registry.MODELS[case["model"]].family == "default, fast" else 64,
            },
        }
    )


def lower_the_caps(monkeypatch):
    """Each internal limit on size, so that a small data set passes all of them."""
    monkeypatch.setattr(frozen, "MOST_SCORED", {"validation": 3000, "evaluation": 5000})
    caps = {
        sources: {"PIECE": 1},
        dataset: {"BLOCK": 2048},
        frozen: {"BLOCK": 4096},
        module: {"RESIDENT_SAMPLES": 2048, "SHARD_SAMPLES": 8192},
        scoring: {"CLEAN_SAMPLES": 700},
        recordings: {"MOST_ROWS": 1},
    }
    for home, values in caps.items():
        for name, value in values.items():
            monkeypatch.setattr(home, name, value)


@pytest.fixture(autouse=True)
def one_more_model(monkeypatch):
    """All that a new model takes: a module in the package, and a line in the table."""
    monkeypatch.setitem(sys.modules, "ppo.models.mixer", own_model)
    monkeypatch.setattr(own_model.Mixer, "__module__", "ppo.models.mixer")
    monkeypatch.setitem(registry.MODELS, "mixer", registry.Entry("mixer", "mixer:Mixer", "other"))


@pytest.mark.parametrize("case", cases(51), ids=lambda case: " ".join(map(str, case.values())))
def test_it_trains_evaluates_pulls_and_denoises(case, ppo, tmp_path, monkeypatch):
    write_data(tmp_path, case)
    if case["shape"] == "past every cap":
        lower_the_caps(monkeypatch)
    study = study_of(tmp_path, case)
    run = prepare_run(study, tmp_path / ("noisy" if case["noise"] == "noisy-only" else "clean"), tmp_path / "run")
    train_run(run)

    pulled, source, output = tmp_path / "best.safetensors", tmp_path / "noisy/0.npz", tmp_path / "out.npz"
    commands = [
        ["report" if case["seed"] % 8 == 0 else "evaluate", run.path],
        ["best", run.path, "-o", pulled, "--model", case["model"]],
        ["denoise", source, "-o", output, "--filter", pulled],
    ]
    for command in commands:
        done = ppo(*command)
        assert done.returncode == 0, done.stderr

    # Validation, evaluation, the command and a call from Python all apply the model in one and the same way.
    loaded, stored, (condition,) = package.load(pulled), dataset.Dataset(run.dataset), study.conditions
    with run.results.open() as file:
        row = next(row for row in csv.DictReader(file) if row["kind"] == case["model"])
    for split, column in (("validation", "val"), ("evaluation", "eval")):
        mse, snr_db = scores_by_calling(loaded, stored, condition, split)
        assert float(row[f"{column}_mse"]) == pytest.approx(mse, rel=5e-3, abs=1e-9)
        if figure := row["val_snr_db" if split == "validation" else "output_snr_db"]:
            assert min(float(figure), 80) == pytest.approx(min(snr_db, 80), abs=0.03)
    before, after = (open_signal(path).read() for path in (source, output))
    if case["model"] != "general":  # The command puts that one inside the steps of `ppo.denoise`.
        np.testing.assert_allclose(after, loaded(before, axis=-1), atol=1e-7, rtol=0)
    assert (np.isfinite(after) == np.isfinite(before)).all()
