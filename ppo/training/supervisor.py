"""The callback that validates each epoch, keeps the best weights, saves by the clock and decides when to end."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Literal

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from ppo.data.module import NoisyData
from ppo.models.base import Model
from ppo.runs.records import Epoch, TrialRecord
from ppo.study import TrainingSpec
from ppo.training.keeper import Keeper
from ppo.training.module import Denoising
from ppo.training.recipe import DEFAULT_MINUTES
from ppo.training.scoring import mean_squared_error

Verdict = Literal["continue", "stop", "pause"]
OnEpoch = Callable[[TrialRecord], Verdict]

_RECORD_SECONDS = 2.0
_PATIENCE_EPOCHS = 100


class Supervisor(Callback):
    def __init__(
        self, module: Denoising, data: NoisyData, keeper: Keeper, spec: TrainingSpec, on_epoch: OnEpoch | None
    ) -> None:
        self.module, self.data, self.keeper, self.spec, self.on_epoch = module, data, keeper, spec, on_epoch
        self.seconds = 60 * (spec.minutes or (math.inf if spec.epochs else DEFAULT_MINUTES))
        self.best = deepcopy(module.model).requires_grad_(False)
        self.history: list[Epoch] = []
        self.record.epoch, self.record.val_mse, self.record.best_epoch = 0, None, None
        self._written = self._checkpointed = time.monotonic()
        self._began = keeper.tick()
        module.progress = self.progress

    @property
    def record(self) -> TrialRecord:
        return self.keeper.record

    def progress(self) -> float:
        steps = self.module.recipe.steps
        epochs = self.record.epoch + (self.module.batches % steps / steps if steps else 0)
        timed = (self.keeper.tick() - self._began) / self.seconds
        return min(max(epochs / (self.spec.epochs or math.inf), timed), 1.0)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.best.to(pl_module.device)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.keeper.tick() - self._began >= self.seconds:
            trainer.should_stop = True

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        record, loss = self.record, self.module.train_loss()
        error = self._validation_mse(self.module.model)
        self.module.model.train()
        record.epoch, self.module.batches = record.epoch + 1, 0
        record.progress, self.data.epochs_done = self.progress(), record.epoch
        if not math.isfinite(error + loss):
            record.state, record.error = "diverged", f"the loss is not finite in epoch {record.epoch}"
            trainer.should_stop = True
            return
        self.history.append(Epoch(epoch=record.epoch, seconds=record.seconds, train_loss=loss, val_mse=error))
        for logger in trainer.loggers:
            logger.log_metrics({"train_loss": loss, "val_mse": error}, record.epoch)
        if record.val_mse is None or error < record.val_mse:
            record.val_mse, record.best_epoch = error, record.epoch
            kept, current = (list(model.state_dict().values()) for model in (self.best, self.module.model))
            torch._foreach_copy_(kept, current)
        verdict = self.on_epoch(record.model_copy()) if self.on_epoch else "continue"
        if record.progress >= 1 or self._has_settled():
            record.state, record.progress = "finished", 1.0
        elif verdict != "continue":
            record.state = "stopped" if verdict == "stop" else "interrupted"
        trainer.should_stop = record.state != "running"
        self._save(trainer)

    def state_dict(self) -> dict[str, Any]:
        return {
            "record": self.record.model_dump_json(include={"trial", "epoch", "val_mse", "best_epoch", "seconds"}),
            "history": [epoch.model_dump() for epoch in self.history],
            "best": self.best.state_dict(),
            "began": self._began,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        stored = TrialRecord.model_validate_json(state_dict["record"])
        for name in stored.model_fields_set - {"trial"}:
            setattr(self.record, name, getattr(stored, name))
        self.history = [Epoch(**epoch) for epoch in state_dict["history"]]
        self.best.load_state_dict(state_dict["best"])
        self._began, self.data.epochs_done = state_dict["began"], stored.epoch

    def choose_finalist(self) -> None:
        if self.record.val_mse is not None and len(finalists := self.best.finalists()) > 1:
            errors = [self._validation_mse(model) for model in finalists]
            self.record.val_mse = min(errors)
            self.best = finalists[errors.index(min(errors))]
            self.keeper.save_model(self.best)

    def save_results(self) -> None:
        if self.record.val_mse is not None and self.keeper.saved != (self.record.val_mse, self.record.best_epoch):
            self.keeper.save_model(self.best)
        self.keeper.folder.write_history(self.history)

    def _validation_mse(self, model: Model) -> float:
        return mean_squared_error(model.eval(), self.data.validation, self.record.trial.condition.scaling)

    def _has_settled(self) -> bool:
        """A study that names its epochs gets them all. Otherwise there is no use in going on past the best."""
        best = self.record.best_epoch or 0
        return not self.spec.epochs and self.record.epoch - best > max(_PATIENCE_EPOCHS, best)

    def _save(self, trainer: Trainer) -> None:
        """By the clock: a large model's checkpoint takes longer to write than an epoch takes to train."""
        now, state = time.monotonic(), self.record.state
        if state == "interrupted" or (state == "running" and now - self._checkpointed >= self.spec.checkpoint_seconds):
            trainer.save_checkpoint(self.keeper.folder.checkpoint, weights_only=False)
            self.save_results()
            self._checkpointed, self._written = time.monotonic(), -math.inf
        if state == "running" and now - self._written >= _RECORD_SECONDS:
            if self.keeper.saved[0] is None:  # so that there is soon something to pull
                self.save_results()
            self.keeper.folder.write_history(self.history)
            self.keeper.write()
            self._written = time.monotonic()
