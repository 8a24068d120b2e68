"""From whatever array the user holds to a tensor, and back."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppo.errors import PpoError


def as_tensor(signal: Any, is_block: bool = False) -> Tensor:
    """Sharing the signal's memory where it can. A block of a stream may be empty, or a single number."""
    tensor = signal if isinstance(signal, Tensor) else _from_numpy(signal)
    if tensor.is_complex():
        raise PpoError("the signal is complex: pass its real and imaginary parts as two channels")
    if is_block:
        return torch.atleast_1d(tensor)
    if tensor.ndim == 0 or tensor.numel() == 0:
        raise PpoError(f"the signal has shape {tuple(tensor.shape)}: it needs at least one sample along an axis")
    return tensor


def floating(tensor: Tensor) -> Tensor:
    """In the same units, and exactly."""
    if tensor.is_floating_point():
        return tensor
    return tensor.float() if tensor.element_size() <= 2 else tensor.double()


def _from_numpy(signal: Any) -> Tensor:
    try:
        if isinstance(signal, np.ma.MaskedArray):
            signal = np.ma.filled(signal.astype(np.result_type(signal.dtype, np.float32)), np.nan)
        array = np.asarray(signal)
        if array.dtype.kind not in "iufcO":
            raise TypeError(f"it holds {array.dtype}")
        if array.dtype in (object, np.longdouble):
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise PpoError(f"the signal must be a rectangular array of numbers: {error}") from error
    if not array.dtype.isnative or any(stride < 0 or stride % array.itemsize for stride in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    # torch warns of read-only arrays, but nothing here writes to its input.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)


def like(signal: Any, result: Tensor) -> Any:
    """The result in the signal's own kind of container."""
    if isinstance(signal, Tensor):
        return result
    array = result.numpy()
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(signal, pandas.Series):
        return pandas.Series(array, index=signal.index, name=signal.name)
    if pandas and isinstance(signal, pandas.DataFrame):
        return pandas.DataFrame(array, index=signal.index, columns=signal.columns)
    if isinstance(signal, np.ma.MaskedArray):
        return np.ma.array(array, mask=np.ma.getmaskarray(signal).copy())
    return array.tolist() if isinstance(signal, list | tuple) else array


def channel_names(signal: Any, time_axis: int) -> list[str] | None:
    """A DataFrame's labels along its other axis."""
    return [str(label) for label in signal.axes[(time_axis + 1) % 2]] if hasattr(signal, "columns") else None


def looks_swapped(shape: Sequence[int]) -> bool:
    """Whether an array is likelier to be (time, channels) than (signals, time).

    >>> [looks_swapped(shape) for shape in [(1000, 2), (2, 1000), (100_000, 32), (256, 32), (2, 1)]]
    [True, False, True, False, False]
    """
    return len(shape) > 1 and (shape[-1] < 16 <= shape[-2] or (shape[-1] <= 64 and shape[-2] > 20 * shape[-1]))


def _is_time(index: Any) -> bool:
    return index.dtype.kind in "mM" or (index.dtype.kind == "f" and index.is_monotonic_increasing)


def time_axis(signal: Any, shape: Sequence[int], axis: int | None, window: int | None) -> int:
    """The given axis, else the last, unless that looks like the channels."""
    if axis is not None and not -len(shape) <= axis < len(shape):
        raise PpoError(f"a signal of shape {tuple(shape)} has no axis {axis}")
    if axis is None and hasattr(signal, "columns") and shape[0] > 1 and _is_time(signal.index):
        raise PpoError("the table's index is a time, but time is the last axis: pass axis=0, or axis=1 if it is meant")
    if axis is None and looks_swapped(shape) and shape[-1] != window:
        raise PpoError(
            f"shape {tuple(shape)} would be {shape[-2]:,} signals of {shape[-1]} samples, since time is the last axis: "
            f"transpose it or pass axis={len(shape) - 2}; pass axis=-1 if it is meant"
        )
    return -1 if axis is None else axis
