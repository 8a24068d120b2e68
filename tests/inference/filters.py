"""A small filter of every kind, for the tests of properties that all must have."""

from functools import cache

import numpy as np
import torch

from ppo.inference.filter import Filter
from ppo.models.base import Examples
from ppo.models.normalisation import PositionScaler
from ppo.models.registry import MODELS
from ppo.study import ModelSpec, build_model

WINDOW = 128
RATE_HZ = 360.0
KINDS = [name for name in MODELS if name[-1] not in "23"]
BY_POSITION = ["ppo1/standard", "wiener/minmax"]
SETTINGS = {name: {"frame": 32, "weights": "complex"} for name in ("default", "fast")} | {"live": {"latency": 100}}


def noisy_sine(length, rows=(), seed=0):
    random = np.random.default_rng(seed)
    return np.sin(0.1 * np.arange(length)) + random.normal(0, 0.3, (*rows, length))


@cache
def make_filter(kind):
    name, _, scaling = kind.partition("/")
    torch.manual_seed(0)
    clean = torch.sin(0.1 * torch.arange(16.0 * WINDOW)).view(-1, 1, WINDOW)
    pairs = [(clean + 0.5 * torch.randn_like(clean), clean)]
    spec = ModelSpec(name=name, **SETTINGS.get(name, {}))
    rate_hz = 16_000.0 if name == "speech-live" else RATE_HZ
    model = build_model(spec, WINDOW, scaling or "level").tuned(Examples(pairs, pairs, rate_hz))
    if spec.learns:
        # An untrained network may pass everything, which would satisfy most properties trivially.
        for weights in model.parameters():
            weights.data += 0.03 * torch.randn_like(weights)
    places = torch.linspace(0, 1, WINDOW, dtype=torch.float64)
    if scaling:
        model.normalisation = PositionScaler(scaling, 0.1 * places, 1 + places)
    return Filter(model.eval().requires_grad_(False), RATE_HZ, {"epoch": 3})


def save_filter(path, kind="wiener"):
    make_filter(kind).save(path)
    return path
