"""Small generated data sets for tests."""

import numpy as np

from ppo.data.dataset import Dataset
from ppo.data.prepare import prepare_run
from ppo.data.sources import Recording
from ppo.study import parse_study


def tones(count=6, length=4096, rate_hz=1000.0, seed=0):
    """Recordings of two steady tones each, at a pitch of their own."""
    random, time = np.random.default_rng(seed), np.arange(length)
    pitches = random.uniform(0.02, 0.2, count)
    return [
        Recording(np.sin(2 * np.pi * f * time + f * 99) + np.sin(4 * np.pi * f * time) / 2, f"r{i}", f"g{i}", rate_hz)
        for i, f in enumerate(pitches)
    ]


def prepared(folder, recordings=None, **settings):
    """A run folder and its data set."""
    study = parse_study({"noises": "outliers", "data": {"window": 64}, "baselines": False} | settings)
    run = prepare_run(study, tones() if recordings is None else recordings, folder)
    return run, Dataset(run.dataset)
