"""The state of a live model: the recent past of each thing that it computes."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Memory:
    """Serves one step. Every step asks for the same things in the same order, and before the first all is zero.

    >>> first = Memory()
    >>> first.with_past(torch.tensor([[1, 2, 3]]), 2).tolist()
    [[0, 0, 1, 2, 3]]
    >>> Memory(first.state).with_past(torch.tensor([[4]]), 2).tolist()
    [[2, 3, 4]]
    """

    def __init__(self, state: Sequence[Tensor] = ()) -> None:
        self._earlier = iter(state)
        self.state: list[Tensor] = []
        """For the next step."""

    def with_past(self, values: Tensor, count: int) -> Tensor:
        """`values`, (rows, time, ...), after the `count` that came before them."""
        if not count:
            return values
        past = next(self._earlier, None)
        past = values.new_zeros(len(values), count, *values.shape[2:]) if past is None else past.to(values.dtype)
        both = torch.cat([past, values], 1)
        self.state.append(both[:, -count:])
        return both

    def delayed(self, values: Tensor, count: int) -> Tensor:
        return self.with_past(values, count)[:, : values.shape[1]]
