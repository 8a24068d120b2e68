"""Save a filter as a model file, and load one. Loading runs no code. docs/formats.md specifies the file."""

import json
import math
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.inference.filter import Filter
from ppo.model_format import FORMAT_VERSION, checked_description, checksum, reading
from ppo.models.base import Model
from ppo.models.error_band import ErrorBand
from ppo.models.migrations import config_from_v1, weights_from_v1
from ppo.models.normalisation import normalisation_from
from ppo.models.registry import entry_of, model_class
from ppo.plugins import is_plugin
from ppo.shipped import FILTERS, USUAL_RATES_HZ

MAX_DERIVED_BYTES = 2**30
"""For the tables that a model computes and does not store, such as a dense basis."""
_ERROR = "error."
_NEVER_CODE = ("channels", "options", "network_options")
"""Settings whose texts are names or a user's own values."""


def save(path: str | Path, filter_: Filter) -> None:
    """Write the filter, with all that is needed to apply it, and with no path of this machine."""
    model, normalisation = filter_.model, filter_.model.normalisation.state()
    tensors = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    tensors |= {f"scaler.{name}": normalisation.pop(name) for name in ("center", "scale") if name in normalisation}
    tensors |= filter_.error_band.state_dict(prefix=_ERROR) if filter_.error_band else {}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # safetensors refuses tensors that share memory, as tied weights do. The model ties them again when it is built.
    uses = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors.values())
    tensors |= {name: one.clone() for name, one in tensors.items() if uses[one.untyped_storage().data_ptr()] > 1}
    stored = {
        "format_version": FORMAT_VERSION,
        "architecture": entry_of(model).architecture,
        "config": model.config.model_dump(mode="json"),
        "normalisation": normalisation,
        "rate_hz": None if filter_.rate_hz is None else float(filter_.rate_hz),
        "provenance": filter_.provenance,
    }
    description = json.dumps(_with_texts(stored, _without_folders))
    with atomic(Path(path)) as partial:
        # safetensors would leave the file readable by its owner alone, whatever the umask.
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(tensors, partial, {"ppo": description, "crc32": checksum(description, _contents(tensors))})
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(f"cannot write {path}: {error}") from error
        partial.chmod(mode)


def load(path: str | Path, *, trust_code: bool = False) -> Filter:
    """Load a filter.

    Parameters
    ----------
    path : A model file, a run folder for its best model, or a shipped filter: "general", "ecg", "speech",
        "ecg-live" or "speech-live".
    trust_code : A model built on a user's own class, basis or network imports that code, and loads only with this.
        A `.py` file is looked for where the model's run has it, beside the model file, then in the working folder.
    """
    path = FILTERS.get(path, path) if isinstance(path, str) else path
    path = _model_in(Path(path)) if Path(path).is_dir() else Path(path)
    stored, weights = read(path)
    with reading(path):
        model, error_band = _model(stored, weights, path, trust_code), _error_band(stored["error_band"])
        usual = USUAL_RATES_HZ.get(path)
        return Filter(model, stored["rate_hz"], stored["provenance"], error_band=error_band, usual_rates_hz=usual)


@cache
def general() -> Filter:
    """The shipped filter for any signal, loaded once."""
    return load("general")


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """A model file's description and weights, checked and in the current format. The weights are mapped to the file."""
    with reading(path), safe_open(path, framework="pt") as file:
        # Not allocated; and safetensors has held their sizes to the file's.
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = checked_description(file.metadata(), _contents(tensors))
        if stored["format_version"] == 1:
            stored |= {"config": config_from_v1(stored["config"]), "normalisation": {"kind": stored["scaler"]}}
            tensors = weights_from_v1(tensors)
        if stored["rate_hz"] is not None and not 0 < stored["rate_hz"] < math.inf:
            raise ValueError(f"a rate of {stored['rate_hz']}")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise PpoError("its weights are not all finite: train again with a lower learning rate")
        for name in ("center", "scale"):
            if f"scaler.{name}" in tensors:  # Cloned, or overwriting the file would change a loaded filter.
                stored["normalisation"][name] = tensors.pop(f"scaler.{name}").clone()
        of_the_band = [name for name in tensors if name.startswith(_ERROR)]
        stored["error_band"] = {name.removeprefix(_ERROR): tensors.pop(name) for name in of_the_band}
        return stored, tensors


def _error_band(weights: dict[str, Tensor]) -> ErrorBand | None:
    if not weights:
        return None
    with torch.random.fork_rng(devices=[]):
        band = ErrorBand()
    band.load_state_dict(weights)
    return band.requires_grad_(False)


