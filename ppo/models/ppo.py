"""The pseudo projection operator: a network gives each coefficient a weight in [0, 1]."""

from typing import Any, Self

from pydantic import JsonValue, model_validator
from torch import Tensor, nn

from ppo.errors import PpoError
from ppo.models.dense import PAPER_RECIPE, Depth, Width, dense_multiply_adds, dense_network, encoder_widths
from ppo.models.level import rms
from ppo.models.own import own_module
from ppo.models.projection import Projection


class PPO(Projection):
    """w = sigmoid(network(x)), from the samples x of a window (Weiss et al., equations 10 and 11)."""

    class Config(Projection.Config):
        depth: Depth = 1
        width: Width | None = None
        network: str | None = None
        """The user's own, as `module:object`, in place of the dense layers. It is called with (window, size)."""
        network_options: dict[str, JsonValue] = {}

        @model_validator(mode="after")
        def _has_one_network(self) -> Self:
            if self.network and self.width:
                raise ValueError("width has no effect on your own network: give that its sizes as options")
            return self

    config: Config
    study_keys = ("depth", "width", "network")
    recipe = PAPER_RECIPE

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        window, own = self.config.window, self.config.network
        if own is None:
            hidden = encoder_widths(window, self.config.depth, self.config.width)[:-1]
            self.network: nn.Module = dense_network([window, *hidden, self.basis.size])
        else:
            self.network = own_module(own, self.config.network_options, window, self.basis.size)

    def weigh(self, noisy: Tensor, coefficients: Tensor) -> Tensor:
        logits = self.network(noisy / rms(noisy) if self.config.relative else noisy)
        if logits.shape != coefficients.shape:
            raise PpoError(
                f"network {self.config.network} gave logits shaped {tuple(logits.shape)}: "
                f"it must give one for each coefficient, {tuple(coefficients.shape)}"
            )
        return logits.to(coefficients.dtype).sigmoid()

    def multiply_adds(self, length: int) -> int:
        return super().multiply_adds(length) if self.config.network else dense_multiply_adds(self.network)
