"""Users' own bases, weight networks and noises, named `module:object` or `file.py:object`."""

import importlib
import importlib.util
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ppo.errors import PpoError


def is_plugin(name: str) -> bool:
    return ":" in name


@cache
def load_plugin(name: str) -> Callable[..., Any]:
    """Import the named object. This runs the user's code, so a model file alone must never lead here."""
    home, _, attribute = name.rpartition(":")
    try:
        if home.endswith(".py"):
            spec = importlib.util.spec_from_file_location(Path(home).stem, home)
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(home)
        return getattr(module, attribute)
    except (ImportError, AttributeError, OSError, SyntaxError) as error:
        raise PpoError(f"cannot load {name!r}: {error}") from error
