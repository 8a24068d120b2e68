import numpy as np
import pytest
import soundfile


@pytest.mark.parametrize("target", [".", "notes.txt"])
def test_it_leaves_a_users_files_alone(ppo, tmp_path, target):
    (tmp_path / "notes.txt").write_text("mine")
    ended = ppo("demo", "-o", tmp_path / target)
    assert ended.returncode == 1 and "not a demo" in ended.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


@pytest.mark.ray
def test_it_denoises_and_can_be_run_again(ppo, tmp_path, monkeypatch):
    # The shipped study trains for longer than a test should.
    (tmp_path / "demo.yaml").write_text("{noises: {kind: white, snr_db: 5}, models: po, baselines: false}")
    monkeypatch.setattr("ppo.cli.demo.STUDIES", tmp_path)
    for _ in range(2):
        ended = ppo("demo", "-o", tmp_path / "run")
        assert ended.returncode == 0, ended.stderr
        assert "generated" in ended.stdout and "Try next" in ended.stdout
    clean, noisy, denoised = (
        soundfile.read(path)[0]
        for path in map((tmp_path / "run" / "example").joinpath, ("clean.wav", "noisy.wav", "denoised.wav"))
    )
    assert np.var(denoised - clean) < np.var(noisy - clean) / 2
    assert (tmp_path / "run" / "report.html").is_file()
