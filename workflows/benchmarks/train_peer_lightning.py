"""The paper's models in plain Lightning, for train_speed.py. Takes a folder with a job; prints a result."""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, TensorDataset


class Denoiser(pl.LightningModule):
    basis: Tensor

    def __init__(self, job: dict[str, Any], basis: Tensor) -> None:
        super().__init__()
        self.job = job
        layers = [layer for pair in pairwise(job["widths"]) for layer in (nn.Linear(*pair), nn.ReLU())]
        self.network = nn.Sequential(*layers[:-1])
        for layer in layers[::2]:  # As the others start, so that the errors can be compared.
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.register_buffer("basis", basis, persistent=False)
        self.ends: list[float] = []
        self.best = float("inf")

    def forward(self, noisy: Tensor) -> Tensor:
        output = self.network(noisy)
        return (output.sigmoid() * (noisy @ self.basis)) @ self.basis.T if self.job["on_basis"] else output

    def training_step(self, batch: list[Tensor]) -> Tensor:
        (clean,) = batch
        loss = mse_loss(self(clean * (1 + torch.rand_like(clean))), clean)
        self.log("train_loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch: list[Tensor]) -> None:
        self.log("val_mse", mse_loss(self(batch[0]), batch[1]))

    def on_train_epoch_end(self) -> None:
        if (score := self.trainer.callback_metrics["val_mse"].item()) < self.best:
            self.best, self.best_weights = score, {name: value.clone() for name, value in self.state_dict().items()}
        self.ends.append(time.perf_counter())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.job["learning_rate"], eps=1e-7, weight_decay=2 * self.job["l2"])


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    arrays = {name: torch.from_numpy(array) for name, array in np.load(folder / "arrays.npz").items()}
    torch.set_num_threads(job["threads"])
    torch.manual_seed(0)
    on_gpu = job["device"] == "cuda"
    workers = min(4, job["threads"] - 1) if on_gpu else 0
    loading = {"num_workers": workers, "persistent_workers": workers > 0, "pin_memory": on_gpu}
    module = Denoiser(job, arrays["basis"])
    trainer = pl.Trainer(
        accelerator=job["device"],
        devices=1,
        precision={"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}[job["precision"]],
        max_epochs=job["epochs"],
        default_root_dir=folder,
        enable_checkpointing=False,  # The best weights are kept in memory, as the product keeps them.
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
    trainer.fit(
        module,
        DataLoader(TensorDataset(arrays["train"]), job["batch_size"], shuffle=True, **loading),
        DataLoader(TensorDataset(arrays["noisy"], arrays["clean"]), job["batch_size"], **loading),
    )
    print(json.dumps({"ends": module.ends, "val_mse": module.best}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
