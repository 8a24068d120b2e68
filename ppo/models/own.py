"""A user's own signal-to-signal `nn.Module` or LightningModule, as a model."""

import inspect
from typing import Any

from pydantic import JsonValue
from torch import Tensor, nn

from ppo.errors import PpoError
from ppo.models.base import Model, Recipe
from ppo.plugins import load_plugin
from ppo.settings import Window


class Own(Model):
    """It does not say how far it reaches or which lengths it takes, so it always gets windows of one length."""

    class Config(Model.Config):
        module: str
        """`file.py:object` or `module:object`: a class, or a function that returns a module."""
        options: dict[str, JsonValue] = {}
        window: Window
        channels: tuple[str, ...] | None = None

    config: Config
    recipe = Recipe(batch_size=32, mixed_precision=None)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        of_the_data = {"window": self.config.window, "channels": len(self.channels or "1")}
        self.network = own_module(self.config.module, self.config.options, wanted=of_the_data)
        packages = {cls.__module__.partition(".")[0] for cls in type(self.network).__mro__}
        if "lightning" in packages:
            raise PpoError(f"{self.config.module} is built on the package lightning: import pytorch_lightning instead")
        self.trains_itself = "pytorch_lightning" in packages

    @property
    def rate_attribute(self) -> str | None:
        from pytorch_lightning.utilities.parsing import lightning_hasattr

        network: Any = self.network
        return next((name for name in ("lr", "learning_rate") if lightning_hasattr(network, name)), None)

    def forward(self, noisy: Tensor) -> Tensor:
        estimate = self.network(noisy)
        if not isinstance(estimate, Tensor) or estimate.shape != noisy.shape:
            given = f"the shape {tuple(estimate.shape)}" if isinstance(estimate, Tensor) else type(estimate).__name__
            raise PpoError(
                f"{self.config.module} gave {given} for a signal shaped {tuple(noisy.shape)}: "
                "it must give a tensor of that same shape, (batch, channels, time)"
            )
        return estimate.to(noisy.dtype)


def own_module(name: str, options: dict[str, Any], *arguments: Any, wanted: dict[str, Any] | None = None) -> nn.Module:
    """Call the user's class or function. It gets those of `wanted` that it names and has no other value for."""
    make, needed = load_plugin(name), set[str]()
    try:
        named = inspect.signature(make).parameters
        needed = {key for key, parameter in named.items() if parameter.default is parameter.empty}
        module = make(*arguments, **{key: value for key, value in (wanted or {}).items() if key in needed} | options)
    except TypeError as error:
        takes = "(window, size) and its options" if arguments else "its options as keywords"
        raise PpoError(f"{name} must take {takes}: {error}") from error
    except (AssertionError, ValueError, RuntimeError, LookupError) as error:
        asked = f" for a window of {wanted['window']:,} (data.window sets it)" if wanted and "window" in needed else ""
        raise PpoError(f"{name} cannot be built{asked}: {error!r}") from error
    if not isinstance(module, nn.Module):
        raise PpoError(f"{name} gave a {type(module).__name__}: it must give an nn.Module")
    return module
