"""A PPO whose weights are smooth: their logit is a tensor-product spline over frequency and time."""

from typing import Any

import torch
from torch import Tensor, nn

from ppo.bases.base import Constant, whole_number
from ppo.bases.spline import along_axes, sampled_splines
from ppo.models.projection import Projection, basis_arguments, level
from ppo.study import ModelSpec

MAX_SPLINES = 1024
CHANNELS = 16


class SplineMap(Projection):
    """The logit is sum_jk theta_jk h_j(frequency) h_k(time), with cubic B-splines h.

    theta is a learned map plus a small network's answer to the log of the power under each h_j h_k, so that the
    weights follow the signal. On a basis with no time axis, such as Fourier's, the spline is over frequency alone.
    """

    def __init__(
        self,
        window: int,
        basis: str = "stft",
        options: dict[str, Any] | None = None,
        relative: bool = False,
        frequency_splines: int = 64,
        time_splines: int = 12,
    ) -> None:
        super().__init__(window, basis, options, relative)
        counts = {"frequency_splines": frequency_splines, "time_splines": time_splines}
        self.arguments |= counts
        self.counts = [
            min(whole_number(name, count, 1, MAX_SPLINES), points)
            for (name, count), points in zip(counts.items(), self.basis.grid, strict=True)
        ]
        self.cells = Constant(self.basis.cells)
        self.theta = nn.Parameter(torch.zeros(self.counts))
        self.network = nn.Sequential(
            nn.Conv2d(1, CHANNELS, 3, padding=1), nn.ReLU(), nn.Conv2d(CHANNELS, 1, 3, padding=1)
        )

    @classmethod
    def from_spec(cls, spec: ModelSpec, window: int, relative: bool) -> "SplineMap":
        return cls(window, relative=relative, **basis_arguments(spec))

    def weigh(self, noisy: Tensor, coefficients: Tensor) -> Tensor:
        splines = [sampled_splines(noisy, *pair) for pair in zip(self.basis.grid, self.counts, strict=True)]
        cells = self.cells(noisy)
        with torch.autocast(noisy.device.type, enabled=False):
            power = (coefficients / level(noisy) if self.relative else coefficients).square()
            mass = self._pooled(torch.ones_like(power[:1]), cells, splines).clamp_min(1e-6)
            features = (self._pooled(power, cells, splines) / mass + 1e-8).log() / 4
            theta = self.theta + features + self.network(features[:, None])[:, 0]
            return along_axes(theta, splines).flatten(1).index_select(1, cells).sigmoid()

    def _pooled(self, values: Tensor, cells: Tensor, splines: list[Tensor]) -> Tensor:
        """Sums of the coefficients' values under each product of splines."""
        plane = values.new_zeros(len(values), *self.basis.grid)
        plane.flatten(1).index_add_(1, cells, values)
        return along_axes(plane, [matrix.T for matrix in splines])
