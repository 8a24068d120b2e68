import numpy as np
import pytest
import pywt
import torch
from torch.testing import assert_close

from ppo.bases import make_basis

SIGNAL = np.random.default_rng(0).normal(size=(2, 832))


def test_every_orthogonal_wavelet_agrees_with_pywavelets():
    for wavelet in [name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family)]:
        ours = make_basis("wavelet", 832, wavelet=wavelet, levels=3).analysis(torch.from_numpy(SIGNAL))
        np.testing.assert_allclose(ours, np.hstack(pywt.wavedec(SIGNAL, wavelet, "periodization", 3)), atol=1e-12)


@pytest.mark.parametrize("wavelet", ["haar", "db3", "sym8", "coif2"])
def test_the_stationary_form_agrees_with_pywavelets(wavelet):
    ours = make_basis("stationary", 832, wavelet=wavelet, levels=6).analysis(torch.from_numpy(SIGNAL))
    np.testing.assert_allclose(ours, np.hstack(pywt.swt(SIGNAL, wavelet, 6, norm=True, trim_approx=True)), atol=1e-12)


def test_the_stationary_form_moves_with_the_signal():
    basis, signal = make_basis("stationary", 101), torch.randn(101)
    assert_close(basis.arranged(basis.analysis(signal.roll(3))), basis.arranged(basis.analysis(signal)).roll(3, -1))
