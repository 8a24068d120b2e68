"""Momentum, orthogonalised before each step (Jordan et al., 2024): on small networks it learns faster than Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_DECAY = 0.02
# A quintic whose iterates take every singular value in (0, 1] close to 1.
_QUINTIC = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, it takes kernels, works in float32, and handles all weights of one shape in one product."""

    def __init__(self, weights: Iterable[Tensor], lr: Tensor) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for weight in weights:
            by_shape.setdefault(weight.shape, []).append(weight)
        super().__init__([{"params": same} for same in by_shape.values()], {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> Any:  # type: ignore[override]
        for group in self.param_groups:
            weights, rate = group["params"], group["lr"]
            gradient = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            update = _orthogonalised(gradient.lerp_(state["momentum"], _MOMENTUM)) * rate
            torch._foreach_mul_(weights, 1 - _DECAY * rate)
            torch._foreach_sub_(weights, update.view(-1, *weights[0].shape).unbind())


def _orthogonalised(matrices: Tensor) -> Tensor:
    first, third, fifth = _QUINTIC
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth), matrices, beta=first
        )
    return matrices
