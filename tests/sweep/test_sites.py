"""The ways in which Slurm sites differ, short of a cluster."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from ppo import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.jobs import Job
from ppo.runs.state import SILENCE_SECONDS, Claim, Driver, free_claim, standing
from ppo.study import TrainingSpec, parse_study
from ppo.study.schema import ResourceSpec
from ppo.sweep.keeper import START_ATTEMPTS
from ppo.sweep.offline import ray_environment
from ppo.sweep.sites import load_site
from ppo.sweep.slots import Demand, Machine, share_out
from ppo.sweep.submit import Submission
from ppo.training.device import choose


def submission(options, site="generic"):
    return Submission(
        parse_study({"noises": "white"}), Path("data"), RunFolder("run"), load_site(site), options.split()
    )


@pytest.mark.parametrize(
    ("options", "site", "machines"),
    [
        ("-N2 --gpus=4", "generic", [(4, 2)] * 2),
        ("--nodes 2 -G volta:3", "generic", [(4, 2), (4, 1)]),
        ("--gpus-per-task=2 -c8", "generic", [(8, 2)]),
        ("--gpus-per-node=volta:2", "generic", [(4, 2)]),
        ("--gres=gpu:2,lscratch:100", "generic", [(4, 2)]),
        ("--gres=lscratch:100,gpu:a100", "generic", [(4, 1)]),
        ("--gres=lscratch:100", "generic", [(4, 0)]),
        ("--gres=gpumem:20", "generic", [(4, 0)]),
        ("--gpus=2 --cpus-per-gpu=3", "generic", [(6, 2)]),
        ("--gpus=1 --cpus-per-gpu=20", "supercloud-v100", [(20, 1)]),
        ("--gres=none", "supercloud-v100", [(40, 0)]),
    ],
)
def test_each_way_of_asking_for_gpus_is_counted_and_clashes_with_no_default(options, site, machines):
    job = submission(options, site)
    assert [(machine.cpus, machine.gpus) for machine in job.machines()] == machines
    assert ("--cpus-per-task" in job.script + str(job.command)) != ("--cpus-per-gpu" in options)


@pytest.mark.parametrize("options", ["--array=0-3", "-a 0-3"])
def test_an_array_on_one_folder_is_refused(options):
    with pytest.raises(PpoError, match="job array"):
        submission(options).check()


def test_unequal_nodes_use_all_their_gpus():
    demand = Demand(trials=3, memory=2**30, fit_on_a_gpu=1, resources=ResourceSpec())
    slots = share_out([Machine(8, 2, 2**36), Machine(8, 1, 2**36)], demand)
    assert (slots.count, slots.gpus, slots.cpus) == (3, 1, 4)


def test_a_job_that_squeue_cannot_see_is_alive_while_its_heart_beats(tmp_path, monkeypatch):
    monkeypatch.setattr("ppo.runs.state.ask_slurm", lambda job_id: Job(job_id, "GONE"))
    run, claim = RunFolder(tmp_path), Claim(tmp_path / "drivers", 1)
    claim.take(Driver(host="far", job="7", pid=1))
    with pytest.raises(PpoError, match="in use"):
        free_claim(run)
    os.utime(claim.file, (0, claim.file.stat().st_mtime - SILENCE_SECONDS - 1))
    assert standing(run).state == "interrupted"


def test_a_cpu_job_leaves_the_cards_that_it_can_see(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("SLURMD_NODENAME", "node")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert choose(TrainingSpec()).device.type == "cpu"


def test_of_rays_variables_only_timeouts_pass(tmp_path, monkeypatch):
    given = {"RAY_agent_register_timeout_ms": "90000", "RAY_gcs_server_port_wait_time_s": "99", "RAY_ADDRESS": "a:1"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert [name in ray_environment(tmp_path, tmp_path) for name in given] == [True, True, False]


@pytest.mark.parametrize(("failures", "code"), [(START_ATTEMPTS - 1, 0), (START_ATTEMPTS, 1)])
def test_a_slow_start_is_tried_again_and_rays_files_lie_in_tmpdir(tmp_path, failures, code):
    (roomy := tmp_path / ("long" * 10)).mkdir()
    script = f'realpath "$RAY_TMPDIR" >> tries; echo too slow; [ $(wc -l < tries) -gt {failures} ] || exit 75'
    command = [sys.executable, "-m", "ppo.sweep.keeper", "token", "logs", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(roomy)}, **pipes) as keeper:
        assert (keeper.stdout.read(), keeper.wait()) == ("too slow\n" * code, code)
    tries = (tmp_path / "tries").read_text().split()
    assert len(tries) == START_ATTEMPTS and tries[0].startswith(str(roomy))
