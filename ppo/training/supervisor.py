"""The callback that validates each epoch, keeps the best weights and decides when training ends."""

import math
from copy import deepcopy
from typing import Any, Protocol

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from ppo.data import seeds
from ppo.data.module import NoisyData
from ppo.models.base import Model
from ppo.runs.records import Epoch, Progress, Scores
from ppo.study import TrainingSpec
from ppo.training.journal import Journal
from ppo.training.validation import Validation

_PATIENCE_EPOCHS = 100
_JOINT_MARGIN_DB = 0.1
"""A joint filter takes only its own channels, so it must be this much better."""
_RESUMED_FIELDS = {"epoch", "val_mse", "val_snr_db", "best_epoch", "seconds"}


class Steps(Protocol):
    batches: int
    """In this epoch so far."""

    def train_loss(self) -> float: ...


class Supervisor(Callback):
    def __init__(
        self, model: Model, steps: Steps, data: NoisyData, validation: Validation, journal: Journal, spec: TrainingSpec
    ) -> None:
        self.model, self.steps, self.data, self.validation = model, steps, data, validation
        self.journal, self.record, self.spec = journal, journal.record, spec
        self.record.val_mse, self.record.val_snr_db, self.record.best_epoch = None, None, None
        self.record.epoch = data.epochs_done = journal.begins_at.epoch
        self.best = deepcopy(model).requires_grad_(False)
        self._began = journal.tick() - journal.begins_at.seconds

    def progress(self) -> float:
        """The share used of the epochs or the minutes, whichever is greater."""
        epochs = self.record.epoch + self.steps.batches % self.data.steps / self.data.steps
        timed = (self.journal.tick() - self._began) / self.spec.seconds
        return min(max(epochs / self.spec.most_epochs, timed), 1.0)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.best.to(pl_module.device)
        if self.best.trained and not self.journal.resume_from:  # A warm start can then end no worse than it began.
            self._keep_if_best(self.validation(self.best))
        if self.record.epoch >= self.spec.most_epochs:  # It was killed between its last checkpoint and its record.
            self.record.state, self.record.progress, trainer.should_stop = "finished", 1.0, True

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Dropout in a user's network then draws the same after a resume.
        torch.default_generator.manual_seed(seeds.derive(self.data.seed, "dropout", self.record.epoch))

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if self.journal.tick() - self._began >= self.spec.seconds:
            trainer.should_stop = True

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        record, loss, scores = self.record, self.steps.train_loss(), self.validation(self.model)
        record.epoch, self.steps.batches = record.epoch + 1, 0
        record.progress, self.data.epochs_done = self.progress(), record.epoch
        if not math.isfinite(scores.mse + loss):
            record.state, record.error = "diverged", f"the loss is not finite in epoch {record.epoch}"
            trainer.should_stop = True
            return
        point = Epoch(
            epoch=record.epoch, seconds=record.seconds, train_loss=loss, val_mse=scores.mse, val_snr_db=scores.snr_db
        )
        self.journal.history.append(point)
        for logger in trainer.loggers:
            logger.log_metrics(point.model_dump(exclude={"epoch", "seconds"}, exclude_none=True), record.epoch)
        self._keep_if_best(scores)
        verdict = self.journal.verdict()
        if record.progress >= 1 or self._has_settled():
            record.state, record.progress = "finished", 1.0
        elif verdict != "continue":
            record.state = "stopped" if verdict == "stop" else "interrupted"
        trainer.should_stop = record.state != "running"
        self.journal.epoch_ended(self.best, lambda path: trainer.save_checkpoint(path, weights_only=False))

    def state_dict(self) -> dict[str, Any]:
        return {
            "record": self.record.model_dump_json(include=_RESUMED_FIELDS),
            "history": [epoch.model_dump() for epoch in self.journal.history],
            # A checkpoint stores the same tensors only once.
            "best": (self.model if self.record.best_epoch == self.record.epoch else self.best).state_dict(),
            "began": self._began,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        stored = Progress.model_validate_json(state_dict["record"])
        for name in _RESUMED_FIELDS:
            setattr(self.record, name, getattr(stored, name))
        self.journal.history = [Epoch(**epoch) for epoch in state_dict["history"]]
        self.best.load_state_dict(state_dict["best"])
        self._began, self.data.epochs_done = state_dict["began"], stored.epoch

    def choose_variant(self) -> None:
        """Once training has ended, keep the form of the best weights that validation prefers."""
        if self.record.val_mse is not None and len(variants := self.best.to(self.validation.device).variants()) > 1:
            scores, self.best = min(((self.validation(one), one) for one in variants), key=_handicapped)
            self.record.val_mse, self.record.val_snr_db = scores

    def _keep_if_best(self, scores: Scores) -> None:
        if scores.rank < self.record.rank:
            self.record.val_mse, self.record.val_snr_db = scores
            self.record.best_epoch = self.record.epoch
            kept, current = (list(model.state_dict().values()) for model in (self.best, self.model))
            torch._foreach_copy_(kept, current)

    def _has_settled(self) -> bool:
        """A study that names its epochs gets them all. Otherwise there is no use in going on past the best."""
        best = self.record.best_epoch or 0
        return not self.spec.epochs and self.record.epoch - best > max(_PATIENCE_EPOCHS, best)


def _handicapped(variant: tuple[Scores, Model]) -> float:
    scores, margin_db = variant[0], _JOINT_MARGIN_DB * bool(variant[1].channels)
    return scores.mse * 10 ** (margin_db / 10) if scores.snr_db is None else margin_db - scores.snr_db
