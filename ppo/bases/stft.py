"""The short-time Fourier transform, as a tight frame.

The window is sin(pi (n + 1/2) / frame), the root of a Hann window, both ways. Frame k covers the samples from
(k + 1) hop - frame up to (k + 1) hop, with zeros outside the signal, so every sample lies under frame / hop frames.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ppo.bases.base import Constant, Filterbank, whole_number
from ppo.bases.fourier import inverse_scale, trigonometric_scale
from ppo.errors import PpoError

MAX_FRAME = 32_768


def frame_count(length: int, frame: int, hop: int) -> int:
    return (length + hop - 1) // hop + frame // hop - 1


def stft(signal: Tensor, frame: int, hop: int) -> Tensor:
    """(..., length) to complex (..., frames, frame // 2 + 1). White noise has its variance as mean power in each bin.

    >>> stft(torch.ones(3, 100), frame=16, hop=8).shape
    torch.Size([3, 14, 9])
    """
    return _Analysis.apply(signal, frame, hop, math.sqrt(2 / frame), 1.0)


def istft(spectrum: Tensor, frame: int, hop: int, length: int) -> Tensor:
    """The inverse of `stft`: (..., frames, frame // 2 + 1) to (..., length)."""
    return _Synthesis.apply(spectrum, frame, hop, length, hop * math.sqrt(2 / frame), 1.0)


@Constant
def _window(frame: int, gain: float) -> Tensor:
    return gain * torch.sin((torch.arange(frame, dtype=torch.float64) + 0.5) * (math.pi / frame))


@Constant
def _end_factors(frame: int, ends: float) -> Tensor:
    factors = torch.ones(frame // 2 + 1, 2)
    factors[:: frame // 2] = torch.tensor([ends, 0.0])
    return factors


# Each of the two is the other's adjoint, but for the bins at zero and at half the rate, which `irfft` counts once and
# the others twice: `ends` is the factor on those. Autograd's own backward pass would run a complex FFT of twice the
# size, and scatter the frames sample by sample.


class _Analysis(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, signal: Tensor, frame: int, hop: int, gain: float, ends: float) -> Tensor:
        length = signal.shape[-1]
        ctx.adjoint = frame, hop, length, gain * frame / 2, 2 * ends
        frames = pad(signal, (frame - hop, frame_count(length, frame, hop) * hop - length)).unfold(-1, frame, hop)
        spectrum = torch.fft.rfft(frames * _window(signal, frame, gain))
        if ends != 1:
            spectrum[..., :: frame // 2] *= ends
        return spectrum

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _Synthesis.apply(gradient, *ctx.adjoint), None, None, None, None


class _Synthesis(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, spectrum: Tensor, frame: int, hop: int, length: int, gain: float, ends: float) -> Tensor:
        ctx.adjoint = frame, hop, gain * 2 / frame, ends / 2
        if spectrum.shape[-2:] != (expected := (frame_count(length, frame, hop), frame // 2 + 1)):
            raise ValueError(f"{length} samples have a spectrum of {expected}, not {tuple(spectrum.shape[-2:])}")
        # A real signal has no imaginary part in those two bins. MKL ignores one; cuFFT lets it into the result.
        if ends != 1 or not spectrum.is_cpu:
            pairs = torch.view_as_real(spectrum.resolve_conj()) * _end_factors(spectrum, frame, ends)
            spectrum = torch.view_as_complex(pairs)
        pieces = torch.fft.irfft(spectrum, frame, norm="forward").unflatten(-1, (-1, hop))
        window = _window(spectrum, frame, gain / frame).view(-1, hop)
        # Block j of the signal is the last piece of frame j, plus the last but one of frame j + 1, and so on.
        blocks = (length + hop - 1) // hop
        signal = pieces[..., -1, :].narrow(-2, 0, blocks) * window[-1]
        for late in range(1, frame // hop):
            signal.addcmul_(pieces[..., -1 - late, :].narrow(-2, late, blocks), window[-1 - late])
        return signal.flatten(-2).narrow(-1, 0, length).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return _Analysis.apply(gradient, *ctx.adjoint), None, None, None, None, None


class ShortTimeFourier(Filterbank):
    """The STFT, inverted by weighted overlap-add. `overlap` frames of `frame` samples lie over each sample.

    `transform` gives complex coefficients (..., frames, bins). `analysis` gives their cosine and sine parts, scaled so
    that together they have the signal's energy.
    """

    def __init__(self, length: int = 1, frame: int | None = None, overlap: int = 2) -> None:
        if overlap not in (2, 4):
            raise PpoError(f"overlap, the number of frames over each sample, must be 2 or 4, not {overlap!r}")
        if frame is None:
            frame = 4 << (length.bit_length() - 1) // 2  # A few times the root of the length: 256 for 4,800.
        self.frame = whole_number("frame", frame, int(overlap), MAX_FRAME)
        if frame % overlap:
            raise PpoError(f"frame must be a multiple of the overlap, {overlap}, not {frame}")
        self.hop = frame // int(overlap)
        super().__init__(length, 2 * (frame // 2 + 1) * frame_count(length, frame, self.hop))

    def transform(self, signal: Tensor) -> Tensor:
        return stft(signal, self.frame, self.hop)

    def inverse(self, coefficients: Tensor, length: int) -> Tensor:
        return istft(coefficients, self.frame, self.hop, length)

    def analysis(self, signal: Tensor) -> Tensor:
        scale = trigonometric_scale(signal, self.frame) * math.sqrt(self.hop)
        return (torch.view_as_real(self.transform(signal)) * scale).flatten(-3)

    def synthesis(self, coefficients: Tensor) -> Tensor:
        scale = inverse_scale(coefficients, self.frame) / math.sqrt(self.hop)
        pairs = coefficients.unflatten(-1, (-1, self.grid[0], 2)) * scale
        return self.inverse(torch.view_as_complex(pairs.contiguous()), self.length)

    @property
    def grid(self) -> tuple[int, int]:
        return self.frame // 2 + 1, frame_count(self.length, self.frame, self.hop)

    def cells(self) -> Tensor:
        return torch.arange(self.size // 2).view(self.grid).T.flatten().repeat_interleave(2)

    def arranged(self, weights: Tensor) -> Tensor:
        return weights.unflatten(-1, (-1, self.grid[0], 2)).mean(-1).transpose(-1, -2)
