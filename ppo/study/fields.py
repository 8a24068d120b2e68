"""The types and the names that the parts of a study share."""

import re
from itertools import product
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

T = TypeVar("T")

Score = Literal["snr", "mse"]
"""What validation ranks by: the mean over recordings of the output SNR in dB, or the paper's pooled MSE."""
Positive = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Decibels = Annotated[float, Field(ge=-60, le=120)]
BatchSize = Annotated[int, Field(ge=1, le=8192)]
Penalty = Annotated[float, Field(ge=0)]


def values_of(setting: Any) -> list[Any]:
    """A list is an axis, and anything else its only value."""
    return list(setting) if isinstance(setting, list | tuple) else [setting]


OneOrMany = BeforeValidator(values_of)
Axis = Annotated[tuple[T, ...], Field(min_length=1), OneOrMany]


def combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def short(name: str) -> str:
    """A plugin's name without its module or file."""
    return name.rpartition(":")[2]


def slug(text: str) -> str:
    """Make text safe as a folder name."""
    return re.sub(r"[^\w.-]+", "-", text).lstrip(".-")
