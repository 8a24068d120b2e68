"""Legendre, Laguerre and Hermite functions, sampled across the window and orthonormalised in order of degree.

Sampled as they are, these functions stop being orthogonal, and soon independent, once they swing faster than the
samples. So they are built as the orthogonal polynomials of the samples themselves, under the family's weight. The
first n span just what the first n classical functions do, and equal them where the samples resolve those.
"""

import numpy as np
import torch
from torch import Tensor

from ppo.bases.base import Basis, Constant, whole_number
from ppo.errors import PpoError

MAX_LENGTH = 16_384
MAX_ENTRIES = 8192**2
TINY = np.finfo(float).tiny
DEEPEST = 600
"""The weight falls at most to exp(-DEEPEST) within the window, which a float64 still holds."""


def recurrence(points: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """a and b in x p_n = b_n+1 p_n+1 + a_n p_n + b_n p_n-1, for the polynomials orthonormal on these points.

    Each point is added to the tridiagonal matrix of those before it, and chased down it by plane rotations (the
    method of Gragg and Harrod), which unlike Lanczos's is stable up to the last degree. Each point follows one row
    behind the one before, so that all their rotations are one array operation.
    """
    count = len(points)
    order = np.argsort(-weight, kind="stable")
    diagonal, squares = points[order], np.zeros(count)
    squares[0] = weight[order[0]]
    # What each point carries down, the last point first: squares of the bulge, cosine and sine, and a diagonal shift.
    nodes, bulge = points[order[::-1]], weight[order[::-1]]
    cosine, sine, shift = np.ones(count), np.zeros(count), np.zeros(count)
    for step in range(1, 2 * count - 1):
        row = slice(max(0, step - count + 1), step // 2 + 1)
        who = slice(row.start + count - 1 - step, row.stop + count - 1 - step)
        norm = squares[row] + bulge[who] + TINY
        stalled, rotated = sine[who] * squares[row], cosine[who] * norm
        cosine[who], sine[who] = (squares[row] + TINY) / norm, bulge[who] / norm
        moved = sine[who] * (diagonal[row] - nodes[who]) - cosine[who] * shift[who]
        diagonal[row] -= moved - shift[who]
        bulge[who] = np.where(sine[who] > 0, moved * (moved / (sine[who] + TINY)), stalled)
        squares[row], shift[who] = rotated, moved
    return diagonal, np.sqrt(np.r_[0.0, squares[1:], 0.0])


def orthonormal_polynomials(points: np.ndarray, weight: np.ndarray, terms: int) -> np.ndarray:
    """The rows p_n(points) sqrt(weight), for n below `terms`.

    Over all degrees the squares at one point sum to 1. Once a point has had its share its values die away, and the
    recurrence would blow up rounding error in their place. From there on they follow the ratios p_n / p_n-1, which
    the recurrence gives stably when run down from the last degree.
    """
    a, b = recurrence(points, weight)
    rows, ratio = np.zeros((terms, len(points))), np.zeros(len(points))
    for n in range(len(points) - 1, 0, -1):
        pivot = points - a[n] - b[n + 1] * ratio
        ratio = b[n] / np.where(pivot == 0, 1e-30, pivot)
        if n < terms:
            rows[n] = ratio
    rows[0] = np.sqrt(weight / weight.sum())
    spent = rows[0] ** 2
    for n in range(1, terms):
        upward = ((points - a[n - 1]) * rows[n - 1] - b[n - 1] * rows[n - 2]) / b[n]
        rows[n] = np.where(spent > 0.9, rows[n] * rows[n - 1], upward)
        spent += rows[n] ** 2
    return rows


class Polynomial(Basis):
    """The first `terms` functions of a family; by default as many as samples."""

    orthonormal = True

    def __init__(self, length: int, terms: int | None = None) -> None:
        whole_number("the window", length, 1, MAX_LENGTH)
        terms = whole_number(f"terms, for a window of {length},", length if terms is None else terms, 1, length)
        if terms * length > MAX_ENTRIES:
            raise PpoError(
                f"{terms:,} terms on a window of {length:,} is over the limit: "
                f"set terms to at most {MAX_ENTRIES // length:,}, or use a shorter window"
            )
        super().__init__(length, terms)
        self.complete = terms == length
        self.functions = Constant(self._functions)

    def sampled(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For places in (0, 1) across the window: the polynomials' argument, and their weight."""
        raise NotImplementedError

    def analysis(self, signal: Tensor) -> Tensor:
        return signal @ self.functions(signal).T

    def synthesis(self, coefficients: Tensor) -> Tensor:
        return coefficients @ self.functions(coefficients)

    def _functions(self) -> Tensor:
        rows = orthonormal_polynomials(*self.sampled((np.arange(self.length) + 0.5) / self.length), self.size)
        # The far tails would be subnormal in float32, which many processors multiply slowly.
        return torch.nn.functional.hardshrink(torch.from_numpy(rows), 1e-20)


class Legendre(Polynomial):
    """P_n(x) on [-1, 1]."""

    def sampled(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 2 * place - 1, np.ones_like(place)


class Laguerre(Polynomial):
    """L_n(x) exp(-x / 2), from 0 to where the last of them stops swinging."""

    def sampled(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = place * min(4 * self.size, DEEPEST)
        return -x, np.exp(-x)  # L_n leads with (-x)^n.


class Hermite(Polynomial):
    """H_n(x) exp(-x^2 / 2), out to where the last of them stops swinging."""

    def sampled(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = (2 * place - 1) * min(2 * self.size, DEEPEST) ** 0.5
        return x, np.exp(-(x**2))
