"""Read a study from YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from ppo.errors import PpoError
from ppo.shipped import FILTERS, STUDIES
from ppo.study.contenders import NO_FILTER
from ppo.study.models import checked_models
from ppo.study.schema import Study

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000


def load_study(name: str | Path) -> Study:
    """Load a study file, or a shipped study by its name."""
    path = Path(name) if Path(name).is_file() else STUDIES / f"{name}.yaml"
    if not path.is_file():
        shipped = ", ".join(sorted(file.stem for file in STUDIES.glob("*.yaml")))
        raise PpoError(f"{name}: no such study file, and not a shipped study ({shipped})")
    if path.stat().st_size > MAX_BYTES:
        raise PpoError(f"{path}: a study file may hold at most {MAX_BYTES:,} bytes")
    try:
        settings = yaml.load(path.read_bytes(), Loader)
        if not isinstance(settings, dict):
            raise PpoError("a study is a mapping with keys such as noises and models")
        return parse_study({"name": path.stem} | settings, path.resolve().parent)
    except (yaml.YAMLError, RecursionError, PpoError) as error:
        raise PpoError(f"{path}: {' '.join(str(error).split())}") from error


def parse_study(settings: dict[str, Any], folder: Path | None = None) -> Study:
    """A study as a user gives it, with paths from `folder` or the working one. Settings without effect are refused."""
    return checked_models(Study.parse(_anchored(settings, folder or Path.cwd(), [MAX_VALUES])))


class Loader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            raise PpoError(f"the key {max(keys, key=keys.count)!r} is given twice")
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        # YAML reads 5:10 as 310, in base 60. Here it is a range of SNRs.
        return node.value if ":" in node.value else super().construct_yaml_int(node)

    def construct_yaml_float(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else super().construct_yaml_float(node)


Loader.add_constructor("tag:yaml.org,2002:int", Loader.construct_yaml_int)
Loader.add_constructor("tag:yaml.org,2002:float", Loader.construct_yaml_float)
# YAML 1.1 reads 1e-3 as text, which a user's own model would get as it is.
Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+[eE]-\d+$"), list("-+0123456789"))


def _anchored(value: Any, folder: Path, budget: list[int], key: object = None) -> Any:
    """Make paths absolute from the study's folder, since trials run elsewhere. The budget stops alias bombs."""
    budget[0] -= 1
    if budget[0] < 0:
        raise PpoError(f"a study may hold at most {MAX_VALUES:,} values")
    if isinstance(value, dict):
        return {name: _anchored(item, folder, budget, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_anchored(item, folder, budget, key if key == "from" else None) for item in value]
    is_path = key == "path" or (key == "from" and value not in (*NO_FILTER, *FILTERS))
    if isinstance(value, Path) or (isinstance(value, str) and (is_path or ".py:" in value)):
        return str(folder / Path(value).expanduser())
    return value
