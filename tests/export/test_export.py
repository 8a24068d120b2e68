"""Each export checks itself against PyTorch. These tests use other signals, through the manual's own code."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose

from ppo import Filter, PpoError, load, make_model
from ppo.models.normalisation import RecordingLevel
from tests.cli.test_denoise import assert_refused
from tests.models.test_hints import SHORT
from tests.signals import heartbeats, white

ROOT = Path(__file__).parents[2]
OFFLINE, LIVE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)


def stirred(name="default", **settings):
    torch.manual_seed(0)
    model = make_model(name, **settings).eval().requires_grad_(False)
    for weight in model.parameters():
        weight += 0.05 * torch.randn_like(weight)
    return model


def test_the_manual_runs_a_live_filter_at_another_rate(ppo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "12 samples" in ppo("export", "ecg-live", "--rate", 500, "-o", "ecg-live.onnx").stdout
    noisy = (heartbeats(9, 500) + 0.1 * white(4500) + 20).astype(np.float32)
    noisy[1000:1100] = np.nan
    np.save("noisy.npy", noisy)
    exec(LIVE, names := {})
    assert_allclose(names["denoised"], load("ecg-live")(noisy, 500), atol=1e-3)
    assert str(ROOT).encode() not in Path("ecg-live.onnx").read_bytes()


def test_the_manual_runs_an_offline_filter_at_any_length(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = stirred(stages=[SHORT | {"attention": 9}, SHORT | {"repeats": 300}], weights="complex", detrend=True)
    model.normalisation = RecordingLevel(0.0, 2.0)
    Filter(model).export("ecg.onnx")
    for noisy in (white(3), white(1537), white(20_000) + np.linspace(0, 200, 20_000) ** 2 / 200, np.full(50, 7.0)):
        np.save("noisy.npy", noisy)
        exec(OFFLINE, names := {})
        assert_allclose(names["denoised"], Filter(model)(noisy), atol=2e-3 * noisy.std())


@pytest.mark.parametrize(
    "model",
    [
        lambda: stirred(stages=[SHORT], channels=("a", "b", "c")),
        lambda: stirred("ppo2", window=100, basis="wavelet"),
    ],
    ids=["joint", "fixed window"],
)
def test_other_models(tmp_path, model):
    (filter_ := Filter(model())).export(tmp_path / "f.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "f.onnx")
    for length in (60, 100, 777):
        noisy = (white((3, length)) + white(length, seed=1) if filter_.model.channels else white(length)).astype("f")
        assert_allclose(session.run(None, {"noisy": noisy})[0], filter_(noisy), atol=2e-3)


def test_a_file_that_disagrees_is_not_kept(tmp_path, monkeypatch):
    model, path = make_model("gain"), tmp_path / "f.onnx"
    path.write_text("earlier")
    monkeypatch.setattr(model.__class__, "forward", lambda self, noisy: noisy * (1 + torch.compiler.is_exporting()))
    with pytest.raises(PpoError, match="differs from itself"):
        Filter(model).export(path)
    assert path.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ecg", "-o", "f.safetensors"], "ends in .onnx"),
        (["ecg", "-o", "f.onnx", "--rate", 500], "only a live filter"),
        (["ecg-live", "-o", "f.onnx", "--rate", 20], "takes rates from"),
        (["shrinkage.safetensors", "-o", "f.onnx"], "take a learned one"),
    ],
)
def test_what_cannot_be_exported_is_refused(ppo, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Filter(make_model("shrinkage")).save("shrinkage.safetensors")
    assert_refused(ppo("export", *arguments), message)
