"""One Ray node. Run under a keeper, as `python -m ppo.sweep.node RUN HEAD_IP PORT`, it joins a head as a worker.

It builds Ray's own Node, as `ray start` does, but leaves out the autoscaler, the client server and, until it is
wanted, the dashboard: they would double the time to start, and open ports that a sweep does not use.
"""

import os
import shutil
import socket
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from ray._common.utils import get_system_memory
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.utils import get_num_cpus

from ppo.atomic import atomic
from ppo.runs.folder import RunFolder
from ppo.sweep.launcher import own_ip

OBJECT_STORE_BYTES = 100 << 20
"""Trials pass nothing large through Ray."""


class SweepNode(Node):
    def __init__(self, ip: str, head: str | None = None) -> None:
        """Start a head, or with `head`, its address, a worker. All ports are free ones."""
        cpus, gpus, memory = _share()
        parameters = RayParams(
            node_ip_address=ip,
            gcs_address=head,
            num_cpus=cpus,
            num_gpus=gpus,
            memory=max(memory - OBJECT_STORE_BYTES, 1),
            object_store_memory=OBJECT_STORE_BYTES,
            temp_dir=os.environ["RAY_TMPDIR"],
            min_worker_port=0,
            max_worker_port=0,
            dashboard_agent_listen_port=0,
            no_monitor=True,
            include_log_monitor=False,  # type: ignore[arg-type]
        )
        super().__init__(parameters, head=head is None, shutdown_at_exit=False, ray_init_cluster=head is None)

    def start_api_server(self, **_: Any) -> None:
        """Put off until `start_dashboard`."""

    def start_dashboard(self, ip: str) -> int:
        """Return its port. The dashboard dies with the thread that calls this."""
        self._ray_params.dashboard_host, self._ray_params.dashboard_port = ip, 0  # type: ignore[assignment]
        super().start_api_server(include_dashboard=True, raise_on_failure=True)
        return int(self.webui_url.rpartition(":")[2])


def start_node(ip: str, head: str | None = None) -> SweepNode:
    """Ray gives its agent a fixed 15 s to start, which a cold shared file system can exceed.

    So in a job the agent's modules are read ahead. If the node still fails, this process ends, for its keeper to retry.
    """
    if "PPO_NODE_SHARE" in os.environ:
        from ray.dashboard.utils import DashboardAgentModule, get_all_modules

        get_all_modules(DashboardAgentModule)
    try:
        return SweepNode(ip, head)
    except Exception as error:
        traceback.print_exc()
        print(f"Ray did not start on {socket.gethostname()}: {' '.join(str(error).split())}", flush=True)
        os._exit(os.EX_TEMPFAIL)


def _share() -> tuple[int, int | None, int]:
    """CPUs, GPUs and bytes: the allocation's, else this process's own. For no count of GPUs, Ray finds them."""
    if "PPO_NODE_SHARE" in os.environ:
        cpus, gpus, memory = map(int, os.environ["PPO_NODE_SHARE"].split())
        return cpus, gpus, memory or get_system_memory()
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else get_num_cpus()
    return max(int(min(allowed, get_num_cpus())), 1), None, get_system_memory()


def local_dataset() -> Path:
    return Path(os.environ["PPO_NODE_STORAGE"], "dataset.h5")


def copy_dataset(run: RunFolder) -> None:
    """Read the data set from the shared folder once for all of this node's trials, if the node has room."""
    try:
        with atomic(local_dataset()) as partial:
            shutil.copyfile(run.dataset, partial)
    except OSError as error:
        print(f"Trials will read the shared data set, as this node cannot keep a copy: {error}")


def _work(run: RunFolder, head_ip: str, port: str) -> None:
    copy_dataset(run)
    node = start_node(own_ip(head_ip), f"{head_ip}:{port}")
    while not node.dead_processes():
        time.sleep(1)
    sys.exit(f"Ray's node at {node.node_ip_address} has died")


if __name__ == "__main__":
    _work(RunFolder(sys.argv[1]), *sys.argv[2:])
