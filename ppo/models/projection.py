"""What the filters on a basis share: analysis, weights, synthesis (the paper's equations 8 to 11)."""

from typing import Any

import torch
from torch import Tensor

from ppo.bases import make_basis
from ppo.models.base import Model
from ppo.study import ModelSpec


def level(signal: Tensor) -> Tensor:
    """The RMS of each window, (batch, 1); above zero even for silence, so that it can divide."""
    rms = torch.linalg.vector_norm(signal, dim=-1, keepdim=True) / signal.shape[-1] ** 0.5
    return rms.clamp_min(1e-20)


def basis_arguments(spec: ModelSpec) -> dict[str, Any]:
    return {"basis": spec.basis.kind, "options": dict(spec.basis.options)} if spec.basis else {}


class Projection(Model):
    """A subclass gives the rule for the weights, `weigh`."""

    window: int

    def __init__(self, window: int, basis: str, options: dict[str, Any] | None, relative: bool) -> None:
        super().__init__()
        self.window = window
        self.relative = relative
        self.basis = make_basis(basis, window, **(options or {}))
        self.arguments = {"window": window, "basis": basis, "options": dict(options or {}), "relative": relative}

    def config(self) -> dict[str, Any]:
        return dict(self.arguments)

    def weigh(self, noisy: Tensor, coefficients: Tensor) -> Tensor:
        """A weight in [0, 1] for each coefficient."""
        raise NotImplementedError

    def analysis(self, signal: Tensor) -> Tensor:
        with torch.autocast(signal.device.type, enabled=False):
            return self.basis.analysis(signal)

    def synthesis(self, coefficients: Tensor) -> Tensor:
        with torch.autocast(coefficients.device.type, enabled=False):
            return self.basis.synthesis(coefficients)

    def weighted(self, noisy: Tensor) -> Tensor:
        coefficients = self.analysis(noisy)
        return self.weigh(noisy, coefficients) * coefficients

    def forward(self, noisy: Tensor) -> Tensor:
        return self.synthesis(self.weighted(noisy))

    def weights(self, noisy: Tensor) -> Tensor:
        return self.basis.arranged(self.weigh(noisy, self.analysis(noisy)))

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        """The mean squared error in time; by Parseval's identity where that spares the synthesis and its gradient."""
        if not self.basis.orthonormal:
            return torch.nn.functional.mse_loss(self(noisy), clean)
        target = self.analysis(clean)
        energy = torch.nn.functional.mse_loss(self.weighted(noisy), target, reduction="sum")
        if not self.basis.complete:
            energy = energy + (_energy(clean) - _energy(target)).sum()  # What no weights can reach.
        return energy / clean.numel()


def _energy(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=-1).square()
