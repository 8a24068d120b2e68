"""How a model's input is made from a recording in its own units, and how its output returns to them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import torch
from pydantic import ConfigDict, TypeAdapter, with_config
from torch import Tensor

from ppo.models.hiss import QUIETEST, hiss_floor
from ppo.models.level import Level, measure


@with_config(ConfigDict(allow_inf_nan=False, extra="forbid"))
@dataclass(frozen=True)
class RecordingLevel:
    """Each channel's mean m and standard deviation s are taken out of the input x, and put back into the output:

        output = s * model((x - m) / s) + offset_gain * m + offset_constant

    By default the mean returns whole. Where the training pairs show it to be noise, `offset_gain` is 0, and the model
    itself places the baseline. With `unit="noise"`, s is the standard deviation of the recording's hiss.
    """

    kind: ClassVar[str] = "level"
    window: ClassVar[None] = None

    offset_gain: float = 1.0
    offset_constant: float = 0.0
    """In the recording's units."""
    unit: Literal["signal", "noise"] = "signal"

    @property
    def keeps_offset(self) -> bool:
        return (self.offset_gain, self.offset_constant) == (1, 0)

    def measure(self, blocks: Iterable[Tensor]) -> Level:
        """The level of a recording that comes in blocks (..., time)."""
        if self.unit == "signal":
            return measure(blocks)
        level = measure(blocks := list(blocks))
        rows = torch.cat(blocks, -1).detach().flatten(0, -2).cpu().double().numpy()
        noise = level.mean.new_tensor([hiss_floor(row).density ** 0.5 for row in rows]).view_as(level.mean)
        flat = level.flat | (noise < QUIETEST * level.deviation)
        return replace(level, deviation=noise.where(~flat, level.deviation), flat=flat)

    def input_level(self, measured: Level) -> Level:
        return measured

    def output_level(self, measured: Level) -> Level:
        return replace(measured, mean=self.offset_gain * measured.mean + self.offset_constant)

    def state(self) -> dict[str, Any]:
        return {"kind": self.kind} | asdict(self)

    @property
    def note(self) -> str | None:
        """What the user should know of it, if it does not simply keep the offset."""
        if self.keeps_offset:
            return None
        if self.offset_gain == 0:
            baseline = f", and puts its baseline at {self.offset_constant:.6g}" if self.offset_constant else ""
            return f"the filter removes a recording's offset, which was noise in its training data{baseline}"
        rule = f"{self.offset_gain:.3g} m {self.offset_constant:+.6g}"
        return f"the filter moves a recording's offset m to {rule}, as its training data showed"


@dataclass(frozen=True, eq=False)
class PositionScaler:
    """The paper's scaling: each position of a window is mapped by (x - center) / scale, fitted on the training part.

    `kind` is "standard" (zero mean, unit variance) or "minmax" (-1 to 1). It works in the units of the training data,
    and so does not follow a recording's level. It is applied in two steps, so that a large offset costs no precision:
    first the mean over the positions, as a `Level`, then what each position adds to that, in float32.
    """

    keeps_offset: ClassVar[bool] = True
    offset_gain: ClassVar[float] = 1.0
    offset_constant: ClassVar[float] = 0.0
    note: ClassVar[None] = None
    unit: ClassVar[Literal["signal"]] = "signal"

    kind: str
    center: Tensor
    scale: Tensor
    """Both float64, shaped (window,)."""

    @property
    def window(self) -> int:
        return len(self.center)

    def measure(self, blocks: Iterable[Tensor]) -> Level:
        return measure(blocks)

    def input_level(self, measured: Level) -> Level:
        mean, deviation = (torch.full_like(measured.mean, float(side.mean())) for side in (self.center, self.scale))
        return replace(measured, mean=mean, deviation=deviation)

    output_level = input_level

    def scaled(self, windows: Tensor) -> Tensor:
        """The second step, on windows (..., window) whose `input_level` is removed."""
        shift, scale = (side.to(windows) for side in self._by_position)
        return torch.addcmul(-shift / scale, windows, 1 / scale)

    def unscaled(self, windows: Tensor) -> Tensor:
        """The inverse of `scaled`."""
        shift, scale = (side.to(windows) for side in self._by_position)
        return torch.addcmul(shift, windows, scale)

    def state(self) -> dict[str, Any]:
        return {"kind": self.kind, "center": self.center, "scale": self.scale}

    @cached_property
    def _by_position(self) -> tuple[Tensor, Tensor]:
        return (self.center - self.center.mean()) / self.scale.mean(), self.scale / self.scale.mean()


Normalisation = RecordingLevel | PositionScaler


def normalisation_from(state: dict[str, Any]) -> Normalisation:
    """The inverse of `state`. Raises ValueError or TypeError on values that no normalisation has."""
    kind, values = state["kind"], {name: value for name, value in state.items() if name != "kind"}
    if kind == "level":
        return TypeAdapter(RecordingLevel).validate_python(values)
    if kind not in ("standard", "minmax"):
        raise ValueError(f"a scaler named {kind!r}")
    scaler = PositionScaler(kind, **{name: tensor.cpu() for name, tensor in values.items()})
    if scaler.center.ndim != 1 or scaler.center.shape != scaler.scale.shape or not (scaler.scale > 0).all():
        raise ValueError("its scaler does not have one positive scale for each position")
    return scaler
