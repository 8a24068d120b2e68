"""An STFT whose delay is set by its hop alone, however long its frames (Mauler and Martin, 2007).

The analysis window rises over all but the last hop of a frame. The synthesis window covers only the last two hops, and
there the product of the two is a Hann window. With a frame of two hops, both are the usual root of a Hann window.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ppo.bases.base import Constant
from ppo.models.live.memory import Memory


@dataclass(frozen=True)
class Framing:
    frame: int
    hop: int
    """Both in samples."""

    def cut(self, samples: Tensor, memory: Memory) -> Tensor:
        """From whole hops (rows, time, ...) to the frame that ends with each, (rows, frames, ..., frame)."""
        both = memory.with_past(samples, self.frame - self.hop)
        return both.unfold(1, self.frame, self.hop)

    def analysis(self, frames: Tensor) -> Tensor:
        """To (rows, frames, bins, 2), the real and imaginary parts. A tone has the same height at any rate."""
        return torch.view_as_real(torch.fft.rfft(frames * _analysis_window(frames, self.frame, self.hop)))

    def synthesis(self, coefficients: Tensor) -> Tensor:
        """The last two hops of each frame."""
        frames = torch.fft.irfft(torch.view_as_complex(coefficients), self.frame)[..., -2 * self.hop :]
        return frames / _analysis_window(frames, self.frame, self.hop)[-2 * self.hop :]

    def joined(self, ends: Tensor, memory: Memory) -> Tensor:
        """Overlap-add of what `synthesis` gives, to (rows, time). It comes one hop late."""
        older, newer = (ends * _hann_window(ends, self.hop)).chunk(2, 2)
        return (older + memory.delayed(newer, 1)).flatten(1)


def _rise(length: int) -> Tensor:
    return torch.sin((torch.arange(length, dtype=torch.float64) + 0.5) * (math.pi / 2 / length))


@Constant
def _analysis_window(frame: int, hop: int) -> Tensor:
    return torch.cat([_rise(frame - hop), _rise(hop).flip(0)]) / frame


@Constant
def _hann_window(hop: int) -> Tensor:
    return torch.cat([_rise(hop), _rise(hop).flip(0)]).square()
