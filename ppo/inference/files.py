"""Denoise a file into another, block by block."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np
import torch

from ppo.atomic import atomic
from ppo.data.sources import same_rate
from ppo.errors import PpoError
from ppo.inference.blocks import Blocks
from ppo.inference.destinations import Job
from ppo.inference.filter import Filter
from ppo.inference.level import measure
from ppo.inference.plot import Sketch
from ppo.io import ReadOptions, Source, open_signal, write_like
from ppo.io.spool import Spool

BLOCK_VALUES = 2**17


def open_input(job: Job, options: ReadOptions) -> Source:
    source = open_signal(job.input, options)
    stated = source.info.rate_hz
    if stated and options.rate_hz and not same_rate(stated, options.rate_hz):
        raise PpoError(f"{job.input} states {stated:.9g} Hz, but --rate is {options.rate_hz:.9g}: leave --rate out")
    return source


def tensors(source: Source) -> Blocks:
    return map(torch.from_numpy, source.blocks(max(BLOCK_VALUES // len(source.info.channels), 256)))


def denoise_file(
    filter_: Filter,
    source: Source,
    job: Job,
    *,
    strength: float = 1.0,
    resample: bool = False,
    on_progress: Callable[[float], object] = lambda share: None,
) -> list[str]:
    """Write the job's files, and return what the user should be told. It reads twice: first for the level."""
    info = source.info
    if filter_.rate_hz and not info.rate_hz:
        raise PpoError(f"{job.input} states no rate: give it with --rate (the filter's is {filter_.rate_hz:.9g} Hz)")
    ratio = filter_.rate_ratio(info.rate_hz, resample and info.rate_hz is not None)
    level = measure(tensors(source))
    sketch = Sketch(info, level, ratio) if job.plot else None
    notes = []
    if filter_.rate_hz and ratio < 1 and strength:
        notes.append(
            f"the filter works at {filter_.rate_hz:.9g} Hz, so all above {filter_.rate_hz / 2:.9g} Hz is removed"
        )

    def denoised() -> Iterator[np.ndarray]:
        done = 0
        for before, after in filter_.stream(
            tensors(source), info.samples, level, ratio=ratio, strength=strength, breaks=info.breaks
        ):
            if sketch:
                sketch.add(before.numpy(), after.numpy())
            on_progress((done := done + after.shape[1]) / info.samples)
            yield after.numpy()

    with ExitStack() as stack:
        result = denoised()
        if job.residual or job.plot:
            job.output.parent.mkdir(parents=True, exist_ok=True)
            spool = Spool(stack.enter_context(tempfile.TemporaryFile(dir=job.output.parent)), result, source.dtype)
            result = spool.blocks()
        if strength == 0 and job.output.suffix.lower() == job.input.suffix.lower() and len(source.files()) == 1:
            # Even a lossy format then returns the input exactly.
            with atomic(job.output) as partial:
                shutil.copyfile(job.input, partial)
        else:
            notes += write_like(source, job.output, result)
        if job.residual:
            notes += [f"residual: {note}" for note in write_like(source, job.residual, _removed(source, spool))]
    if sketch and job.plot:
        sketch.draw(job.plot, filter_)
    return notes


def _removed(source: Source, result: Spool) -> Iterator[np.ndarray]:
    done = 0
    for block in tensors(source):
        yield block.numpy() - result.take(done, done := done + block.shape[1])
