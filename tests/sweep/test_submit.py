"""All that `submit` and `--dry-run` do short of calling Slurm."""

import shlex

import pytest

from ppo.sweep.sites import load_site
from tests.sweep.bench import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "it's $(odd)", training={"epochs": 10**6}, resources={}, learning_rates=[1, 2, 3, 4])


def test_a_dry_run_prints_trials_disk_and_time_and_writes_nothing(bench, ppo):
    said = ppo("sweep", *bench.arguments, "--dry-run").stdout
    assert "Trials: 5," in said and "100 windows of 64 samples" in said
    assert all(word in said for word in ("Disk:", "Time:", "assumed"))
    assert not bench.run.path.exists()


def test_a_dry_run_plans_for_the_sites_nodes_and_shows_the_script(bench, ppo):
    said = ppo("submit", *bench.arguments, "--site", "supercloud-v100", "--dry-run", "--", "-N2", "-t", "60").stdout
    assert "4 at a time, each on 20 cores and 1 of a GPU" in said
    assert "--gres=gpu:volta:2 --cpus-per-task=40 --time=4-00:00:00 -N2 -t 60" in said
    assert shlex.split(said.splitlines()[-1])[-4:] == bench.arguments[1:]
    assert not bench.run.path.exists()


@pytest.mark.parametrize("command", ["sweep", "submit"])
def test_missing_data_is_found_before_anything_starts(bench, ppo, command):
    done = ppo(command, bench.study, "--data", bench.data / "none", "-o", bench.run.path)
    assert done.returncode == 1 and "none" in done.stderr and not bench.run.path.exists()


def test_a_user_adds_a_site_in_their_home(tmp_path, monkeypatch, bench, ppo):
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / ".config" / "ppo" / "sites").mkdir(parents=True)
    (folder / "ours.yaml").write_text("sbatch: [--account=lab]")
    (folder / "typo.yaml").write_text("sbach: []")
    assert load_site("ours").sbatch == ("--account=lab",) and load_site("supercloud-cpu").portal
    assert "did you mean 'sbatch'" in ppo("submit", *bench.arguments, "--site", "typo").stderr
    assert "did you mean 'ours'" in ppo("submit", *bench.arguments, "--site", "our").stderr
