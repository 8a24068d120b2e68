"""Losses that several models share. Signals are (rows, time), and errors have one entry for each row."""

import torch
from torch import Tensor

from ppo.bases.stft import stft

_ERROR_FLOOR = 2e-3
"""Of the signal's power. The clean recordings' own noise is about this large."""
_SPECTRAL_WEIGHT, _COMPRESSION = 2.0, 0.3


def log_loss(errors: Tensor) -> Tensor:
    """mean(log(e / mean(e) + 1/2)) over the rows' errors e: loud crops count more, but drown no others."""
    typical = errors.detach().mean() + 1e-12
    value = (errors / typical + 0.5).log().mean()
    # The value shown is the plain mean, which a learning curve can be read by; the gradient is the logarithm's.
    return value - value.detach() + typical


def decibel_loss(errors: Tensor) -> Tensor:
    """The mean logarithm of the errors, so that a decibel counts alike in weak and in strong noise."""
    return (errors + _ERROR_FLOOR).log().mean()


def spectral_loss(estimate: Tensor, target: Tensor) -> Tensor:
    """The error in compressed magnitudes, which the ear follows: it counts faint sounds and the noise in pauses."""
    ours, theirs = (
        (torch.view_as_real(stft(one, 512, 256)).square().sum(-1) + 1e-5) ** (_COMPRESSION / 2)
        for one in (estimate, target)
    )
    return _SPECTRAL_WEIGHT * ((ours - theirs).square().mean((1, 2)) + 1e-3).log().mean()
