"""The pseudo projection operator: a network gives each coefficient a weight in [0, 1]."""

from typing import Any

from torch import Tensor, nn

from ppo.errors import PpoError
from ppo.models.dense import dense_multiply_adds, dense_network, encoder_widths
from ppo.models.projection import Projection, basis_arguments, level
from ppo.plugins import load_plugin
from ppo.study import ModelSpec


class PPO(Projection):
    """`depth` dense mappings, or the user's `network(window, size)`, take the samples to the weights' logits.

    With `relative` the network sees each window divided by its RMS.
    """

    def __init__(
        self,
        window: int,
        depth: int = 1,
        basis: str = "fourier",
        options: dict[str, Any] | None = None,
        relative: bool = False,
        network: str | None = None,
    ) -> None:
        super().__init__(window, basis, options, relative)
        self.arguments |= {"depth": depth, "network": network}
        if network is None:
            self.network: nn.Module = dense_network([window, *encoder_widths(window, depth)[:-1], self.basis.size])
        else:
            try:
                self.network = load_plugin(network)(window, self.basis.size)
            except TypeError as error:
                raise PpoError(f"network {network} must take (window, size): {error}") from error
            if not isinstance(self.network, nn.Module):
                raise PpoError(f"network {network} gave a {type(self.network).__name__}: it must give an nn.Module")

    @classmethod
    def from_spec(cls, spec: ModelSpec, window: int, relative: bool) -> "PPO":
        return cls(window, int(spec.name[-1]), relative=relative, network=spec.network, **basis_arguments(spec))

    def weigh(self, noisy: Tensor, coefficients: Tensor) -> Tensor:
        logits = self.network(noisy / level(noisy) if self.relative else noisy)
        if logits.shape != coefficients.shape:
            raise PpoError(
                f"network {self.arguments['network']} gave logits shaped {tuple(logits.shape)}: "
                f"it must give one for each coefficient, {tuple(coefficients.shape)}"
            )
        return logits.to(coefficients.dtype).sigmoid()

    def multiply_adds(self, length: int) -> int:
        return super().multiply_adds(length) if self.arguments["network"] else dense_multiply_adds(self.network)
