"""Lightning checkpoints: written so that a full disk spares the last one, and made from a model file on request."""

import json
from pathlib import Path
from typing import Any

import pytorch_lightning
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO
from safetensors import safe_open

from ppo.atomic import atomic


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as partial, partial.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch's writer hides a full disk behind an error of its own
                raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def export_checkpoint(model_file: Path, out: Path) -> None:
    """For `ppo.training.module.Denoising.load_from_checkpoint`. It holds the model, without the scaler."""
    with safe_open(model_file, framework="pt") as file:
        stored, names = json.loads(file.metadata()["ppo"]), file.keys()
        state = {name: file.get_tensor(name) for name in names if name.startswith("model.")}
    checkpoint = {
        "pytorch-lightning_version": pytorch_lightning.__version__,
        "hyper_parameters": {name: stored[name] for name in ("architecture", "config")},
        "state_dict": state,
    }
    AtomicCheckpoints().save_checkpoint(checkpoint, out)
