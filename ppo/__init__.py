"""Denoise 1-D signals: analyse in a basis, weight each coefficient with a neural network, synthesise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ppo.errors import PpoError

if TYPE_CHECKING:
    from ppo.blind.arrays import denoise
    from ppo.blind.live_hum import live_hum
    from ppo.data.objectives import AddedNoise, Objective, Pairs, Recorrupted
    from ppo.data.signal import Signal
    from ppo.estimator import Denoiser
    from ppo.inference.filter import Filter
    from ppo.inference.live import LiveStream
    from ppo.inference.model_file import load
    from ppo.models.base import Model, Reach, Recipe
    from ppo.models.registry import make_model
    from ppo.run import Run, run_study, submit_study
    from ppo.training.fit import fit

__all__ = [
    "AddedNoise",
    "Denoiser",
    "Filter",
    "LiveStream",
    "Model",
    "Objective",
    "Pairs",
    "PpoError",
    "Reach",
    "Recipe",
    "Recorrupted",
    "Run",
    "Signal",
    "denoise",
    "fit",
    "live_hum",
    "load",
    "make_model",
    "run_study",
    "submit_study",
]

# Imported on first use, so that `ppo --help` does not wait for torch.
_HOMES = {
    "blind.arrays": ("denoise",),
    "blind.live_hum": ("live_hum",),
    "data.objectives": ("AddedNoise", "Objective", "Pairs", "Recorrupted"),
    "data.signal": ("Signal",),
    "estimator": ("Denoiser",),
    "inference.filter": ("Filter",),
    "inference.live": ("LiveStream",),
    "inference.model_file": ("load",),
    "models.base": ("Model", "Reach", "Recipe"),
    "models.registry": ("make_model",),
    "run": ("Run", "run_study", "submit_study"),
    "training.fit": ("fit",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"ppo.{module}"), name)
    raise AttributeError(f"module 'ppo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
