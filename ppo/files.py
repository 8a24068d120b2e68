"""Denoise a file into another, block by block."""

import shutil
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ppo.atomic import atomic, remove_partials
from ppo.blind.account import Account, account
from ppo.blind.survey import Survey, blocks_of
from ppo.errors import PpoError
from ppo.inference.blocks import Tape, forked
from ppo.inference.destinations import Job
from ppo.inference.guesswork import Stretches
from ppo.inference.relations import Relations, RunningRelations, find_relations
from ppo.io import ReadOptions, Source, open_parts, same_rate, write_parts
from ppo.io.spool import Spool, spooled
from ppo.methods import Method, OnProgress
from ppo.plot import Sketch

_Change = tuple[Source, Iterator[np.ndarray]]


def open_input(job: Job, options: ReadOptions) -> list[Source]:
    """One source for each rate or sheet."""
    parts = open_parts(job.input, options)
    stated = parts[0].info.rate_hz
    if stated and options.rate_hz and not any(same_rate(part.info.rate_hz or 0, options.rate_hz) for part in parts):
        raise PpoError(f"{job.input} states {stated:.9g} Hz, but --rate is {options.rate_hz:.9g}: leave --rate out")
    return parts


class _Result:
    """Of one part. Its blocks are made as they are asked for."""

    def __init__(self, method: Method, plots: bool) -> None:
        self.method, self.survey = method, Survey(method.source.info)
        self.sketch = Sketch(method.survey, method.mask) if plots else None
        self.noise_alone: dict[int, Stretches] = {}

    def blocks(self, strength: float, on_block: Callable[[int], object]) -> Iterator[np.ndarray]:
        originals, copies = forked(map(torch.from_numpy, blocks_of(self.method.source)), 2)
        results = Tape(self.method.stream(copies) if strength else copies)
        pieces, apart = self.method.survey.excerpts.pieces, self.method.source.rows_are_signals or not strength
        relations: Relations | RunningRelations | None = None
        if not apart and self.method.is_live:
            relations = RunningRelations(self.method.changed)
        elif not apart:
            relations = find_relations(pieces.reshape(len(pieces), -1), self.method.changed)
        for before in originals:
            result = results.take(before.shape[1])
            after = (relations.restored(before, result, self.method.offset_gain) if relations else result).numpy()
            if self.sketch:
                self.sketch.add(before.numpy(), after)
            on_block(after.size)
            yield from self.survey.watch([after])

    def errors(self, output: Spool, of_all: bool) -> Iterator[np.ndarray]:
        """The error band of the channels that were altered, or only of the one drawn. The others get zeros."""
        source, guesser = self.method.source, self.method.guesser
        rows = [row for row in self.method.changed if of_all or (self.sketch and row == self.sketch.channel)]
        if not (guesser and rows):
            yield from (block * 0 for block in blocks_of(source) if of_all)
            return
        self.noise_alone = {row: Stretches() for row in rows}
        pairs = (torch.from_numpy(np.stack([one[rows] for one in pair])) for pair in _side_by_side(source, output))
        for error, alone in guesser.stream(pairs, source.info.samples):
            block = np.zeros((len(source.info.channels), error.shape[1]), error.numpy().dtype)
            block[rows] = error.numpy()
            for row, marks in zip(rows, alone.numpy(), strict=True):
                self.noise_alone[row].add(marks)
            if self.sketch and self.sketch.channel in rows:
                self.sketch.add_error(block[self.sketch.channel], self.noise_alone[self.sketch.channel])
            yield block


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
        if job.residual or job.plot or job.error:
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
            removed = [(source, _removed(source, spool)) for source, spool in zip(sources, spools, strict=True)]
            removed = _with_the_rest(removed, job.residual, options)
            written += [f"residual: {note}" for note in write_parts(job.residual, removed)]
        if job.error:
            errors = [(one.method.source, one.errors(spool, True)) for one, spool in zip(results, spools, strict=True)]
            errors = _with_the_rest(errors, job.error, options)
            written += [f"error: {note}" for note in write_parts(job.error, errors)]
        elif job.plot:
            deque(results[0].errors(spools[0], False), maxlen=0)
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
        for row, stretches in result.noise_alone.items():
            if spans := stretches.spans(source.info.rate_hz):
                accounts[-1].noise_alone[source.info.channels[row]] = spans
    return accounts


def _with_the_rest(own: list[_Change], path: Path, options: ReadOptions) -> list[_Change]:
    """In the input's own format, the channels that were left out are there too, and get zeros."""
    info = own[0][0].info
    if path.suffix.lower() != info.path.suffix.lower() or own[0][0].rows_are_signals:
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


def _among_zeros(part: Source, some: _Change | None) -> Iterator[np.ndarray]:
    rows = [part.info.channels.index(name) for name in some[0].info.channels] if some else []
    tape = Tape(map(torch.from_numpy, some[1] if some else ()))
    for block in blocks_of(part):
        block *= 0  # Gaps stay gaps.
        if rows:
            block[rows] = tape.take(block.shape[1]).numpy()
        yield block


def _removed(source: Source, result: Spool) -> Iterator[np.ndarray]:
    return (before - after for before, after in _side_by_side(source, result))


def _side_by_side(source: Source, result: Spool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    done = 0
    for block in blocks_of(source):
        yield block, result.take(done, done := done + block.shape[1])
