"""Drive a sweep: claim the run, prepare its data, keep Ray going until the trials are done, and requeue in time."""

import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ppo.data.manifest import listed_files
from ppo.errors import PpoError
from ppo.model_format import copy_trial_model
from ppo.runs.folder import RunFolder
from ppo.runs.jobs import ask_slurm, current_job_id
from ppo.runs.live import Address, fetch, post
from ppo.runs.plan import Plan, queue_trials
from ppo.runs.state import Claim, driving, free_claim
from ppo.study import Study
from ppo.sweep.allocation import node_count
from ppo.sweep.launcher import Launcher, launching
from ppo.sweep.pausing import Paused, Pauser, pausing
from ppo.sweep.search import Waiting, check_search
from ppo.sweep.slots import Orders

Watcher = Callable[[RunFolder], None]


def run_sweep(
    study: Study, data: Path, out: Path, *, watch: Watcher | None = None, finish: Watcher | None = None
) -> RunFolder:
    """Run, resume or grow a sweep, on this machine or, inside a Slurm job, on all of the job's nodes.

    `watch` is called often while trials run, and `finish` once they are done, before the run counts as finished.
    Raises Paused when stopped by a signal or the time limit, and PpoError if a trial failed or none has a result.
    """
    run = RunFolder(out)
    check_search(study)
    free_claim(run, current_job_id())
    with pausing() as pauser:
        # Before the claim, so that a mistyped command leaves no folder, and does not mark a good run as failed.
        listed_files(data)
        prepared = check_goes_on(study, data, run)
        before = _headway(run)
        try:
            with driving(run) as claim:
                if prepared and (run.study != study or not run.dataset.exists()):
                    run = _prepare(study, data, run)
                if not prepared or Waiting(run):
                    _tune(study, None if prepared else data, run, claim, pauser, watch or (lambda _: None))
                _check_results(run)
                if run.model.exists():  # of `ppo train`, before the run grew
                    copy_trial_model(run.trial(run.chosen()[0].trial.id).model, run.model)
                if finish:
                    finish(run)
        except Paused as paused:
            if pauser.out_of_time and _headway(run) == before:
                raise PpoError(
                    "the job's time ran out before any progress was saved: ask for a longer --time"
                ) from None
            if paused.cause == signal.SIGUSR1:
                _requeue()
            raise
    return run


def check_goes_on(study: Study, data: Path, run: RunFolder) -> bool:
    """Whether the run is prepared already. Raises if it cannot go on with this study and this data."""
    if not run.record_file.exists():
        return False
    from ppo.data.prepare import continuing

    continuing(study, data, run)
    return True


def _prepare(study: Study, data: Path, run: RunFolder) -> RunFolder:
    from ppo.data.prepare import prepare_run

    return prepare_run(study, data, run.path)


def _tune(study: Study, data: Path | None, run: RunFolder, claim: Claim, pauser: Pauser, watch: Watcher) -> None:
    with launching(run) as launcher:
        head = launcher.start_head()  # It starts while torch is imported and the data is prepared.
        from ppo.sweep.cost import Sizes, demand_of

        gpu_memory = _gpu_memory(study)
        if data:
            _prepare(study, data, run)
        window, in_job = run.record.data.window, current_job_id() is not None
        sizes = Sizes(study, window, run.record.data.channels)
        work = {trial.id: sizes.of(trial.model).multiply_adds for trial in queue_trials(run).left}
        demand = demand_of(sizes, window * sum(run.record.data.windows.values()), gpu_memory)
        orders = Orders(claim=claim.number, nodes=node_count(), copy_dataset=in_job, demand=demand, work=work)
        post(launcher.live.orders, orders)
        if in_job:
            launcher.live.dashboard_wanted.touch()
        pauser.trials_running = True
        try:
            _supervise(launcher, head, pauser, watch)
        finally:
            pauser.trials_running = False
    if pauser.cause:
        raise Paused(pauser.cause)


def _supervise(launcher: Launcher, head: subprocess.Popen[str], pauser: Pauser, watch: Watcher) -> None:
    """Return when the head has ended, or when there is no point in waiting for it to pause."""
    run, live, workers = launcher.run, launcher.live, None
    while head.poll() is None:
        if pauser.cause:
            with suppress(OSError):
                live.pause.touch()
            if not live.slots.exists() or not live.pause.exists() or time.monotonic() > pauser.give_up_at:
                return
        elif workers is None and node_count() > 1 and (address := fetch(live.head, Address)):
            workers = launcher.start_workers(address.ip, address.port)
        elif workers and workers.poll() is not None and not live.slots.exists():
            raise _failure(run, workers)
        watch(run)
        time.sleep(0.1)
    if head.returncode and not pauser.cause:
        raise _failure(run, head)
    watch(run)


def _failure(run: RunFolder, keeper: subprocess.Popen[str]) -> PpoError:
    assert keeper.stdout
    cause = keeper.stdout.read().strip().partition("\n")[0] or "Ray was stopped from outside"
    return PpoError(f"{cause}; logs are in {run.path / 'logs'} and each trial's folder, and the same command resumes")


def _gpu_memory(study: Study) -> int:
    """Of one card, or 0 to train on the CPU. Raises sooner than leave a GPU unused."""
    import torch

    from ppo.training.device import choose

    on_a_gpu = study.resources.gpus != 0 and choose(study.training).device.type == "cuda"
    return torch.cuda.get_device_properties(0).total_memory if on_a_gpu else 0


def _check_results(run: RunFolder) -> None:
    if left := Plan(run.study, run.trials()).left:
        raise PpoError(f"trial {left[0].id} did not finish: the same command resumes")
    named = {model.name for model in run.study.models}
    if not any(record.trial.model.name in named for record in run.chosen()):
        raise PpoError("no result: every trial of the study's models diverged; try lower learning_rates")


def _headway(run: RunFolder) -> tuple[bool, int]:
    return run.record_file.exists(), sum(record.epoch + record.done for record in run.trials())


def _requeue() -> None:
    job_id = current_job_id()
    if job_id and (job := ask_slurm(job_id)) and job.can_requeue:
        print(f"Saved. Requeueing job {job_id}.", flush=True)
        subprocess.run(["scontrol", "requeue", job_id])
