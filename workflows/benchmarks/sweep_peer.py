"""A sweep by Ray Tune and Lightning as Ray's guide has it, for sweep_speed.py. Takes a folder with a job.

Each trial gets one core and an actor of its own, and reports a checkpoint after every validation.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from ray import tune
from ray.tune.integration.pytorch_lightning import TuneReportCheckpointCallback
from ray.tune.schedulers import ASHAScheduler
from torch.utils.data import DataLoader, TensorDataset
from train_peer_lightning import Denoiser

from ppo.sweep.head import connect
from ppo.sweep.launcher import LOOPBACK


class Plain(Denoiser):
    def on_train_epoch_end(self) -> None:
        """Tune's checkpoints keep the best weights."""


def train(job: dict[str, Any]) -> None:
    arrays = {name: torch.from_numpy(array) for name, array in np.load(job["arrays"]).items()}
    torch.manual_seed(0)
    trainer = pl.Trainer(
        accelerator=job["device"],
        devices=1,
        precision=job["precision"],
        max_epochs=job["epochs"],
        callbacks=[TuneReportCheckpointCallback(["val_mse"])],
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(
        Plain(job | {"widths": job["widths"][job["model"]]}, arrays["basis"]),
        DataLoader(TensorDataset(arrays["train"]), job["batch_size"], shuffle=True),
        DataLoader(TensorDataset(arrays["noisy"], arrays["clean"]), job["batch_size"]),
    )


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    _node = connect(LOOPBACK)
    grid = {"model": tune.grid_search(list(job["widths"])), "learning_rate": tune.grid_search(job.pop("rates"))}
    scheduler = ASHAScheduler(max_t=job["epochs"], grace_period=1, reduction_factor=2) if job["asha"] else None
    keep = tune.CheckpointConfig(num_to_keep=2, checkpoint_score_attribute="val_mse", checkpoint_score_order="min")
    results = tune.Tuner(
        tune.with_resources(train, {"cpu": 1, "gpu": int(job["device"] == "cuda")}),
        param_space=job | grid,
        tune_config=tune.TuneConfig(metric="val_mse", mode="min", scheduler=scheduler),
        run_config=tune.RunConfig(storage_path=str(folder / "peer"), checkpoint_config=keep),
    ).fit()
    if results.errors:
        sys.exit(" ".join(str(results.errors[0]).split()))
    curves = [result.metrics_dataframe["val_mse"] for result in results]
    found = {"val_mse": min(curve.min() for curve in curves), "epochs": sum(map(len, curves))}
    (folder / "result.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
