"""What a Ray actor does for one trial."""

import errno
import gc
import os
import socket
import time
import traceback
from contextlib import ExitStack
from importlib import import_module
from typing import Any, Literal

from ray import tune

from ppo.runs.folder import RunFolder
from ppo.runs.live import Live
from ppo.runs.records import TrialRecord
from ppo.runs.state import Claim
from ppo.study import Trial
from ppo.sweep.asha import goes_on
from ppo.sweep.node import local_dataset
from ppo.sweep.offline import restore_home
from ppo.sweep.output import Output

LOOK_SECONDS = 0.25
"""An epoch on a GPU can be quicker than a look at a network folder."""


class PpoTrial(tune.Trainable):
    """One step is the whole trial, which keeps its own checkpoints. The worker then takes the next trial."""

    def step(self) -> dict[str, Any]:
        return _train_trial(self.config) | {"done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


def _train_trial(config: dict[str, Any]) -> dict[str, Any]:
    """An error is returned, not raised: Tune would try again, which helps only when the process itself has died."""
    restore_home()
    if not config["gpus"]:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    run, trial = RunFolder(config["run"]), Trial.model_validate_json(config["trial"])
    os.environ["PPO_TRIAL"] = trial.id
    with ExitStack() as stack:
        output = None
        try:
            output = stack.enter_context(Output(run.trial(trial.id)))
            record = _train(run, trial, Claim(run.path / "drivers", config["claim"]), config["threads"], output)
            output.log(f"{trial.id} {record.state} at epoch {record.epoch}")
        except Exception as error:
            if output:
                output.log(traceback.format_exc())
            full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            return {"problem": " ".join(str(error).split()) or repr(error), "disk_full": full}
    return {"val_mse": record.val_mse, "val_snr_db": record.val_snr_db}


def _train(run: RunFolder, trial: Trial, claim: Claim, threads: int, output: Output) -> TrialRecord:
    record = run.trial(trial.id).read() or TrialRecord(trial=trial)
    output.show(record)
    import torch

    from ppo.training.trial import run_trial

    pause, asha, looked = Live(run).pause, run.study.search.asha, 0.0

    def on_epoch(record: TrialRecord) -> Literal["continue", "stop", "pause"]:
        nonlocal looked
        if asha and not goes_on(run, record, asha):
            return "stop"
        if time.monotonic() - looked < LOOK_SECONDS:
            return "continue"
        looked = time.monotonic()
        output.show(record)
        claim.exit_if_superseded()
        return "pause" if pause.exists() else "continue"

    claim.exit_if_superseded()
    if pause.exists():
        return record
    torch.set_num_threads(threads)
    if trial.model.learns:  # Lightning's import must not count as a worker's first trial's time.
        import_module("ppo.training.descent")
    dataset = local_dataset() if local_dataset().exists() else run.dataset
    gpu = os.environ.get("CUDA_VISIBLE_DEVICES") or "none"
    place = f"{socket.gethostname()}: pid {os.getpid()}, {threads} threads, GPU {gpu}"
    output.log(f"{trial.id} started on {place}, {dataset}")
    try:
        return run_trial(run, trial, dataset=dataset, on_epoch=on_epoch)
    finally:
        if trial.model.learns:  # Lightning's objects form cycles, which would keep this model beside the next.
            gc.collect()
