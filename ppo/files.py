"""Denoise a file into another, block by block. It is read twice: first to measure it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppo.atomic import atomic, remove_partials
from ppo.blind.account import Account, Work, account
from ppo.blind.plan import Plan
from ppo.blind.request import Request
from ppo.blind.survey import Survey, block_length, blocks_of
from ppo.channels import matched
from ppo.errors import PpoError, listed
from ppo.inference.blocks import Blocks, Tape, forked
from ppo.inference.destinations import Job
from ppo.inference.filter import Filter
from ppo.inference.gaps import without_padding
from ppo.io import ReadOptions, Source, open_parts, same_rate, write_parts
from ppo.io.spool import Spool, spooled
from ppo.plot import Mask, Sketch

OnProgress = Callable[[float], object]


class Method(NamedTuple):
    """A way to denoise one recording, once that has been surveyed."""

    source: Source
    survey: Survey
    stream: Callable[[Blocks], Blocks]
    mask: Mask | None
    work: Work


def open_input(job: Job, options: ReadOptions) -> list[Source]:
    """One source for each rate or sheet."""
    parts = open_parts(job.input, options)
    stated = parts[0].info.rate_hz
    if stated and options.rate_hz and not any(same_rate(part.info.rate_hz or 0, options.rate_hz) for part in parts):
        raise PpoError(f"{job.input} states {stated:.9g} Hz, but --rate is {options.rate_hz:.9g}: leave --rate out")
    return parts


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
    return Method(source, survey, plan.stream, None, plan.work)


def trained(filter_: Filter, strength: float, resample: bool, source: Source) -> Method:
    """Apply a filter that was trained for this kind of signal and noise."""
    info, trained_hz, survey = source.info, filter_.rate_hz, Survey.of(source)
    if trained_hz and not info.rate_hz:
        raise PpoError(f"{info.path} states no rate: give it with --rate (the filter's is {trained_hz:.9g} Hz)")
    ratio = filter_.rate_ratio(info.rate_hz, resample and info.rate_hz is not None)
    size = block_length(len(info.channels))
    blocks = without_padding(map(torch.from_numpy, survey.watch(blocks_of(source))), size)
    level = filter_.model.normalisation.measure(blocks)
    notes = [note] if strength and (note := filter_.model.normalisation.note) else []
    if trained_hz and ratio < 1 and strength:
        notes.append(f"the filter works at {trained_hz:.9g} Hz, so all above {trained_hz / 2:.9g} Hz is removed")
    joint = filter_.model.channels
    order = matched(joint, info.channels, f"the filter's channels and those of {info.path}") if joint else []

    def filtered(blocks: Blocks) -> Blocks:
        blocks, own = ((block[order] for block in blocks), level.of_channels(order)) if joint else (blocks, level)
        results = filter_.stream(blocks, info.samples, own, ratio=ratio, strength=strength, breaks=info.breaks)
        return (block[np.argsort(order)] for block in results) if joint else results

    def stream(blocks: Blocks) -> Blocks:
        originals, copies = forked(blocks, 2)
        tape, kept = Tape(originals), list(survey.not_signals)
        for after in filtered(without_padding(copies, size)):
            before = tape.take(after.shape[1])
            after[kept] = before[kept]
            yield after.where(after.isfinite(), before) if level.gaps else after

    def weights(channel: int, excerpt: Tensor) -> Tensor | None:
        return filter_.weights_at(excerpt, level.of_channels([channel]), ratio)

    # A joint filter's mask depends on the other channels, which a sketch does not keep.
    return Method(source, survey, stream, None if joint else Mask(filter_, ratio, weights), Work(notes))


class _Result:
    """Of one part. Its blocks are made as they are asked for."""

    def __init__(self, method: Method, plots: bool) -> None:
        self.method, self.survey = method, Survey(method.source.info)
        self.sketch = Sketch(method.survey, method.mask) if plots else None

    def blocks(self, strength: float, on_block: Callable[[int], object]) -> Iterator[np.ndarray]:
        originals, copies = forked(map(torch.from_numpy, blocks_of(self.method.source)), 2)
        results = Tape(self.method.stream(copies) if strength else copies)
        for before in originals:
            after = results.take(before.shape[1]).numpy()
            if self.sketch:
                self.sketch.add(before.numpy(), after)
            on_block(after.size)
            yield from self.survey.watch([after])


def denoise_file(
    methods: list[Method], job: Job, options: ReadOptions, strength: float, on_progress: OnProgress
) -> list[Account]:
    """Write the job's files. Returns an account of each part; the picture shows the first."""
    sources, done, written = [method.source for method in methods], 0, list[str]()
    results = [_Result(method, bool(job.plot) and method is methods[0]) for method in methods]
    total = sum(source.info.samples * len(source.info.channels) for source in sources)

    def on_block(values: int) -> None:
        nonlocal done
        on_progress((done := done + values) / total)

    with ExitStack() as stack:
        outputs = [result.blocks(strength, on_block) for result in results]
        if job.residual or job.plot:
            spools = [
                stack.enter_context(spooled(job.output, *pair))
                for pair in zip(outputs, (one.dtype for one in sources), strict=True)
            ]
            outputs = [spool.blocks() for spool in spools]
        if strength == 0 and job.output.suffix.lower() == job.input.suffix.lower() and len(sources[0].files()) == 1:
            # Even a lossy format then returns the input exactly.
            for result in results:
                result.survey = result.method.survey
            with atomic(job.output) as partial:
                shutil.copyfile(job.input, partial)
        else:
            written += write_parts(job.output, list(zip(sources, outputs, strict=True)))
        if job.residual:
            removed = _residual(list(zip(sources, spools, strict=True)), job.residual, options)
            written += [f"residual: {note}" for note in write_parts(job.residual, removed)]
    if results[0].sketch and job.plot:
        remove_partials(job.plot.parent, of=job.plot)
        results[0].sketch.draw(job.plot, results[0].survey)
    accounts, told = [], set[str]()
    for result in results:
        source, work = result.method.source, result.method.work
        count = len(source.info.breaks)
        jumps = [f"time jumps {count:,} time{'s' * (count > 1)}, and each side is filtered by itself"] * bool(count)
        notes = [note for note in (*source.notes(), *jumps, *work.notes, *written) if note not in told]
        told.update(notes)
        accounts.append(account(result.method.survey, result.survey, replace(work, notes=notes)))
    return accounts


