"""B-splines: the smooth part of a signal, and smooth functions of several variables."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ppo.bases.banded import Banded, as_columns, as_rows
from ppo.bases.base import Basis, Constant, whole_number
from ppo.errors import PpoError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DEGREE = 5
MAX_ENTRIES = 250_000_000
REACH = 128
"""An orthonormalised spline fades geometrically: this many knots away it is below rounding, at every degree."""


def b_splines(points: np.ndarray, count: int, degree: int = 3) -> "csr_array":
    """The values (points, count) of B-splines on equal intervals of [0, 1]. Too few for the degree lower it."""
    from scipy.interpolate import BSpline

    degree = min(degree, count - 1)
    knots = np.pad(np.linspace(0, 1, count - degree + 1), degree, mode="edge")
    return BSpline.design_matrix(points, knots, degree)


class Spline(Basis):
    """`count` B-splines, orthonormalised from left to right. Analysis then synthesis leaves a signal's smooth part.

    >>> basis, parabola = Spline(100, count=12), torch.linspace(-1, 1, 100) ** 2
    >>> torch.allclose(basis.synthesis(basis.analysis(parabola)), parabola, atol=1e-6)
    True
    """

    orthonormal = True

    def __init__(self, length: int, count: int | None = None, degree: int = 3) -> None:
        # With fewer than two samples a spline, those at the edges come close to depending on each other.
        most = max(1, length // 2)
        count = max(1, length // 4) if count is None else count
        super().__init__(length, whole_number(f"count, for a window of {length},", count, 1, most))
        self.degree = whole_number("degree", degree, 0, MAX_DEGREE)
        self.functions = Banded(self._orthonormalised)

    def analysis(self, signal: Tensor) -> Tensor:
        return as_rows(self.functions.times(as_columns(signal)), signal)

    def synthesis(self, coefficients: Tensor) -> Tensor:
        return as_rows(self.functions.times(as_columns(coefficients), transposed=True), coefficients)

    @property
    def grid(self) -> tuple[int, int]:
        return 1, self.size

    def _orthonormalised(self) -> "csr_array":
        """L^-1 H^T, where H^T H = L L^T: (count, length)."""
        from scipy.linalg import cholesky_banded, solve_banded
        from scipy.sparse import csr_array

        splines = b_splines(np.linspace(0, 1, self.length), self.size, self.degree)
        gram = splines.T @ splines
        bands = [np.pad(gram.diagonal(k), (0, k)) for k in range(min(self.degree + 1, self.size))]
        factor = cholesky_banded(np.array(bands), lower=True)
        # Columns of L^-1 that are REACH apart do not overlap, so one solve for their sum finds them all.
        index = np.arange(self.size)
        sums = solve_banded((len(bands) - 1, 0), factor, 1.0 * (index[:, None] % REACH == np.arange(REACH)))
        rows, residues = np.nonzero(np.abs(np.tril(sums)) > 1e-16 * np.abs(sums).max())
        inverse = csr_array((sums[rows, residues], (rows, rows - (rows - residues) % REACH)), shape=gram.shape)
        return inverse @ splines.T


def tensor_splines(points: np.ndarray, counts: Sequence[int], degree: int = 3) -> "csr_array":
    """The tensor basis h_j1(x_1) ... h_jd(x_d) at points (n, d) of the unit cube: (n, product of counts), sparse.

    >>> tensor_splines(np.full((5, 3), 0.5), counts=(4, 4, 6)).shape
    (5, 96)
    """
    from scipy.sparse import csr_array

    if points.ndim != 2 or points.shape[1] != len(counts) or not points.size:
        raise PpoError(f"points must be shaped (n, {len(counts)}), one column for each count, not {points.shape}")
    if not 0 <= points.min() <= points.max() <= 1:
        raise PpoError("points must have coordinates from 0 to 1: scale them first")
    whole_number("degree", degree, 0, MAX_DEGREE)
    size = math.prod(whole_number("each count", count, 1, MAX_ENTRIES) for count in counts)
    stored = len(points) * math.prod(min(count, degree + 1) for count in counts)
    if max(size, stored) > MAX_ENTRIES:
        raise PpoError(
            f"the tensor basis is over the limit of {MAX_ENTRIES:,} functions or stored values: "
            "use fewer dimensions, splines or points"
        )
    values, columns = np.ones((len(points), 1)), np.zeros((len(points), 1), np.int64)
    for coordinate, count in zip(points.T, counts, strict=True):
        factor = b_splines(coordinate, count, degree)  # Every row stores the same number of entries.
        values = (values[:, :, None] * factor.data.reshape(len(points), 1, -1)).reshape(len(points), -1)
        columns = (columns[:, :, None] * count + factor.indices.reshape(len(points), 1, -1)).reshape(len(points), -1)
    starts = np.arange(len(points) + 1) * values.shape[1]
    return csr_array((values.ravel(), columns.ravel(), starts), shape=(len(points), size))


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
