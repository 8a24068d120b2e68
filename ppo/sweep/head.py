"""Ray's head and Tune's controller. Runs under a keeper, as `python -m ppo.sweep.head RUN HEAD_IP DASHBOARD_IP`."""

import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable

import ray
from ray._raylet import setproctitle  # type: ignore[attr-defined]

from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.live import Address, Live, fetch, post
from ppo.sweep.node import SweepNode, copy_dataset, start_node
from ppo.sweep.slots import Machine, Orders, share_out

JOIN_SECONDS = 900
"""For the other nodes to copy the data set and start."""


def connect(ip: str) -> SweepNode:
    """Start a head and make this process its driver."""
    node = start_node(ip)
    ray.init(node.address, log_to_driver=False, _temp_dir=node.temp_dir)
    return node


def _lead(run: RunFolder, ip: str, dashboard_ip: str) -> None:
    live = Live(run)
    node = connect(ip)
    setproctitle("ray::PpoSweep")  # for its row in the dashboard
    post(live.head, Address(host=socket.gethostname(), ip=ip, port=int(node.address.rpartition(":")[2])))
    threading.Thread(target=_serve_dashboard, args=(node, live, dashboard_ip), daemon=True).start()
    from ppo.sweep.tuner import run_trials  # Slow to import, so it waits until the other nodes can start.

    orders = _wait_for(lambda: fetch(live.orders, Orders))
    if orders.copy_dataset:
        copy_dataset(run)
    deadline = time.monotonic() + JOIN_SECONDS
    while len(nodes := ray.nodes()) < orders.nodes:
        if time.monotonic() > deadline:
            raise PpoError(f"only {len(nodes)} of {orders.nodes} nodes joined Ray within {JOIN_SECONDS} s")
        time.sleep(0.1)
    shares = [node["Resources"] for node in nodes]
    slots = share_out([Machine(int(s["CPU"]), int(s.get("GPU", 0)), int(s["memory"])) for s in shares], orders.demand)
    post(live.slots, slots)
    if len(nodes) > 1:
        threading.Thread(target=_watch_nodes, args=(live,), daemon=True).start()
    run_trials(run, orders, slots)


def _serve_dashboard(node: SweepNode, live: Live, ip: str) -> None:
    _wait_for(live.dashboard_wanted.exists, 1.0)
    post(live.dashboard, Address(host=socket.gethostname(), ip=ip, port=node.start_dashboard(ip)))
    threading.Event().wait()


def _watch_nodes(live: Live) -> None:
    lost = set()
    while True:
        for node in ray.nodes():
            if not node["Alive"] and node["NodeID"] not in lost:
                lost.add(node["NodeID"])
                live.tell(f"Lost the node {node['NodeManagerHostname']}: its trials go on elsewhere.")
        time.sleep(2)


def _wait_for[T](ready: Callable[[], T | None], pause: float = 0.05) -> T:
    while not (result := ready()):
        time.sleep(pause)
    return result


if __name__ == "__main__":
    # No orderly shutdown, which takes seconds: the keeper ends Ray.
    try:
        _lead(RunFolder(sys.argv[1]), *sys.argv[2:])
    except Exception as error:
        traceback.print_exc()
        # The keeper passes the last line on to the driver.
        print(error if isinstance(error, PpoError | OSError) else f"Ray failed: {error!r}", flush=True)
        os._exit(1)
    os._exit(0)
