"""Products with a sparse matrix whose neighbouring rows use neighbouring columns."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ppo.bases.base import Constant

if TYPE_CHECKING:
    from scipy.sparse import sparray

BLOCK = 32


class Layout(NamedTuple):
    used: np.ndarray
    """The columns that each block uses, (blocks, width)."""
    blocks: np.ndarray
    """(blocks, BLOCK, width)."""
    rows: int


class Banded:
    """Each block of rows is a small dense matrix on the few columns it uses, so the product is one batched product.

    Unlike torch's sparse tensors this runs at the speed of dense products, and unlike cuDNN's convolutions it is
    never rounded to TF32. The matrix is made at first use.
    """

    def __init__(self, make: Callable[[], "sparray"]) -> None:
        self.make = make
        self.used = Constant(self._used)
        self.blocks = Constant(self._blocks)

    def times(self, columns: Tensor, transposed: bool = False) -> Tensor:
        """The matrix (m, n), or its transpose, times `columns` (n, batch)."""
        blocks = self.blocks(columns, transposed)
        product = blocks @ columns.index_select(0, self.used(columns, transposed)).unflatten(0, (len(blocks), -1))
        return product.flatten(0, 1)[: self._layouts[transposed].rows]

    @cached_property
    def _layouts(self) -> tuple[Layout, Layout]:
        matrix = self.make()
        return _in_blocks(matrix), _in_blocks(matrix.T)

    def _used(self, transposed: bool) -> Tensor:
        return torch.from_numpy(self._layouts[transposed].used.ravel())

    def _blocks(self, transposed: bool) -> Tensor:
        return torch.from_numpy(self._layouts[transposed].blocks)


def _in_blocks(matrix: "sparray") -> Layout:
    entries = matrix.tocoo()
    rows, width = entries.shape
    block = entries.row.astype(np.int64) // BLOCK
    pairs, pair = np.unique(block * width + entries.col, return_inverse=True)
    owner, column = np.divmod(pairs, width)
    place = np.arange(len(pairs)) - np.searchsorted(owner, owner)
    used = np.zeros((-(-rows // BLOCK), place.max() + 1), np.int64)
    used[owner, place] = column
    blocks = np.zeros((len(used), BLOCK, used.shape[1]))
    blocks[block, entries.row % BLOCK, place[pair]] = entries.data
    return Layout(used, blocks, rows)


def as_columns(rows: Tensor) -> Tensor:
    return rows.reshape(-1, rows.shape[-1]).T.contiguous()


def as_rows(columns: Tensor, like: Tensor) -> Tensor:
    return columns.T.contiguous().view(*like.shape[:-1], len(columns))
