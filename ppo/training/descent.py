"""Gradient descent on one model, through Lightning's Trainer."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.rank_zero import rank_zero_only

from ppo.data.module import NoisyData
from ppo.models.base import Model, Recipe, squared_error
from ppo.plugins import is_plugin
from ppo.study import TrainingSpec
from ppo.training.checkpoint import hyperparameters_of, write_checkpoint
from ppo.training.device import Compute
from ppo.training.events import EventLogger
from ppo.training.journal import Journal
from ppo.training.own import OwnSteps
from ppo.training.stepper import Stepper
from ppo.training.supervisor import Supervisor
from ppo.training.validation import Validation

_LIGHTNING_PRECISIONS = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}


def descend(
    model: Model,
    recipe: Recipe,
    data: NoisyData,
    validation: Validation,
    spec: TrainingSpec,
    compute: Compute,
    journal: Journal,
    asked_rate: float | None,
) -> Model:
    """Train the model in place, from the journal's checkpoint if it has one. Returns a copy with the best weights."""
    described = hyperparameters_of(model)
    if not any(weight.requires_grad for weight in model.parameters()):  # as in a loaded filter
        model.requires_grad_(True)
    steps: Stepper | OwnSteps
    module: Any
    options: dict[str, Any]
    loaders: dict[str, Any]
    if model.trains_itself:
        steps = OwnSteps(model.train(), asked_rate)
        supervisor, module = Supervisor(model, steps, data, validation, journal, spec), steps.module
        # Its scheduler may ask Lightning how many steps there will be.
        options = {"callbacks": [steps, supervisor], "max_epochs": spec.epochs or -1}
        options["precision"] = _LIGHTNING_PRECISIONS[compute.precision]
        held_out = validation.windows(data.dataset.window, data.batch_size) if steps.validates else None
        loaders = {"train_dataloaders": data.single_batches(), "val_dataloaders": held_out}
    else:
        module = steps = Stepper(compute.precision, **described, model=model.train())
        steps.recipe, steps.distance = replace(recipe, batch_size=data.batch_size), data.objective.distance
        names = [described["architecture"], *(one for one in described["config"].values() if isinstance(one, str))]
        # A joint model inverts matrices, for which a GPU's libraries may wait for the host.
        steps.graphed = steps.distance is squared_error and not (model.channels or any(map(is_plugin, names)))
        supervisor = Supervisor(model, steps, data, validation, journal, spec)
        steps.progress = supervisor.progress
        options, loaders = {"callbacks": [supervisor], "max_epochs": -1, "limit_val_batches": 0}, {"datamodule": data}
    # Under Slurm, Lightning would resume from any `hpc_ckpt_*` in its root folder, so that is an empty one.
    with _undisturbed(), tempfile.TemporaryDirectory(prefix="ppo-") as root:
        trainer = Trainer(
            accelerator=compute.device.type,
            devices=1,
            default_root_dir=root,
            logger=EventLogger(journal.folder) if journal.folder else False,
            plugins=[LightningEnvironment(), _AtomicCheckpoints()],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            **options,
        )
        # Lightning would take SIGTERM for itself; whoever drives the run decides what a signal means.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        try:
            trainer.fit(module, **loaders, ckpt_path=journal.resume_from, weights_only=True)
        except SystemExit as error:  # how Lightning passes on Ctrl-C
            raise KeyboardInterrupt from error
    if journal.record.done:
        supervisor.choose_variant()
    return supervisor.best.cpu()


class _AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))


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
