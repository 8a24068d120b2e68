import numpy as np
import pytest
import torch
from scipy.signal import ShortTimeFFT, windows
from torch.testing import assert_close

from ppo.bases.stft import istft, stft


@pytest.mark.parametrize(("frame", "hop"), [(2, 1), (4, 1), (16, 8), (100, 25), (512, 256), (32_768, 8192)])
@pytest.mark.parametrize("length", [1, 101, 1024])
def test_reconstructs_any_length(frame, hop, length):
    signal = torch.randn(2, 3, length)
    assert_close(istft(stft(signal, frame, hop), frame, hop, length), signal)


@pytest.mark.parametrize(("frame", "hop"), [(2, 1), (8, 4), (8, 2)])
def test_gradients_match_finite_differences(frame, hop):
    signal = torch.randn(2, 11, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: stft(x, frame, hop), signal)
    spectrum = torch.randn_like(stft(signal, frame, hop)).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: istft(x, frame, hop, 11).mul_(2), spectrum)


@pytest.mark.parametrize("hop", [16, 8])
def test_agrees_with_scipy(hop):
    signal = np.random.default_rng(0).normal(size=301)
    peer = ShortTimeFFT(windows.cosine(32), hop, fs=1, scale_to="psd", phase_shift=None)
    np.testing.assert_allclose(stft(torch.from_numpy(signal), 32, hop).T, peer.stft(signal), atol=1e-12)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("frame", [16, 512, 4096, 32_768])
def test_an_imaginary_part_at_zero_and_at_half_the_rate_is_ignored(frame, device):
    signal = torch.randn(64, 5000, device=device)
    spectrum = stft(signal, frame, frame // 2)
    spectrum[..., :: frame // 2] += 5j
    assert_close(istft(spectrum, frame, frame // 2, 5000), signal)


def test_gradients_pass_through_conjugates_and_transposes():
    signal = torch.randn(2, 11, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: istft(stft(x, 8, 4).conj().mT.contiguous().mT, 8, 4, 11), signal)
    assert torch.autograd.gradcheck(lambda x: stft(x, 8, 4).conj().mT, signal)


def test_white_noise_has_its_variance_in_every_bin():
    noise = 3 * torch.randn(200_000, generator=torch.Generator().manual_seed(0))
    assert_close(stft(noise, 16, 4).abs().square().mean(0), torch.full((9,), 9.0), rtol=0.03, atol=0)


def test_a_signal_cut_at_a_hop_keeps_its_frames():
    signal = torch.randn(200)
    assert_close(stft(signal[24:], 16, 8)[1:], stft(signal, 16, 8)[4:])


def test_a_spectrum_of_another_length_is_refused():
    with pytest.raises(ValueError, match="200 samples have a spectrum of"):
        istft(stft(torch.randn(100), 16, 8), 16, 8, 200)
