"""The table of models. A new model is one file in this package and one line in `MODELS`.

Studies and run folders are read through this table, so it imports a model, and with it torch, only to build one.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from ppo.errors import PpoError, unknown
from ppo.plugins import is_plugin, load_plugin

if TYPE_CHECKING:
    from ppo.models.base import Model


@dataclass(frozen=True)
class Entry:
    architecture: str
    """Its name in a model file."""
    location: str
    """`module:Class`, within this package."""
    family: str
    """Models of one family share a colour in the report."""
    preset: dict[str, Any] = field(default_factory=dict)
    """The settings that the name stands for."""
    learns: bool = True
    """Whether it is trained by gradient descent, so that it has epochs and a learning rate."""
    takes_basis: bool = False
    takes_l2: bool = False
    is_live: bool = False


MODELS = {
    "default": Entry("adaptive", "adaptive.model:Adaptive", "default, fast"),
    "fast": Entry("adaptive", "adaptive.model:Adaptive", "default, fast", {"single_stage": True}),
    "general": Entry("general", "general:General", "default, fast"),
    "ecg": Entry("ecg", "specialists:Ecg", "default, fast"),
    "speech": Entry("speech", "specialists:Speech", "default, fast"),
    "live": Entry("live", "live.model:Live", "default, fast", is_live=True),
    "ecg-live": Entry("ecg-live", "specialists:EcgLive", "default, fast", is_live=True),
    "speech-live": Entry("speech-live", "specialists:SpeechLive", "default, fast", is_live=True),
    "po": Entry("po", "po:PO", "PO", learns=False, takes_basis=True),
    "ppo": Entry("ppo", "ppo:PPO", "PPO", takes_basis=True, takes_l2=True),
    "ppo1": Entry("ppo", "ppo:PPO", "PPO", {"depth": 1}, takes_basis=True, takes_l2=True),
    "ppo2": Entry("ppo", "ppo:PPO", "PPO", {"depth": 2}, takes_basis=True, takes_l2=True),
    "ppo3": Entry("ppo", "ppo:PPO", "PPO", {"depth": 3}, takes_basis=True, takes_l2=True),
    "spline-map": Entry("spline-map", "spline_map:SplineMap", "PPO", takes_basis=True, takes_l2=True),
    "dae": Entry("dae", "dae:DAE", "DAE", takes_l2=True),
    "dae1": Entry("dae", "dae:DAE", "DAE", {"depth": 1}, takes_l2=True),
    "dae2": Entry("dae", "dae:DAE", "DAE", {"depth": 2}, takes_l2=True),
    "dae3": Entry("dae", "dae:DAE", "DAE", {"depth": 3}, takes_l2=True),
    "gain": Entry("gain", "classical.linear:Gain", "baseline", learns=False),
    "wiener": Entry("wiener", "classical.linear:Wiener", "baseline", learns=False),
    "butterworth": Entry("butterworth", "classical.linear:Butterworth", "baseline", learns=False),
    "subtraction": Entry("subtraction", "classical.subtraction:Subtraction", "baseline", learns=False),
    "moving-subtraction": Entry(
        "moving-subtraction", "classical.subtraction:MovingSubtraction", "baseline", learns=False
    ),
    "shrinkage": Entry("shrinkage", "classical.shrinkage:Shrinkage", "baseline", learns=False),
}

OWN = Entry("own", "own:Own", "other", takes_l2=True)
"""For a user's own module, which a study names as `file.py:object` or `module:object`."""

BASELINES = tuple(name for name, entry in MODELS.items() if entry.family == "baseline")
"""The classical filters that join every comparison."""


def make_model(name: str = "default", **settings: Any) -> "Model":
    """A new, untrained model, by its name in a study.

    Parameters
    ----------
    name : "default", "fast", "live", "po", "ppo", "dae", the paper's "ppo1" to "dae3", "spline-map", a classical
        filter, or your own module as "file.py:Class".
    settings : Fields of the model's `Config`, or keywords for your own module. That and the paper's models need
        `window`, their input length in samples.

    Examples
    --------
    >>> make_model("ppo2", window=256, basis="wavelet").config.depth
    2
    """
    architecture = class_named(name)
    if architecture is model_class(OWN.architecture):
        of_the_data = {key: settings.pop(key) for key in ("window", "channels") if key in settings}
        return architecture(module=name, options=settings, **of_the_data)
    return architecture(**entry_named(name).preset | settings)


def entry_named(name: str) -> Entry:
    if name not in MODELS and not is_plugin(name):
        raise PpoError(unknown("model", name, MODELS))
    return MODELS.get(name, OWN)


def class_named(name: str) -> type["Model"]:
    """A user's own `Model` class stands for itself. Any other module of theirs is wrapped."""
    from ppo.models.base import Model

    if is_plugin(name) and isinstance(own := load_plugin(name), type) and issubclass(own, Model):
        return own
    return model_class(entry_named(name).architecture)


def model_class(architecture: str) -> type["Model"]:
    """The class that a model file names: one of the table's, or the user's own as `module:Class`."""
    if is_plugin(architecture):
        return cast(type["Model"], load_plugin(architecture))
    for entry in (*MODELS.values(), OWN):
        if entry.architecture == architecture:
            module, _, name = entry.location.partition(":")
            return getattr(import_module(f"{__package__}.{module}"), name)
    raise PpoError(f"unknown architecture {architecture!r:.80}: upgrade pseudo-projection to read it")


def entry_of(model: "Model") -> Entry:
    """The first entry for the model's class. A class outside the table gets one that names it as a plugin."""
    location = f"{type(model).__module__}:{type(model).__name__}"
    listed = (entry for entry in (*MODELS.values(), OWN) if f"{__package__}.{entry.location}" == location)
    return next(listed, Entry(location, location, "other", learns=model.learns))
