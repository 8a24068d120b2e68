"""Damaged files, a full disk and a second command each cost as little as they can, and get one line."""

import shutil
import subprocess
import sys

import pytest
import torch

import ppo as package
from ppo.io import write_signal
from ppo.runs.folder import RunFolder
from ppo.training.local import train_run
from ppo.training.trial import run_trial
from tests.signals import prepared, tones
from tests.training.test_trial import first_trial, weights


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def paused(folder):
    run, trial, _ = first_trial(folder)
    run_trial(run, trial, on_epoch=lambda record: "pause" if record.epoch == 2 else "continue")
    return run, trial


@pytest.mark.parametrize("damage", [cut_in_half, flip_a_byte, lambda path: path.write_bytes(b"")])
def test_a_damaged_checkpoint_restarts_its_trial(tmp_path, caplog, damage):
    (run, trial), (straight, _, _) = paused(tmp_path / "a"), first_trial(tmp_path / "b")
    damage(run.trial(trial.id).checkpoint)
    epochs = []
    assert run_trial(run, trial, on_epoch=lambda record: epochs.append(record.epoch)).state == "finished"
    run_trial(straight, trial)
    assert epochs == [1, 2, 3, 4, 5, 6] and torch.equal(weights(run, trial), weights(straight, trial))
    assert "last.ckpt is damaged" in caplog.text


def test_a_damaged_record_is_mended_from_the_checkpoint(tmp_path):
    run, trial = paused(tmp_path)
    cut_in_half(run.trial(trial.id).record_file)
    epochs = []
    train_run(run, lambda record: epochs.append(record.epoch))
    assert epochs == [0, 3, 4, 5, 6, 6] and run.trial(trial.id).read().state == "finished"


def test_a_damaged_history_costs_only_its_curve(tmp_path, ppo, caplog):
    run, trial, _ = first_trial(tmp_path, epochs=1)
    train_run(run)
    cut_in_half(run.trial(trial.id).path / "history.json")
    assert ppo("report", run.path).returncode == 0 and "history.json is damaged" in caplog.text


def test_a_trial_that_diverges_late_keeps_its_good_epoch(tmp_path, ppo, monkeypatch):
    run, trial, _ = first_trial(tmp_path)

    def poison(record):
        if record.epoch == 3:
            monkeypatch.setattr("ppo.training.stepper.Stepper.train_loss", lambda self: float("nan"))

    train_run(run, poison)
    record = run.trial(trial.id).read()
    assert (record.state, record.epoch) == ("diverged", 4) and record.best_epoch <= 3 and record in run.chosen()
    assert "(diverged" in ppo("evaluate", run.path).stdout


def test_lightnings_own_slurm_checkpoint_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"SLURM_NTASKS": "1", "SLURM_JOB_NAME": "sweep", "SLURM_JOB_ID": "7"}.items():
        monkeypatch.setenv(name, value)
    run, trial, _ = first_trial(tmp_path / "run", epochs=1)
    run.trial(trial.id).path.mkdir(parents=True)
    for folder in (tmp_path, run.trial(trial.id).path):
        (folder / "hpc_ckpt_1.ckpt").write_text("of another program")
    assert run_trial(run, trial).state == "finished"


def test_a_model_file_names_no_local_path_and_still_finds_its_code(tmp_path, ppo):
    (code := tmp_path / "private" / "own.py").parent.mkdir()
    code.write_text("import torch\ndef network(window, size): return torch.nn.Linear(window, size)\n")
    write_signal(noise := tmp_path / "private" / "hiss.wav", tones(1, seed=3)[0].samples[0], 1000)
    model, recorded = {"name": "ppo1", "network": f"{code}:network"}, {"kind": "recorded", "path": noise}
    run, _ = prepared(tmp_path / "run", noises=recorded, models=[model], training={"epochs": 1})
    train_run(run)
    for name in ("out/model.safetensors", "out/model.ckpt"):
        assert ppo("best", run.path, "--model", "ppo1", "-o", tmp_path / name).returncode == 0
        assert b"private" not in (tmp_path / name).read_bytes()
    assert ppo("evaluate", run.path, "--trust-code").returncode == 0
    with pytest.raises(package.PpoError, match=r"own\.py: put that file beside the model file"):
        package.load(tmp_path / "out/model.safetensors", trust_code=True)
    code.rename(tmp_path / "out/own.py")
    assert package.load(tmp_path / "out/model.safetensors", trust_code=True).window == 64


@pytest.fixture
def train_command(tmp_path):
    for signal in tones():
        write_signal(tmp_path / "clean" / f"{signal.names[0]}.wav", signal.samples[0], 1000)
    return ["train", tmp_path / "clean", "-o", tmp_path / "run", "--noise", "white", "--model", "ppo1", "--epochs", 2]


def test_of_two_commands_on_one_new_folder_one_is_refused(ppo, train_command, tmp_path, monkeypatch):
    from ppo.data import prepare

    second, write = [], prepare.write_dataset

    def meanwhile(*arguments):
        command = [sys.executable, "-m", "ppo", *map(str, train_command)]
        second.append(subprocess.run(command, capture_output=True, text=True))
        return write(*arguments)

    monkeypatch.setattr(prepare, "write_dataset", meanwhile)
    assert ppo(*train_command).returncode == 0 and RunFolder(tmp_path / "run").model.exists()
    assert second[0].returncode == 1 and "in use by process" in second[0].stderr


ON_A_SMALL_DISK = """mount -t tmpfs -o size=$1k none "$2" || exit 99; shift 2; exec "$@" """


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare")
@pytest.mark.parametrize("kilobytes", [64, 160, 260, 1500])
def test_a_full_disk_gets_one_line(train_command, tmp_path, kilobytes):
    """The sizes fill while the data set, the classical filters, the network and the results are written."""
    (tmp_path / "run").mkdir()
    small_disk = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        ON_A_SMALL_DISK,
        "sh",
        kilobytes,
        tmp_path / "run",
    ]
    done = subprocess.run(map(str, [*small_disk, sys.executable, "-m", "ppo", *train_command]), capture_output=True)
    if done.returncode == 99 or done.stderr.startswith(b"unshare"):
        pytest.skip("needs a mount namespace")
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1 and b"No space left" in done.stderr, done.stderr


@pytest.mark.cuda
@pytest.mark.filterwarnings("error")
def test_a_second_fit_on_a_gpu_neither_fails_nor_warns():
    scores = [
        package.fit(package.make_model("fast"), tones(), package.AddedNoise(snr_db=0), epochs=2, device="cuda")
        for _ in range(3)
    ]
    assert min(one.provenance["val_snr_db"] for one in scores) > 3
