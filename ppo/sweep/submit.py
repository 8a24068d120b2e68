"""Queue a sweep with sbatch."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import BaseModel

from ppo.atomic import write_text
from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.state import Driver, free_claim, standing
from ppo.shipped import SLURM
from ppo.study import Study
from ppo.sweep import sbatch
from ppo.sweep.driver import check_goes_on
from ppo.sweep.launcher import PYTHON
from ppo.sweep.search import check_search
from ppo.sweep.sites import Site, submitted_site
from ppo.sweep.slots import Machine


@dataclass(frozen=True)
class Submission:
    study: Study
    data: Path
    run: RunFolder
    site: Site
    options: Sequence[str] = ()
    """The user's own, for sbatch."""

    @property
    def log(self) -> Path:
        return self.run.path / "logs" / "slurm.log"

    @property
    def command(self) -> list[str]:
        # In this option % starts a pattern, unless the name holds a backslash.
        log = str(self.log)
        log = log.replace("\\", "\\\\") if "\\" in log else log.replace("%", "%%")
        return ["sbatch", "--parsable", f"--output={log}", *self._given]

    @property
    def script(self) -> str:
        """The settings of sweep.sbatch, the site's set-up, and this very Python, whatever the job's PATH."""
        sweep = [*PYTHON, "-m", "ppo", "sweep", self._study_file, "--data", self.data.absolute(), "-o", self.run.path]
        settings = [f"#SBATCH {option}" for option in self._defaults]
        lines = ["#!/bin/bash", *settings, "set -e", *self.site.setup, f"exec {shlex.join(map(str, sweep))}"]
        return "\n".join(lines) + "\n"

    @property
    def _study_file(self) -> Path:
        """The job reads a copy, so that the user may edit the original while it waits or between its requeues."""
        return self.run.path / "submitted" / "study.yaml"

    def machines(self) -> list[Machine]:
        return sbatch.machines([*self._defaults, *self._given])

    @property
    def _given(self) -> list[str]:
        return [*sbatch.giving_way(self.site.sbatch, self.options), *self.options]

    @property
    def _defaults(self) -> list[str]:
        shipped = re.findall(r"^#SBATCH (.*)", (SLURM / "sweep.sbatch").read_text(), re.MULTILINE)
        return sbatch.giving_way(shipped, self._given)

    def check(self) -> None:
        """Find now whatever would fail the job after its wait."""
        from ppo.data.store import open_data
        from ppo.sweep.cost import Sizes

        check_search(self.study)
        free_claim(self.run)
        if "array" in sbatch.asked_by(self._given):
            raise PpoError("the tasks of a job array would all drive this one folder: submit each study to its own")
        if check_goes_on(self.study, self.data, self.run):
            window, channels = self.run.record.data.window, self.run.record.data.channels
        else:
            window, channels = open_data(self.study, self.data)[1], None
        if channels or self.study.data.channels == "apart":
            _ = Sizes(self.study, window, channels).most_weights  # Builds and runs each model.

    def send(self) -> str:
        """Return the job's id."""
        if not shutil.which("sbatch"):
            raise PpoError("sbatch is not on this machine: submit from a login node, or run `ppo sweep` here")
        claim = free_claim(self.run)
        _write_yaml(self._study_file, self.study)
        _write_yaml(submitted_site(self.run), self.site)
        self.log.parent.mkdir(exist_ok=True)
        # From within an interactive job, that job's GPUs and memory would be taken for the new one's.
        outer = "SLURM_JOB_ID" in os.environ
        env = {name: value for name, value in os.environ.items() if not (outer and re.match("SLURM_(?!CONF)", name))}
        answer = subprocess.run(self.command, input=self.script, capture_output=True, text=True, env=env)
        if answer.returncode or not (said := re.search(r"^\d+", answer.stdout, re.MULTILINE)):
            raise PpoError(f"sbatch queued nothing: {' '.join((answer.stderr or answer.stdout).split())}")
        job_id = said[0]
        if not claim.take(Driver(state="queued", job=job_id)):
            holder = standing(self.run).driver  # The job itself, if it has started already.
            if holder and (holder.job or holder.pid) and holder.job != job_id:
                subprocess.run(["scancel", job_id])
                raise PpoError(f"{self.run.path} was taken by another command just now: see `ppo status`")
        return job_id


def _write_yaml(path: Path, settings: BaseModel) -> None:
    write_text(path, yaml.safe_dump(settings.model_dump(mode="json", exclude_none=True), sort_keys=False))
