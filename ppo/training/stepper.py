"""The LightningModule that trains a model by its recipe, on normalised pairs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ppo.models.base import Distance, Recipe, squared_error
from ppo.training.device import Compute
from ppo.training.graphs import Graphed
from ppo.training.module import Denoising
from ppo.training.muon import Muon

_WARM_UP, _COOL_DOWN = 0.03, 0.7
"""The shares of the budget over which an annealed learning rate rises at the start, and falls to zero at the end."""
_ADAM_BESIDE_MUON = 0.5
"""Adam's share of the learning rate where Muon trains the hidden matrices."""


class Stepper(Denoising):
    """It steps its optimisers itself, because a whole step, loss scaling included, is replayed as one CUDA graph."""

    def __init__(self, precision: str = "fp32", **described: Any) -> None:
        super().__init__(**described)
        self.automatic_optimization = False
        self.step_precision = precision
        self.recipe: Recipe = self.model.recipe
        self.distance: Distance = squared_error
        self.graphed = False
        """Whether a step on a GPU is replayed as a CUDA graph. A user's own code may do what one cannot record."""
        self.progress: Callable[[], float] = lambda: 0.0
        """The share of the budget used, which an annealed learning rate follows."""
        self.batches = 0
        """In this epoch so far."""
        self._scaler_state: dict[str, Any] = {}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        recipe, gpu, matrices = self.recipe, self.device.type == "cuda", self.model.hidden_matrices()
        learned = [weight for weight in self.model.parameters() if weight.requires_grad]
        others = [weight for weight in learned if all(weight is not matrix for matrix in matrices)]
        # A rate that changes is a tensor, so that a CUDA graph follows it.
        changing = recipe.anneal or recipe.optimiser == "muon"
        rate: Any = torch.tensor(recipe.learning_rate, device=self.device) if changing else recipe.learning_rate
        if recipe.optimiser == "muon":
            adam = torch.optim.Adam(others, rate * _ADAM_BESIDE_MUON, (0.9, 0.98), fused=True, capturable=gpu)
            return [adam, Muon(matrices, rate)]
        # The gradient of l2 * |w|^2, added inside the fused step; the epsilon is Keras's.
        groups: list[dict[str, Any]] = [{"params": matrices, "weight_decay": 2 * recipe.l2}, {"params": others}]
        return [torch.optim.Adam(groups, rate, eps=1e-7, fused=True, capturable=gpu)]

    def on_train_start(self) -> None:
        self._compute = Compute(self.device, self.step_precision)
        self._scaler = torch.GradScaler(self.device.type, enabled=self.step_precision == "fp16")
        if self._scaler_state:
            self._scaler.load_state_dict(self._scaler_state)
        self._loss = torch.zeros((), device=self.device)
        graphed = self.graphed and self.device.type == "cuda"
        for optimizer in self.trainer.optimizers:  # a checkpoint may come from another kind of device
            for group in optimizer.param_groups:
                group["capturable"] = graphed
                if isinstance(group["lr"], Tensor):
                    group["lr"] = group["lr"].to(self.device)
        self._step = Graphed(self._eager_step) if graphed else self._eager_step

    def on_train_end(self) -> None:
        self._step = self._eager_step  # Frees the graphs now, and not at a collection during some later capture.

    def on_train_epoch_start(self) -> None:
        self._loss.zero_()
        self.batches = 0

    def training_step(self, pair: Sequence[Tensor], index: int) -> None:
        size = self.recipe.batch_size or len(pair[0])
        for noisy, target in zip(*(side.split(size) for side in pair), strict=True):
            if self.recipe.anneal:
                self._anneal(self.progress())
            self._step(noisy, target)
            self.batches += 1

    def train_loss(self) -> float:
        return float(self._loss) / max(self.batches, 1)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["loss_scale"] = self._scaler.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._scaler_state = checkpoint.get("loss_scale", {})
        super().on_load_checkpoint(checkpoint)

    def _anneal(self, progress: float) -> None:
        share = max(min(progress / _WARM_UP + 0.1, (1 - progress) / _COOL_DOWN, 1.0), 0.0)
        peaks = (_ADAM_BESIDE_MUON, 1.0) if self.recipe.optimiser == "muon" else (1.0,)
        for optimizer, peak in zip(self.trainer.optimizers, peaks, strict=True):
            for group in optimizer.param_groups:
                group["lr"].fill_(share * peak * self.recipe.learning_rate)

    def _eager_step(self, noisy: Tensor, target: Tensor) -> None:
        self.model.zero_grad()
        with self._compute.autocast():
            loss = self.model.loss(noisy, target, self.distance)
        self._scaler.scale(loss).backward()
        if self.recipe.max_gradient_norm:
            for optimizer in self.trainer.optimizers:
                self._scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.recipe.max_gradient_norm, foreach=True)
        for optimizer in self.trainer.optimizers:
            self._scaler.step(optimizer)
        self._scaler.update()
        self._loss += loss.detach()
