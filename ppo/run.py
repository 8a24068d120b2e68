"""Studies from Python: run or submit one, and read its results."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppo.errors import PpoError
from ppo.runs.best import best_trial
from ppo.runs.folder import RunFolder
from ppo.runs.state import standing
from ppo.runs.table import trial_rows
from ppo.study import Study, load_study, parse_study

if TYPE_CHECKING:
    import pandas as pd

    from ppo.inference.filter import Filter

_POLL_SECONDS = 5.0


class Run:
    """A run folder, finished or not. Each call reads it anew.

    Parameters
    ----------
    path : The folder.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        if not standing(RunFolder(path)).driver:
            _ = RunFolder(path).record  # Says so if this is no run folder.

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def state(self) -> str:
        """One of "queued", "running", "interrupted", "failed" and "finished"."""
        return standing(RunFolder(self.path)).state

    def wait(self, timeout: float | None = None) -> "Run":
        """Return once it has finished. Raises if it fails or is interrupted, or after `timeout` seconds."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while (now := standing(RunFolder(self.path))).state in ("queued", "running") and now.driver:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"{self.path} is still {now.state} after {timeout:g} s")
            time.sleep(min(_POLL_SECONDS, left))
        if now.state != "finished":
            cause = now.driver and now.driver.error
            raise PpoError(f"{self.path} is {now.state}: {cause or 'run or submit its study to go on'}")
        return self

    def trials(self) -> "pd.DataFrame":
        """A row for each trial, as in trials.csv: its model, its value on each axis, its state and its scores."""
        import pandas as pd

        return pd.DataFrame(trial_rows(RunFolder(self.path)))

    def results(self, *, trust_code: bool = False) -> "pd.DataFrame":
        """A row for each model, noise and scaling, as in results.csv. What has not been evaluated yet is so now."""
        import pandas as pd

        from ppo.evaluation.comparison import evaluate_run
        from ppo.evaluation.results import result_rows

        return pd.DataFrame(result_rows(evaluate_run(RunFolder(self.path), trust_code=trust_code)))

    def best(
        self,
        model: str | None = None,
        noise: str | None = None,
        scaling: str | None = None,
        *,
        trust_code: bool = False,
    ) -> "Filter":
        """The best filter by validation, chosen as `ppo best` does."""
        from ppo.inference.model_file import load

        run = RunFolder(self.path)
        return load(run.trial(best_trial(run, model, noise, scaling).trial.id).model, trust_code=trust_code)


def run_study(study: str | Path | Mapping[str, Any], data: str | Path, out: str | Path) -> Run:
    """Sweep a study on this machine, or on the Slurm job that this runs in, as `ppo sweep` does.

    It returns when the report is written. Called again, it resumes the run or grows it.

    Parameters
    ----------
    study : A study file, a shipped study's name, or a dictionary with a study's keys.
    data : Recordings: a file, a folder or a manifest.
    out : The run folder.
    """
    from ppo.sweep.driver import run_sweep
    from ppo.sweep.pausing import Paused

    def finish(run: RunFolder) -> None:
        from ppo.evaluation.report import write_report

        write_report(run, trust_code=True)  # Any code that the study names has already run, in training.

    try:
        return Run(run_sweep(_study(study), Path(data), Path(out), finish=finish).path)
    except Paused as paused:
        raise (KeyboardInterrupt() if paused.cause.name == "SIGINT" else SystemExit(128 + paused.cause)) from None


def submit_study(
    study: str | Path | Mapping[str, Any],
    data: str | Path,
    out: str | Path,
    *,
    site: str | Path | None = None,
    sbatch: Sequence[str] = (),
) -> Run:
    """Check a study and queue it on a Slurm cluster, as `ppo submit` does. It returns at once.

    Parameters
    ----------
    study, data, out : As for `run_study`.
    site : A site profile, by name or as a file. By default that of the variable PPO_SITE, or "generic".
    sbatch : Options for sbatch, such as ["--nodes=2", "--gpus=4"].
    """
    from ppo.sweep.sites import load_site
    from ppo.sweep.submit import Submission

    options = shlex.split(sbatch) if isinstance(sbatch, str) else sbatch
    job = Submission(
        _study(study), Path(data), RunFolder(out), load_site(site or os.getenv("PPO_SITE", "generic")), options
    )
    job.check()
    job.send()
    return Run(out)


def _study(study: str | Path | Mapping[str, Any]) -> Study:
    return parse_study(dict(study)) if isinstance(study, Mapping) else load_study(study)
