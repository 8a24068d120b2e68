"""Where a filter's output is guesswork, block by block."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppo.inference import resampling
from ppo.inference.blocks import Blocks, Tape, forked, with_margins
from ppo.inference.gaps import bridged
from ppo.models.error_band import CELL, REACH, ErrorBand

_BLOCK_VALUES = 2**17
_SHORTEST_STRETCH = 64


class Denoised(NamedTuple):
    """What `Filter.with_error` returns. Each is shaped like the signal.

    Attributes
    ----------
    output : The denoised signal.
    error : The half width of a band around the output that should hold the truth at 90% of the samples.
    noise_alone : True where the filter found next to no signal.
    """

    output: Any
    error: Any
    noise_alone: Any


class Guesser(NamedTuple):
    band: ErrorBand
    ratio: float
    """The filter's rate over the signal's."""

    def on_arrays(self, noisy: Tensor, output: Tensor) -> list[Tensor]:
        """The error band and the marks of noise alone, each shaped like the signals (..., time)."""
        length = noisy.shape[-1]
        groups = torch.stack([noisy, output]).reshape(2, -1, length).split(max(_BLOCK_VALUES // length, 1), 1)
        results = [next(self.stream(iter([group]), length)) for group in groups]
        return [torch.cat(side).view(noisy.shape) for side in zip(*results, strict=True)]

    def stream(self, pairs: Blocks, length: int) -> Iterator[tuple[Tensor, Tensor]]:
        """From blocks (2, rows, time) of the input and the output, to the error band and the marks of noise alone."""
        ahead, behind = forked(chain([first := next(pairs)], pairs), 2)
        size = max(_BLOCK_VALUES // first.shape[1] // CELL * CELL, 4 * REACH)

        def estimated(blocks: Blocks) -> Blocks:
            for wide, part in with_margins(blocks, size, REACH, REACH):
                log_width, alone = self.band.to(wide.device)(*wide)
                yield torch.stack([log_width, alone.float()])[..., part]

        filled = bridged((pair.double() for pair in ahead), size, REACH)
        moved = self.ratio != 1
        results = Tape(resampling.there_and_back(estimated, filled, length, self.ratio) if moved else estimated(filled))
        for noisy, _ in behind:
            (log_width, alone), known = results.take(noisy.shape[-1]), noisy.isfinite()
            yield log_width.double().exp().to(noisy.dtype).where(known, torch.nan), (alone > 0.5) & known


class Stretches:
    """The runs of marked samples in a stream."""

    def __init__(self) -> None:
        self._edges: list[int] = []
        self._done = 0

    def add(self, marks: np.ndarray) -> None:
        self._edges += (self._done + np.flatnonzero(np.diff(marks, prepend=len(self._edges) % 2 == 1))).tolist()
        self._done += len(marks)

    def spans(self, rate_hz: float | None) -> list[tuple[float, float]]:
        """The start and the end of each that is long enough to matter, in seconds or else in samples."""
        edges, rate = [*self._edges, self._done], rate_hz or 1.0
        least = max(rate / 4, _SHORTEST_STRETCH)
        runs = zip(edges[::2], edges[1::2], strict=False)
        return [(round(start / rate, 2), round(stop / rate, 2)) for start, stop in runs if stop - start >= least]
