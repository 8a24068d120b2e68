"""Filter a signal as it arrives: blocks of any size go in, and what is finished comes out."""

import math
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ppo.errors import PpoError
from ppo.inference import arrays
from ppo.inference.blocks import joined
from ppo.inference.relations import RunningRelations

MAX_CHANNELS = 4096
_STEP_VALUES, _STEP_HOPS = 2**16, 512
"""A long block is cut into steps of at most about this size, which stay in the processor's cache."""


class Stepper(Protocol):
    """What does the filtering. A step takes whole hops (rows, time), and gives as many samples, `delay` earlier."""

    @property
    def hop(self) -> int: ...

    @property
    def delay(self) -> int: ...

    def step(self, samples: Tensor, state: Any) -> tuple[Tensor, Any]:
        """The first step's state is an empty tuple."""


class LiveStream:
    """One signal on its way through a live filter. `Filter.live` and `ppo.live_hum` make one.

    Joined, the results of `push` and of the last `flush` line up with the input, sample for sample. Its memory, and
    its work for each sample, do not grow with time.

    Attributes
    ----------
    latency : The most samples by which the output is ever behind the input.
    """

    def __init__(
        self, stepper: Stepper, strength: float = 1.0, axis: int | None = None, offset_gain: float | None = None
    ) -> None:
        self._stepper, self._strength, self._axis = stepper, strength, axis
        self._offset_gain = offset_gain  # With None, relations between the channels are not kept.
        self.latency = stepper.delay + stepper.hop - 1
        self._inputs = torch.empty(0)
        """Those whose outputs have not been returned, (rows, time)."""
        self._start()

    def push(self, block: Any) -> Any:
        """Take the next samples, (..., time), and return those that are finished: there may be more, fewer or none.

        Blocks may differ in length, but not in their other axes. NaN marks a gap. A tensor comes back as a tensor,
        and all else as an array.
        """
        tensor = arrays.floating(arrays.as_tensor(block, is_block=True))
        if self._shape is None:
            self._time_axis = arrays.time_axis(block, tensor.shape, self._axis, None)
            self._begin_with(tensor.movedim(self._time_axis, -1))
        if (
            tensor.ndim != len(self._shape or ()) + 1
            or (moved := tensor.movedim(self._time_axis, -1)).shape[:-1] != self._shape
        ):
            raise PpoError(
                f"a block of shape {tuple(tensor.shape)} does not go with the first, whose other axes were "
                f"{self._shape}: only the time axis, {self._time_axis}, may change its length"
            )
        self._dtype, self._gives_tensors = tensor.dtype, isinstance(block, Tensor)
        # A copy, since the caller may fill the same buffer again.
        self._inputs = torch.cat([self._inputs, moved.reshape(len(self._inputs), moved.shape[-1]).double()], 1)
        return self._finished(self._inputs)

    def flush(self) -> Any:
        """End the signal, and return the rest of it. The next `push` starts a new one."""
        if self._shape is None:
            return np.zeros(0)
        rest = self._finished(pad(self._inputs, (0, self.latency), value=math.nan))
        self._start()
        return rest

    def _start(self) -> None:
        self._shape: tuple[int, ...] | None = None
        self._state: Any = ()
        self._relations = RunningRelations()
        self._stepped, self._early = 0, self._stepper.delay
        """How many of the held inputs the stepper has had, and how many of its outputs still precede the signal."""

    def _begin_with(self, first: Tensor) -> None:
        if not 0 < (rows := first.shape[:-1].numel()) <= MAX_CHANNELS:
            raise PpoError(f"a live signal has 1 to {MAX_CHANNELS:,} channels, and this block has {rows:,}")
        self._shape = tuple(first.shape[:-1])
        self._inputs = first.new_empty(rows, 0, dtype=torch.float64)
        if isinstance(self._stepper, torch.nn.Module):
            self._stepper.to(first.device)

    def _finished(self, inputs: Tensor) -> Any:
        hop = self._stepper.hop
        stop = inputs.shape[1] - (inputs.shape[1] - self._stepped) % hop
        size, outputs = max(min(_STEP_VALUES // hop, _STEP_HOPS) // len(inputs), 16) * hop, []
        with torch.set_grad_enabled(inputs.requires_grad):
            for start in range(self._stepped, stop, size):
                output, self._state = self._stepper.step(inputs[:, start : min(start + size, stop)], self._state)
                outputs.append(output)
        after = joined(outputs or [inputs[:, :0]])[:, self._early :][:, : self._inputs.shape[1]]
        self._early = max(self._early - (stop - self._stepped), 0)
        before, self._inputs = self._inputs[:, : after.shape[1]], self._inputs[:, after.shape[1] :]
        self._stepped = stop - after.shape[1]
        if self._strength != 1:
            after = before.lerp(after, self._strength).where(before.isfinite(), before)
        before, after = (one.reshape(*self._shape or (), one.shape[1]) for one in (before, after))
        if self._offset_gain is not None and self._strength:
            after = self._relations.restored(before, after, self._offset_gain)
        result = after.to(self._dtype).movedim(-1, self._time_axis)
        return result if self._gives_tensors else result.numpy()
