import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.state import SILENCE_SECONDS, Driver, driving, free_claim, standing


@pytest.fixture
def run(tmp_path):
    return RunFolder(tmp_path)


def drive_elsewhere(run, body):
    lines = ["import os, sys", "from ppo.runs.state import *", "with driving(RunFolder(sys.argv[1])) as claim:"]
    code = "\n".join([*lines, f"    {body}"])
    return subprocess.run([sys.executable, "-c", code, run.path], capture_output=True, text=True)


@pytest.mark.parametrize(("error", "state"), [(PpoError("why"), "failed"), (KeyboardInterrupt(), "interrupted")])
def test_the_state_follows_how_the_block_ends(run, error, state):
    with pytest.raises(type(error)), driving(run):
        assert standing(run).state == "running"
        raise error
    assert standing(run).state == state
    with driving(run):
        pass
    assert standing(run).state == "finished"


def test_of_many_drivers_at_once_exactly_one_gets_the_run(run):
    start, end = Barrier(8), Barrier(8)

    def attempt(_):
        start.wait()
        try:
            with driving(run):
                end.wait()
                return True
        except PpoError:
            end.wait()
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(8))) == 1


def test_a_killed_driver_frees_the_run_at_once(run):
    assert drive_elsewhere(run, "os.kill(os.getpid(), 9)").returncode == -9
    assert standing(run).state == "interrupted"
    assert free_claim(run).number == 2


def test_a_driver_on_another_host_holds_the_run_until_it_falls_silent(run):
    claim = free_claim(run)
    claim.take(Driver(host="elsewhere", pid=1))
    with pytest.raises(PpoError, match="process 1 on elsewhere"):
        free_claim(run)
    os.utime(claim.file, (0, time.time() - SILENCE_SECONDS - 1))
    assert free_claim(run).number == 2


def test_a_driver_that_was_taken_for_dead_stops_when_it_wakes(run):
    ended = drive_elsewhere(run, "claim.next.take(Driver()); claim.exit_if_superseded(); print('wrote on')")
    assert (ended.returncode, ended.stdout) == (1, "") and "taken over" in ended.stderr
