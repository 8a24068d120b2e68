"""From a recording's own units to the ones a model works in."""

from dataclasses import dataclass

from torch import Tensor

from ppo.study import Scaling


@dataclass(frozen=True)
class Scaler:
    """`standard` and `minmax` map each position of a window by (x - center) / scale, as fitted on the training part.

    `level` stores nothing: each recording's own mean and standard deviation are taken out, then restored.
    """

    kind: Scaling = "level"
    center: Tensor | None = None
    scale: Tensor | None = None
    """Both float64, shaped (window,)."""
