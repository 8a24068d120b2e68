"""The ways to denoise a file: without training, or with a trained filter. Each first reads the file to measure it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ppo.blind.account import Work
from ppo.blind.plan import Plan
from ppo.blind.request import Request
from ppo.blind.survey import Survey, block_length, blocks_of
from ppo.errors import PpoError, listed
from ppo.inference.arranging import arranged, places_of
from ppo.inference.blocks import Blocks, Tape, forked
from ppo.inference.filter import Filter
from ppo.inference.gaps import without_padding
from ppo.inference.guesswork import Guesser
from ppo.io import Source
from ppo.models.level import Level
from ppo.plot import Mask

OnProgress = Callable[[float], object]


class Method(NamedTuple):
    """A way to denoise one recording, once that has been surveyed."""

    source: Source
    survey: Survey
    stream: Callable[[Blocks], Blocks]
    mask: Mask | None
    work: Work
    changed: list[int]
    """The channels that it alters."""
    offset_gain: float = 1.0
    guesser: Guesser | None = None
    is_live: bool = False


def methods_for(parts: list[Source], method_for: Callable[[Source], Method]) -> list[Method]:
    """A part that cannot be treated so, as a slow channel cannot have hum, stays as it is, with a note."""
    methods, refusals = [], []
    for part in parts:
        try:
            methods.append(method_for(part))
        except PpoError as refusal:
            refusals.append((part, refusal))
    if not methods:
        raise refusals[0][1]
    methods[0].work.notes.extend(f"kept as it is: {listed(part.info.channels)}, since {why}" for part, why in refusals)
    return methods


def untrained(request: Request, network: Filter, strength: float, on_adapting: OnProgress, source: Source) -> Method:
    """Remove what the request names, with a network that works in units of the noise."""
    survey = Survey.of(source, request.span_in(source.info)).read(blocks_of(source))
    plan = Plan(request, survey, network, strength)
    if request.minutes and strength:
        plan.adapt(on_adapting)
    knows_its_error = request.remove == {"hiss"} and strength == 1 and network.error_band
    guesser = Guesser(network.own_error_band(), 1.0) if knows_its_error else None
    return Method(source, survey, plan.stream, None, plan.work, plan.changed, guesser=guesser)


def trained(filter_: Filter, strength: float, resample: bool, source: Source) -> Method:
    """Apply a filter that was trained for this kind of signal and noise."""
    info, trained_hz, survey = source.info, filter_.rate_hz, Survey.of(source)
    if trained_hz and not info.rate_hz:
        own = f" (the filter's is {trained_hz:.9g} Hz)" * (not filter_.usual_rates_hz)
        raise PpoError(f"{info.path} states no rate: give it with --rate{own}")
    ratio = filter_.rate_ratio(info.rate_hz, resample and info.rate_hz is not None)
    size, is_live = block_length(len(info.channels)), filter_.latency is not None
    blocks = without_padding(map(torch.from_numpy, survey.watch(blocks_of(source))), size)
    level = filter_.model.normalisation.measure(blocks)
    notes = [note] if strength and (note := filter_.model.normalisation.note) else []
    if trained_hz and ratio < 1 and strength and not (filter_.usual_rates_hz or is_live):
        notes.append(f"the filter works at {trained_hz:.9g} Hz, so all above {trained_hz / 2:.9g} Hz is removed")
    joint = filter_.model.channels
    places = places_of(filter_.model, info.channels, f"those of {info.path}") if joint else []
    if missing := [name for place, name in enumerate(joint or ()) if place not in places]:
        notes.append(f"the filter also uses {listed(missing)}, and does less well without")

    def filtered(blocks: Blocks) -> Blocks:
        own = level
        if joint:
            blocks = (arranged(filter_.model, block, places) for block in blocks)
            columns = zip((level.mean, level.deviation, level.flat), (0, 1, True), strict=True)
            mean, deviation, flat = (arranged(filter_.model, column, places, absent) for column, absent in columns)
            own = Level(mean, deviation, flat, level.gaps or bool(missing))
        results = filter_.stream(blocks, info.samples, own, ratio=ratio, strength=strength, breaks=info.breaks)
        return (block[places] for block in results) if joint else results

    def stream(blocks: Blocks) -> Blocks:
        originals, copies = forked(blocks, 2)
        tape, kept = Tape(originals), list(survey.not_signals)
        for after in filtered(copies if is_live else without_padding(copies, size)):  # Padding shows only in hindsight.
            before = tape.take(after.shape[1])
            after[kept] = before[kept]
            yield after.where(after.isfinite(), before) if level.gaps else after

    def weights(channel: int, excerpt: Tensor) -> Tensor | None:
        return filter_.weights_at(excerpt, level.of_channels([channel]), ratio)

    # A joint filter's mask depends on the other channels, which a sketch does not keep.
    mask = None if joint else Mask(filter_, ratio, weights)
    guesser = Guesser(filter_.error_band, ratio) if filter_.error_band and strength == 1 else None
    work, offset_gain = Work(notes, trained=True), filter_.offset_gain(strength)
    return Method(source, survey, stream, mask, work, survey.varying, offset_gain, guesser, is_live)
