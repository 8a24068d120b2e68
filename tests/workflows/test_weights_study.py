import numpy as np
import pytest
import torch

from ppo.study import ModelSpec, load_study
from ppo.study.schema import StudyTraining
from workflows import weights_study


def test_the_measures_tell_the_ideal_weights_from_others():
    clean = torch.from_numpy(weights_study.recordings().samples[:15, 0]).float()
    noisy = clean + torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    assert float(clean.var()) == pytest.approx(1, rel=0.03)
    ideal = weights_study.ideal_weights(np.fft.rfftfreq(256, 1 / weights_study.RATE_HZ), 0)
    filters = map(weights_study.fixed, (ideal, ideal**3))
    right, wrong = (weights_study.examine(loaded, noisy, clean, 256, 0) for loaded in filters)
    # A window's edges cost even the ideal weights a little.
    assert right.gap < 0.01 and 0 < right.excess_db < 0.4
    assert wrong.gap > 0.1 and wrong.excess_db > right.excess_db + 0.5


def test_a_short_form_of_the_study_runs_and_draws(tmp_path):
    short = {"models": (ModelSpec(name="ppo3"),), "learning_rates": (2e-3,), "training": StudyTraining(epochs=6)}
    findings = weights_study.run_study(load_study("weights").model_copy(update=short), tmp_path)
    weights_study.draw(findings, tmp_path / "weights.png")
    assert findings["ppo3"].gap < 0.1
    assert (tmp_path / "weights.png").read_bytes().startswith(b"\x89PNG")
