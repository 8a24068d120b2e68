"""The LightningModule that a checkpoint loads into, for further work with a plain `Trainer`."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from ppo.inference.filter import Filter
from ppo.models.base import Model
from ppo.models.migrations import weights_from_v1
from ppo.training.checkpoint import model_from


class Denoising(LightningModule):
    """A batch is (noisy, clean), each (batch, time) or (batch, channels, time), of any length and in its own units.

    Its hyperparameters are plain values, so that its checkpoints load under `weights_only=True`.
    """

    def __init__(
        self,
        architecture: str,
        config: dict[str, Any],
        normalisation: dict[str, Any] | None = None,
        rate_hz: float | None = None,
        learning_rate: float = 1e-4,
        model: Model | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="model", logger=False)
        self.model = model or model_from(architecture, config, normalisation)

    def forward(self, noisy: Tensor) -> Tensor:
        """Denoise signals (..., time) in their own units. A checkpoint of format version 1 works in scaled units."""
        return Filter(self.model)(noisy, axis=-1) if self.hparams.get("normalisation") else self.model(noisy)

    def to_filter(self) -> Filter:
        """A frozen copy: to save as a model file, or to apply to arrays and tables."""
        return Filter(deepcopy(self.model).eval().requires_grad_(False), self.hparams.get("rate_hz"))

    def predict_step(self, batch: Tensor | Sequence[Tensor], index: int = 0, loader: int = 0) -> Tensor:
        return self(batch if isinstance(batch, Tensor) else batch[0])

    def training_step(self, batch: Sequence[Tensor], index: int) -> Tensor | None:
        # A filter follows gradients only from an input that asks for them.
        return self._logged("train", batch[0].detach().requires_grad_(), batch[1])

    def validation_step(self, batch: Sequence[Tensor], index: int) -> Tensor:
        return self._logged("val", *batch)

    def test_step(self, batch: Sequence[Tensor], index: int) -> Tensor:
        return self._logged("test", *batch)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.model.parameters(), self.hparams["learning_rate"])]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not checkpoint["hyper_parameters"].get("normalisation"):
            checkpoint["state_dict"] = weights_from_v1(checkpoint["state_dict"])
            if supervisor := checkpoint.get("callbacks", {}).get("Supervisor"):
                supervisor["best"] = weights_from_v1(supervisor["best"])

    def _logged(self, stage: str, noisy: Tensor, clean: Tensor) -> Tensor:
        """The loss is each signal's squared error over its noisy variance, so that its units do not matter."""
        error = (self(noisy) - clean).square().mean(-1)
        variance, power = noisy.detach().var(-1), clean.var(-1, correction=0)
        loss = (error / variance.where(variance > 0, torch.inf)).mean()
        snr_db = 10 * (power / error.detach())[power > 0].log10().mean()
        figures = {"loss": loss, "mse": error.mean(), "snr_db": snr_db}
        self.log_dict({f"{stage}_{name}": value for name, value in figures.items()}, batch_size=len(noisy))
        return loss
