"""Gradient descent on one model, through Lightning."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.rank_zero import rank_zero_only

from ppo.data.module import NoisyData
from ppo.models.base import Model
from ppo.models.registry import architecture_of
from ppo.training.checkpoint import AtomicCheckpoints
from ppo.training.device import Compute
from ppo.training.keeper import Keeper
from ppo.training.module import Denoising
from ppo.training.recipe import recipe_for
from ppo.training.supervisor import OnEpoch, Supervisor


def fit(model: Model, keeper: Keeper, compute: Compute, on_epoch: OnEpoch | None) -> None:
    """Train from the trial's checkpoint if it has one, and leave the best model in its folder."""
    study, trial, folder = keeper.run.study, keeper.record.trial, keeper.folder
    recipe = recipe_for(model, trial, study.training, keeper.dataset)
    # The default model's layers are too narrow to gain from 16 bits.
    keeper.record.precision = precision = "fp32" if recipe.adaptive else compute.precision
    module = Denoising(architecture_of(model), model.config(), asdict(recipe), precision, model)
    data = NoisyData(
        keeper.dataset, trial.condition, study.seed, recipe.batch_size, compute.device, recipe.crop, recipe.steps
    )
    supervisor = Supervisor(module, data, keeper, study.training, on_epoch)
    with _undisturbed():
        trainer = Trainer(
            accelerator=compute.device.type,
            devices=1,
            max_epochs=-1,
            callbacks=[supervisor],
            logger=TensorBoardLogger(folder.path, name="", version="", default_hp_metric=False),
            plugins=[LightningEnvironment(), AtomicCheckpoints()],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        # Lightning would take SIGTERM for itself; whoever drives the run decides what a signal means.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        try:
            resume = folder.checkpoint if folder.checkpoint.exists() else None
            trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
        except SystemExit as error:  # how Lightning passes on Ctrl-C
            raise KeyboardInterrupt from error
    if keeper.record.done:
        supervisor.choose_finalist()
    supervisor.save_results()


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Without Lightning's banners and hints, and as rank zero whatever Slurm's variables say."""
    rank_zero_only.rank = 0  # type: ignore[attr-defined]
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
