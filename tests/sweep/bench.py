"""A tiny gated sweep, and ways to look at it. Shared by the local and the cluster tests."""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile
import torch
import yaml
from safetensors.torch import load_file

from ppo.atomic import write_text
from ppo.data.prepare import prepare_run
from ppo.runs.folder import RunFolder
from ppo.study import load_study

PPO = [sys.executable, "-m", "ppo"]
STRACE = [
    "strace",
    "-f",
    "-qq",
    "--seccomp-bpf",
    "-e",
    "trace=connect,sendto,sendmsg,sendmmsg,bind",
    "-e",
    "signal=none",
]
PATIENCE = 420
EPOCHS = 24


class Bench:
    def __init__(self, folder, name="run", **settings):
        self.data, self.study, self.gate = folder / "data", folder / "study.yaml", folder / "gate.json"
        self.run = RunFolder(folder / name)
        self.data.mkdir(parents=True)
        for number in range(5):
            tone = 0.5 * np.sin(np.arange(64 * 20) * (0.2 + 0.01 * number))
            soundfile.write(self.data / f"tone {number}.wav", tone, 1000)
        study = {
            "data": {"window": 64},
            "noises": [f"{Path(__file__).with_name('gate.py')}:noise"],
            "scalings": ["standard"],
            "models": ["ppo1"],
            "baselines": False,
            "learning_rates": [0.01, 0.001],
            "training": {"epochs": EPOCHS, "batch_size": 32, "checkpoint_seconds": 0, "device": "cpu"},
            "resources": {"cpus": 1},
        }
        self.study.write_text(yaml.safe_dump(study | settings))
        self.set_gate()
        self.arguments = [str(self.study), "--data", str(self.data), "-o", str(self.run.path)]
        self.env = os.environ | {"GATE": str(self.gate), "GATED_RUN": str(self.run.path)}

    def set_gate(self, **orders):
        write_text(self.gate, json.dumps(orders))

    def learned(self):
        return [record for record in self.run.trials() if record.trial.model.learns]

    def held_at(self, epoch):
        return [record for record in self.learned() if record.state == "running" and record.epoch >= epoch]

    def starts(self, record):
        """(host, pid) of each time that the trial was started."""
        log = self.run.trial(record.trial.id).path / "trial.log"
        return [(host, int(pid)) for host, pid in re.findall(r"started on (\S+): pid (\d+)", log.read_text())]

    def processes(self):
        """All that descend from this sweep, whoever their parent is now: they inherit its environment."""
        found = []
        for process in psutil.process_iter(["environ", "cmdline", "cwd"]):
            marked = (process.info["environ"] or {}).get("GATE") == str(self.gate)
            # Ray's workers overwrite their environment with their title.
            if marked or (process.info["cwd"] or "").startswith(str(self.gate.parent)):
                found.append(process)
        return found

    def assert_as_if_uninterrupted(self, folder):
        from ppo.training.trial import run_trial

        calm, threads = prepare_run(load_study(self.study), self.data, folder), torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            for record in self.learned():
                last = record.epoch if record.state == "stopped" else None
                run_trial(
                    calm, record.trial, on_epoch=lambda now, last=last: "stop" if now.epoch == last else "continue"
                )
                ours, theirs = (run.trial(record.trial.id) for run in (self.run, calm))
                torch.testing.assert_close(load_file(ours.model), load_file(theirs.model), rtol=0, atol=0)
                assert [point.val_mse for point in ours.history()] == [point.val_mse for point in theirs.history()]
        finally:
            torch.set_num_threads(threads)


def wait_for(condition, what, alive=lambda: True):
    deadline = time.monotonic() + PATIENCE
    while True:
        still_alive = alive()
        if result := condition():
            return result
        assert still_alive, f"it ended before {what}"
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.3)


def addresses(trace, call):
    """The IP addresses that matching system calls in strace's output name."""
    lines = "\n".join(line for line in trace.read_text().splitlines() if re.search(rf"\b({call})\(", line))
    found = re.findall(r'inet_addr\("([^"]+)"|inet_pton\(AF_INET6, "([^"]+)"', lines)
    return {(four or six).removeprefix("::ffff:") for four, six in found}
