"""From the models that a study names to modules. Torch is imported only once a model's own class is needed."""

from typing import TYPE_CHECKING, Any

from ppo.errors import PpoError, unknown
from ppo.models.registry import MODELS, class_named
from ppo.plugins import is_plugin
from ppo.settings import Scaling
from ppo.study.contenders import NO_FILTER, BasisSpec, ModelSpec, on_a_basis
from ppo.study.fields import values_of
from ppo.study.schema import Study

if TYPE_CHECKING:
    from ppo.models.base import Model

_ANY_DATA: dict[str, Any] = {"window": 1024, "scaling": "level", "channels": ("any",)}
"""For checking a model's settings before the data is known."""
_OWN_RATE = "A LightningModule takes them through an attribute `lr` or `learning_rate` that its options leave unset"


def build_model(
    spec: ModelSpec, window: int, scaling: Scaling, channels: tuple[str, ...] | None = None, may_part: bool = False
) -> "Model":
    """A new, untrained model for data of this window. `channels` are the names of those that the data holds jointly.

    Where they `may_part`, only a model that can leave that to validation takes them jointly.
    """
    architecture = class_named(spec.name)
    optional = {"may_part": True} if may_part and channels and "may_part" in architecture.Config.model_fields else {}
    channels = None if may_part and not optional else channels
    return architecture(**spec.entry.preset | _settings(spec, window, scaling, channels) | optional)


def channels_for(asked: str | None, model: str, noisy_only: bool) -> str:
    """The `data.channels` of a study with one model. Without clean data, shared noise would pass for signal."""
    if asked is None:
        return "auto" if model == "default" and not noisy_only else "apart"
    if (asked := str(asked).lower()) not in ("joint", "apart"):
        raise PpoError(f"--channels (channels=) is joint or apart, not {asked}")
    if asked == "joint" and model == "live":
        raise PpoError("a live filter takes each channel apart: leave out --channels or --latency")
    if asked == "joint" and ("channels" not in class_named(model).Config.model_fields or model == "general"):
        raise PpoError(f"{model} filters each channel apart: for joint channels, use the default model")
    return asked


def checked_models(study: Study) -> Study:
    """The study with each model's settings in their own types. Raises if one is wrong, or would have no effect."""
    names = ", ".join(dict.fromkeys(model.name for model in study.models))
    unused = not any(model.entry.takes_basis and not model.basis for model in study.models)
    if unused and study.bases != (BasisSpec(),):
        raise PpoError(
            f"bases: none of the study's models ({names}) would use them. They apply to "
            f"{', '.join(on_a_basis())}, where the model names no basis of its own"
        )
    models = []
    for index, model in enumerate(study.models):
        try:
            models.append(_checked_own(model, study.data.window) if is_plugin(model.name) else _checked(model))
        except PpoError as error:
            raise PpoError(f"models.{index}: {error}") from error
    study = Study.parse(dict(study) | {"models": models})
    if len(study.training.l2) > 1 and not any(len(space.axes["l2"]) > 1 for space in study.spaces):
        raise PpoError(f"training.l2: none of the study's models ({names}) would use it")
    if study.learning_rates and all(model.learning_rates == () for model in models):
        raise PpoError(f"learning_rates: none of the study's models ({names}) would use them. {_OWN_RATE}")
    return study


def _checked(spec: ModelSpec) -> ModelSpec:
    if spec.name == "live" and "latency" not in spec.settings:
        raise PpoError("the live model needs a latency in milliseconds (--latency)")
    if "from" in spec.settings:
        _check_start(spec)
    if not (settings := {key: given for key, given in spec.settings.items() if key != "from"}):
        return spec
    architecture = class_named(spec.name)
    for key in settings:
        if key not in _keys_of(spec.name):
            if key in architecture.study_keys:
                raise PpoError(f"{spec.name} has the paper's size: to set {key}, name it {spec.entry.architecture}")
            raise PpoError(_misplaced(key, spec.name))
    if "network" in spec.settings and "depth" in spec.settings:
        raise PpoError("depth has no effect on your own network: give that its sizes as options")

    if spec.name == "ppo" and "width" in spec.settings and values_of(spec.settings.get("depth", 1)) == [1]:
        raise PpoError("width has no effect at depth 1, which has no hidden layer: raise depth")

    def typed(key: str, value: Any) -> Any:
        settings = _settings(spec.at(_first_point(spec) | {key: value}), **_ANY_DATA)
        return architecture.Config.parse(spec.entry.preset | settings).model_dump(mode="json")[key]

    return spec.model_copy(
        update={
            key: [typed(key, one) for one in given] if isinstance(given, list) else typed(key, given)
            for key, given in settings.items()
        }
    )


def _check_start(spec: ModelSpec) -> None:
    from ppo.training.start import adopted

    if spec.name not in ("default", "live") or spec.settings.keys() - {"from", "latency"}:
        raise PpoError("`from` (--from) brings its own architecture and size: use it with the default model alone")
    for start in values_of(spec.settings["from"]):
        if not isinstance(start, str):
            raise PpoError(f"from: {start} is no filter's name or path; to start from none, write `none`")
        if start not in NO_FILTER:
            adopted(start, build_model(spec.at(_first_point(spec)), _ANY_DATA["window"], "level"))


def _checked_own(spec: ModelSpec, window: int | None) -> ModelSpec:
    """Build it once. A LightningModule has its own optimiser, which leaves a study's training settings little to do."""
    model = build_model(spec.at(_first_point(spec)), window or _ANY_DATA["window"], "level", _ANY_DATA["channels"])
    if not model.learns:
        raise PpoError(f"{spec.name} has no weights to train")
    if not model.trains_itself:
        return spec
    takes_rate = (name := model.rate_attribute) is not None and name not in spec.options
    if spec.learning_rates and not takes_rate:
        raise PpoError(f"learning_rates would have no effect. {_OWN_RATE}")
    if any(spec.l2 or ()):
        raise PpoError("l2 does not apply to a LightningModule: set the weight decay in its own optimiser")
    return spec.model_copy(update={"l2": (0.0,)} | ({} if takes_rate else {"learning_rates": ()}))


def _first_point(spec: ModelSpec) -> dict[str, Any]:
    return {key: values_of(setting)[0] for key, setting in spec.flat.items()}


def _keys_of(name: str) -> list[str]:
    has_a_size = "depth" in MODELS[name].preset
    return [key for key in class_named(name).study_keys if not (has_a_size and key in ("depth", "width"))]


def _misplaced(key: str, name: str) -> str:
    if key == "latency":
        return f"{name} needs the whole recording: a latency goes with the default model"
    if takers := [other for other in MODELS if key in _keys_of(other)]:
        return f"{key} applies to {', '.join(takers)}, not to {name}"
    return unknown("key", key, [*(key for key in ModelSpec.model_fields if key != "name"), *_keys_of(name)])


def _settings(spec: ModelSpec, window: int, scaling: Scaling, channels: tuple[str, ...] | None) -> dict[str, Any]:
    from ppo.models.own import Own

    fields = class_named(spec.name).Config.model_fields
    of_the_data = {"window": window, "relative": scaling == "level", "channels": channels}
    basis = {"basis": spec.basis.kind, "options": spec.basis.options} if spec.basis else {}
    options: dict[str, Any] = spec.options
    if class_named(spec.name) is Own:
        options = {"module": spec.name, "options": options}
    elif options and not is_plugin(spec.name):
        options = {"network_options": options}
    own = {key: value for key, value in spec.settings.items() if key != "from"}
    return {key: value for key, value in of_the_data.items() if key in fields} | basis | own | options
