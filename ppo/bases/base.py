"""What every basis offers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ppo.errors import PpoError


class Basis:
    """Maps signals (..., length) to real coefficients (..., size) and back. `synthesis` is the adjoint of `analysis`.

    It holds no weights and computes on the device, and in the precision, of its argument.
    """

    orthonormal: bool = False
    """Each function has unit norm (or is zero) and is orthogonal to the others, so Parseval's identity holds."""

    complete: bool = False
    """Synthesis undoes analysis for every signal. If not, the two project on what the functions span."""

    def __init__(self, length: int, size: int) -> None:
        self.length = length
        self.size = size

    def analysis(self, signal: Tensor) -> Tensor:
        raise NotImplementedError

    def synthesis(self, coefficients: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def grid(self) -> tuple[int, int]:
        """The rows (frequencies) and columns (times) of the plane in which the coefficients lie."""
        return self.size, 1

    def cells(self) -> Tensor:
        """Where each coefficient lies in `grid`, as row * columns + column."""
        return torch.arange(self.size)

    def arranged(self, weights: Tensor) -> Tensor:
        """One weight a coefficient, laid out to be looked at: (..., frequencies, frames) where the basis has both."""
        return weights


class Filterbank(Basis):
    """A basis whose functions are shifts of a few filters, so that it also serves signals of any length.

    `transform` and `inverse` take any length, and keep the coefficients on their time-frequency plane. `analysis` and
    `synthesis` are the same transform for the `length` that it was made with, with the coefficients in a row.
    """

    complete = True

    def transform(self, signal: Tensor) -> Tensor:
        """(..., time) to the coefficients, on two axes for time and frequency."""
        raise NotImplementedError

    def inverse(self, coefficients: Tensor, length: int) -> Tensor:
        """The signal (..., length) that has these coefficients, or comes closest to them."""
        raise NotImplementedError


class Constant:
    """Turns `make(*key)` into `get(like, *key)`, which keeps the tensor on the device and in the precision of `like`.

    Made at first use, a constant costs nothing under `torch.device("meta")` and needs no place in a model file.
    None is ever evicted, since a CUDA graph holds on to its address.
    """

    def __init__(self, make: Callable[..., Tensor]) -> None:
        self.make = make
        self.made: dict[tuple[Any, ...], Tensor] = {}

    def __call__(self, like: Tensor, *key: Any) -> Tensor:
        place = (like.device, like.dtype, *key)
        if place not in self.made:
            # A tensor born in inference mode could never take part in training.
            with torch.inference_mode(False), torch.device("cpu"):
                made = self.make(*key)
                made = made.to(like.device, like.dtype.to_real() if made.is_floating_point() else None)
            if torch.compiler.is_exporting():  # It is only the tracer's stand-in.
                return made
            self.made[place] = made
        return self.made[place]


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Check an option that came from a study or a model file."""
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise PpoError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return value
