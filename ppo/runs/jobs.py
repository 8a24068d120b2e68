"""What Slurm says of a job."""

import os
import subprocess
from dataclasses import dataclass

_ENDED = ("COMPLETED", "CANCELLED", "PREEMPTED", "TIMEOUT", "DEADLINE", "GONE")
_FAILED = ("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY")


@dataclass(frozen=True)
class Job:
    id: str
    state: str  # Slurm's word, or GONE if it has forgotten the job, hides it (PrivateData), or never had it
    user: int | None = None
    seconds_left: int | None = None
    seconds_limit: int | None = None
    restarts: int = 0
    can_requeue: bool = False
    reason: str = ""

    @property
    def failed(self) -> bool:
        return self.state in _FAILED

    @property
    def active(self) -> bool:
        return not self.failed and self.state not in _ENDED


def current_job_id() -> str | None:
    """The job on whose node this process runs. The shell of `salloc` has a job, but sits on the login node.

    A task of an array goes by ARRAY_TASK, since the last task's own id also names the whole array.
    """
    if "SLURMD_NODENAME" not in os.environ:
        return None
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ.get("SLURM_JOB_ID")


def ask_slurm(job_id: str) -> Job | None:
    """None where Slurm is absent or does not answer."""
    fields = "State:30,UserID:20,TimeLeft:30,TimeLimit:30,RestartCnt:9,BatchFlag:9,Requeue:9,Reason:80"
    # The user's SQUEUE_* settings filter the listing, and could hide the job.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    command = ["squeue", "--noheader", "--states=all", f"--jobs={job_id}", f"--Format={fields}"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=10, env=environment)
    except (OSError, subprocess.TimeoutExpired):
        return None
    if answer.returncode and "Invalid job id" not in answer.stderr:
        return None
    if not answer.stdout.strip():
        return Job(job_id, "GONE")
    state, user, left, limit, restarts, batch, requeue, *words = answer.stdout.splitlines()[0].split()
    can_requeue, reason = batch != "0" and requeue != "0", " ".join(words).removeprefix("None")
    return Job(job_id, state, int(user), _seconds(left), _seconds(limit), int(restarts), can_requeue, reason)


def _seconds(text: str) -> int | None:
    """Read Slurm's [[days-]hours:]minutes:seconds.

    >>> _seconds("1-02:00:05"), _seconds("4:30"), _seconds("UNLIMITED")
    (93605, 270, None)
    """
    if ":" not in text:
        return 0 if text == "INVALID" else None  # That is the time left of a job past its limit.
    parts = reversed(text.replace("-", ":").split(":"))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
