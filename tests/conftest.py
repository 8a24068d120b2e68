import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # One worker takes all that starts Ray, since those tests look for processes left behind.
    for item in items:
        if item.get_closest_marker("ray") or item.get_closest_marker("slurm"):
            item.add_marker(pytest.mark.xdist_group("ray"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds urmp/, ecg/, noise/, audio/ and tables/."""
    if not os.environ.get("PPO_TEST_DATA"):
        pytest.skip("PPO_TEST_DATA is not set")
    return Path(os.environ["PPO_TEST_DATA"]).resolve()


@pytest.fixture
def ppo(monkeypatch, capsys):
    """Run the command in this process, which spares each test the import of torch."""
    from ppo.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ppo", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code or 0, *capsys.readouterr())

    return run
