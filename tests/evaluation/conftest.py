import shutil

import pytest

from ppo.data.generated import INSTRUMENTS, RATE_HZ, melody
from ppo.data.prepare import prepare_run
from ppo.evaluation.report import write_report
from ppo.io import write_signal
from ppo.runs.folder import RunFolder
from ppo.study import parse_study
from ppo.training.local import train_run


@pytest.fixture(scope="session")
def melodies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("melodies")
    for seed in range(10):
        write_signal(folder / f"<i>{seed}&.wav", melody(INSTRUMENTS["reed"], 0.5, seed)[None], RATE_HZ)
    return folder


@pytest.fixture(scope="session")
def trained(melodies, tmp_path_factory):
    """Trains a tiny study on the melodies."""

    def train(data=None, **settings):
        study = {"data": {"window": 64} | (data or {}), "baselines": False, "training": {"epochs": 2}} | settings
        run = prepare_run(parse_study(study), melodies, tmp_path_factory.mktemp("run"))
        train_run(run)
        return run

    return train


@pytest.fixture(scope="session")
def white_run(trained):
    odd = {"name": "ppo1", "label": "=$a_{$ <script>alert(1)</script> [red]\x1b 雑"}
    run = trained(noises={"kind": "white", "snr_db": 5}, models=[odd, "wiener"])
    write_report(run)
    return run


@pytest.fixture(scope="session")
def paper_run(trained):
    return trained(
        data={"split": "windows"},
        noises=["clean", "shuffle", "outliers"],
        scalings="standard",
        bases={"kind": "fourier", "options": {"terms": 6}},
        models=[{"name": "po", "threshold": 0}],
    )


@pytest.fixture
def run(white_run, tmp_path):
    """A copy, and so a moved folder, that a test may change."""
    return RunFolder(shutil.copytree(white_run.path, tmp_path / "moved"))
