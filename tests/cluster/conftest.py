import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sweep.bench import PATIENCE

SCRIPT = Path(__file__).with_name("test-cluster")
SETTINGS = """
# A slow machine must not turn a test of the time limit into a race.
OverTimeLimit=20
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=urgent Nodes=node[1-2] PriorityTier=2 State=UP
"""


class Cluster:
    def __init__(self, folder):
        self.env = {"TC_DIR": folder, "TC_CONF": SETTINGS}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"

    def script(self, *arguments, bench=None, check=True):
        done = subprocess.run(
            [SCRIPT, *map(str, arguments)],
            env=os.environ | (bench.env if bench else {}) | self.env,
            cwd=bench.gate.parent if bench else "/",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def run(self, *command, **options):
        """On the login node."""
        return self.script("run", *command, **options)

    def job(self, job_id):
        return dict(re.findall(r"(\w+)=(\S*)", self.run("scontrol", "show", "job", job_id).stdout))

    def strays(self):
        """Processes on the nodes that are not the cluster's own."""
        names = [self.script("on", node, "ps", "-eo", "comm=").stdout.split() for node in ("node1", "node2")]
        return set().union(*names) - {"test-cluster", "slurmd", "slurmstepd", "sshd", "ps"}


@pytest.fixture
def cluster():
    tools = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "ps")
    if missing := [tool for tool in tools if not shutil.which(tool, path=f"{os.environ['PATH']}:/usr/sbin")]:
        pytest.skip(f"needs {', '.join(missing)}")
    if os.geteuid() or subprocess.call(["unshare", "-n", "-m", "-p", "-f", "true"]):
        pytest.skip("needs root, to make namespaces")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # short, for Slurm's sockets
        cluster = Cluster(folder)
        cluster.script("up")
        yield cluster
        cluster.script("down")
