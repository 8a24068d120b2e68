"""A pulled checkpoint under a plain Lightning Trainer."""

import pytest
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, TensorDataset

import ppo
from ppo.training.checkpoint import export_checkpoint
from ppo.training.module import Denoising
from tests.runs.test_growth import grow
from tests.training.test_own import CODE

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "settings",
    [{"models": "ppo2", "scalings": "standard"}, {"models": "dae1"}, {"models": "default"}, {"models": f"{CODE}:Lit"}],
    ids=["ppo2", "dae1", "default", "own"],
)
def test_it_predicts_validates_and_trains_on(tmp_path, settings, monkeypatch):
    monkeypatch.chdir(CODE.parent)
    run, done = grow(tmp_path / "run", 1, {"batch_size": 8}, **settings)
    source, pulled = run.trial(*done).model, tmp_path / "best.ckpt"
    export_checkpoint(source, pulled)
    clean = torch.sin(torch.linspace(0.2, 0.4, 16)[:, None] * torch.arange(200)) + 3
    noisy = clean + 0.3 * torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    loader = DataLoader(TensorDataset(noisy, clean), 4)

    def trainer():
        options = {"logger": False, "enable_progress_bar": False, "gradient_clip_val": 1}
        return Trainer(accelerator="cpu", max_epochs=3, default_root_dir=tmp_path, **options)

    module, expected = (
        Denoising.load_from_checkpoint(pulled, learning_rate=1e-3),
        ppo.load(source, trust_code=True)(noisy),
    )
    torch.testing.assert_close(torch.cat(trainer().predict(module, loader)), expected, rtol=0, atol=1e-4)
    (before,) = trainer().validate(module, loader, pulled, verbose=False)
    assert before["val_mse"] == pytest.approx(float((expected - clean).square().mean()), rel=1e-4)

    (fitted := trainer()).fit(module, loader, loader, ckpt_path=pulled)
    fitted.save_checkpoint(tmp_path / "on.ckpt")
    again = Denoising.load_from_checkpoint(tmp_path / "on.ckpt")
    (after,) = trainer().test(again, loader, verbose=False)
    assert fitted.global_step == 12 and after["test_loss"] < before["val_loss"]
    assert again.training and not again.to_filter().model.training
    again.to_filter().save(tmp_path / "on.safetensors")
    error = ppo.load(tmp_path / "on.safetensors", trust_code=True)(noisy) - clean
    assert float(error.square().mean()) == pytest.approx(after["test_mse"], rel=1e-4)
