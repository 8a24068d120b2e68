"""The one way in which a model is applied: to arrays and files, and in validation and evaluation too."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ppo.errors import PpoError, listed
from ppo.inference import arrays, gaps, resampling
from ppo.inference.arranging import arranged, places_of
from ppo.inference.blocks import Blocks, Tape, forked, joined, with_margins
from ppo.inference.ends import LEAST_LENGTH, continued
from ppo.inference.guesswork import Denoised, Guesser
from ppo.inference.live import LiveStream
from ppo.inference.parallel import MAX_SAMPLES, in_order
from ppo.inference.recordings import applied, is_recording
from ppo.inference.relations import RunningRelations, with_relations_kept
from ppo.inference.windows import FixedWindows
from ppo.models.base import Model
from ppo.models.error_band import ErrorBand
from ppo.models.level import Level
from ppo.models.live.model import Live
from ppo.shipped import FILTERS, USUAL_RATES_HZ

_GPU_BLOCKS = 32
"""A GPU has no cache to fit, and gains from this many blocks at once."""
_LEAST_GAIN_SPAN = 32
_LEAST_REACH = 32


@dataclass(eq=False)
class Filter:
    """A trained model, made to take any signal: any length, level and number of channels, with gaps.

    Call it on a signal to denoise it. `ppo.load` and `ppo.fit` make one.

    Attributes
    ----------
    model : The `nn.Module`. It works on normalised signals; its weights are frozen.
    rate_hz : The sampling rate that it was trained at, if known.
    provenance : How it was trained, and its validation scores.
    error_band : The model of its own error, if it has one.
    usual_rates_hz : Of a shipped filter: the rates that are taken unasked, with the band above their own kept.
    block : About how many samples the model takes at once. It affects speed and memory, not the result.
    """

    model: Model = field(repr=False)
    rate_hz: float | None = None
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    block: int = 2**17
    error_band: ErrorBand | None = field(default=None, repr=False)
    usual_rates_hz: tuple[float, float] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.rate_hz = None if self.model.any_rate else self.rate_hz

    def __call__[Array](
        self,
        signal: Array,
        rate: float | None = None,
        *,
        strength: float = 1.0,
        resample: bool = False,
        axis: int | None = None,
        relations: bool = True,
    ) -> Array:
        """Denoise whole recordings. Returns the same kind of container, in the same shape and units.

        Parameters
        ----------
        signal : An array, tensor, list or pandas object, (..., time). For a filter that takes its channels jointly,
            (..., channels, time); a DataFrame's are matched by name. NaN marks a gap, or a missing channel.
            Integers come back as floats.
            MNE's Raw, Epochs and Evoked, and ObsPy's Trace and Stream, bring their own rate.
        rate : The signal's sampling rate in hertz, which is checked against the filter's. `ecg` and `speech` need it.
        strength : From 0, which returns the input, to 1.
        resample : Whether a signal at another rate is taken to the filter's rate and back.
        axis : The time axis, if it is not the last.
        relations : Whether exact linear relations between the rows, such as I + III = II, are kept.
        """
        if is_recording(signal):
            options = {"strength": strength, "resample": resample, "axis": -1, "relations": relations}
            return applied(signal, lambda rows, hz: self(rows, hz, **options), rate, axis, self.model.channels)  # type: ignore[arg-type]
        ratio = self.rate_ratio(rate, resample)
        check_strength(strength)

        def denoise(blocks: Sequence[Tensor]) -> Blocks:
            length = sum(block.shape[-1] for block in blocks)
            return self.stream(blocks, length, self.model.normalisation.measure(blocks), ratio=ratio, strength=strength)

        tensor = arrays.as_tensor(signal)
        axis = arrays.time_axis(signal, tensor.shape, axis, self.window)
        moved = arrays.floating(tensor).movedim(axis, -1)
        if self.model.channels and (names := arrays.channel_names(signal, axis)):
            places = places_of(self.model, names, "the table's")
            result = self._in_groups(denoise, arranged(self.model, moved, places)[None])[0, places]
        else:
            result = self._in_groups(denoise, self._as_batch(moved)).reshape(moved.shape)
        if relations:
            result = self.with_relations(moved, result, self.offset_gain(strength))
        return arrays.like(signal, result.movedim(-1, axis))

    def with_error(
        self, signal: Any, rate: float | None = None, *, resample: bool = False, axis: int | None = None
    ) -> Denoised:
        """Denoise an array as a call does, and say where the result is guesswork."""
        band = self.own_error_band()
        if is_recording(signal):
            raise PpoError(
                f"with_error takes an array: pass the samples of the {type(signal).__name__}, and their rate"
            )
        output, tensor = self(signal, rate, resample=resample, axis=axis), arrays.as_tensor(signal)
        axis = arrays.time_axis(signal, tensor.shape, axis, self.window)
        before, after = (arrays.floating(one).detach().movedim(axis, -1) for one in (tensor, arrays.as_tensor(output)))
        guesses = Guesser(band, self.rate_ratio(rate, resample)).on_arrays(before, after)
        return Denoised(output, *(arrays.like(signal, side.movedim(-1, axis)) for side in guesses))

    def live(
        self,
        rate: float | None = None,
        *,
        strength: float = 1.0,
        resample: bool = False,
        axis: int | None = None,
        relations: bool = True,
    ) -> LiveStream:
        """Start to filter a signal as it arrives. The arguments are those of a call, and so is the joined result."""
        check_strength(strength)
        stepper = self.live_model(self.rate_ratio(rate, resample) if self.latency else 1)
        return LiveStream(stepper, strength, axis, self.offset_gain(strength) if relations else None)

    @property
    def latency(self) -> int | None:
        """Of a live filter: the most samples, at its own rate, that an output sample waits for. Else None."""
        return self.model.latency

    def live_model(self, ratio: float) -> Live:
        """For a signal whose rate is the filter's over `ratio`."""
        if not isinstance(self.model, Live):
            raise PpoError(
                "this filter needs the whole recording: for a live signal use ecg-live or speech-live, or train a "
                "filter with --latency (latency=)"
            )
        return self.model if ratio == 1 else self.model.at_rate(1 / ratio)

    def with_relations(self, before: Tensor, after: Tensor, offset_gain: float) -> Tensor:
        """A result (..., channels, time), with the exact linear relations between the input's channels restored."""
        keep = with_relations_kept if self.latency is None else RunningRelations().restored
        return keep(before, after, offset_gain)

    @property
    def notes(self) -> list[str]:
        """What a user who has just trained it should know."""
        notes = [self.model.normalisation.note]
        if start := self.provenance.get("from"):
            seen = ", which has seen the recordings that `ppo filters` lists" * (FILTERS.get(start) in USUAL_RATES_HZ)
            notes.append(f"training started from {start}{seen}")
        if self.latency and self.rate_hz:
            notes.append(f"the filter is live, with a latency of {1000 * self.latency / self.rate_hz:.4g} ms")
        if self.model.channels:
            notes.append(f"the filter takes {listed(self.model.channels)} together")
        return [note for note in notes if note]

    def own_error_band(self) -> ErrorBand:
        if self.error_band is None:
            raise PpoError(
                "this filter has no estimate of its error: that comes with the shipped filters, and with a default or "
                "fast model whose training on clean signals has ended"
            )
        return self.error_band

    def offset_gain(self, strength: float) -> float:
        """The share of a recording's offset that stays."""
        return 1 - strength * (1 - self.model.normalisation.offset_gain)

    def weights(self, signal: Any, rate: float | None = None, *, axis: int | None = None) -> Any:
        """The mask: the weight that the model puts on each coefficient, (..., frequencies, frames).

        For a model of one fixed window it is (..., coefficients, windows), the windows overlapping by half.
        """
        ratio = self.rate_ratio(rate)
        tensor = arrays.as_tensor(signal)
        tensor = arrays.floating(tensor).movedim(arrays.time_axis(signal, tensor.shape, axis, self.window), -1)
        weights = self.weights_at(tensor, self.model.normalisation.measure([tensor]), ratio)
        if weights is None:
            raise PpoError(f"a {type(self.model).__name__} model puts no weights on a basis, so it has none to show")
        return weights if isinstance(signal, Tensor) else weights.numpy()

    def save(self, path: str | Path) -> None:
        """Write a model file, for `ppo.load` and `ppo denoise --filter`."""
        from ppo.inference.model_file import save

        save(path, self)

    def export(self, path: str | Path, rate: float | None = None) -> None:
        """Write one ONNX file, once it has agreed with this filter. A live filter can be made for another `rate`."""
        from ppo.export.file import export

        export(self, Path(path), rate)

    def weights_at(self, excerpt: Tensor, level: Level, ratio: float = 1.0) -> Tensor | None:
        """The mask for an excerpt (..., time) of a recording whose level is known. None if the model has none."""
        normalised = gaps.bridge(self._as_batch(self.normalise(excerpt, level)), max(self.margins))
        if ratio != 1:
            normalised = joined(list(resampling.resampled(iter([normalised]), 1, ratio)))
        with torch.set_grad_enabled(normalised.requires_grad):
            weights = self.any_length.to(excerpt.device).weights(normalised)
        return None if weights is None else weights.reshape(*excerpt.shape[:-1], *weights.shape[2:])

    def normalise(self, block: Tensor, level: Level) -> Tensor:
        """A block of a recording whose level is known, in the model's units."""
        if block.requires_grad:  # A flat channel's result is discarded, but a model's gradient on silence may be NaN.
            block = block.where(~level.flat, block.detach())
        return self.model.normalisation.input_level(level).remove(block)

    def on_normalised(self, signals: Tensor) -> Tensor:
        """The part of a call between normalising and restoring, for signals (batch, channels, time) without gaps.

        Validation normalises its set once, and comes here after every epoch.
        """
        return self._in_groups(
            lambda blocks: self._run(iter(blocks), blocks[0], signals.shape[-1]), self._as_batch(signals)
        ).view_as(signals)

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
        """Denoise a recording of `length` samples whose level is known, from and to blocks (..., channels, time).

        `ratio` is that of `rate_ratio`. `breaks` are the samples before which time jumps; nothing crosses one.
        """
        like = self._as_batch(level.mean)

        def run(normalised: Blocks) -> Blocks:
            return self._run(normalised, like, length * ratio)

        def process(original: Blocks) -> Blocks:
            tape = Tape(self._as_batch(self.normalise(block, level)) for block in original)
            for start, stop in pairwise([0, *breaks, length]):
                piece = tape.stream(stop - start)
                if level.gaps:
                    piece = gaps.bridged(piece, self.block_length(like.numel()), self._gap_reach(ratio))
                if ratio < 1 and self.usual_rates_hz:
                    span = max(getattr(self.model, "frame", 0), _LEAST_GAIN_SPAN)
                    yield from resampling.keeping_the_upper_band(run, piece, stop - start, ratio, span)
                else:
                    yield from run(piece) if ratio == 1 else resampling.there_and_back(run, piece, stop - start, ratio)

        if strength == 0:
            yield from blocks
            return
        self.model.to(like.device)
        if self.latency is not None:  # It follows the level itself, since that of the whole would look ahead.
            live, tape = LiveStream(self.live_model(ratio), strength, -1), Tape(blocks)
            for start, stop in pairwise([0, *breaks, length]):
                yield from map(live.push, tape.stream(stop - start))
                yield live.flush()
            return
        partly, output_level = level.gaps or bool(level.flat.any()), self.model.normalisation.output_level(level)
        ahead, behind = forked(iter(blocks), 2)
        originals = Tape(behind)
        for estimate in process(ahead):
            before = originals.take(estimate.shape[-1])
            after = output_level.restore(estimate.reshape(before.shape), before.dtype)
            if strength != 1:
                after = torch.lerp(before.to(after.dtype), after, strength)
            after = after.to(before.dtype)
            yield after.where(before.isfinite() & ~level.flat, before) if partly else after

    def rate_ratio(self, rate: float | None, resample: bool = False) -> float:
        """The filter's rate over the signal's: 1 unless they differ, which is an error without `resample`."""
        return resampling.rate_ratio(self.rate_hz, self.usual_rates_hz, rate, resample)

    @property
    def window(self) -> int | None:
        """The one length that the model or its scaler takes, if there is such."""
        return self.model.window or self.model.normalisation.window

    def block_length(self, rows: int) -> int:
        """Where to cut this many channels: on the model's grid, and seldom enough to repay the margins."""
        margins = sum(self.margins)
        affordable = min(MAX_SAMPLES // 2 - margins - self.any_length.reach.stride, 2**23 // rows)
        return self._on_grid(max(self._block // rows, min(4 * margins, affordable), *self.margins, 1))

    @cached_property
    def any_length(self) -> Model:
        """The model, or its adapter if it takes only one length."""
        return FixedWindows(self.model, self.window) if self.window else self.model

    @cached_property
    def _block(self) -> int:
        """Each block reads all the weights from memory, so a large dense network needs large blocks to repay that."""
        weights = sum(weight.numel() for weight in self.model.parameters())
        return self.block * min(max(weights // 2**20, 1), 8)

    @property
    def margins(self) -> tuple[int, int]:
        """The context that a block needs before and after it."""
        reach = self.any_length.reach
        return self._on_grid(reach.past), self._on_grid(reach.future)

    @property
    def continues_ends(self) -> bool:
        """Whether the ends of a drifting recording are continued, since the model would pad them with the mean."""
        takes_any_length = self.model.learns and not (self.window or self.latency)
        may_drift = self.model.meets_drift and self.model.normalisation.unit == "signal"
        return takes_any_length and may_drift and min(self.margins) >= _LEAST_REACH

    def _block_length_for(self, batch: Tensor) -> int:
        if batch.is_cpu:
            return self.block_length(batch[..., 0].numel())
        return self._on_grid(max(_GPU_BLOCKS * self._block // batch[..., 0].numel(), self.block_length(1)))

    def _on_grid(self, length: int) -> int:
        stride = self.any_length.reach.stride
        return -(-length // stride) * stride

    def _gap_reach(self, ratio: float) -> int:
        margin = max(self.margins)
        return margin if ratio == 1 else math.ceil(margin / ratio) + resampling.settling(ratio)

    def _as_batch(self, signal: Tensor) -> Tensor:
        """(..., time) as (batch, channels, time). Channels that are filtered apart become rows of the batch."""
        names = self.model.channels
        if names and signal.shape[-2:-1] != (len(names),):
            raise PpoError(
                f"the filter takes its {len(names)} channels together ({', '.join(names)}): "
                f"give them as (..., {len(names)}, time)"
            )
        return signal.reshape(-1, len(names) if names else 1, signal.shape[-1])

    def _groups(self, batch: Tensor) -> tuple[Tensor, ...]:
        """The batch in parts that stay in the processor's cache through the model's many passes over them."""
        return batch.split(max(self._block * (1 if batch.is_cpu else _GPU_BLOCKS) // batch[0].numel(), 1))

    def _in_groups(self, process: Callable[[Sequence[Tensor]], Blocks], batch: Tensor) -> Tensor:
        """Cut a batch into groups of rows and those into blocks of time, and join what `process` makes of them."""

        def results(group: Tensor) -> Blocks:
            return process(group.split(self._block_length_for(group), dim=-1))

        groups = self._groups(batch)
        if batch.requires_grad or len(groups) == 1 == -(-batch.shape[-1] // self.block_length(1)):
            return joined([joined(list(results(group))) for group in groups], dim=0)
        whole = batch.new_empty(batch.shape)

        def fill(pair: tuple[Tensor, Tensor]) -> None:
            done = 0
            for block in results(pair[0]):
                pair[1][..., done : (done := done + block.shape[-1])] = block

        # Short rows are shared out between the cores here; a long one shares out its own blocks.
        pairs = zip(groups, whole.split(len(groups[0])), strict=True)
        short = batch.is_cpu and batch.shape[-1] <= self.block_length(1)
        list(in_order(fill, pairs, groups[0].numel()) if short else map(fill, pairs))
        return whole

    def _run(self, normalised: Blocks, like: Tensor, length: float) -> Blocks:
        """Apply the model to blocks with the batch and the channels of `like`. Each gets its reach as margins."""
        size = self._block_length_for(like)
        pieces = with_margins(normalised, size, *self.margins)
        continues = self.continues_ends and length >= LEAST_LENGTH
        apply = partial(continued, self._apply, self.margins) if continues else self._apply
        return (
            in_order(apply, pieces, max(size + sum(self.margins), self._block)) if like.is_cpu else map(apply, pieces)
        )

    def _apply(self, piece: tuple[Tensor, slice]) -> Tensor:
        wide, part = piece
        with torch.set_grad_enabled(wide.requires_grad):
            return joined([self.any_length.forward_part(group, part) for group in self._groups(wide)], dim=0)


def check_strength(strength: float) -> None:
    if not 0 <= strength <= 1:
        raise PpoError(f"the strength must lie between 0 and 1, not {strength}")
