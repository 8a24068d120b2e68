"""Share blocks out between cores. A block to each is faster than every operation split between them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 8
"""Each holds a block's working memory. Further cores go to the workers' operations."""


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on torch's number of threads, reading only a little ahead."""
    threads, rest = torch.get_num_threads(), iter(items)
    first = list(islice(rest, min(threads, MAX_WORKERS)))
    if (workers := len(first)) < 2:
        yield from map(work, chain(first, rest))
        return
    try:
        # This thread's own operations must not compete with the workers, which start from the same setting.
        torch.set_num_threads(threads // workers)
        with ThreadPoolExecutor(workers) as pool:
            waiting: deque[Future[Result]] = deque()
            for item in chain(first, rest):
                waiting.append(pool.submit(work, item))
                if len(waiting) > 2 * workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        torch.set_num_threads(threads)
