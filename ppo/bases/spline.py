"""B-splines: the smooth part of a signal, and smooth functions of several variables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ppo.bases.base import Constant

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DEGREE = 5


def b_splines(points: np.ndarray, count: int, degree: int = 3) -> "csr_array":
    """The values (points, count) of B-splines on equal intervals of [0, 1]. Too few for the degree lower it."""
    from scipy.interpolate import BSpline

    degree = min(degree, count - 1)
    knots = np.pad(np.linspace(0, 1, count - degree + 1), degree, mode="edge")
    return BSpline.design_matrix(np.clip(points, 0, 1), knots, degree)


@Constant
def sampled_splines(length: int, count: int) -> Tensor:
    """Cubic B-splines at equally spaced points, (length, count)."""
    return torch.from_numpy(b_splines(np.linspace(0, 1, length), count).toarray())


def along_axes(values: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Apply one matrix (new, old) to each of the last axes.

    With `sampled_splines` this evaluates a tensor-product spline on a grid, without ever forming the tensor basis.
    """
    for matrix in matrices:
        values = values.movedim(-len(matrices), -1) @ matrix.T
    return values
