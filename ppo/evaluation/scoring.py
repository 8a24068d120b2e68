"""Score models on one frozen evaluation set: on the CPU in full precision, so that any machine gives these figures."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from ppo.data.dataset import Dataset, Frozen
from ppo.errors import PpoError
from ppo.evaluation.bootstrap import Bootstrap
from ppo.evaluation.metrics import Tally, decibels, gain_db, number, ratio
from ppo.evaluation.results import Comparison, Result
from ppo.models.base import Model
from ppo.study import Condition, ModelSpec

CLEAN_SAMPLES = 2**18
"""About how much clean input each model is tried on."""
TIMINGS = 3

Denoise = Callable[[Tensor, Frozen], Tensor]
"""From signals in a batch's units to their estimates."""


@dataclass(frozen=True)
class Contender:
    label: str
    spec: ModelSpec
    model: Model
    denoise: Denoise
    training: dict[str, Any]
    """The fields of its Result that were recorded in training."""


class Scorer:
    """Add the models one at a time, best on validation first, then ask for the comparison. It keeps no model."""

    def __init__(self, dataset: Dataset, condition: Condition) -> None:
        self.dataset, self.condition = dataset, condition
        self.has_clean = condition.noise.kind != "noisy-only"
        self._window = dataset.summary.window
        self._scored: list[tuple[Tally, dict[str, Any]]] = []

    def batches(self) -> Iterator[Frozen]:
        return iter(self.dataset.frozen(self.condition, "evaluation"))

    @torch.no_grad()
    def add(self, contender: Contender) -> Tensor:
        """Returns the model's output for the first batch."""
        tally, first = Tally(self._window), list[Tensor]()
        for batch in self.batches():
            output = contender.denoise(batch.noisy, batch)
            if not output.isfinite().all():
                raise PpoError(f"{contender.label} gives NaN or infinity on {batch.sources[0]}: train it again")
            tally.add(batch.noisy.numpy(), batch.clean.numpy(), output.numpy(), batch.groups, batch.sources)
            first = first or [output]
        known = {"model": contender.label, "kind": contender.spec.name, "classical": not contender.spec.learns}
        if self.has_clean:
            known["clean_snr_db"] = self._clean_snr_db(contender.denoise, tally.windows.samples.sum())
        self._scored.append((tally, known | contender.training | cost(contender.model, self._window)))
        return first[0]

    def comparison(self, *, ranked: bool) -> Comparison:
        """Margins need `ranked`: without validation, there is no fair way to pick the classical rival."""
        first = self._scored[0][0]
        bootstrap, sums = Bootstrap(first.groups), first.windows
        rival = next((tally for tally, known in self._scored if ranked and known["classical"]), None)
        return Comparison(
            condition=self.condition,
            data_hash=self.dataset.summary.hash,
            results=[Result(**known, **self._errors(tally, rival, bootstrap)) for tally, known in self._scored],
            intervals=bootstrap.method,
            input_nmse=number(ratio(sums.noise.sum(), sums.clean.sum())) if self.has_clean else None,
        )

    def _errors(self, tally: Tally, rival: Tally | None, bootstrap: Bootstrap) -> dict[str, Any]:
        sums = tally.windows
        errors: dict[str, Any] = {"eval_mse": bootstrap.estimate(ratio, sums.error, sums.samples)}
        if rival:
            errors["margin_mse"] = bootstrap.estimate(ratio, rival.windows.error - sums.error, sums.samples)
        if not self.has_clean:
            # A noisy target adds a constant to every MSE: differences hold, ratios do not.
            return errors
        return errors | {
            "eval_nmse": bootstrap.estimate(ratio, sums.error, sums.clean),
            "snr_gain_db": bootstrap.estimate(gain_db, sums.noise, sums.error),
            "margin_db": rival and bootstrap.estimate(decibels, rival.windows.error, sums.error),
            "output_snr_db": tally.output_snr_db(),
            "si_sdr_db": tally.si_sdr_db(),
            "gain_by_level_db": tally.gain_by_level_db(),
        }

    def _clean_snr_db(self, denoise: Denoise, samples: float) -> float | None:
        """The output SNR on clean input: a part of each recording, or every so many batches of windows."""
        step = math.ceil(samples / CLEAN_SAMPLES)
        windows = next(self.batches()).clean.shape[1] == self._window
        tally = Tally(self._window)
        for batch in islice(self.batches(), 0, None, step if windows else 1):
            clean = batch.clean[:, typical(batch.clean, max(batch.clean.shape[1] // step, self._window))[1]]
            tally.add(clean.numpy(), clean.numpy(), denoise(clean, batch).numpy(), batch.groups, batch.sources)
        sums = tally.windows
        return float(decibels(sums.clean.sum(), sums.error.sum())) if sums.clean.any() else None


def typical(signals: Tensor, length: int) -> tuple[int, slice]:
    """The row and span of the stretch at the upper quartile of energy: no rest."""
    length = min(length, signals.shape[1])
    energy = signals.unfold(1, length, length).square().sum(2)
    row, piece = divmod(int(energy.flatten().argsort(stable=True)[3 * energy.numel() // 4]), energy.shape[1])
    return row, slice(piece * length, (piece + 1) * length)


def cost(model: Model, window: int) -> dict[str, Any]:
    """Its size, and the work and the least time that one window takes."""
    signal = torch.randn(1, model.window or window, generator=torch.Generator().manual_seed(0))

    def seconds() -> float:
        start = time.perf_counter()
        model(signal)
        return time.perf_counter() - start

    return {
        "weights": sum(tensor.numel() for tensor in model.state_dict().values()),
        "multiply_adds": model.multiply_adds(signal.shape[1]),
        "latency_ms": 1000 * min(seconds() for _ in range(TIMINGS)),
    }
