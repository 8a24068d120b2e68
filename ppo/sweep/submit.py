"""Queue a sweep with sbatch."""

import argparse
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
from ppo.sweep.driver import check_unchanged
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
        return ["sbatch", "--parsable", f"--output={log}", *self.site.sbatch, *self.options]

    @property
    def script(self) -> str:
        """The settings of sweep.sbatch, the site's set-up, and this very Python, whatever the job's PATH."""
        sweep = [*PYTHON, "-m", "ppo", "sweep", self._study_file, "--data", self.data.absolute(), "-o", self.run.path]
        settings = [f"#SBATCH {option}" for option in _shipped_options()]
        lines = ["#!/bin/bash", *settings, "set -e", *self.site.setup, f"exec {shlex.join(map(str, sweep))}"]
        return "\n".join(lines) + "\n"

    @property
    def _study_file(self) -> Path:
        """The job reads a copy, so that the user may edit the original while it waits or between its requeues."""
        return self.run.path / "submitted" / "study.yaml"

    def machines(self) -> list[Machine]:
        """What the options ask for. Memory is taken to be ample."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("-N", "--nodes", default="1")
        parser.add_argument("-c", "--cpus-per-task", dest="cpus")
        parser.add_argument("--gres", "--gpus-per-node", dest="gpus", default="0")
        try:
            asked, _ = parser.parse_known_args([*_shipped_options(), *self.site.sbatch, *self.options])
            nodes, cpus = int(asked.nodes.partition("-")[0]), int(asked.cpus)
        except (argparse.ArgumentError, ValueError) as error:
            raise PpoError(f"cannot read the sbatch options: {error}") from error
        gpus = re.search(r"(?:^|:)(\d+)$", asked.gpus)
        return [Machine(max(cpus, 1), int(gpus[1]) if gpus else int("gpu" in asked.gpus), 1 << 50)] * max(nodes, 1)

    def check(self) -> None:
        """Find now whatever would fail the job after its wait."""
        from ppo.data.store import open_data

        check_search(self.study)
        free_claim(self.run)
        if not check_unchanged(self.study, self.data, self.run):
            open_data(self.study, self.data)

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


def _shipped_options() -> list[str]:
    return re.findall(r"^#SBATCH (.*)", (SLURM / "sweep.sbatch").read_text(), re.MULTILINE)


def _write_yaml(path: Path, settings: BaseModel) -> None:
    write_text(path, yaml.safe_dump(settings.model_dump(mode="json", exclude_none=True), sort_keys=False))
