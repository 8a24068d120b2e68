"""The paper's trigonometric basis (equations 12 and 13), by the real FFT."""

import math

import torch
from torch import Tensor

from ppo.bases.base import Basis, Constant, whole_number


@Constant
def trigonometric_scale(length: int) -> Tensor:
    """What turns an unscaled real FFT, as (terms, 2) reals, into coefficients on unit cosines and sines."""
    scale = torch.tensor([1.0, -1.0], dtype=torch.float64).repeat(length // 2 + 1, 1) * math.sqrt(2 / length)
    # At zero and at half the rate the sine vanishes on every sample, and the cosine has twice the energy.
    ends = [0] if length % 2 else [0, -1]
    scale[ends] = torch.tensor([math.sqrt(1 / length), 0.0], dtype=torch.float64)
    return scale


@Constant
def inverse_scale(length: int) -> Tensor:
    """The way back, for `irfft` with its usual 1 / length."""
    scale = trigonometric_scale(torch.empty(0, dtype=torch.float64), length)
    return torch.where(scale == 0, 0.0, 1 / scale)


class Fourier(Basis):
    """Coefficient 2k is on cos(kx) and 2k + 1 on sin(kx), for k below `terms`; by default the whole band.

    >>> Fourier(4800, terms=1024).size
    2048
    """

    orthonormal = True

    def __init__(self, length: int, terms: int | None = None) -> None:
        band = length // 2 + 1
        self.terms = band if terms is None else whole_number(f"terms, for a window of {length},", terms, 1, band)
        self.complete = self.terms == band
        super().__init__(length, 2 * self.terms)

    def analysis(self, signal: Tensor) -> Tensor:
        spectrum = torch.view_as_real(torch.fft.rfft(signal)).flatten(-2)[..., : self.size]
        return spectrum * trigonometric_scale(signal, self.length).flatten()[: self.size]

    def synthesis(self, coefficients: Tensor) -> Tensor:
        spectrum = coefficients * inverse_scale(coefficients, self.length).flatten()[: self.size]
        return torch.fft.irfft(torch.view_as_complex(spectrum.contiguous().unflatten(-1, (-1, 2))), self.length)

    @property
    def grid(self) -> tuple[int, int]:
        return self.terms, 1

    def cells(self) -> Tensor:
        return torch.arange(self.size) // 2
