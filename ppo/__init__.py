"""Denoise 1-D signals: analyse in a basis, weight each coefficient with a neural network, synthesise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ppo.errors import PpoError

if TYPE_CHECKING:
    from ppo.estimator import Denoiser
    from ppo.inference.filter import Filter
    from ppo.inference.model_file import load

__all__ = ["Denoiser", "Filter", "PpoError", "load"]

# Imported on first use, so that `ppo --help` does not wait for torch.
_HOMES = {"Denoiser": "ppo.estimator", "Filter": "ppo.inference.filter", "load": "ppo.inference.model_file"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ppo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