def _residual(
    results: list[tuple[Source, Spool]], path: Path, options: ReadOptions
) -> list[tuple[Source, Iterator[np.ndarray]]]:
    """What was removed. In the input's own format, the channels that were left out are there too, and get zeros."""
    own, info = [(source, _removed(source, spool)) for source, spool in results], results[0][0].info
    if path.suffix.lower() != info.path.suffix.lower() or results[0][0].rows_are_signals:
        return own
    try:
        parts = open_parts(info.path, replace(options, columns=None))
    except PpoError:  # Only the user's choice makes sense of the file.
        return own
    changes, left = [], list(own)
    for part in parts:
        names = part.info.channels
        within = (
            one for one in left if {*one[0].info.channels} <= {*names} and one[0].info.samples == part.info.samples
        )
        if found := next(within, None):
            left.remove(found)
        changes.append((part, _among_zeros(part, found)))
    return own if left else changes


def _among_zeros(part: Source, some: tuple[Source, Iterator[np.ndarray]] | None) -> Iterator[np.ndarray]:
    rows = [part.info.channels.index(name) for name in some[0].info.channels] if some else []
    tape = Tape(map(torch.from_numpy, some[1] if some else ()))
    for block in blocks_of(part):
        block *= 0  # Gaps stay gaps.
        if rows:
            block[rows] = tape.take(block.shape[1]).numpy()
        yield block


def _removed(source: Source, result: Spool) -> Iterator[np.ndarray]:
    done = 0
    for block in blocks_of(source):
        yield block - result.take(done, done := done + block.shape[1])
