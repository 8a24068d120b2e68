"""A model within a Lightning checkpoint. Lightning itself is not imported here: a classical filter needs none."""

import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ppo.atomic import atomic
from ppo.inference.model_file import read
from ppo.models.base import Model
from ppo.models.migrations import config_from_v1
from ppo.models.normalisation import normalisation_from
from ppo.models.registry import entry_of, model_class


def hyperparameters_of(model: Model) -> dict[str, Any]:
    """Plain values that `model_from` rebuilds it with, so that a checkpoint loads under `weights_only=True`."""
    config, normalisation = model.config.model_dump(mode="json"), model.normalisation.state()
    return {"architecture": entry_of(model).architecture, "config": config, "normalisation": normalisation}


def model_from(architecture: str, config: dict[str, Any], normalisation: dict[str, Any] | None = None) -> Model:
    """Without its weights. A checkpoint of format version 1 has no normalisation."""
    model = model_class(architecture)(**(config if normalisation else config_from_v1(config)))
    if normalisation:
        model.normalisation = normalisation_from(normalisation)
    return model


def model_in_checkpoint(path: Path, plugins: Sequence[str] = ()) -> Model | None:
    """Without its weights, which Lightning restores. None if the file is damaged. `plugins` are where they are now."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch checks none of the archive's checksums itself
                return None
        stored = torch.load(path, "cpu", weights_only=True, mmap=True)["hyper_parameters"]
    except (zipfile.BadZipFile, RuntimeError, KeyError):
        return None
    moved = {Path(plugin).name: plugin for plugin in plugins}

    def located(value: Any) -> Any:
        return moved.get(Path(value).name, value) if isinstance(value, str) else value

    config = {key: located(value) for key, value in stored["config"].items()}
    return model_from(located(stored["architecture"]), config, stored.get("normalisation"))


def write_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    """Under a temporary name, so that a full disk spares the last one."""
    with atomic(path) as partial, partial.open("wb") as file:
        try:
            torch.save(checkpoint, file)
        except RuntimeError as error:  # torch's writer hides a full disk behind an error of its own
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def export_checkpoint(model_file: Path, out: Path) -> None:
    """For `ppo.training.module.Denoising.load_from_checkpoint`."""
    stored, weights = read(model_file)
    checkpoint = {
        "pytorch-lightning_version": version("pytorch-lightning"),
        "hyper_parameters": {name: stored[name] for name in ("architecture", "config", "normalisation", "rate_hz")},
        "state_dict": weights,
        "optimizer_states": [],  # `Trainer.fit(ckpt_path=...)` then begins with a new optimiser.
        "lr_schedulers": [],
    }
    write_checkpoint(checkpoint, out)
