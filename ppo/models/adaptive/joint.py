"""What a stage learns from the other channels. No weight belongs to one channel, so any may be missing."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

LEAST_CELL = 256
COVARIANCE_CELLS = 8
"""The covariance between the channels is taken over this many cells of time to each side."""
_RIDGE = 0.02
_SILENT = 1e12
"""An inverse power above this is that of a channel with no signal at all."""
_LEFT_OUT, _ALL_APART = 0.05, 0.12
"""In training: the shares of channels, and of whole examples, that are filtered without the others."""


@dataclass(frozen=True)
class Company:
    """Which rows take part. The rows of a signal are (examples * channels)."""

    present: Tensor
    """(examples, channels), 1 or 0."""
    cell: int
    """In samples."""

    @classmethod
    def of(cls, rows: Tensor, channels: int, cell: int, training: bool) -> "Company":
        present = rows.new_ones(len(rows) // channels, channels)
        if training:
            present *= (torch.rand_like(present) > _LEFT_OUT) & (torch.rand_like(present[:, :1]) > _ALL_APART)
        return cls(present, cell)

    def at(self, gain: Tensor, hop: int) -> "Attendance":
        """For frames whose `gain`, one over the local level, is (rows, frames, 1)."""
        present = self.present[..., None] * (gain.square() < _SILENT).view(*self.present.shape, -1)
        others = present.sum(1, keepdim=True) - present
        return Attendance(present, present * others.clamp(max=1), others.clamp(min=1), self.cell // hop)


@dataclass(frozen=True)
class Attendance:
    """Which channels take part in each frame. Each tensor is (examples, channels, frames)."""

    present: Tensor
    accompanied: Tensor
    """1 where this channel and another are present."""
    others: Tensor
    """How many others are, or 1 if none."""
    per_cell: int

    @property
    def active(self) -> Tensor:
        """`accompanied` as (rows, frames, 1)."""
        return self.accompanied.flatten(0, 1)[..., None]

    def mean_of_the_others(self, hidden: Tensor) -> Tensor:
        """Of features (rows, frames, bands, width). Zero for a channel that is alone."""
        own = hidden.unflatten(0, self.present.shape[:2]) * self.present[..., None, None].to(hidden.dtype)
        share = (self.accompanied / self.others)[..., None, None].to(hidden.dtype)
        return ((own.sum(1, keepdim=True) - own) * share).flatten(0, 1)

    def predicted(self, coefficients: Tensor) -> Tensor:
        """Each channel's coefficients (rows, frames, bins), by ridge regression on those of the others, band by band.

        With P the inverse of the covariance, what the others cannot explain of channel c is (P z)_c / P_cc.
        Gradients flow through z and not through P.
        """
        frames, bins = coefficients.shape[1], coefficients.shape[2] - 1
        z = coefficients[..., :-1].unflatten(0, self.present.shape[:2]) * self.present[..., None]
        z = pad(z, (0, 0, 0, -frames % self.per_cell)).unflatten(3, (-1, min(max(bins // 4, 1), 8)))
        z = z.unflatten(2, (-1, self.per_cell)).permute(0, 2, 4, 1, 3, 5)  # examples, cells, bands, channels, ...
        flat = z.flatten(4)
        local = pad(flat.detach() @ flat.detach().mH, (0, 0, 0, 0, 0, 0, COVARIANCE_CELLS, COVARIANCE_CELLS))
        covariance = sum(local[:, shift : shift + z.shape[1]] for shift in range(2 * COVARIANCE_CELLS + 1))
        # As correlations, so that a weak channel counts like a strong one and the inverse is well conditioned.
        scale = (torch.as_tensor(covariance).diagonal(0, 3, 4).real[..., None] + 1e-20).sqrt()
        correlation = covariance / (scale * scale.mT) + _RIDGE * torch.eye(z.shape[3], device=z.device)
        precision = torch.linalg.inv_ex(correlation).inverse
        unexplained = (precision / precision.diagonal(0, 3, 4)[..., None] * (scale / scale.mT)) @ flat
        result = (flat - unexplained).view(z.shape).permute(0, 3, 1, 4, 2, 5).reshape(len(coefficients), -1, bins)
        return pad(result[:, :frames], (0, 1))
