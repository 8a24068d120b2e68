"""Small generated data sets for tests."""

import numpy as np

from ppo.data.dataset import Dataset
from ppo.data.frozen import frozen_set
from ppo.data.module import NoisyData
from ppo.data.objectives import objective_for
from ppo.data.prepare import prepare_run
from ppo.data.signal import Signal
from ppo.models.base import Recipe
from ppo.models.registry import make_model
from ppo.scores import mean_snr_db
from ppo.study import parse_study


def tone(length=4096, seed=0):
    return tones(1, length, seed=seed)[0].samples[0, 0]


def tones(count=6, length=4096, rate_hz=1000.0, seed=0):
    """Recordings of two steady tones each, at a pitch of their own."""
    random, time = np.random.default_rng(seed), np.arange(length)
    waves = [
        np.sin(2 * np.pi * f * time + f * 99) + np.sin(4 * np.pi * f * time) / 2
        for f in random.uniform(0.02, 0.2, count)
    ]
    return [Signal(wave, rate_hz, names=[f"r{i}"], groups=[f"g{i}"]) for i, wave in enumerate(waves)]


def peaks(count, length=256, seed=0):
    """Rows (count, length) of a few Gaussian peaks on a ground of zero."""
    random = np.random.default_rng(seed)
    place, width, height = (random.uniform(*ends, (3, count, 1)) for ends in ((0.1, 0.9), (0.01, 0.03), (0.5, 2)))
    return (height * np.exp(-0.5 * ((np.arange(length) / length - place) / width) ** 2)).sum(0)


def prepared(folder, recordings=None, **settings):
    """A run folder and its data set."""
    study = parse_study({"noises": "outliers", "data": {"window": 64}, "baselines": False} | settings)
    run = prepare_run(study, tones() if recordings is None else recordings, folder)
    return run, Dataset(run.dataset)


def frozen(dataset, condition, split="evaluation"):
    return list(frozen_set(dataset, objective_for(condition.noise), condition.scaling, split))


def training_data(dataset, condition, seed=0, batch_size=16, crop=None):
    model = make_model("fast")
    model.normalisation = dataset.scaler(condition.scaling) or model.normalisation
    return NoisyData(dataset, objective_for(condition.noise), model, Recipe(batch_size=batch_size, crop=crop), seed)


def scores_by_calling(filter_, dataset, condition, split="validation"):
    """The pooled MSE and the mean SNR that a user would measure, by calling the filter on each recording."""
    sums = {}
    for batch in frozen(dataset, condition, split):
        output = (filter_(batch.noisy * batch.scale + batch.center, axis=-1) - batch.center) / batch.scale
        rows = (side.flatten(0, 1).double().numpy() for side in (batch.clean, output))
        for name, clean, estimate in zip(batch.recordings, *rows, strict=True):
            sums[name] = sums.get(name, 0) + np.array([len(clean), clean @ clean, np.sum((estimate - clean) ** 2)])
    samples, energy, error = np.array(list(sums.values())).T
    return error.sum() / samples.sum(), mean_snr_db(energy, error)


def white(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def gated_tones(length):
    """Two tones that come and go."""
    time = np.arange(length)
    return 0.3 * np.sin(0.26 * time) * (np.sin(time / 970) > 0) + 0.2 * np.sin(0.41 * time) * (np.sin(time / 1800) > 0)


def snr_db(estimate, clean):
    return 10 * np.log10(np.var(clean) / (np.mean((estimate - clean) ** 2) + 1e-30))


def heartbeats(seconds, rate_hz=360, seed=0):
    """A generated ECG in millivolts: P, Q, R, S and T waves at about 72 beats a minute, without an offset."""
    time = np.arange(int(seconds * rate_hz)) / rate_hz
    beats = np.cumsum(np.random.default_rng(seed).normal(0.83, 0.03, int(seconds / 0.7) + 2)) - 0.4
    waves = (-0.17, 0.025, 0.12), (-0.025, 0.008, -0.12), (0, 0.01, 1.1), (0.028, 0.009, -0.25), (0.27, 0.05, 0.3)
    ecg = sum(height * np.exp(-0.5 * ((time[:, None] - beats - at) / width) ** 2).sum(1) for at, width, height in waves)
    return ecg - ecg.mean()
