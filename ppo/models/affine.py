"""`nn.Linear` with a faster training step on the CPU, for layers of millions of weights."""

import threading
import time
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import linear

LARGE = 1 << 20
"""Weights from which a layer takes the faster path; also the entries of its gradient that are worked out at once."""


class Affine(nn.Linear):
    def reset_parameters(self) -> None:
        """As Keras, the paper's stack, starts a layer."""
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu or inputs.ndim != 2 or self.weight.numel() < LARGE:
            return super().forward(inputs)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else inputs.dtype
        return _Step.apply(inputs.to(dtype), self.weight, self.bias, _MEMORY.setdefault(self, _Memory()))


class _Block:
    """Lends the same memory in each step.

    The allocator returns a block this large to the system when it is freed, and faulting its pages in again takes
    about as long as the matrix product that uses them.
    """

    def __init__(self) -> None:
        self.bytes = np.empty(0, np.uint8)
        self.loan: Callable[[], object] = lambda: None
        self.lock = threading.Lock()

    def like(self, weight: Tensor, dtype: torch.dtype) -> Tensor:
        with self.lock:
            size = weight.numel() * dtype.itemsize
            if self.loan() is not None or len(self.bytes) != size:
                self.bytes = torch.empty(size, dtype=torch.uint8).numpy()
            # This view lives exactly as long as any tensor on it does, so what is still in use is never overwritten.
            self.loan = weakref.ref(array := self.bytes.view())
            return torch.from_numpy(array).view(dtype).view(weight.shape)


class _Memory:
    def __init__(self) -> None:
        self.gradient, self.cast = _Block(), _Block()


_MEMORY: weakref.WeakKeyDictionary[Affine, _Memory] = weakref.WeakKeyDictionary()
"""Kept outside the layers, so that it is not copied or saved with them."""


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, memory: _Memory) -> Tensor:
        cast = weight if weight.dtype == inputs.dtype else memory.cast.like(weight, inputs.dtype).copy_(weight)
        ctx.save_for_backward(inputs, weight, cast)
        ctx.memory = memory
        return _product(inputs, cast, bias.to(inputs.dtype))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Any:
        inputs, weight, cast = ctx.saved_tensors
        of_weight = ctx.memory.gradient.like(weight, weight.dtype)
        if inputs.dtype == weight.dtype and not _wants_onednn(inputs):
            torch.mm(gradient.T, inputs, out=of_weight)
        else:
            rows = max(1, LARGE // weight.shape[1])
            for part, piece in zip(of_weight.split(rows), gradient.T.contiguous().split(rows), strict=True):
                part.copy_(_product(piece, inputs.T))
        of_inputs = _product(gradient, cast.T) if ctx.needs_input_grad[0] else None
        return of_inputs, of_weight, gradient.sum(0, dtype=weight.dtype), None


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _wants_onednn(inputs):
        return _onednn(inputs, weight, bias)
    if inputs.dtype != torch.float32:
        return linear(inputs, weight, bias)
    # MKL is a sixth faster with the large matrix on the left. The result stays transposed, as the next layer wants it.
    product = torch.mm(weight, inputs.T).T.detach()
    return product if bias is None else product.add_(bias)


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _wants_onednn(inputs: Tensor) -> bool:
    """In half precision torch goes to oneDNN by itself."""
    return inputs.dtype == torch.float32 and onednn_is_faster()


@cache
def onednn_is_faster() -> bool:
    """MKL leaves AVX-512 unused on AMD processors, where oneDNN is then about twice as fast; elsewhere they are level.

    The margin keeps the answer, and with it the rounding, the same from run to run.
    """
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    inputs, weight = torch.ones(256, 1024, dtype=torch.float32), torch.ones(1024, 1024, dtype=torch.float32)

    def seconds(product: Callable[..., Tensor]) -> float:
        start = time.perf_counter()
        product(inputs, weight)
        return time.perf_counter() - start

    with torch.autocast("cpu", enabled=False):
        usual, onednn = zip(*((seconds(linear), seconds(_onednn)) for _ in range(8)), strict=True)
    return 1.3 * min(onednn) < min(usual)
