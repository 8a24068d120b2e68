"""Replay a training step as a CUDA graph: a small model's step is otherwise mostly the launching of kernels."""

import gc
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_WARM_UP_STEPS = 2


class Graphed:
    """Calls `step(noisy, clean)`, recording it once for each shape. Warm-up steps are real steps: none is wasted."""

    def __init__(self, step: Callable[[Tensor, Tensor], None]) -> None:
        self.step = step
        self.stream = torch.cuda.Stream()
        self.pool = torch.cuda.graph_pool_handle()  # The graphs run one at a time, so they can share their memory.
        self.seen = Counter[torch.Size]()
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, noisy: Tensor, clean: Tensor) -> None:
        shape = noisy.shape
        self.seen[shape] += 1
        if self.seen[shape] <= _WARM_UP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*capturable=True")  # The optimiser is captured a few steps on.
                self.step(noisy, clean)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if shape not in self.graphs:
            graph, inputs = torch.cuda.CUDAGraph(), [noisy.clone(), clean.clone()]
            with _no_collection(), torch.cuda.graph(graph, self.pool, self.stream):
                self.step(*inputs)
            self.graphs[shape] = graph, inputs
        graph, inputs = self.graphs[shape]
        torch._foreach_copy_(inputs, [noisy, clean])
        graph.replay()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing an earlier fit's graph during a capture would spoil it, so garbage is collected before and not within."""
    enabled = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
