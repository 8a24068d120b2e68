"""The model file: safetensors, with all else as JSON in its metadata. Loading one runs no code."""

import json
import math
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ppo.atomic import atomic
from ppo.data.scalers import Scaler
from ppo.errors import PpoError
from ppo.inference.filter import Filter
from ppo.models.base import Model
from ppo.models.registry import ARCHITECTURES, architecture_of
from ppo.plugins import is_plugin

FORMAT_VERSION = 1
MAX_DERIVED_BYTES = 2**30
"""For the tables that a model computes and does not store, such as a dense basis."""


def save(path: str | Path, model: Model, *, scaler: Scaler, rate_hz: float | None, provenance: dict[str, Any]) -> None:
    """Write the model, with all that is needed to apply it."""
    tensors = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    if scaler.center is not None and scaler.scale is not None:
        tensors |= {"scaler.center": scaler.center, "scaler.scale": scaler.scale}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    description = json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "architecture": architecture_of(model),
            "config": model.config(),
            "rate_hz": None if rate_hz is None else float(rate_hz),
            "scaler": scaler.kind,
            "provenance": provenance,
        }
    )
    with atomic(Path(path)) as partial:
        # safetensors would leave the file readable by its owner alone, whatever the umask.
        partial.touch()
        mode = partial.stat().st_mode
        save_file(tensors, partial, {"ppo": description, "crc32": _checksum(description, tensors)})
        partial.chmod(mode)


def load(path: str | Path, *, trust_code: bool = False) -> Filter:
    """Load a model file, or the best model of a run folder.

    A model built on a user's own basis or network imports that code, so it loads only with `trust_code`.
    """
    path = _model_in(Path(path)) if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise PpoError(f"{path}: no such model file; `ppo train` and `ppo best` write one")
    try:
        with safe_open(path, framework="pt") as file:
            return _read(file, trust_code)
    except PpoError as error:
        raise PpoError(f"{path}: {error}") from error
    except (SafetensorError, ValueError, LookupError, TypeError, ArithmeticError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise PpoError(f"{path} is damaged or is not a model file ({cause}): copy or export it again") from error


def _model_in(folder: Path) -> Path:
    from ppo.runs.best import best_trial
    from ppo.runs.folder import RunFolder

    run = RunFolder(folder)
    return run.model if run.model.is_file() else run.trial(best_trial(run).trial.id).model


def _read(file: Any, trust_code: bool) -> Filter:
    metadata = file.metadata() or {}
    if "ppo" not in metadata:
        raise PpoError("a safetensors file, but not a ppo model; `ppo train` and `ppo best` write one")
    stored = json.loads(metadata["ppo"])
    if stored["format_version"] > FORMAT_VERSION:
        raise PpoError(f"it has format version {stored['format_version']}: upgrade pseudo-projection to read it")
    # Mapped, not allocated; and safetensors has held their sizes to the file's.
    tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if _checksum(metadata["ppo"], tensors) != metadata["crc32"]:
        raise ValueError("its checksum does not match")
    if stored["architecture"] not in ARCHITECTURES:
        raise PpoError(f"unknown architecture {stored['architecture']!r:.80}: upgrade pseudo-projection to read it")
    if (plugins := _plugins(stored["config"])) and not trust_code:
        raise PpoError(
            f"it would run the code in {plugins[0]!r}: if you trust that, pass --trust-code (trust_code=True)"
        )

    shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
    architecture = ARCHITECTURES[stored["architecture"]]
    with torch.device("meta"), _ShapesOnly():
        _check_sizes(architecture(**stored["config"]), shapes, stored["scaler"])
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise PpoError("its weights are not all finite: train again with a lower learning rate")
    if stored["rate_hz"] is not None and not 0 < stored["rate_hz"] < math.inf:
        raise ValueError(f"a rate of {stored['rate_hz']}")

    # Cloned, because they are mapped: overwriting the file would otherwise change a loaded filter.
    by_position = [tensors.pop(name).clone() for name in ("scaler.center", "scaler.scale") if name in tensors]
    scaler = Scaler(stored["scaler"], *by_position)
    # The initial weights are discarded, so drawing them must not disturb the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        model = architecture(**stored["config"])
    model.load_state_dict({name.removeprefix("model."): tensor for name, tensor in tensors.items()})
    return Filter(model.eval().requires_grad_(False), scaler, stored["rate_hz"], stored["provenance"])


class _ShapesOnly(TorchFunctionMode):
    """Skip drawing and scaling initial weights: on the meta device, that takes a second to import a compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.mul, Tensor.div, Tensor.normal_) and args[0].is_meta and not isinstance(args[-1], Tensor):
            return args[0]
        return (torch.empty if func is torch.randn else func)(*args, **kwargs or {})


def _check_sizes(outline: Model, shapes: dict[str, tuple[int, ...]], scaling: str) -> None:
    """Hold a model on the meta device to the stored shapes, before any of it is allocated."""
    state = outline.state_dict()
    expected = {f"model.{name}": tuple(tensor.shape) for name, tensor in state.items()}
    if scaling in ("standard", "minmax"):
        window = (outline.window or shapes["scaler.center"][0],)
        expected |= {"scaler.center": window, "scaler.scale": window}
    elif scaling != "level":
        raise ValueError(f"a scaler named {scaling!r}")
    if expected != shapes:
        raise ValueError("its tensors do not have the sizes that it claims")
    if sum(table.nbytes for name, table in outline.named_buffers() if name not in state) > MAX_DERIVED_BYTES:
        raise PpoError(f"its basis would take over {MAX_DERIVED_BYTES >> 20:,} MiB: train with a shorter window")


def _plugins(config: Any) -> list[str]:
    if isinstance(config, dict | list):
        return [name for item in (config.values() if isinstance(config, dict) else config) for name in _plugins(item)]
    return [config] if isinstance(config, str) and is_plugin(config) else []


def _checksum(description: str, tensors: dict[str, Tensor]) -> str:
    checksum = zlib.crc32(description.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
