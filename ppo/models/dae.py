"""The denoising autoencoder that the paper compares with."""

from typing import Any

from torch import Tensor
from torch.nn.functional import mse_loss

from ppo.bases.base import whole_number
from ppo.models.base import Model
from ppo.models.dense import dense_multiply_adds, dense_network, encoder_widths
from ppo.models.projection import level
from ppo.study import ModelSpec
from ppo.study.schema import MAX_WINDOW


class DAE(Model):
    """`depth` mappings down and their mirror image up, the last affine.

    With `relative` each window is divided by its RMS on the way in, and multiplied by it on the way out.
    """

    def __init__(self, window: int, depth: int = 1, relative: bool = False) -> None:
        super().__init__()
        self.window, self.depth, self.relative = whole_number("the window", window, 1, MAX_WINDOW), depth, relative
        down = [window, *encoder_widths(window, depth)]
        self.network = dense_network(down + down[-2::-1])

    @classmethod
    def from_spec(cls, spec: ModelSpec, window: int, relative: bool) -> "DAE":
        return cls(window, int(spec.name[-1]), relative)

    def config(self) -> dict[str, Any]:
        return {"window": self.window, "depth": self.depth, "relative": self.relative}

    def forward(self, noisy: Tensor) -> Tensor:
        if not self.relative:
            return self.network(noisy).to(noisy.dtype)
        rms = level(noisy)
        return self.network(noisy / rms) * rms

    def loss(self, noisy: Tensor, clean: Tensor) -> Tensor:
        return mse_loss(self(noisy), clean)

    def multiply_adds(self, length: int) -> int:
        return dense_multiply_adds(self.network)
