"""A trained model, made to take any signal: any length, level and number of channels, with gaps and jumps."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor

from ppo.data.scalers import Scaler
from ppo.errors import PpoError
from ppo.inference import arrays, gaps, resampling, windows
from ppo.inference.blocks import Blocks, Tape, forked, joined, with_margins
from ppo.inference.level import Level, measure
from ppo.inference.parallel import MAX_SAMPLES, in_order
from ppo.io import same_rate
from ppo.models.base import Model

Signal = TypeVar("Signal")


@dataclass(eq=False)
class Filter:
    """Call it on a signal to denoise it. `ppo.load` makes one."""

    model: Model = field(repr=False)
    scaler: Scaler = field(default_factory=Scaler, repr=False)
    rate_hz: float | None = None
    """The rate that it was trained at, if known."""
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    block: int = 2**17
    """About how many samples the model takes at once. It affects speed and memory, not the result."""

    def __call__(
        self,
        signal: Signal,
        rate: float | None = None,
        *,
        strength: float = 1.0,
        resample: bool = False,
        axis: int | None = None,
    ) -> Signal:
        """Denoise an array, tensor, list or pandas object, and return the same kind, of the same shape.

        Time is the last axis unless `axis` names another; every other index is a recording of its own. `rate` is in
        hertz, and is checked against the filter's; with `resample`, a signal at another rate is taken there and back.
        `strength` runs from 0, the input, to 1. Integers come back as floats in the same units.
        """
        ratio = self.rate_ratio(rate, resample)
        check_strength(strength)

        def stretches(rows: Tensor) -> Blocks:
            parts = rows.split(self.block_length(len(rows)), dim=1)
            return self.stream(parts, rows.shape[1], measure(parts), ratio=ratio, strength=strength)

        def denoise(rows: Tensor) -> Tensor:
            groups = rows.split(max(self.block // rows.shape[1], 1))
            if rows.requires_grad:
                return joined([joined(list(stretches(group)), dim=1) for group in groups], dim=0)
            result = rows.new_empty(rows.shape)

            def fill(pair: tuple[Tensor, Tensor]) -> None:
                done = 0
                for stretch in stretches(pair[0]):
                    pair[1][:, done : (done := done + stretch.shape[1])] = stretch

            # Short rows are shared out between the cores here; a long one shares out its own blocks.
            pairs = zip(groups, result.split(len(groups[0])), strict=True)
            short = rows.is_cpu and rows.shape[1] <= self.block_length(1)
            list(in_order(fill, pairs, groups[0].numel()) if short else map(fill, pairs))
            return result

        tensor = arrays.as_tensor(signal)
        return arrays.like(signal, arrays.along(arrays.time_axis(tensor.shape, axis, self.window), tensor, denoise))

    def weights(self, signal: Any, rate: float | None = None, *, axis: int | None = None) -> Any:
        """The weight that the model puts on each coefficient of the signal: (..., frequencies, frames).

        For a model of one fixed window, (..., coefficients, windows), the windows overlapping by half.
        """
        self.rate_ratio(rate)
        tensor = arrays.as_tensor(signal)
        tensor = tensor.movedim(arrays.time_axis(tensor.shape, axis, self.window), -1)
        rows = arrays.floating(tensor).reshape(-1, tensor.shape[-1])
        weights = self.weights_at(rows, measure([rows]))
        if weights is None:
            raise PpoError(f"a {type(self.model).__name__} model puts no weights on a basis, so it has none to show")
        weights = weights.reshape(*tensor.shape[:-1], *weights.shape[1:])
        return weights if isinstance(signal, Tensor) else weights.numpy()

    def weights_at(self, rows: Tensor, level: Level, ratio: float = 1.0) -> Tensor | None:
        """The same for an excerpt (rows, time) of a recording whose level is known."""
        scaled = gaps.bridge(self._enter(rows, level), self._margin)
        if ratio != 1:
            scaled = joined(list(resampling.resampled(iter([scaled]), 1, ratio)), dim=1)
        if self.window:
            frames = scaled[:, windows.positions(scaled.shape[1], self.window, rows.device)]
            scaled = self._by_position(frames.flatten(0, 1))
        with torch.set_grad_enabled(scaled.requires_grad):
            weights = self.model.to(rows.device).weights(scaled)
        if weights is None or not self.window:
            return weights
        return weights.reshape(len(rows), -1, *weights.shape[1:]).movedim(1, 2).flatten(2)

    def stream(
        self,
        blocks: Iterable[Tensor],
        length: int,
        level: Level,
        *,
        ratio: float = 1.0,
        strength: float = 1.0,
        breaks: Sequence[int] = (),
    ) -> Blocks:
        """Denoise a recording of `length` samples, whose level is known. Nothing crosses a break."""
        size = self.block_length(len(level.mean))

        def run(scaled: Blocks) -> Blocks:
            pieces = with_margins(scaled, size, self._margin)
            samples = max(size + 2 * self._margin, self.block)
            return in_order(self._apply, pieces, samples) if level.mean.is_cpu else map(self._apply, pieces)

        def process(original: Blocks) -> Blocks:
            tape = Tape(self._enter(block, level) for block in original)
            for start, stop in pairwise([0, *breaks, length]):
                scaled = tape.stream(stop - start)
                if level.gaps:
                    scaled = gaps.bridged(scaled, size, self._margin if ratio == 1 else self._reach(ratio))
                yield from run(scaled) if ratio == 1 else resampling.there_and_back(run, scaled, stop - start, ratio)

        if strength == 0:
            yield from blocks
            return
        self.model.to(level.mean.device)
        partly = level.gaps or bool(level.flat.any())
        ahead, behind = forked(iter(blocks), 2)
        originals = Tape(behind)
        for estimate in process(ahead):
            before = originals.take(estimate.shape[1])
            after = level.restore(estimate, before.dtype) if self.scaler.kind == "level" else estimate
            if strength != 1:
                after = torch.lerp(before.to(after.dtype), after, strength)
            after = after.to(before.dtype)
            yield after.where(before.isfinite() & ~level.flat, before) if partly else after

    def rate_ratio(self, rate: float | None, resample: bool = False) -> float:
        """The filter's rate over the signal's: 1 unless they differ, which is an error without `resample`."""
        if rate is not None and not 0 < rate < math.inf:
            raise PpoError(f"the rate must be a positive number of hertz, not {rate}")
        if resample and rate is None:
            raise PpoError("resampling needs the signal's rate: pass --rate (rate=)")
        if rate is None or self.rate_hz is None or same_rate(rate, self.rate_hz):
            return 1.0
        rates = f"the filter was trained at {self.rate_hz:.9g} Hz and the signal is at {rate:.9g} Hz"
        if not 1 / resampling.MAX_RATIO <= self.rate_hz / rate <= resampling.MAX_RATIO:
            raise PpoError(f"{rates}, over {resampling.MAX_RATIO:,} times apart: train a filter at the signal's rate")
        if not resample:
            raise PpoError(f"{rates}: train at that rate, or pass --resample (resample=True) to go there and back")
        return self.rate_hz / rate

    @property
    def window(self) -> int | None:
        """The one length that the model or its scaler takes, if there is such."""
        return self.model.window or (None if self.scaler.center is None else len(self.scaler.center))

    def block_length(self, rows: int) -> int:
        """Where to cut a recording of this many rows: on the model's grid, and seldom enough to repay the margins."""
        affordable = min(MAX_SAMPLES // 2 - 2 * self._margin - self.model.stride, 2**23 // rows)
        return self._on_grid(max(self.block // rows, min(8 * self._margin, affordable), self._margin, 1))

    @property
    def _margin(self) -> int:
        return self._on_grid(self.window or self.model.context)

    def _reach(self, ratio: float) -> int:
        return math.ceil(self._margin / ratio) + resampling.settling(ratio)

    def _on_grid(self, length: int) -> int:
        stride = windows.hop(self.window) if self.window else self.model.stride
        return -(-length // stride) * stride

    def _enter(self, block: Tensor, level: Level) -> Tensor:
        if block.requires_grad:  # A flat row's result is discarded, but a model's gradient on silence may be NaN.
            block = block.where(~level.flat, block.detach())
        return level.remove(block) if self.scaler.kind == "level" else block.double()

    def _by_position(self, frames: Tensor) -> Tensor:
        if self.scaler.center is None or self.scaler.scale is None:
            return frames
        return ((frames - self.scaler.center.to(frames)) / self.scaler.scale.to(frames)).float()

    def _apply(self, piece: tuple[Tensor, slice]) -> Tensor:
        wide, own = piece
        with torch.set_grad_enabled(wide.requires_grad):
            groups = wide.split(max(self.block // wide.shape[1], 1))
            if window := self.window:
                return joined([windows.cross_faded(self._apply_to_frames, rows, window)[:, own] for rows in groups], 0)
            return joined([self.model.part(rows, own) for rows in groups], 0)

    def _apply_to_frames(self, frames: Tensor) -> Tensor:
        results = self.model(self._by_position(frames))
        if self.scaler.center is None or self.scaler.scale is None:
            return results
        return results * self.scaler.scale.to(frames) + self.scaler.center.to(frames)


def check_strength(strength: float) -> None:
    if not 0 <= strength <= 1:
        raise PpoError(f"the strength must lie between 0 and 1, not {strength}")
