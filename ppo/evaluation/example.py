"""The report's example: one stretch of a frozen set, picked without a look at any model's output."""

from dataclasses import replace

import torch
from torch import Tensor

from ppo.data.dataset import Frozen
from ppo.data.noise import as_recorded
from ppo.evaluation.results import Example
from ppo.evaluation.scoring import Contender, typical

EXAMPLE_SECONDS = 4.0
EXAMPLE_SAMPLES = (4096, 192_000)
"""The least and the most, whatever the rate."""


class ExampleMaker:
    """Keeps one stretch of a set's first batch, with what the best models made of it."""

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
        self._kept: set[bool] = set()
        self._learned_weights = False

    def offer(self, contender: Contender, scored: Tensor) -> None:
        """Offer the models best first, each with its output for the frozen batch.

        The best learned and the best classical filter are kept, with the weights of a learned one if any has them.
        """
        example, learns, model = self.example, contender.spec.learns, contender.model
        if learns not in self._kept:
            self._kept.add(learns)
            output = contender.denoise(self._batch.noisy, self._batch) if example.clean is None else scored
            example.outputs[contender.label] = output[self._place].numpy().copy()
        noisy = torch.from_numpy(example.noisy)[None, : model.window]
        wanted = example.weights is None or (learns and not self._learned_weights)
        if wanted and noisy.shape[1] >= (model.window or 0) and (weights := model.weights(noisy)) is not None:
            example.weights, example.weights_of = weights[0].abs().float().numpy(), contender.label
            self._learned_weights = learns
