"""A noise that lets a test hold trials at an epoch, or crash them, so that no test depends on timing."""

import json
import os
import time
from pathlib import Path

import torch

from ppo.runs.folder import RunFolder
from ppo.runs.live import Live


def noise(clean, generator):
    if "PPO_NODE_STORAGE" in os.environ:  # only within a sweep's trials
        _wait(RunFolder(os.environ["GATED_RUN"]), Path(os.environ["GATE"]))
    return clean + 0.5 * torch.randn(clean.shape, generator=generator)


def _wait(run, gate):
    name = os.environ["PPO_TRIAL"]
    print("noise for", name)
    while True:
        orders, record = json.loads(gate.read_text()), run.trial(name).read()
        if name in orders.get("crash", ()):
            raise RuntimeError("a planted fault")
        if name.startswith(tuple(orders.get("spare", ()))) or record.epoch < orders.get("epoch", float("inf")):
            return
        time.sleep(0.3)
        if Live(run).pause.exists():
            return
