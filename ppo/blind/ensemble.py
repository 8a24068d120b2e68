"""Self-ensembling: average the network's estimates over time scales, shifts and signs.

Its errors differ between these views of one recording, and at a lower rate its frames span a longer time. Signals are
(rows, 1, time), in white noise of unit variance.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from ppo.bases.stft import stft
from ppo.inference.filter import Filter
from ppo.models.general import General

_SHIFTS = (0, 107, 618, 301)
"""In samples: off the grid of every stage. Every second one also inverts the signal."""
_COARSE_SHARE = 0.55
_SHORTEST_HALVED = 512
_KEPT_BAND = 0.8
"""Of a lower rate's band. Above this its estimate fades out, since the network there lacks the neighbouring bins."""
_PADDING = 256
_STAGES_FOR = ((2**24, 3), (2**20, 4))
"""Over so many samples in a pass, so many stages."""


class Effort(NamedTuple):
    scales: int = 1
    shifts: int = 1
    repeats: bool = False
    """Whether the recording's own repetitions are used."""
    skips_empty_band: bool = False
    """Whether to start at the lowest rate that holds all that shows above the noise."""
    samples: int = 0
    """In all channels of the whole recording, at the rate in hand."""

    def at_a_rate_over(self, factor: int) -> "Effort":
        return self._replace(skips_empty_band=False, samples=self.samples // factor)

    @classmethod
    def affordable(cls, samples: int) -> "Effort":
        """For so many samples in all channels. Short recordings get what takes about a second on two cores."""
        if samples <= 2**18:
            return cls(scales=4, shifts=4 if samples <= 2**16 else 2, repeats=True)
        return cls(scales=3 if samples <= 2**21 else 1, skips_empty_band=True, samples=samples)


def estimate(white: Tensor, network: Filter, effort: Effort) -> Tensor:
    """Each scale has half the rate of the one before, and makes about half of the result in its band."""
    if effort.skips_empty_band and (factor := _oversampling(white)) > 1:
        rest = effort.at_a_rate_over(factor)
        return _from_a_lower_rate(white, factor, lambda low: estimate(low, network, rest))
    views = [
        (-1) ** number * network.on_normalised((-1) ** number * _mirrored(white, shift, 0))[..., shift:]
        for number, shift in enumerate(_SHIFTS[1 : effort.shifts], 1)
    ]
    own = _one_pass(white, network, effort.samples)
    own = torch.stack([own, *views]).mean(0) if views else own
    if effort.scales == 1 or white.shape[-1] < _SHORTEST_HALVED:
        return own
    rest = effort.at_a_rate_over(2)._replace(scales=effort.scales - 1)
    return own.add(_from_a_lower_rate(white, 2, lambda low: estimate(low, network, rest), own), alpha=_COARSE_SHARE)


def network_for(network: Filter, samples: int) -> Filter:
    """Many samples get only the network's first stages."""
    stages = next((count for most, count in _STAGES_FOR if samples > most), None)
    return _first_stages(network.model, stages) if stages and isinstance(network.model, General) else network


def _one_pass(white: Tensor, network: Filter, samples: int) -> Tensor:
    """The first stages alone also work in 16 bits, where those are native."""
    chosen = network_for(network, samples)
    with torch.autocast("cpu", torch.bfloat16, chosen is not network and torch.cpu._is_avx512_bf16_supported()):
        return chosen.on_normalised(white)


@lru_cache(maxsize=len(_STAGES_FOR))
def _first_stages(model: General, count: int) -> Filter:
    return Filter(model.first_stages(count), block=2**16)


def _from_a_lower_rate(
    white: Tensor, factor: int, denoise: Callable[[Tensor], Tensor], less: Tensor | None = None
) -> Tensor:
    """The estimate made at the rate over `factor`, `less` another estimate, within the band that is kept."""
    length = white.shape[-1]
    step = 1 << (length.bit_length() - 4)  # leaves a length that an FFT is quick on
    after = _PADDING + -(length + 2 * _PADDING) % step
    size = _PADDING + length + after
    bins = size // factor // 2 + 1

    def band(signal: Tensor) -> Tensor:
        return torch.fft.rfft(_mirrored(signal, _PADDING, after), norm="ortho")[..., :bins]

    spectrum = torch.fft.rfft(denoise(torch.fft.irfft(band(white), norm="ortho")), norm="ortho")
    fade = ((1 - torch.linspace(0, 1, bins)) / (1 - _KEPT_BAND)).clamp_(max=1).mul_(torch.pi / 2).sin_().square_()
    spectrum = (spectrum if less is None else spectrum - band(less)) * fade
    return torch.fft.irfft(spectrum, size, norm="ortho")[..., _PADDING : _PADDING + length]


def _oversampling(white: Tensor) -> int:
    """By which of 1, 2, 4 and 8 the rate can be divided, with nothing but noise above the band that is kept."""
    if white.shape[-1] < 2**12:
        return 1
    power = torch.view_as_real(stft(white, 256, 128)[..., 1:-2, :-1]).square().sum(-1)
    # Noise reaches these only by rare chance: the first is for brief events, the second for lasting ones.
    brief = avg_pool2d(power, (4, 8)).amax((0, 1, 2)).repeat_interleave(8) > 3.5
    lasting = power.mean(2).amax((0, 1)) > 1.2 + 6 / power.shape[2] ** 0.5
    top = int(torch.where(brief | lasting, torch.arange(1, 129), 1).max()) / 128
    return next((factor for factor in (8, 4, 2) if top <= _KEPT_BAND / factor), 1)


def _mirrored(signal: Tensor, before: int, after: int) -> Tensor:
    return torch.from_numpy(np.pad(signal.numpy(), ((0, 0), (0, 0), (before, after)), "reflect"))
