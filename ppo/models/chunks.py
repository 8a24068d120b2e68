"""Cut an axis into equal chunks, in a way that also holds in an exported graph, where its length is open."""

from torch import Tensor
from torch.nn.functional import pad


def chunk_length(length: int, most: int) -> int:
    """Of the fewest equal chunks, none over `most`, that cover the length. For an open length it is `most`.

    >>> chunk_length(5, 8), chunk_length(9, 8)
    (5, 5)
    """
    return -(-length // -(-length // most)) if isinstance(length, int) else most


def padded(values: Tensor, multiple: int, axis: int = -1) -> Tensor:
    """With zeros at the end of the axis, up to a multiple."""
    length, later_axes = values.shape[axis], values.ndim - 1 - axis % values.ndim
    return pad(values, (0, 0) * later_axes + (0, (length + multiple - 1) // multiple * multiple - length))
