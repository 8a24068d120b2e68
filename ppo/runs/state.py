"""Who drives a run, and how it stands.

Each driver claims the next number in RUN/drivers/ by creating that file, which only one can do, and the highest
number holds the run. Only its own driver ever removes a claim, so there is no race to free one, and no need for locks.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import psutil
from pydantic import Field, ValidationError

from ppo.atomic import remove_partials, write_text
from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.jobs import Job, ask_slurm, current_job_id
from ppo.runs.records import Record

RunState = Literal["queued", "running", "interrupted", "failed", "finished"]

HEARTBEAT_SECONDS = 5
SILENCE_SECONDS = 90
"""A driver silent for this long is taken for dead. It allows for clocks that differ between hosts."""


class Driver(Record):
    state: RunState = "running"
    host: str = ""
    pid: int = 0
    user: int = Field(default_factory=getattr(os, "getuid", int))
    job: str | None = None
    restarts: int = 0
    """How often Slurm had requeued the job."""
    started: float = Field(default_factory=time.time)
    error: str | None = None


@dataclass
class Claim:
    folder: Path
    number: int
    tentative: bool = False
    """While it is, the claim leaves no trace when it ends: a mistyped command must not mark a run as failed."""

    @property
    def file(self) -> Path:
        return self.folder / f"{self.number}.json"

    @property
    def next(self) -> "Claim":
        return Claim(self.folder, self.number + 1)

    def take(self, driver: Driver) -> bool:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.file.touch(exist_ok=False)
        except FileExistsError:
            return False
        try:
            write_text(self.file, driver.model_dump_json())
        except OSError:
            self.file.unlink()
            raise
        return True

    def withdraw(self) -> None:
        self.file.unlink()
        self.folder.rmdir()  # Fails, as it should, if there are other claims.

    def exit_if_superseded(self) -> None:
        """End this process, without another write, if a later driver has taken the run."""
        if self.next.file.exists():
            print(f"error: another command has taken over {self.folder.parent}", file=sys.stderr, flush=True)
            os._exit(1)


class Standing(NamedTuple):
    """The latest claim, and what has become of its driver."""

    claim: Claim
    state: RunState
    driver: Driver | None = None
    job: Job | None = None


def standing(run: RunFolder) -> Standing:
    folder = run.path / "drivers"
    claim = Claim(folder, max((int(file.stem) for file in folder.glob("*.json") if file.stem.isdecimal()), default=0))
    if not claim.number:
        return Standing(claim, "finished" if run.results.exists() else "queued")
    try:
        driver = Driver.model_validate_json(claim.file.read_bytes())
    except FileNotFoundError:  # Withdrawn this instant.
        return standing(run)
    except ValidationError:  # Claimed this instant, and still empty.
        driver = Driver()
    job = ask_slurm(driver.job) if driver.job and driver.state != "finished" else None
    if job and job.user not in (None, driver.user):  # Slurm has since given the number to someone else.
        job = Job(job.id, "GONE")
    state: RunState = driver.state
    if job and job.active and (job.restarts > driver.restarts or job.state == "PENDING"):
        state = "queued"
    elif job and not job.active and state == "queued":
        state = "failed" if job.failed else "interrupted"
    elif state == "running" and ((job and not job.active and job.state != "GONE") or not _alive(driver, claim)):
        state = "interrupted"
    elif state == "running" and job and job.state == "GONE":  # Out of this squeue's sight, but its heart beats.
        job = None
    return Standing(claim, state, driver, job)


def _alive(driver: Driver, claim: Claim) -> bool:
    if time.time() - claim.file.stat().st_mtime > SILENCE_SECONDS:
        return False
    try:
        return driver.host != socket.gethostname() or psutil.Process(driver.pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_claim(run: RunFolder, job_id: str | None = None) -> Claim:
    """The claim to take next, unless the run is in use. A queued job holds it against all but itself."""
    now = standing(run)
    if now.job and now.state in ("queued", "running") and now.job.id != job_id:
        raise PpoError(f"{run.path} is in use by job {now.job.id}: wait for it, or end it with scancel {now.job.id}")
    if now.driver and now.state == "running":
        raise PpoError(
            f"{run.path} is in use by process {now.driver.pid} on {now.driver.host}: "
            f"end that, or choose another folder; a dead process frees it within {SILENCE_SECONDS} s"
        )
    return now.claim.next


@contextmanager
def driving(run: RunFolder, tentative: bool = False) -> Iterator[Claim]:
    """Hold the run against a second driver, and record how the block ends, unless the claim is still `tentative`."""
    new = not run.path.exists()
    restarts = int(os.environ.get("SLURM_RESTART_COUNT", 0))
    driver = Driver(host=socket.gethostname(), pid=os.getpid(), job=current_job_id(), restarts=restarts)
    claim = free_claim(run, driver.job)
    while not claim.take(driver):
        claim = free_claim(run, driver.job)
    claim.tentative, ended = tentative, threading.Event()
    threading.Thread(target=_beat, args=(claim, ended), daemon=True).start()
    try:
        remove_partials(run.path)
        yield claim
        driver.state = "finished"
    except Exception as error:
        driver.state, driver.error = "failed", str(error) or repr(error)
        raise
    except BaseException:
        driver.state = "interrupted"
        raise
    finally:
        ended.set()
        # On a full disk the run then reads as interrupted, and the first error is the one told.
        with suppress(OSError):
            if not claim.tentative:
                write_text(claim.file, driver.model_dump_json())
            else:
                claim.withdraw()
                if new:
                    run.path.rmdir()  # only if it is empty


def _beat(claim: Claim, ended: threading.Event) -> None:
    while not ended.wait(HEARTBEAT_SECONDS):
        with suppress(OSError):
            os.utime(claim.file)
            claim.exit_if_superseded()
