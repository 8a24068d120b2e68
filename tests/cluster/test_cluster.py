"""Sweeps on a real two-node Slurm cluster. Jobs are slow to start, so each is put through as much as it can take."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

from ppo.runs.folder import RunFolder
from ppo.shipped import SLURM
from ppo.sweep.sites import load_site
from ppo.sweep.submit import Submission
from tests.sweep.bench import EPOCHS, PPO, STRACE, Bench, addresses, wait_for

pytestmark = pytest.mark.slurm
AWKWARD = """a b 'c' "d" $(touch owned) `touch owned` %j"""


def submit(cluster, bench, *options):
    said = cluster.run(*PPO, "submit", *bench.arguments, *options, bench=bench).stdout
    return re.search(r"Submitted job (\d+)", said)[1]


def status(cluster, bench):
    return json.loads(cluster.run(*PPO, "status", bench.run.path, "--json").stdout)


def active(cluster, job, bench):
    def check():
        if cluster.job(job)["JobState"] in ("PENDING", "RUNNING", "COMPLETING", "REQUEUED"):
            return True
        for log in [*bench.run.path.glob("logs/*.log"), *bench.gate.parent.glob("slurm-*.out")]:
            print(log.read_text())

    return check


def end_of(cluster, job, bench):
    wait_for(lambda: not active(cluster, job, bench)(), f"the end of job {job}")
    return cluster.job(job)["JobState"]


def test_two_jobs_share_the_nodes_and_can_be_watched_and_pulled_from(cluster, tmp_path, subtests):
    # The first comes by `ppo submit`, from awkward paths. Its trials share a GPU, which they leave unused.
    first = Bench(tmp_path / AWKWARD, resources={"cpus": 1, "gpus": 0.5}, learning_rates=[0.03, 0.01, 0.003])
    (long := tmp_path / ("t" * max(100 - len(str(tmp_path)) - 1, 1))).mkdir()
    first.env["TMPDIR"] = str(long)
    (portal := tmp_path / "portal").mkdir()
    site = {"sbatch": ["--nodes=2", "--gres=gpu:volta:1"], "setup": ["echo set up"], "login": "gateway"}
    (tmp_path / "site.yaml").write_text(
        json.dumps(site | {"portal": {"folder": str(portal), "url": "https://{name}/"}})
    )
    first.set_gate(epoch=3)
    first_job = submit(cluster, first, "--site", tmp_path / "site.yaml", "--", "-c2", "--mem=3000", "--hold")
    with subtests.test("a queued run has a status, and takes no second job"):
        assert status(cluster, first)["state"] == "queued"
        assert f"in use by job {first_job}" in cluster.run(*PPO, "submit", *first.arguments, check=False).stderr
    cluster.run("scontrol", "release", first_job)

    # The second comes by plain sbatch, with everything on both nodes traced.
    second = Bench(tmp_path / "second")
    second.set_gate(epoch=3)
    traced = trace_jobs(tmp_path / "second") if shutil.which("strace") else []
    second_job = cluster.run(
        *traced, "sbatch", "--parsable", "-N2", "-c1", SLURM / "sweep.sbatch", *second.arguments, bench=second
    ).stdout.strip()
    wait_for(lambda: len(first.held_at(3)) == 3, "the first job's trials", active(cluster, first_job, first))
    wait_for(lambda: len(second.held_at(3)) == 2, "the second job's trials", active(cluster, second_job, second))

    with subtests.test("status"):
        now = status(cluster, first)
        assert (now["state"], now["job"]["state"]) == ("running", "RUNNING") and now["job"]["seconds_left"] > 3600
        assert {trial["host"] for trial in now["trials"] if trial["state"] == "running"} == {"node1", "node2"}
    with subtests.test("Ray has exactly the allocation, and ppo dashboard shows the way in"):
        said = cluster.run(*PPO, "dashboard", first.run.path, "--portal").stdout
        url, ip, port = re.search(r"(http://([\d.]+):(\d+)/)", said).groups()
        assert f"ssh -N -L 8265:{ip}:{port} root@gateway" in said
        token = Path(shlex.split(re.search(r"Token: +(.*)", said)[1])[1])
        (entry,) = portal.iterdir()
        assert f"https://{entry.name}/" in said and entry.read_text() == f"http://node1:{port}/\n"
        shares = [node["resources_total"] for node in ask(cluster, url + "api/v0/nodes", token)]
        assert [(s["CPU"], s["GPU"], s["memory"] + s["object_store_memory"]) for s in shares] == [
            (2, 1, 3000 << 20)
        ] * 2
    with subtests.test("the dashboard in a browser"):
        if not shutil.which("chromium"):
            pytest.skip("needs chromium")
        script = Path(__file__).with_name("look_at_dashboard.py")
        seen = json.loads(cluster.run(sys.executable, script, url, token, tmp_path / "dashboard.png").stdout)
        assert seen["statuses"] == [401, 403, 200]
        shown = " ".join(seen["text"].split())
        assert "10.77.0.11" in shown and "10.77.0.12" in shown and "ImplicitFunc" not in shown
        for record in first.learned():
            assert re.search(rf"{record.trial.id}: epoch [123], validation SNR \d", shown)
    with subtests.test("best over ssh, while the sweep runs"):
        ssh = serve_ssh(cluster, tmp_path / "ssh")
        pulled = tmp_path / "pulled.safetensors"
        cluster.run(*PPO, "best", f"node2:{first.run.path}", "-o", pulled, "--model", "ppo1", "--ssh", ssh)
        leader = min(first.learned(), key=lambda record: record.val_mse)
        assert pulled.read_bytes() == first.run.trial(leader.trial.id).model.read_bytes()
    with subtests.test("a second job on a running folder fails, and harms nothing"):
        rival = cluster.run("sbatch", "--parsable", "-c1", SLURM / "sweep.sbatch", *first.arguments, bench=first)
        assert end_of(cluster, rival.stdout.strip(), first) == "FAILED"
        assert f"in use by job {first_job}" in next(first.gate.parent.glob("slurm-*.out")).read_text()

    cluster.run("scancel", second_job)
    assert end_of(cluster, second_job, second) == "CANCELLED"
    assert status(cluster, second)["state"] == "interrupted"
    first.set_gate()
    assert end_of(cluster, first_job, first) == "COMPLETED"
    assert status(cluster, first)["state"] == "finished" and first.run.report.exists()
    for record in first.learned():
        folder = first.run.trial(record.trial.id).path
        assert record.epoch == EPOCHS and len(first.starts(record)) == 1
        assert set(re.findall(r"noise for (\S+)", (folder / "trial.log").read_text())) == {record.trial.id}
        assert list(folder.rglob("events.out.tfevents.*")) and f"GPU 0, {long}" in (folder / "trial.log").read_text()
    assert (first.run.path / "logs" / "slurm.log").read_text().startswith("set up\n")
    assert not list(tmp_path.rglob("owned")) and not list(long.glob("ppo-*"))
    wait_for(lambda: not cluster.strays(), "the end of Ray's processes")
    with subtests.test("the traced job reached only the cluster's hosts"):
        if not traced:
            pytest.skip("needs strace")
        for node in ("node1", "node2"):
            reached = addresses(tmp_path / "second" / f"{node}.trace", "connect|send.*")
            assert (
                {"10.77.0.11", "10.77.0.12"} <= reached <= {"10.77.0.1", "10.77.0.11", "10.77.0.12", "127.0.0.1", "::1"}
            )


def test_a_sweep_with_optuna_and_asha_outlives_every_fault(cluster, tmp_path):
    pytest.importorskip("optuna")
    search = {"kind": "optuna", "samples": 5, "asha": {"grace_epochs": 2, "reduction": 2}}
    bench = Bench(tmp_path, models=["dae1", "ppo1"], search=search, learning_rates=[1e-4, 1e-1])
    ended = {}

    def advance_to(epoch, job, restarts):
        """Wait until a trial has got this far in the given life of the job, and note the trials that have ended."""
        alive = active(cluster, job, bench)
        wait_for(lambda: cluster.job(job)["Restarts"] == str(restarts), "the requeue", alive)
        if restarts:
            wait_for(lambda: cluster.job(job)["JobState"] != "COMPLETING", "the end of the old processes", alive)
        bench.set_gate(epoch=epoch, spare=["dae1"])  # The larger model runs first, so some trials end early on.
        held = wait_for(lambda: [r for r in bench.held_at(epoch) if r.trial.model.name == "ppo1"], "an epoch", alive)
        for record in bench.learned():
            if record.done:
                ended.setdefault(record.trial.id, (record, bench.starts(record)))
        return held[0]

    bench.set_gate(epoch=3, spare=["dae1"])
    job = submit(cluster, bench, "--", "-N2", "-c1", "--time=10")
    victim = advance_to(3, job, 0)
    host, pid = bench.starts(victim)[-1]
    cluster.script("on", host, "kill", "-KILL", pid)  # a killed worker
    wait_for(lambda: len(bench.starts(victim)) == 2, "a retry", active(cluster, job, bench))
    advance_to(5, job, 0)
    log = bench.run.path / "logs" / "slurm.log"
    wait_for(lambda: f"Lost the worker of {victim.trial.id} on {host}" in log.read_text(), "the news of it")

    cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=1")  # the time limit
    wait_for(lambda: cluster.job(job)["Restarts"] == "1", "the requeue", active(cluster, job, bench))
    cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=60")
    assert f"Requeueing job {job}" in (bench.run.path / "logs" / "slurm.log").read_text()
    assert status(cluster, bench)["state"] in ("queued", "running")
    advance_to(12, job, 1)

    cluster.run("sbatch", "-purgent", "-N2", "-c8", "--output=/dev/null", "--wrap=true")  # pre-emption
    advance_to(14, job, 2)

    cluster.run("scontrol", "requeue", job)  # a bare requeue
    advance_to(17, job, 3)

    driver = json.loads((bench.run.path / "drivers" / "5.json").read_text())
    cluster.script("on", driver["host"], "kill", "-KILL", driver["pid"])  # a killed driver
    assert end_of(cluster, job, bench) == "FAILED"
    wait_for(lambda: not cluster.strays(), "the end of Ray's processes")
    assert status(cluster, bench)["state"] == "interrupted"
    with tarfile.open(bench.run.path / "logs" / f"ray-{driver['host']}.tar.gz") as logs:
        assert "raylet.out" in logs.getnames()

    job = submit(cluster, bench, "--", "-c1")  # on one node this time
    advance_to(20, job, 0)
    assert "http://10.77.0.1" in cluster.run(*PPO, "dashboard", bench.run.path).stdout
    bench.set_gate()
    assert end_of(cluster, job, bench) == "COMPLETED"
    records = {record.trial.id: record for record in bench.learned()}
    assert len({record.trial.learning_rate for record in records.values()}) == 10
    assert {record.state for record in records.values()} == {"finished", "stopped"}
    assert ended and all((records[name], bench.starts(records[name])) == then for name, then in ended.items())
    bench.assert_as_if_uninterrupted(tmp_path / "calm")


def test_a_study_on_four_gpus_grows_and_repeats_no_finished_work(cluster, tmp_path):
    # No name server knows the nodes by Slurm's names for them.
    Path(cluster.env["TC_DIR"], "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 login\n")
    training = {"epochs": 3, "batch_size": 32, "device": "cpu"}
    settings = {"models": [{"name": "ppo", "depth": [1, 4]}], "seeds": [0, 1], "resources": {"cpus": 1, "gpus": 1}}
    bench = Bench(tmp_path, learning_rates=[0.01], training=training, **settings)

    def sweep(**more):
        bench.study.write_text(yaml.safe_dump(yaml.safe_load(bench.study.read_text()) | more))
        assert end_of(cluster, submit(cluster, bench, "--", "--nodes=2", "--gpus=4"), bench) == "COMPLETED"
        return {file: file.stat().st_mtime_ns for file in bench.run.path.glob("trials/*/*")}

    first, old = sweep(), bench.learned()
    logs = "".join(file.read_text() for file in bench.run.path.glob("trials/ppo*/trial.log"))
    assert len(old) == len(set(re.findall(r"started on (\w+).*GPU (\d)", logs))) == 4
    assert first.items() < sweep(learning_rates=[0.01, 0.003]).items() and len(bench.learned()) == 8
    curves = {record.trial.id: bench.run.trial(record.trial.id).history() for record in bench.learned()}
    sweep(training=training | {"epochs": 5})
    for name, curve in curves.items():
        now = bench.run.trial(name).history()
        assert len(now) == 5 and now[:3] == curve  # The seconds too are those of the first time.
    trials = pd.read_csv(bench.run.trial_table).query("model == 'ppo'")
    assert len(trials.groupby(["depth", "learning_rate", "seed"])) == 8 and set(trials.epoch) == {5}
    bench.assert_as_if_uninterrupted(tmp_path / "calm")


WORKER_STEP = """
import os, subprocess
from ppo.sweep.allocation import OF_THE_WHOLE_JOB, step_on_other_nodes
share = ["sh", "-c", "echo $SLURM_CPUS_ON_NODE ${SLURM_GPUS_ON_NODE:-0}"]
subprocess.run(share)
env = {name: value for name, value in os.environ.items() if not OF_THE_WHOLE_JOB.fullmatch(name)}
subprocess.run([*step_on_other_nodes(), *share], env=env, stdin=subprocess.DEVNULL)
"""


def test_each_way_of_asking_for_gpus_gives_the_nodes_what_the_dry_run_says(cluster, tmp_path, subtests):
    ways = ["--gpus=4", "--gpus=volta:3", "--gpus-per-node=2", "--gpus-per-task=1", "--gres=gpu:volta:2", "-c3"]
    ways += ["--gpus=4 --cpus-per-gpu=1", "--gpus=2 --mem-per-gpu=1G", "--gpus=4 --ntasks-per-gpu=1 -c1"]
    for way in ways:
        with subtests.test(way):
            job = Submission(None, tmp_path, RunFolder(tmp_path), load_site("generic"), ["-N2", *way.split()])
            head = job.script.partition("exec ")[0]
            (script := tmp_path / "job").write_text(head + shlex.join([sys.executable, "-c", WORKER_STEP]))
            job.log.parent.mkdir(exist_ok=True)
            job.log.write_text("")
            number = cluster.run(*job.command, script).stdout.strip()
            wait_for(lambda number=number: cluster.job(number)["JobState"] in ("COMPLETED", "FAILED"), "its end")
            shares = re.findall(r"^\d+ \d+$", job.log.read_text(), re.MULTILINE)
            assert shares == [f"{one.cpus} {one.gpus}" for one in job.machines()]


def test_the_last_task_of_an_array_is_watched_and_requeued_alone(cluster, tmp_path):
    bench = Bench(tmp_path, learning_rates=[0.01])
    bench.set_gate(epoch=3)
    sweep = shlex.join([*PPO, "sweep", *bench.arguments])
    (script := tmp_path / "job").write_text(f"#!/bin/bash\n[[ $SLURM_ARRAY_TASK_ID == 1 ]] && exec {sweep}\nsleep 900")
    array = cluster.run("sbatch", "--parsable", "--array=0-1", "--requeue", script, bench=bench).stdout.strip()
    wait_for(lambda: bench.held_at(3), "training")
    assert status(cluster, bench)["job"]["id"] == f"{array}_1"
    cluster.run("scancel", "--batch", "--signal=USR1", f"{array}_1")
    wait_for(lambda: cluster.job(f"{array}_1")["Restarts"] == "1", "the requeue")
    assert cluster.job(f"{array}_0")["Restarts"] == "0"
    cluster.run("scancel", f"{array}_0")
    assert status(cluster, bench)["state"] in ("queued", "running")


def test_a_gpu_that_torch_cannot_use_fails_the_job_with_the_fix(cluster, tmp_path):
    if torch.cuda.is_available():
        pytest.skip("needs a torch that cannot use a GPU")
    bench = Bench(tmp_path, training={"epochs": 1})
    job = submit(cluster, bench, "--site", "supercloud-v100", "--", "-c2")
    assert end_of(cluster, job, bench) == "FAILED"
    now = status(cluster, bench)
    assert now["state"] == "failed" and "whl/cu126" in now["error"] and not now["trials"]
    refused = cluster.run(*PPO, "submit", *bench.arguments, "--", "--partition=none", check=False)
    assert refused.returncode == 1 and "invalid partition" in refused.stderr


def trace_jobs(folder):
    """Put a ppo and an srun on the PATH that run the real ones with strace, and return how to use that PATH."""
    (wrappers := folder / "bin").mkdir()
    (wrappers / "traced").write_text(f'#!/bin/bash\nexec {shlex.join(STRACE)} -o {folder}/$(hostname).trace "$@"\n')
    (wrappers / "ppo").write_text(f'#!/bin/bash\nexec traced {shlex.join(PPO)} "$@"\n')
    split = 'while [[ $1 == -* ]]; do options+=("$1"); shift; done'
    (wrappers / "srun").write_text(f'#!/bin/bash\n{split}\nexec {shutil.which("srun")} "${{options[@]}}" traced "$@"\n')
    for wrapper in wrappers.iterdir():
        wrapper.chmod(0o755)
    return ["sh", "-c", f'PATH={wrappers}:$PATH exec "$@"', "sh"]


def ask(cluster, url, token):
    fetch = "import sys, urllib.request as u; print(u.urlopen(u.Request(sys.argv[1], headers={'Authorization': 'Bearer ' + open(sys.argv[2]).read()})).read().decode())"  # noqa: E501
    return json.loads(cluster.run(sys.executable, "-c", fetch, url, token).stdout)["data"]["result"]["result"]


def serve_ssh(cluster, folder):
    """Start an sshd on node2, and return the ssh command that it admits."""
    if not Path("/usr/sbin/sshd").exists():
        pytest.skip("needs sshd")
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known").write_text("node2 " + (folder / "host.pub").read_text())
    settings = [f"HostKey={folder}/host", f"AuthorizedKeysFile={folder}/user.pub", "StrictModes=no", "PidFile=none"]
    cluster.script("on", "node2", "mkdir", "-p", "/run/sshd")
    cluster.script("on", "node2", "/usr/sbin/sshd", "-f", "/dev/null", *(f"-o{setting}" for setting in settings))
    return f"ssh -F /dev/null -i {folder}/user -o UserKnownHostsFile={folder}/known -o BatchMode=yes"
