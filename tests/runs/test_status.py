import json
import subprocess
import sys

import pytest

from ppo.runs.folder import RunFolder
from ppo.runs.state import Driver, driving, free_claim
from tests.runs.made_up import amend, made_up_run

NAMES = [f"ppo1_outliers_level_lr{rate}" for rate in (0.1, 0.01, 0.001)]


@pytest.fixture
def run(tmp_path):
    run = made_up_run(tmp_path, dict.fromkeys(NAMES, 0.5), learning_rates=[0.1, 0.01, 0.001])
    amend(run, NAMES[0], seconds=100, val_mse=0.25)
    amend(run, NAMES[1], state="running", seconds=40, progress=0.4, epoch=4)
    amend(run, NAMES[2], state="queued", progress=0, val_mse=None)
    return run


def test_a_running_run_shows_trials_the_best_and_the_time_left(run, ppo):
    with driving(run):
        found, text = json.loads(ppo("status", run.path, "--json").stdout), ppo("status", run.path).stdout
    assert (found["state"], found["windows"]["train"], found["best"][0]["id"]) == ("running", 6, NAMES[0])
    assert {trial["id"]: (trial["state"], trial["epoch"]) for trial in found["trials"]}[NAMES[1]] == ("running", 4)
    assert found["seconds_left"] == pytest.approx(60 + 100)
    assert "about 3 min" in text and f"{NAMES[0]}, validation MSE 0.25" in text


def test_no_trial_runs_without_a_driver(run, ppo):
    with pytest.raises(KeyboardInterrupt), driving(run):
        raise KeyboardInterrupt
    found = json.loads(ppo("status", run.path, "--json").stdout)
    assert found["state"] == "interrupted" and "running" not in [trial["state"] for trial in found["trials"]]
    assert "only while a sweep runs" in ppo("dashboard", run.path).stderr


def test_a_queued_run_has_a_status_before_its_data_is_prepared(tmp_path, ppo):
    assert "not a run folder" in ppo("status", tmp_path).stderr
    free_claim(RunFolder(tmp_path)).take(Driver(state="queued"))
    found = json.loads(ppo("status", tmp_path, "--json").stdout)
    assert (found["state"], found["trials"]) == ("queued", [])


def test_status_imports_nothing_heavy(run):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "ppo", "status", run.path], capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and "pydantic" in imported and not imported & {"torch", "numpy", "ray"}
