from pathlib import Path

import numpy as np
import pytest
import torch

import ppo
from ppo.errors import PpoError
from ppo.study import TrainingSpec
from ppo.training.checkpoint import export_checkpoint
from ppo.training.device import choose
from ppo.training.module import Denoising
from ppo.training.trial import run_trial
from tests.signals import frozen, prepared, scores_by_calling, tones

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def first_trial(folder, model="ppo1", rate=1e-2, recordings=None, **training):
    training = {"epochs": 6, "batch_size": 8 if model in ("default", "fast") else 48, "device": "cpu"} | training
    noise = {"kind": "white", "snr_db": 0}
    run, dataset = prepared(folder, recordings, noises=noise, models=model, learning_rates=rate, training=training)
    return run, run.study.grid()[0], dataset


def weights(run, trial):
    return torch.cat([w.flatten() for w in ppo.load(run.trial(trial.id).model).model.state_dict().values()])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["ppo2", "dae1", "spline-map", "fast", "default"])
def test_models_learn_and_the_file_holds_the_best_epoch(tmp_path, model, device):
    run, trial, dataset = first_trial(tmp_path, model, epochs=2, device=device)
    record, folder = run_trial(run, trial), run.trial(trial.id)
    history = folder.history()
    assert (record.state, record.epoch) == ("finished", 2) and folder.read() == record
    assert history[-1].train_loss < history[0].train_loss
    scores = scores_by_calling(ppo.load(folder.model), dataset, trial.condition)
    assert scores == pytest.approx((record.val_mse, record.val_snr_db), rel=5e-3, abs=1e-3)
    assert record.val_snr_db >= max(epoch.val_snr_db for epoch in history) - 0.005
    assert list(folder.path.glob("events.out.*")) and folder.checkpoint.exists()


@pytest.mark.cuda
@pytest.mark.parametrize("model", ["general", "ecg", "speech", "ecg-live"])
def test_the_shipped_architectures_learn_on_a_gpu(tmp_path, model):
    pitches = tones(60, 1024)  # Models of this size learn a few pitches by heart.
    run, trial, _ = first_trial(tmp_path, model, 3e-3, pitches, epochs=6, batch_size=8, device="cuda")
    record, history = run_trial(run, trial), run.trial(trial.id).history()
    assert record.state == "finished" and history[-1].train_loss < history[0].train_loss and record.val_snr_db > 3


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["ppo1", "fast"])
def test_a_paused_trial_ends_with_the_same_weights(tmp_path, model, device):
    straight, trial, _ = first_trial(tmp_path / "a", model, device=device)
    broken, _, _ = first_trial(tmp_path / "b", model, device=device)
    run_trial(straight, trial)
    paused = run_trial(broken, trial, on_epoch=lambda record: "pause" if record.epoch == 2 else "continue")
    assert (paused.state, paused.epoch) == ("interrupted", 2)
    assert torch.load(broken.trial(trial.id).checkpoint, weights_only=True)["state_dict"]
    epochs = []
    run_trial(broken, trial, on_epoch=lambda record: epochs.append(record.epoch) or "continue")
    assert epochs == [3, 4, 5, 6]
    curves = [[epoch.val_mse for epoch in run.trial(trial.id).history()] for run in (straight, broken)]
    assert curves[0] == pytest.approx(curves[1], rel=0 if device == "cpu" else 0.05, abs=0)
    assert torch.allclose(weights(straight, trial), weights(broken, trial), rtol=0, atol=0 if device == "cpu" else 0.02)


def test_a_crash_is_recorded_and_resumed_from(tmp_path):
    run, trial, _ = first_trial(tmp_path, rate=np.float64(1e-2), checkpoint_seconds=0)
    with pytest.raises(ZeroDivisionError):
        run_trial(run, trial, on_epoch=lambda record: 1 / (record.epoch - 4) and "continue")
    assert run.trial(trial.id).read().state == "failed"
    assert run_trial(run, trial).state == "finished"
    assert [epoch.epoch for epoch in run.trial(trial.id).history()] == [1, 2, 3, 4, 5, 6]


def test_a_trial_that_diverges_at_once_is_marked_and_has_no_result(tmp_path):
    run, trial, _ = first_trial(tmp_path, "dae3", rate=1e12)
    assert run_trial(run, trial).state == "diverged" and not run.chosen()


def test_minutes_end_a_trial(tmp_path):
    run, trial, _ = first_trial(tmp_path, "fast", epochs=1_000_000, minutes=0.02)
    record = run_trial(run, trial)
    assert record.state == "finished" and record.seconds >= 1.2 and record.epoch < 1000


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_sixteen_bits_reach_the_error_of_thirty_two(tmp_path, precision, device):
    errors = []
    for name in ("fp32", precision):
        run, trial, _ = first_trial(tmp_path / name, rate=1e-3, precision=name, device=device)
        errors.append(run_trial(run, trial).val_mse)
    assert errors[1] == pytest.approx(errors[0], rel=0.01) and errors[1] != errors[0]


def test_a_model_file_becomes_a_lightning_checkpoint(tmp_path):
    run, trial, _ = first_trial(tmp_path, epochs=1)
    run_trial(run, trial)
    export_checkpoint(run.trial(trial.id).model, tmp_path / "best.ckpt")
    module, signal = Denoising.load_from_checkpoint(tmp_path / "best.ckpt", weights_only=True), torch.randn(2, 64)
    assert torch.equal(module.cpu()(signal), ppo.load(run.trial(trial.id).model)(signal))


def test_a_users_own_noise_and_network(tmp_path):
    code = Path(tmp_path / "own.py")
    code.write_text(
        "import torch\n"
        "def clipped(clean, generator, at): return clean.clamp(-at, at)\n"
        "def network(window, size): return torch.nn.Linear(window, size)\n"
    )
    noise, model = {"kind": f"{code}:clipped", "options": {"at": 0.5}}, {"name": "ppo1", "network": f"{code}:network"}
    run, dataset = prepared(tmp_path / "run", noises=noise, models=[model], training={"epochs": 1})
    assert frozen(dataset, run.study.conditions[0], "validation")[0].noisy.max() == 0.5
    assert run_trial(run, run.study.grid()[0]).state == "finished"


def pretend_gpu(monkeypatch, capability, built_for):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)


def test_a_v100_gets_fp16_or_the_way_to_a_torch_that_can_use_it(monkeypatch):
    pretend_gpu(monkeypatch, (7, 0), ["sm_70", "sm_90"])
    assert choose(TrainingSpec()).precision == "fp16"
    pretend_gpu(monkeypatch, (7, 0), ["sm_75", "sm_90", "compute_120"])
    with pytest.raises(PpoError, match=r"no kernels for the Tesla V100.*cu126"):
        choose(TrainingSpec())


def test_an_allocated_gpu_is_never_silently_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    with pytest.raises(PpoError, match="sees none"):
        choose(TrainingSpec())
    assert choose(TrainingSpec(device="cpu")).device.type == "cpu"
