"""The denoising autoencoder that the paper compares with."""

from typing import Any

from torch import Tensor

from ppo.models.base import Model, each_channel
from ppo.models.dense import PAPER_RECIPE, Depth, Width, dense_multiply_adds, dense_network, encoder_widths
from ppo.models.level import rms
from ppo.settings import Window


class DAE(Model):
    """A dense encoder of `depth` layers and its mirror image as the decoder. The last layer has no activation."""

    class Config(Model.Config):
        window: Window
        depth: Depth = 1
        width: Width | None = None
        relative: bool = True
        """Whether each window is divided by its RMS on the way in, and multiplied by it on the way out."""

    config: Config
    study_keys = ("depth", "width")
    recipe = PAPER_RECIPE
    scale_equivariant = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        encoder = [self.config.window, *encoder_widths(self.config.window, self.config.depth, self.config.width)]
        self.network = dense_network(encoder + encoder[-2::-1])

    @each_channel
    def forward(self, noisy: Tensor) -> Tensor:
        if not self.config.relative:
            return self.network(noisy).to(noisy.dtype)
        level = rms(noisy)
        return self.network(noisy / level) * level

    def multiply_adds(self, length: int) -> int:
        return dense_multiply_adds(self.network)
