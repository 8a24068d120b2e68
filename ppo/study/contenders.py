"""The models of a study. In a study a setting may be a list, which is an axis; in a trial each has one value."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, JsonValue, model_validator

from ppo.models.registry import MODELS, Entry, entry_named
from ppo.plugins import is_plugin
from ppo.settings import Option, Strict
from ppo.study.fields import Axis, BatchSize, OneOrMany, Penalty, Positive, short

NO_FILTER = ("auto", "none")
"""The values of `from` that name no filter."""


class BasisSpec(Strict):
    shorthand = "kind"

    kind: str = "fourier"
    options: dict[str, Option | list[Option]] = {}

    @property
    def label(self) -> str:
        """Without the options that are axes."""
        return "-".join([short(self.kind), *(str(one) for one in self.options.values() if not isinstance(one, list))])


class ModelSpec(Strict):
    """A model by its name. Any further key is one of that model's own `study_keys`, which `parse_study` checks."""

    model_config = ConfigDict(extra="allow")
    shorthand = "name"

    name: str
    basis: BasisSpec | None = None
    """For the models on a basis. Left out, the model is tried on each of the study's `bases`."""
    label: str = ""
    """The name in results."""
    options: dict[str, JsonValue] = {}
    """Keywords for the user's own model or network."""
    learning_rates: Annotated[tuple[Positive, ...], OneOrMany] | None = None
    batch_size: Axis[BatchSize] | None = None
    l2: Axis[Penalty] | None = None
    """These three replace the study's, for this model."""

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, value: Any) -> Any:
        """Without unset keys. The further keys of a user's own model are its options."""
        if callable(value.get("name") if isinstance(value, dict) else value):
            raise ValueError("trials run in other processes, so name your model as text: 'file.py:Class'")
        if not isinstance(value, dict):
            return value
        given = {key: item for key, item in value.items() if item is not None}
        if "name" in given:
            given["name"] = name_of(given)
        if is_plugin(str(given.get("name"))) and isinstance(options := given.get("options", {}), dict):
            further = {key: given.pop(key) for key in list(given) if key not in cls.model_fields}
            given["options"] = further | options
        return given

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        entry = self.entry
        if self.basis and not entry.takes_basis:
            raise ValueError(f"basis applies to {', '.join(on_a_basis())}, not to {self.name}")
        if self.options and not is_plugin(self.name) and "network" not in self.settings:
            raise ValueError(f"options apply to your own model or network, not to {self.name}")
        for key, applies in (("learning_rates", entry.learns), ("batch_size", entry.learns), ("l2", entry.takes_l2)):
            if getattr(self, key) and not applies:
                raise ValueError(f"{key} does not apply to {self.name}")
        return self

    @property
    def entry(self) -> Entry:
        return entry_named(self.name)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(sorted((self.model_extra or {}).items()))

    @property
    def start(self) -> str:
        """A trial's `from`."""
        return str(self.settings.get("from", "auto"))

    @property
    def learns(self) -> bool:
        """Trained by gradient descent, so that it has epochs and a learning rate."""
        return self.entry.learns

    @property
    def flat(self) -> dict[str, Any]:
        """All that shapes the model, under names such as `depth`, `options.width` and `basis.frame`."""
        nested: dict[str, dict[str, Any]] = {"options": self.options, "basis": self.basis.options if self.basis else {}}
        return self.settings | {f"{part}.{key}": value for part, own in nested.items() for key, value in own.items()}

    def at(self, flat: dict[str, Any], label: str = "") -> "ModelSpec":
        """This model with these of its `flat` settings and no others."""

        def within(part: str) -> dict[str, Any]:
            return {key.partition(".")[2]: flat[key] for key in self.flat if key.startswith(f"{part}.") and key in flat}

        basis = self.basis and self.basis.model_copy(update={"options": within("basis")})
        settings = {key: flat[key] for key in self.settings if key in flat}
        return ModelSpec(name=self.name, basis=basis, label=label, options=within("options"), **settings)


def name_of(model: dict[str, Any]) -> str:
    """With a latency, the default model is the live one."""
    name = model.get("name", "default")
    return "live" if name == "default" and model.get("latency") is not None else name


def on_a_basis() -> list[str]:
    return [name for name, entry in MODELS.items() if entry.takes_basis]
