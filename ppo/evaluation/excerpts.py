"""Small parts of a frozen set: the example in the report, and the sample on which clean input is tried."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ppo.data.noise import as_recorded
from ppo.data.store import Frozen
from ppo.evaluation.results import Example
from ppo.models.base import Model

EXAMPLE_SECONDS = 4.0
EXAMPLE_SAMPLES = (4096, 192_000)
"""The least and the most, whatever the rate."""

Denoise = Callable[[Tensor, Frozen], Tensor]
"""From signals in a batch's units to their estimates."""
Place = tuple[int, slice]
"""A row of a batch, and a span of time."""


def typical(signals: Tensor, length: int) -> Place:
    """The stretch at the upper quartile of energy: no rest, and picked without a look at any model's output."""
    length = min(length, signals.shape[1])
    energy = signals.unfold(1, length, length).square().sum(2)
    row, piece = divmod(int(energy.flatten().argsort(stable=True)[3 * energy.numel() // 4]), energy.shape[1])
    return row, slice(piece * length, (piece + 1) * length)


class ExampleMaker:
    """Keeps one stretch of a set's first batch, with what each model made of it."""

    def __init__(self, batch: Frozen, rate_hz: float | None, has_clean: bool) -> None:
        least, most = EXAMPLE_SAMPLES
        self._place = typical(batch.clean, min(max(round(EXAMPLE_SECONDS * (rate_hz or 0)), least), most))
        # Scoring without clean data adds noise; what users want to see is their own recording.
        self._batch = batch if has_clean else replace(batch, noisy=as_recorded(batch.noisy, batch.clean))
        self.example = Example(
            source=batch.sources[self._place[0]],
            noisy=self._batch.noisy[self._place].numpy().copy(),
            clean=batch.clean[self._place].numpy().copy() if has_clean else None,
            outputs={},
        )

    def add_output(self, label: str, denoise: Denoise, scored: Tensor) -> None:
        """`scored` is the output for the batch as it was frozen."""
        output = denoise(self._batch.noisy, self._batch) if self.example.clean is None else scored
        self.example.outputs[label] = output[self._place].numpy().copy()

    def add_weights(self, label: str, model: Model) -> None:
        """Offer the models best first: the first that has weights is the one shown."""
        noisy = torch.from_numpy(self.example.noisy)[None, : model.window]
        if self.example.weights is None and noisy.shape[1] >= (model.window or 0):
            weights = model.weights(noisy)
            if weights is not None:
                self.example.weights, self.example.weights_of = weights[0].abs().float().numpy(), label
