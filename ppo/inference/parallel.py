"""Share blocks out between cores. A block to each is faster than every operation split between them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import torch

MAX_WORKERS = 8
MAX_SAMPLES = 2**20
"""In all the workers' blocks at once: the default model needs some 500 bytes for each."""


def in_order[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], samples: int) -> Iterator[Result]:
    """`map` on torch's number of threads, reading only a little ahead. Each item holds about so many samples."""
    threads, rest = torch.get_num_threads(), iter(items)
    first = list(islice(rest, min(threads, MAX_WORKERS, MAX_SAMPLES // samples)))
    # Inference mode holds for one thread alone, and no other may write to its tensors.
    if (workers := len(first)) < 2 or torch.is_inference_mode_enabled():
        yield from map(work, chain(first, rest))
        return
    precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def in_this_precision(item: Item) -> Result:
        with torch.autocast("cpu", *precision):
            return work(item)

    try:
        # This thread's own operations must not compete with the workers, which start from the same setting.
        torch.set_num_threads(threads // workers)
        with ThreadPoolExecutor(workers) as pool:
            waiting: deque[Future[Result]] = deque()
            for item in chain(first, rest):
                waiting.append(pool.submit(in_this_precision, item))
                if len(waiting) > 2 * workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        torch.set_num_threads(threads)
