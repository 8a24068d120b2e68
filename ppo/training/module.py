"""The LightningModule around every learned model."""

from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from ppo.models.adaptive import Adaptive
from ppo.models.base import Model, Pair
from ppo.models.registry import ARCHITECTURES
from ppo.plugins import is_plugin
from ppo.training.device import Compute
from ppo.training.graphs import Graphed
from ppo.training.muon import Muon
from ppo.training.recipe import Recipe


class Denoising(LightningModule):
    """Its arguments are plain values, so that its checkpoints load under `weights_only=True`.

    It steps its optimisers itself, because a whole step, loss scaling included, is replayed as one CUDA graph.
    """

    def __init__(
        self,
        architecture: str,
        config: dict[str, Any],
        recipe: dict[str, Any] | None = None,
        precision: str = "fp32",
        model: Model | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="model", logger=False)
        self.automatic_optimization = False
        self.model = model or ARCHITECTURES[architecture](**config)
        self.step_precision = precision
        self.recipe = Recipe(**recipe) if recipe else Recipe(learning_rate=1e-4, batch_size=256)
        self.progress: Callable[[], float] = lambda: 0.0
        """The share of the budget used, which the learning rate follows."""
        self.batches = 0
        """In this epoch so far."""
        self._scaler_state: dict[str, Any] = {}

    def forward(self, noisy: Tensor) -> Tensor:
        return self.model(noisy)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        recipe, gpu = self.recipe, self.device.type == "cuda"
        learned = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        matrices = [weight for name, weight in learned.items() if weight.ndim > 1 and name.endswith("weight")]
        if isinstance(self.model, Adaptive):
            matrices = self.model.matrices()
        others = [weight for weight in learned.values() if all(weight is not matrix for matrix in matrices)]
        rate = torch.tensor(recipe.learning_rate, device=self.device)
        if recipe.adaptive:
            adam = torch.optim.Adam(others, rate / 2, (0.9, 0.98), fused=True, capturable=gpu)
            return [adam, Muon(matrices, rate)]
        # The gradient of l2 * |w|^2, added inside the fused step; the epsilon is Keras's.
        groups: list[dict[str, Any]] = [{"params": matrices, "weight_decay": 2 * recipe.l2}, {"params": others}]
        return [torch.optim.Adam(groups, recipe.learning_rate, eps=1e-7, fused=True, capturable=gpu)]

    def on_train_start(self) -> None:
        self._compute = Compute(self.device, self.step_precision)
        self._scaler = torch.GradScaler(self.device.type, enabled=self.step_precision == "fp16")
        if self._scaler_state:
            self._scaler.load_state_dict(self._scaler_state)
        self._loss = torch.zeros((), device=self.device)
        for optimizer in self.trainer.optimizers:  # a checkpoint may come from another kind of device
            for group in optimizer.param_groups:
                group["capturable"] = self.device.type == "cuda"
                if isinstance(group["lr"], Tensor):
                    group["lr"] = group["lr"].to(self.device)
        # A user's own network or basis may do what a graph cannot record.
        own = not any(isinstance(value, str) and is_plugin(value) for value in self.model.config().values())
        self._step = Graphed(self._eager_step) if own and self.device.type == "cuda" else self._eager_step

    def on_train_epoch_start(self) -> None:
        self._loss.zero_()
        self.batches = 0

    def training_step(self, pair: Pair, index: int) -> None:
        for noisy, clean in zip(*(side.split(self.recipe.batch_size) for side in pair), strict=True):
            if self.recipe.adaptive:
                self._schedule(self.progress())
            self._step(noisy, clean)
            self.batches += 1

    def train_loss(self) -> float:
        return float(self._loss) / max(self.batches, 1)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["loss_scale"] = self._scaler.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._scaler_state = checkpoint.get("loss_scale", {})

    def _schedule(self, progress: float) -> None:
        """Up over the first 3% of the budget, and down to nothing over the last 70%."""
        share = max(min((progress + 0.003) / 0.03, (1 - progress) / 0.7, 1.0), 0.0)
        for optimizer, peak in zip(self.trainer.optimizers, (0.5, 1.0), strict=True):
            for group in optimizer.param_groups:
                group["lr"].fill_(share * peak * self.recipe.learning_rate)

    def _eager_step(self, noisy: Tensor, clean: Tensor) -> None:
        self.model.zero_grad()
        with self._compute.autocast():
            loss = self.model.loss(noisy, clean)
        self._scaler.scale(loss).backward()
        if self.recipe.adaptive:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 0.1, foreach=True)
        for optimizer in self.trainer.optimizers:
            self._scaler.step(optimizer)
        self._scaler.update()
        self._loss += loss.detach()
