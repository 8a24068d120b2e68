"""What the lecture on splines, the STFT and wavelets claims."""

import pytest
import torch
from torch.testing import assert_close

from ppo.bases import make_basis
from ppo.bases.stft import stft

LENGTH = 4096
STEP = (torch.arange(LENGTH) >= 2011).double()


def from_the_largest(basis, signal, count):
    coefficients = basis.analysis(signal)
    return basis.synthesis(coefficients * (coefficients.abs() >= coefficients.abs().topk(count).values[-1]))


@pytest.mark.parametrize("terms", [20, 40, 200])
def test_fourier_overshoots_a_jump_by_9_percent_however_many_terms(terms):
    basis = make_basis("fourier", LENGTH, terms=terms)
    assert float(basis.synthesis(basis.analysis(STEP)).max()) - 1 == pytest.approx(0.09, abs=0.01)


@pytest.mark.parametrize(("wavelet", "count"), [("haar", 20), ("db2", 80)])
def test_as_few_wavelets_do_not_overshoot(wavelet, count):
    assert_close(from_the_largest(make_basis("wavelet", LENGTH, wavelet=wavelet), STEP, count), STEP)
    assert from_the_largest(make_basis("fourier", LENGTH), STEP, count).max() > 1.05


def test_the_stft_tells_apart_two_bursts_that_fourier_magnitudes_cannot():
    time = torch.arange(LENGTH).double()
    early = torch.exp(-(((time - 1024) / 100) ** 2)) * torch.sin(2 * torch.pi * 100 * time / LENGTH)
    bursts = torch.stack([early, early.roll(2048)])
    magnitudes = make_basis("fourier", LENGTH).analysis(bursts).unflatten(-1, (-1, 2)).norm(dim=-1)
    assert_close(magnitudes[0], magnitudes[1])
    assert magnitudes[0].argmax() == 100
    assert (128 * stft(bursts, 256, 128).abs().amax(-1).argmax(-1)).tolist() == [1024, 3072]


def test_the_rough_part_does_not_reach_the_spline_coefficients():
    basis, signal = make_basis("spline", 256, count=12), torch.randn(256).double()
    rough = signal - basis.synthesis(basis.analysis(signal))
    assert rough.norm() > 0.8 * signal.norm()
    assert_close(basis.analysis(rough), torch.zeros(12).double())
