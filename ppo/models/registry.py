"""The table of models: from a name in a study, or in a model file, to a module."""

from ppo.models.adaptive import Adaptive
from ppo.models.base import Model
from ppo.models.classical import CLASSICAL
from ppo.models.dae import DAE
from ppo.models.po import PO
from ppo.models.ppo import PPO
from ppo.models.spline_map import SplineMap
from ppo.study import ModelSpec

ARCHITECTURES: dict[str, type[Model]] = {
    "adaptive": Adaptive,
    "po": PO,
    "ppo": PPO,
    "dae": DAE,
    "spline-map": SplineMap,
    **CLASSICAL,
}


def architecture_of(model: Model) -> str:
    return next(name for name, kind in ARCHITECTURES.items() if type(model) is kind)


def build_model(spec: ModelSpec, window: int, relative: bool) -> Model:
    """A new, untrained model. With `relative`, its output must scale with its input."""
    name = "adaptive" if spec.name in ("default", "fast") else spec.name.rstrip("123")
    return ARCHITECTURES[name].from_spec(spec, window, relative)
