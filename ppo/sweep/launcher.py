"""Start Ray's nodes, each under a keeper, from a process that never imports Ray."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ppo.runs.folder import RunFolder
from ppo.runs.jobs import current_job_id
from ppo.runs.live import Live
from ppo.sweep.allocation import OF_THE_WHOLE_JOB, address_of, other_nodes, own_node, step_on_other_nodes

LOOPBACK = "127.0.0.1"
# -P: a folder named ray or ppo in the working directory must not stand in for the package.
PYTHON = (sys.executable, "-P")


def own_ip(peer: str) -> str:
    """This machine's address on the way to `peer`. Connecting a datagram socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((peer, 9))
        return probe.getsockname()[0]


class Launcher:
    """The keepers of one sweep. Each ends, with all under it, when its input closes."""

    def __init__(self, run: RunFolder) -> None:
        self.run, self.live = run, Live(run)
        self.keepers: list[subprocess.Popen[str]] = []

    def start(self, command: Sequence[object], through: Sequence[str] = ()) -> subprocess.Popen[str]:
        """Run a command that may start Ray."""
        keeper = [*through, *PYTHON, "-m", "ppo.sweep.keeper", self.live.token, self.run.path / "logs", *command]
        process = subprocess.Popen(
            list(map(str, keeper)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={name: value for name, value in os.environ.items() if not OF_THE_WHOLE_JOB.fullmatch(name)},
            start_new_session=True,  # Ctrl-C is for the driver, which lets the trials save first.
        )
        self.keepers.append(process)
        return process

    def start_head(self) -> subprocess.Popen[str]:
        """On this machine. Ray listens beyond loopback only if other nodes must reach it."""
        node_ip = head_ip = LOOPBACK
        if current_job_id():
            others = other_nodes()
            node_ip = own_ip(address_of(others[0] if others else own_node()))
            head_ip = node_ip if others else LOOPBACK
        return self.start([*PYTHON, "-m", "ppo.sweep.head", self.run.path, head_ip, node_ip])

    def start_workers(self, head_ip: str, port: int) -> subprocess.Popen[str]:
        """On the allocation's other nodes."""
        return self.start([*PYTHON, "-m", "ppo.sweep.node", self.run.path, head_ip, port], step_on_other_nodes())

    def stop(self, well: bool) -> None:
        for keeper in self.keepers:
            assert keeper.stdin
            with suppress(OSError), keeper.stdin:
                keeper.stdin.write("\n" * well)
        for keeper in self.keepers:
            assert keeper.stdout
            try:
                keeper.wait(60)
            except subprocess.TimeoutExpired:
                keeper.terminate()
            keeper.stdout.close()


@contextmanager
def launching(run: RunFolder) -> Iterator[Launcher]:
    """Make the sweep's token, and end all that is started within the block. Ray's logs are kept if it raises."""
    launcher = Launcher(run)
    live = launcher.live
    shutil.rmtree(live.path, ignore_errors=True)
    live.path.mkdir(0o700, parents=True, exist_ok=True)
    well = False
    try:
        live.token.touch(0o600)
        live.token.write_text(secrets.token_hex(32))
        yield launcher
        well = True
    finally:
        launcher.stop(well)
        shutil.rmtree(live.path, ignore_errors=True)
