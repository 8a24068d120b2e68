"""Users' own models, bases, weight networks and noises, named `module:object` or `file.py:object`."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ppo.errors import PpoError


def is_plugin(name: str) -> bool:
    return ":" in name


def load_plugin(name: str) -> Callable[..., Any]:
    """Import the named object. This runs the user's code, so a model file alone must never lead here."""
    home, _, attribute = name.rpartition(":")
    try:
        module = _from_file(Path(home).absolute()) if home.endswith(".py") else importlib.import_module(home)
        return getattr(module, attribute)
    except (ImportError, AttributeError, NameError, OSError, SyntaxError) as error:
        raise PpoError(f"cannot load {name!r}: {error}") from error


@cache
def _from_file(path: Path) -> ModuleType:
    """The module is named by its path, so that a class from it says where it can be loaded again."""
    spec = importlib.util.spec_from_file_location(str(path), path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:  # It may import the files beside it. They come last, and so shadow nothing.
        sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module
