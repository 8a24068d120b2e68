"""The paper's fully connected networks."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from ppo.errors import PpoError
from ppo.models.affine import Affine
from ppo.models.base import Recipe

MAX_WEIGHTS = 500_000_000
PAPER_WINDOW = 4800
PAPER_WIDTHS = (3200, 2432, 2048)
PAPER_RECIPE = Recipe(learning_rate=1e-4)

Depth = Annotated[int, Field(ge=1, le=32)]
Width = Annotated[int, Field(ge=1, le=65_536)]


def encoder_widths(window: int, depth: int, width: int | None = None) -> list[int]:
    """The outputs of `depth` mappings: each `width`, or else the paper's in proportion to the window.

    More mappings than the paper's three narrow in even steps between its ends.

    >>> encoder_widths(4800, 2), encoder_widths(600, 3), encoder_widths(600, 4), encoder_widths(600, 2, 50)
    ([2432, 2048], [400, 304, 256], [400, 352, 304, 256], [50, 50])
    """
    if width:
        return [width] * depth
    first, *_, last = PAPER_WIDTHS
    deep = depth > len(PAPER_WIDTHS)
    widths = [first + (last - first) * step / (depth - 1) for step in range(depth)] if deep else PAPER_WIDTHS[-depth:]
    return [max(1, round(one * window / PAPER_WINDOW)) for one in widths]


class _Dense(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        """Large layers pass their results on transposed, which a user's own basis or code does not expect."""
        return super().forward(input).contiguous()


def dense_network(widths: list[int]) -> nn.Sequential:
    """Affine maps with ReLU between them."""
    if (count := sum(inputs * outputs for inputs, outputs in pairwise(widths))) > MAX_WEIGHTS:
        raise PpoError(
            f"a dense network on a window of {widths[0]:,} would have {count:,} weights, over the limit of "
            f"{MAX_WEIGHTS:,}: use a shorter window, a smaller network or the default model"
        )
    layers = [layer for pair in pairwise(widths) for layer in (Affine(*pair), nn.ReLU(inplace=True))]
    return _Dense(*layers[:-1])


def dense_multiply_adds(network: nn.Module) -> int:
    """One for each weight. Counted here because torch's counter does not see oneDNN's products."""
    return sum(weight.numel() for weight in network.parameters() if weight.ndim == 2)