def _model_in(folder: Path) -> Path:
    from ppo.runs.best import best_trial
    from ppo.runs.folder import RunFolder

    run = RunFolder(folder)
    return run.model if run.model.is_file() else run.trial(best_trial(run).trial.id).model


def _model(stored: dict[str, Any], tensors: dict[str, Tensor], path: Path, trust_code: bool) -> Model:
    def located(text: str) -> str:
        if is_plugin(text) and not trust_code:
            raise PpoError(f"it would run the code in {text!r}: if you trust that, pass --trust-code (trust_code=True)")
        module, _, attribute = text.rpartition(":")
        if module.isidentifier() and module not in sys.modules and not find_spec(module):
            return _found(f"{module}.py:{attribute}", path)  # a file that was imported from its author's folder
        return _found(text, path) if ".py:" in text else text

    plain = {key: value for key, value in stored["config"].items() if key in _NEVER_CODE}
    settings = _with_texts({key: value for key, value in stored["config"].items() if key not in plain}, located)
    architecture = model_class(located(stored["architecture"]))
    if not (isinstance(architecture, type) and issubclass(architecture, Model)):
        raise PpoError(f"{stored['architecture']} is not a ppo.Model")
    normalisation = normalisation_from(stored["normalisation"])
    if not any(is_plugin(text) for text in (stored["architecture"], *settings.values()) if isinstance(text, str)):
        with torch.device("meta"), _ShapesOnly():  # Trusted code need not run without its values.
            _check_sizes(architecture(**settings, **plain), tensors, normalisation.window)
    # The initial weights are discarded, so drawing them must not disturb the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        model = architecture(**settings, **plain)
    model.load_state_dict({name.removeprefix("model."): tensor for name, tensor in tensors.items()})
    model.normalisation, model.trained = normalisation, True
    return model.eval().requires_grad_(False)


def _found(plugin: str, model_file: Path) -> str:
    """`file.py:object` with the file's whole path."""
    from ppo.runs.folder import RunFolder

    name, _, attribute = plugin.rpartition(":")
    runs = [RunFolder(folder) for folder in model_file.absolute().parents[:3:2]]  # at a run's top, or in a trial
    studies = [run.study.model_dump(mode="json") for run in runs if run.record_file.is_file()]
    named: list[str] = []
    _with_texts(studies, named.append)
    files = [Path(text.rpartition(":")[0]) for text in named if _without_folders(text) == plugin]
    for file in (*files, model_file.parent / name, Path(name)):
        if file.is_file():
            return f"{file.absolute()}:{attribute}"
    raise PpoError(f"it needs the code in {name}: put that file beside the model file, or in the working folder")


_DRAWS = (Tensor.normal_, Tensor.uniform_, torch.nn.init.uniform_, torch.nn.init.kaiming_uniform_)


class _ShapesOnly(TorchFunctionMode):
    """Skip drawing and scaling initial weights: on the meta device, that takes a second to import a compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.mul, Tensor.div) and args[0].is_meta and not isinstance(args[-1], Tensor):
            return args[0]
        if func in _DRAWS and (drawn := (args or [kwargs["tensor"]])[0]).is_meta:
            return drawn
        return (torch.empty if func is torch.randn else func)(*args, **kwargs or {})


def _check_sizes(outline: Model, tensors: dict[str, Tensor], scaler_window: int | None) -> None:
    """Hold a model on the meta device to the stored shapes, before any of it is allocated."""
    state = outline.state_dict()
    expected = {f"model.{name}": tensor.shape for name, tensor in state.items()}
    windows = {outline.window, scaler_window} - {None}
    if expected != {name: tensor.shape for name, tensor in tensors.items()} or len(windows) > 1:
        raise ValueError("its tensors do not have the sizes that it claims")
    if sum(table.nbytes for name, table in outline.named_buffers() if name not in state) > MAX_DERIVED_BYTES:
        raise PpoError(f"its basis would take over {MAX_DERIVED_BYTES >> 20:,} MiB: train with a shorter window")


def _with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A JSON value with `change` applied to each text in it."""
    if isinstance(value, dict):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _without_folders(text: str) -> str:
    """
    >>> [_without_folders(text) for text in ("/home/ann/noise", "code/mine.py:narrow", "mV/s")]
    ['noise', 'mine.py:narrow', 'mV/s']
    """
    return Path(text).name if Path(text).is_absolute() or ".py:" in text else text


def _contents(tensors: dict[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.reshape(-1).view(torch.uint8).numpy().data for name, tensor in tensors.items()}
