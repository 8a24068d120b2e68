"""Score filters on one frozen evaluation set: on the CPU in full precision, so that any machine gives these figures."""

import math
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppo.data.dataset import Dataset
from ppo.data.frozen import Frozen, frozen_set
from ppo.data.objectives import objective_for
from ppo.errors import PpoError
from ppo.evaluation.bootstrap import Bootstrap
from ppo.evaluation.margins import Merit, may_be_zero
from ppo.evaluation.metrics import Tally, number, ratio
from ppo.evaluation.results import ByRecording, Comparison, Result
from ppo.inference.filter import Filter
from ppo.scores import decibels
from ppo.study import Condition, Score

CLEAN_SAMPLES = 2**18
"""About how much clean input each filter is tried on."""
TIMINGS = 3


def denoised(filter_: Filter, signals: Tensor, batch: Frozen, rate: float | None = None) -> Tensor:
    """Signals in a batch's scaled units, filtered in their recordings' own units as a user's would be."""
    return batch.in_scaled_units(filter_(batch.in_own_units(signals), rate or filter_.rate_hz, axis=-1))


class Scorer:
    """Add the filters one at a time, best on validation first, then ask for the comparison. It keeps no filter."""

    def __init__(self, dataset: Dataset, condition: Condition, score: Score) -> None:
        self.dataset, self.condition, self.score = dataset, condition, score
        self.has_clean = condition.noise.has_clean
        self._scored: list[tuple[list[Tally], dict[str, Any]]] = []
        """For each filter, a tally for each of its seeds."""

    def batches(self) -> Iterator[Frozen]:
        return frozen_set(self.dataset, objective_for(self.condition.noise), self.condition.scaling, "evaluation")

    @torch.no_grad()
    def add(self, label: str, filter_: Filter, other_seeds: Iterable[Filter] = (), **known: Any) -> Tally:
        """`known` holds the fields of its Result that scoring does not give: `kind`, `classical`, those of training."""
        tally, *others = (self._tally(label, one) for one in chain([filter_], other_seeds))
        known |= {"model": label, "note": "; ".join(filter_.notes) or None} | cost(filter_, self.dataset.window)
        if self.has_clean:
            known["clean_snr_db"] = self._clean_snr_db(filter_, tally.windows.samples.sum())
        self._scored.append(([tally, *others], known))
        return tally

    def comparison(self, *, ranked: bool) -> Comparison:
        """Margins over a classical filter need `ranked`: without validation, there is no fair way to pick that one."""
        first = self._scored[0][0][0]
        bootstrap, sums, each = Bootstrap(first.groups), first.windows, first.recordings
        merits = {known["model"]: self._merit(bootstrap, seeds) for seeds, known in self._scored}
        rival = next((seeds for seeds, known in self._scored if ranked and known["classical"]), None)
        return Comparison(
            condition=self.condition,
            score=self.score,
            data_hash=self.dataset.summary.hash,
            results=[
                Result(**known, **self._errors(seeds, rival, bootstrap), **self._among(merits, known["model"], seeds))
                for seeds, known in self._scored
            ],
            intervals=bootstrap.method,
            input_nmse=number(ratio(sums.noise.sum(), sums.clean.sum())) if self.has_clean else None,
            by_recording=ByRecording(
                names=first.names,
                groups=np.array(first.groups)[np.unique(first.owner, return_index=True)[1]].tolist(),
                clean_power=each.clean / each.samples,
                noise_power=each.noise / each.samples,
                mse={known["model"]: seeds[0].recordings.error / each.samples for seeds, known in self._scored},
            ),
        )

    def _tally(self, label: str, filter_: Filter) -> Tally:
        tally = Tally(self.dataset.window)
        for batch in self.batches():
            output = denoised(filter_, batch.noisy, batch, self.dataset.rate_hz)
            if not output.isfinite().all():
                raise PpoError(f"{label} gives NaN or infinity on {batch.recordings[0]}: train it again")
            tally.add(batch.noisy.numpy(), batch.clean.numpy(), output.numpy(), batch.groups, batch.recordings)
        return tally

    def _merit(self, bootstrap: Bootstrap, seeds: list[Tally], against: str = "error") -> Merit:
        """The SNR of the output or, against "noise", of the input, by the study's score.

        A noisy target adds a constant to every MSE, so that differences hold and ratios do not.
        """
        if not self.has_clean:
            return _negative_mse(bootstrap, seeds)
        if self.score == "mse":
            return Merit.of(bootstrap, decibels, [(one.windows.clean, getattr(one.windows, against)) for one in seeds])
        return Merit.of(bootstrap, ratio, [(one.snr_terms(against), one.shares) for one in seeds])

    def _errors(self, seeds: list[Tally], rival: list[Tally] | None, bootstrap: Bootstrap) -> dict[str, Any]:
        tally, sums = seeds[0], seeds[0].windows
        errors: dict[str, Any] = {"eval_mse": bootstrap.estimate(ratio, sums.error, sums.samples)}
        if rival:
            errors["margin_mse"] = _negative_mse(bootstrap, seeds).lead_over(_negative_mse(bootstrap, rival))
        if not self.has_clean:
            return errors
        output, given = (self._merit(bootstrap, [tally], against) for against in ("error", "noise"))
        return errors | {
            "eval_nmse": bootstrap.estimate(ratio, sums.error, sums.clean),
            "snr_gain_db": output.lead_over(given) if sums.noise.any() else None,
            "margin_db": rival and self._merit(bootstrap, seeds).lead_over(self._merit(bootstrap, rival)),
            "output_snr_db": tally.output_snr_db(),
            "worst_snr_db": tally.worst_snr_db(),
            "si_sdr_db": tally.si_sdr_db(),
            "gain_by_level_db": tally.gain_by_level_db(),
        }

    def _among(self, merits: dict[str, Merit], label: str, seeds: list[Tally]) -> dict[str, Any]:
        """How a filter stands among its own seeds, and among the other filters."""
        own, leads = merits[label], {other: merit.lead_over(merits[label]) for other, merit in merits.items()}
        in_db = self.has_clean and self.score == "snr"
        scores = (
            own.by_seed if in_db else np.array([one.windows.error.sum() / one.windows.samples.sum() for one in seeds])
        )
        return {
            "seeds": len(seeds),
            "eval_mean": number(scores.mean()),
            "eval_std": number(scores.std(ddof=1)) if len(seeds) > 1 else None,
            "behind_first": next(iter(leads.values())),
            "tied_with": tuple(other for other, lead in leads.items() if other != label and may_be_zero(lead)),
        }

    def _clean_snr_db(self, filter_: Filter, samples: float) -> float | None:
        """The output SNR on clean input: a loud part of each recording, or every so many batches of windows."""
        step, window = math.ceil(samples / CLEAN_SAMPLES), self.dataset.window
        windows = next(self.batches()).clean.shape[-1] == window
        energy = error = np.float64(0)
        for batch in islice(self.batches(), 0, None, step if windows else 1):
            clean = batch.clean[..., _loud_span(batch.clean, max(batch.clean.shape[-1] // step, window))]
            energy += float(clean.double().square().sum())
            error += float((denoised(filter_, clean, batch, self.dataset.rate_hz) - clean).square().sum())
        return float(decibels(np.array(energy), np.array(error))) if energy else None


def _negative_mse(bootstrap: Bootstrap, seeds: list[Tally]) -> Merit:
    return Merit.of(bootstrap, ratio, [(-one.windows.error, one.windows.samples) for one in seeds])


def _loud_span(signals: Tensor, length: int) -> slice:
    """The stretch of time at the upper quartile of energy, so that it is no rest."""
    length = min(length, signals.shape[-1])
    energy = signals.unfold(-1, length, length).square().sum((0, 1, 3))
    piece = int(energy.argsort(stable=True)[3 * len(energy) // 4])
    return slice(piece * length, (piece + 1) * length)


def cost(filter_: Filter, window: int) -> dict[str, Any]:
    """Its size, and the work and the least time that one window takes."""
    model, length = filter_.model, filter_.window or window
    signal = torch.randn(1, len(model.channels or "1"), length, generator=torch.Generator().manual_seed(0))

    def seconds() -> float:
        start = time.perf_counter()
        filter_.on_normalised(signal)
        return time.perf_counter() - start

    return {
        "weights": sum(tensor.numel() for tensor in model.state_dict().values()),
        "multiply_adds": model.multiply_adds(length),
        "latency_ms": 1000 * min(seconds() for _ in range(TIMINGS)),
    }
