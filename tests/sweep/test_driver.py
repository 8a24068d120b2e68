"""Whole sweeps on this machine. Starting Ray is slow, so each test puts one run through several faults."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import tarfile
from contextlib import suppress

import psutil
import pytest

from ppo.runs.live import Live
from ppo.runs.state import standing
from tests.sweep.bench import EPOCHS, PATIENCE, PPO, STRACE, Bench, addresses, wait_for

pytestmark = pytest.mark.ray
CAN_SEAL = sys.platform == "linux" and os.geteuid() == 0 and not subprocess.call(["unshare", "-n", "true"])
# Were a change to let Ray reach out, the test should see it without letting it happen.
SEALED = ["unshare", "-n", "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sealed"] * CAN_SEAL


@pytest.fixture
def start():
    started = []

    def start(bench, *wrapper):
        command = [*SEALED, *wrapper, *PPO, "sweep", *bench.arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=bench.env, cwd=bench.gate.parent, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def running(process):
    return lambda: process.poll() is None or print(*process.communicate())


def test_a_sweep_survives_ctrl_c_and_a_kill_and_repeats_nothing(tmp_path, start, ppo):
    bench = Bench(tmp_path, learning_rates=[0.03, 0.01, 0.003, 0.001])
    first_two = [f"ppo1_noise_standard_lr{rate}" for rate in (0.03, 0.01)]
    bench.set_gate(epoch=3, spare=first_two)
    sweep = start(bench)
    wait_for(lambda: sum(r.done for r in bench.learned()) == 2 and bench.held_at(3), "two ended", running(sweep))

    status = json.loads(ppo("status", bench.run.path, "--json").stdout)
    assert status["state"] == "running" and len(status["trials"]) == 5 and status["seconds_left"] > 0
    assert stat.S_IMODE(Live(bench.run).token.stat().st_mode) == 0o600
    assert f"in use by process {sweep.pid}" in ppo("sweep", *bench.arguments).stderr
    assert ppo("best", bench.run.path, "-o", tmp_path / "early.safetensors").returncode == 0
    assert "http://127.0.0.1:" in ppo("dashboard", bench.run.path).stdout

    os.killpg(sweep.pid, signal.SIGINT)  # as a terminal does
    assert sweep.communicate(timeout=PATIENCE)[1] == "Paused. The same command resumes.\n"
    assert sweep.returncode == 130 and standing(bench.run).state == "interrupted"
    assert not bench.processes()
    states = {record.state for record in bench.learned()}
    assert "interrupted" in states and "running" not in states

    bench.set_gate(epoch=12)
    sweep = start(bench)
    wait_for(lambda: bench.held_at(12), "resuming", running(sweep))
    family = psutil.Process(sweep.pid).children(recursive=True)
    assert len(family) > 5
    sweep.kill()
    wait_for(lambda: not bench.processes(), "Ray's end")
    assert not any(process.is_running() and process.status() != "zombie" for process in family)
    assert standing(bench.run).state == "interrupted"

    bench.set_gate()
    sweep = start(bench)
    out, err = sweep.communicate(timeout=PATIENCE)
    assert (sweep.returncode, err) == (0, "") and str(bench.run.report) in out
    assert standing(bench.run).state == "finished" and bench.run.results.exists()
    assert [(record.state, record.epoch) for record in bench.learned()] == [("finished", EPOCHS)] * 4
    assert all(len(bench.starts(record)) == 1 for record in bench.learned() if record.trial.id in first_two)
    assert len(list(bench.run.path.glob("trials/*/last.ckpt"))) == 4 and not Live(bench.run).path.exists()
    bench.assert_as_if_uninterrupted(tmp_path / "calm")

    bench.study.write_text(bench.study.read_text().replace("standard", "minmax"))
    assert "so results would not compare" in ppo("sweep", *bench.arguments).stderr
    assert standing(bench.run).state == "finished"


@pytest.mark.skipif(not (CAN_SEAL and shutil.which("strace")), reason="needs root and strace")
def test_a_crash_fails_the_sweep_but_not_the_rest_and_ray_stays_on_loopback(tmp_path, start):
    bench = Bench(tmp_path, models=["dae1"], learning_rates=[0.01, 0.001, 1e30])
    bench.set_gate(crash=["dae1_noise_standard_lr0.01"])
    (home := tmp_path / "home").mkdir()
    bench.env |= {"HOME": str(home), "RAY_ADDRESS": "127.0.0.1:1", "RAY_AUTH_MODE": "disabled"}
    sweep = start(bench, *STRACE, "-o", tmp_path / "trace")
    _, err = sweep.communicate(timeout=PATIENCE)

    assert sweep.returncode == 1 and len(err.splitlines()) == 1
    assert "trial dae1_noise_standard_lr0.01 failed: a planted fault" in err
    states = {record.trial.learning_rate: record.state for record in bench.run.trials()}
    assert states == {0.01: "failed", 0.001: "finished", 1e30: "diverged", None: "finished"}
    assert standing(bench.run).state == "failed"
    with tarfile.open(next(bench.run.path.glob("logs/ray-*.tar.gz"))) as logs:
        assert "raylet.out" in logs.getnames()
    assert "127.0.0.1" in (reached := addresses(tmp_path / "trace", "connect|send.*|bind"))
    assert reached <= {"127.0.0.1", "::1"}
    assert not (home / ".ray").exists()


@pytest.mark.skipif(not CAN_SEAL, reason="needs root to mount a small disk")
def test_a_full_disk_damages_nothing(tmp_path, start):
    bench = Bench(tmp_path, "disk/run", learning_rates=[0.01])
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", disk], check=True)
    try:
        bench.set_gate(epoch=5)
        sweep = start(bench)
        (held,) = wait_for(lambda: bench.held_at(5), "training", running(sweep))
        checkpoint = bench.run.trial(held.trial.id).checkpoint
        saved = checkpoint.read_bytes()
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(31 << 20))
        bench.set_gate()
        _, err = sweep.communicate(timeout=PATIENCE)
        assert sweep.returncode == 1 and "No space left" in err and len(err.splitlines()) == 1
        assert checkpoint.read_bytes() == saved

        (disk / "filler").unlink()
        sweep = start(bench)
        assert sweep.communicate(timeout=PATIENCE)[1] == "" and sweep.returncode == 0
        bench.assert_as_if_uninterrupted(tmp_path / "calm")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
