"""What every model offers to training, evaluation and inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ppo.study import ModelSpec

Pair = tuple[Tensor, Tensor]
"""A noisy signal and its target, time last."""


@dataclass(frozen=True)
class Examples:
    """What a model may look at to tune itself. Each pair is shaped (batch, time); pairs may differ in both."""

    train: Sequence[Pair]
    validation: Sequence[Pair]


class Model(nn.Module):
    """Maps noisy signals (batch, time) to estimates of the same shape, in scaled float32 units."""

    window: int | None = None
    """The only length it takes, or None if it takes any."""

    context: int = 0
    """With no `window`: how many samples on each side can reach an output sample."""

    stride: int = 1
    """With no `window`: a signal cut at multiples of this, with `context` to spare, gives the same output."""

    @classmethod
    def from_spec(cls, spec: ModelSpec, window: int, relative: bool) -> "Model":
        """The untrained model that a study names. With `relative`, its output must scale with its input."""
        return cls()

    def part(self, noisy: Tensor, own: slice) -> Tensor:
        """The estimate for the samples `own`, which start at a multiple of `stride`. The rest is only context."""
        return self(noisy)[:, own]

    def config(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values. With the state dict they rebuild the model."""
        raise NotImplementedError

    def tuned(self, examples: Examples) -> "Model":
        """The model with whatever gradient descent does not learn chosen from the examples. May be itself."""
        return self

    def finalists(self) -> list["Model"]:
        """The forms that the trained model can take, for validation to choose from."""
        return [self]

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        """What training minimises."""
        return (self(noisy).float() - clean).square().mean()

    def weights(self, noisy: Tensor) -> Tensor | None:
        """The weight on each coefficient: (batch, coefficients), or (batch, frequencies, frames). None if no such."""
        return None

    def multiply_adds(self, length: int) -> int:
        """In the network's matrix products and convolutions, for one signal of this length."""
        from torch.utils.flop_counter import FlopCounterMode

        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            self(torch.ones(1, length))
        return counter.get_total_flops() // 2
