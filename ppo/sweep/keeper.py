"""Keep one node's Ray processes: give them a private folder and environment, and see that none outlives the driver.

    python -m ppo.sweep.keeper TOKEN LOGS COMMAND...

It runs COMMAND until that ends or its own input does, as happens however the driver dies. A byte on the input means
that all went well; otherwise Ray's logs are kept in LOGS. If COMMAND fails, its last line is printed.
"""

import ctypes
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from ppo.atomic import atomic
from ppo.sweep.offline import ray_environment

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
START_ATTEMPTS = 3
"""For a command that ends with EX_TEMPFAIL, as a node does that was too slow to start."""
_LOG_TAIL_BYTES = 1 << 20


def keep(token: Path, logs: Path, command: list[str]) -> int:
    ended: list[int] = []
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # Meant for the driver. Ray's processes inherit the setting.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: ended.append(number))
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # Orphans come to this process, so the last sweep finds them.
    # A socket's path may hold 107 bytes, of which Ray takes 72, and Ray puts its folder unquoted into commands.
    # So Ray gets a short link, while its files lie in TMPDIR: a site's /tmp may have little room.
    short = re.fullmatch(r"[\w/.-]{1,15}", tempfile.gettempdir(), re.ASCII)
    with (
        tempfile.TemporaryDirectory(prefix="ppo-", dir=None if short else "/tmp") as near,
        tempfile.TemporaryDirectory(prefix="ppo-") as roomy,
        (output := Path(roomy, "output.log")).open("wb") as log,
    ):
        (scratch := Path(near, "r")).symlink_to(roomy)
        environment, well = ray_environment(scratch, token) | _allocation() | {"PPO_NODE_STORAGE": roomy}, False
        for _ in range(START_ATTEMPTS):
            _kill_descendants()
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
            while child.poll() is None and not ended:
                if select.select([sys.stdin], [], [], 0.1)[0]:
                    well = bool(os.read(sys.stdin.fileno(), 1))
                    break
            if (code := child.returncode) != os.EX_TEMPFAIL:
                break
        last_lines = output.read_text(errors="replace").strip().splitlines()[-1:]
        _kill_descendants()
        if not well and code != 0:
            with suppress(OSError):
                _keep_logs(scratch, logs / f"ray-{socket.gethostname()}.tar.gz")
    if code:
        said_why = code in (1, os.EX_TEMPFAIL) and last_lines
        print(last_lines[0] if said_why else f"Ray on {socket.gethostname()} died with code {code}")
    return 0 if well or code == 0 else 1


def _allocation() -> dict[str, str]:
    """What Slurm gave the job on this node. Ray by itself would take the whole machine."""
    if "SLURMD_NODENAME" not in os.environ:
        return {}
    cpus = int(os.environ["SLURM_CPUS_ON_NODE"])
    gpus = int(os.environ.get("SLURM_GPUS_ON_NODE", 0))
    megabytes = (
        int(os.environ.get("SLURM_MEM_PER_NODE", 0))
        or int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cpus
        or int(os.environ.get("SLURM_MEM_PER_GPU", 0)) * gpus
    )
    return {"PPO_NODE_SHARE": f"{cpus} {gpus} {megabytes << 20}"}


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _kill_descendants() -> None:
    """Nothing in Ray is worth a gentle end: the run folder holds all results, and is written atomically."""
    for _ in range(10):  # A process may start another just before it dies.
        if not (left := psutil.Process().children(recursive=True)):
            return
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(left, timeout=1)


def _keep_logs(scratch: Path, archive: Path) -> None:
    """One file a node, replaced by the next failure, holding the end of each log."""
    with atomic(archive) as partial, tarfile.open(partial, "w:gz", compresslevel=3) as tar:
        for file in [scratch / "output.log", *scratch.glob("session_latest/logs/*")]:
            if file.is_file():
                entry = tar.gettarinfo(file, file.name)
                skipped = max(entry.size - _LOG_TAIL_BYTES, 0)
                entry.size -= skipped
                with file.open("rb") as content:
                    content.seek(skipped)
                    tar.addfile(entry, content)


if __name__ == "__main__":
    sys.exit(keep(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
