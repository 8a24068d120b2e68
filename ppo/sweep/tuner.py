"""Run the trials that are left through Ray Tune.

The run folder is the only state. A trial resumes from its own checkpoint, so each start makes a fresh Tuner, and
Tune's snapshots, which go stale when a job is killed, are never read.
"""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from pyarrow.fs import LocalFileSystem
from ray import tune

from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.live import Live, Slots
from ppo.study import Trial
from ppo.sweep.search import Waiting
from ppo.sweep.slots import Orders
from ppo.sweep.trainable import PpoTrial

RETRIES = 3
"""For a trial whose process dies."""


class _Queue(tune.search.Searcher):
    """Hands out the waiting trials, longest first, as slots come free."""

    def __init__(self, run: RunFolder, orders: Orders, slots: Slots) -> None:
        super().__init__()
        self.run, self.slots, self.pause = run, slots, Live(run).pause
        self.shared = {"run": str(run.path), "claim": orders.claim, "threads": slots.cpus, "gpus": slots.gpus}
        self.waiting = Waiting(run, lambda trial: orders.work.get(trial.id, 0))
        self.running: dict[str, Trial] = {}
        self.problems: dict[str, str] = {}
        self.drained = False

    def suggest(self, trial_id: str) -> Any:
        if len(self.running) >= self.slots.count:
            return None
        if not self.waiting or self.pause.exists():
            self.drained = not self.running
            return None
        if not (trial := self.waiting.take(list(self.running.values()))):
            return None
        self.running[trial_id] = trial
        return self.shared | {"name": trial.id, "trial": trial.model_dump_json()}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        trial, result = self.running.pop(trial_id), result or {}
        problem = (
            f"its process died {RETRIES + 1} times, perhaps for lack of memory" if error else result.get("problem")
        )
        if not problem or self.pause.exists():
            return
        self.problems[trial.id] = problem
        if result.get("disk_full"):
            self.waiting.clear()
        folder = self.run.trial(trial.id)
        if (record := folder.read()) and not record.done:
            with suppress(OSError):
                folder.write(record.model_copy(update={"state": "failed", "error": problem}))

    def save(self, checkpoint_path: str) -> None:
        """Nothing to save."""


class _Losses(tune.Callback):
    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self._tell(trial.config["name"], "it starts again")

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self._tell(trial.config["name"], "it is given up")

    def _tell(self, name: str, outcome: str) -> None:
        record = self.run.trial(name).read()
        place = f" on {record.host}" if record and record.host else ""
        Live(self.run).tell(f"Lost the worker of {name}{place}, perhaps for lack of memory: {outcome}.")


def run_trials(run: RunFolder, orders: Orders, slots: Slots) -> None:
    """Return when all trials are done or paused, leaving Tune to end with the process. Raise if any failed."""
    os.environ.update(
        TUNE_MAX_PENDING_TRIALS_PG=str(slots.count),
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",  # A trial writes its own TensorBoard events.
        TUNE_GLOBAL_CHECKPOINT_S="1000000000",
    )
    queue = _Queue(run, orders, slots)
    share = tune.PlacementGroupFactory([{"CPU": slots.cpus, "GPU": slots.gpus, "memory": slots.memory}])
    tuner = tune.Tuner(
        tune.with_resources(PpoTrial, share),
        tune_config=tune.TuneConfig(
            search_alg=queue,
            num_samples=-1,
            reuse_actors=True,
            trial_name_creator=lambda trial: trial.config["name"],
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(Live(run).path),
            storage_filesystem=LocalFileSystem(),
            failure_config=tune.FailureConfig(max_failures=RETRIES),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            callbacks=[_Losses(run)],
            verbose=0,
        ),
    )
    # In a thread, so that Tune takes no signals, and so that nothing waits for it to close down and write a snapshot.
    fitting = ThreadPoolExecutor(1).submit(tuner.fit)
    while not queue.drained:
        if wait([fitting], 0.05).done:
            fitting.result()
            raise PpoError("Ray Tune ended before its trials did")
    for name, problem in queue.problems.items():
        others = f" (and {len(queue.problems) - 1} more)" if len(queue.problems) > 1 else ""
        raise PpoError(f"trial {name}{others} failed: {problem}")
