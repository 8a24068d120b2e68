"""One model to fit, with one value for each setting."""

import json
from pathlib import PurePath
from typing import Any

from ppo.plugins import is_plugin
from ppo.settings import Strict
from ppo.study.contenders import ModelSpec
from ppo.study.fields import slug
from ppo.study.noise import Condition


class Trial(Strict):
    id: str
    model: ModelSpec
    """Its label names the row of the results that the trial competes for."""
    condition: Condition
    family: str = ""
    """The label that the study gives its model, or else the model's name. No growth of the study changes it."""
    contender: str = ""
    """The label of the study's model that it comes from, without the settings that are axes."""
    sample: int | None = None
    """Its number in a random or an Optuna search."""
    learning_rate: float | None = None
    batch_size: int | None = None
    """These two: None for the model's own, and for models that have none."""
    l2: float = 0.0
    seed: int | None = None
    """For the first weights and the training noise. None in a record of format version 1."""
    epochs: int | None = None
    minutes: float | None = None

    @property
    def group(self) -> str:
        """The name that the trials of one contender, noise and scaling share. A search compares only those."""
        return slug(f"{self.contender or self.model.label}_{self.condition.key}")

    @property
    def row(self) -> str:
        """The name that the trials behind one row of the results share."""
        return slug(f"{self.model.label}_{self.condition.key}")

    @property
    def point(self) -> dict[str, Any]:
        """Its place on every axis but the seeds."""
        return self.model.flat | {"learning_rate": self.learning_rate, "batch_size": self.batch_size, "l2": self.l2}

    @property
    def plugins(self) -> list[str]:
        """The user's own code in its model."""
        texts = [self.model.name, self.model.basis and self.model.basis.kind, *self.model.settings.values()]
        return [text for text in texts if isinstance(text, str) and is_plugin(text)]

    @property
    def settings_key(self) -> str:
        """Equal for trials that differ only in their seeds, their names, or how long they train."""
        model = self.model
        named = self.point | {"name": model.name, "basis": model.basis and model.basis.kind}
        # A user's code may move with its study.
        named |= {key: PurePath(text).name for key, text in named.items() if text in self.plugins}
        return json.dumps([self.condition.key, named], sort_keys=True)
