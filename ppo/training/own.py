"""Follow a user's own LightningModule, which Lightning trains by that module's own step and optimisers."""

from collections.abc import Mapping
from typing import Any, cast

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities.parsing import lightning_setattr

from ppo.errors import PpoError
from ppo.models.base import Model
from ppo.training.checkpoint import hyperparameters_of


class OwnSteps(Callback):
    """It counts the batches and the loss, as a `Stepper` does its own."""

    def __init__(self, model: Model, learning_rate: float | None) -> None:
        self.model, self.module = model, cast(LightningModule, model.get_submodule("network"))
        self.batches, self._loss = 0, 0.0
        for method in ("training_step", "configure_optimizers"):
            if getattr(type(self.module), method) is getattr(LightningModule, method):
                raise PpoError(f"{type(self.module).__name__} has no {method}: write one, or make it an nn.Module")
        if learning_rate:
            if not model.rate_attribute:
                raise PpoError(f"{type(self.module).__name__} has no attribute lr or learning_rate to take the rate")
            lightning_setattr(self.module, model.rate_attribute, learning_rate)

    @property
    def validates(self) -> bool:
        """Its own validation may drive its scheduler. It chooses nothing here."""
        return type(self.module).validation_step is not LightningModule.validation_step

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.batches, self._loss = 0, 0.0

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        self.batches += 1
        if isinstance(outputs, Mapping) and "loss" in outputs:
            self._loss += outputs["loss"].detach()

    def train_loss(self) -> float:
        return float(self._loss) / max(self.batches, 1)

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        """A schedule of fixed length keeps the one that it has just been given, since the run may have grown."""
        for state in checkpoint.get("lr_schedulers", ()):
            for key in ("total_steps", "_schedule_phases", "T_max", "total_iters"):
                state.pop(key, None)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["hyper_parameters"] = hyperparameters_of(self.model)
