"""What every model offers to training, evaluation and inference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, Literal, NamedTuple, cast

import torch
from torch import Tensor, nn

from ppo.models.normalisation import Normalisation, RecordingLevel
from ppo.settings import Strict

Pair = tuple[Tensor, Tensor]
"""A noisy signal and its target, each (batch, channels, time)."""

Distance = Callable[[Tensor, Tensor], Tensor]
"""From an estimate and its target, each (..., time), to one error for each signal, (...)."""


def squared_error(estimate: Tensor, target: Tensor) -> Tensor:
    """The mean squared error of each signal: (..., time) to (...)."""
    return (estimate - target).square().mean(-1)


class Reach(NamedTuple):
    """A model's receptive field: which input samples can affect an output sample."""

    past: int = 0
    """In samples."""
    future: int = 0
    """In samples. A causal model has none."""
    stride: int = 1
    """A signal cut at multiples of this, with the reach to spare on both sides, gives the same output as uncut."""


@dataclass(frozen=True)
class Recipe:
    """How a model is trained, where the study or the caller of `fit` does not say."""

    learning_rate: float = 1e-3
    """Its peak, if it is annealed."""
    optimiser: Literal["adam", "muon"] = "adam"
    """With "muon", the model's `hidden_matrices` take Muon's steps and its other weights Adam's."""
    anneal: bool = False
    """Whether the learning rate warms up and then falls to zero over the time or epochs given."""
    max_gradient_norm: float | None = None
    """For gradient clipping."""
    mixed_precision: bool | None = True
    """Whether it may train in 16 bits where the hardware gains from that. With None, only if `precision` says so."""
    crop: int | None = None
    """Train on random crops of up to this many samples. None trains on the data set's windows as they are."""
    augment: bool = True
    """Whether the crops and their noise are augmented."""
    hard_cases: float = 0.0
    """The share of crops that lose their signal. If there are any, some others lose their upper band."""
    batch_size: int | None = None
    """None gives 256 windows, or crops of about 32,768 samples in all."""
    l2: float = 0.0
    """With Adam: this times the sum of squared weights, without biases, is added to the loss."""


@dataclass(frozen=True)
class Examples:
    """Pairs that a model may look at to tune itself, normalised as its input will be. They may differ in shape."""

    train: Sequence[Pair]
    validation: Sequence[Pair]
    rate_hz: float | None = None


class Model(nn.Module):
    """Maps normalised noisy signals (batch, channels, time), in float32, to estimates of the same shape.

    A subclass declares its settings in a nested `Config`, and defines `forward`. One that takes any length sets
    `reach`; one that takes a single length has a `window` in its config. `Filter` applies a model to recordings.

    Attributes
    ----------
    config : The validated settings. With the state dict and the normalisation, they rebuild the model.
    normalisation : How a recording's units are mapped to the model's input, and its output back.
    reach : Its receptive field into the past and the future, in samples.
    recipe : How it is trained by default.
    trained : Whether it has been fitted. `fit` continues from the weights of a trained model.
    """

    class Config(Strict):
        """Given as keywords to the constructor. `window`, `relative` and `channels` are filled in by a study."""

    study_keys: ClassVar[tuple[str, ...]] = ()
    """The fields of `Config` that a study may set."""

    meets_drift: ClassVar[bool] = True
    """Whether its signals may drift, so that a filter continues their ends."""
    scale_equivariant: ClassVar[bool] = False
    """Whether scaling the input scales the output alike. Training then need not match the input's level."""

    any_rate: ClassVar[bool] = False
    """Whether it serves every sampling rate, so that its filter checks none."""

    estimates_its_error: ClassVar[bool] = False
    """Whether training ends by fitting a model of its error."""

    error_margin: ClassVar[float] = 1.0
    """The factor by which its error band is wider than the validation data asks for."""

    spares_channels: ClassVar[bool] = False
    """Whether, as a joint filter, it can do without some of its channels."""

    exports: ClassVar[bool] = True
    """Whether its work can be traced for an open length, as ONNX needs."""

    trains_itself = False
    """Whether its `network` is a LightningModule, whose own training step and optimisers are used."""

    latency: int | None = None
    """Of a live model: the most samples that an output sample waits for."""

    reach: Reach = Reach()
    recipe: Recipe = Recipe()

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.config = self.Config.parse(settings)
        self.normalisation: Normalisation = RecordingLevel()
        self.trained = False

    @property
    def window(self) -> int | None:
        """The only length that it takes, in samples, or None if it takes any."""
        return getattr(self.config, "window", None)

    @property
    def channels(self) -> tuple[str, ...] | None:
        """The names of the channels that it filters jointly, or None if it filters each channel apart."""
        return getattr(self.config, "channels", None)

    @property
    def learns(self) -> bool:
        """Whether it has weights for gradient descent."""
        return next(self.parameters(), None) is not None

    @property
    def is_open(self) -> bool:
        """Whether nothing of its architecture was asked for, so that it may as well be another filter's."""
        return False

    @property
    def rate_attribute(self) -> str | None:
        """Where a model that trains itself keeps its learning rate, if it keeps it by Lightning's convention."""
        return None

    def forward_part(self, noisy: Tensor, part: slice) -> Tensor:
        """The estimate for the samples `part`, which start at a multiple of the stride. The rest is only context."""
        return self(noisy)[..., part]

    def tuned(self, examples: Examples) -> "Model":
        """The model with whatever gradient descent does not learn chosen from the examples. It may return itself."""
        return self

    def variants(self) -> list["Model"]:
        """The forms that the trained weights can take, for validation to choose from."""
        return [self]

    def loss(self, noisy: Tensor, target: Tensor, distance: Distance = squared_error) -> Tensor:
        """What training minimises: by default the mean of the objective's `distance` over the batch."""
        estimate = self(noisy).float()
        if distance is squared_error:  # one fused operation in place of three
            return nn.functional.mse_loss(estimate, target)
        return distance(estimate, target).mean()

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weight matrices and kernels, without biases: what L2 shrinks, or Muon trains."""
        named = self.named_parameters()
        return [
            weight for name, weight in named if weight.requires_grad and weight.ndim > 1 and name.endswith("weight")
        ]

    def weights(self, noisy: Tensor) -> Tensor | None:
        """The mask: (batch, channels, coefficients) or (batch, channels, frequencies, frames). None if it has none."""
        return None

    def multiply_adds(self, length: int) -> int:
        """The work in the network's matrix products and convolutions, for one signal of this length."""
        from torch.utils.flop_counter import FlopCounterMode

        was_training = self.training
        with torch.no_grad(), FlopCounterMode(display=False) as counter:  # Batch normalisation cannot train on one row.
            self.eval()(torch.ones(1, len(self.channels or "1"), length))
        self.train(was_training)
        return counter.get_total_flops() // 2


def each_channel[Method: Callable[..., Any]](method: Method) -> Method:
    """Let a method that is written for rows (rows, time) take (batch, channels, time), each channel as a row."""

    @wraps(method)
    def on_rows(self: Any, *arguments: Any, **options: Any) -> Tensor:
        rows = [item.reshape(-1, item.shape[-1]) if isinstance(item, Tensor) else item for item in arguments]
        result = method(self, *rows, **options)
        return result.reshape(*arguments[0].shape[:-1], *result.shape[1:]) if result.ndim else result

    return cast(Method, on_rows)
