"""Write a filter as an ONNX file, once ONNX Runtime has agreed with PyTorch on it. docs/export.md describes it."""

import json
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.inference.filter import Filter
from ppo.models.normalisation import PositionScaler
from ppo.models.registry import entry_of

TOLERANCE = 1e-3
"""Of the input's standard deviation, for the RMS difference between the two."""
_LENGTHS = (1, 37, 1000, 2048, 9001)


def export(filter_: Filter, path: Path, rate: float | None = None) -> dict[str, Any]:
    """Returns the file's metadata, with the greatest `difference` that the check found."""
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise PpoError("exporting needs the `onnx` extra: pip install onnxscript onnxruntime")
    import onnx

    from ppo.export.live import step_graph
    from ppo.export.offline import any_length_graph

    if path.suffix.lower() != ".onnx":
        raise PpoError(f"{path}: the name of an ONNX file ends in .onnx")
    if not filter_.model.exports:
        raise PpoError(
            f"the classical filter {entry_of(filter_.model).architecture} cannot be written as ONNX: take a learned "
            "one from the run, by its name in `ppo best RUN --model NAME -o FILE`"
        )
    ratio = 1.0 if rate is None else filter_.rate_ratio(rate, resample=True)
    if ratio != 1 and filter_.latency is None:
        raise PpoError(
            f"only a live filter is exported for another rate: resample the signal to {filter_.rate_hz:g} Hz"
        )
    filter_ = Filter(deepcopy(filter_.model).cpu().eval().requires_grad_(False), rate or filter_.rate_hz)
    facts: dict[str, Any] = {"rate_hz": filter_.rate_hz, "channels": filter_.model.channels}
    if filter_.latency:
        filter_ = replace(filter_, model=(model := filter_.live_model(ratio)))
        facts |= {"hop": model.hop, "delay": model.delay, "latency": model.latency}
    facts = {name: value for name, value in facts.items() if value is not None}
    with atomic(path) as partial:
        partial.touch()  # A folder that cannot be written shows before the work.
        try:
            graph = step_graph(model) if filter_.latency else any_length_graph(filter_)
            onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in facts.items()})
            difference = np.max(list(_differences(filter_, content := graph.SerializeToString())))
        except Exception as error:  # The tracer and the runtime raise many kinds.
            cause = error
            while isinstance(cause.__cause__, Exception):
                cause = cause.__cause__
            reason = str(cause).strip().partition("\n")[0][:200]
            raise PpoError(f"this {type(filter_.model).__name__} model cannot be written as ONNX: {reason}") from error
        if not difference <= TOLERANCE:
            raise PpoError(
                f"as ONNX this filter differs from itself by {difference:.2g} of its input, so none is written"
            )
        partial.write_bytes(content)
    return facts | {"difference": float(difference)}


def _differences(filter_: Filter, content: bytes) -> Iterator[float]:
    import onnxruntime

    from ppo.export.live import run_steps

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    for signal in _test_signals(filter_):
        if filter_.latency:
            theirs = run_steps(session, signal)
        elif filter_.model.normalisation.unit == "noise":
            noise = filter_.model.normalisation.measure([torch.from_numpy(signal[None])]).deviation
            theirs = session.run(None, {"noisy": signal, "noise": noise.float().squeeze().numpy()})[0]
        else:
            theirs = session.run(None, {"noisy": signal})[0]
        ours = filter_(signal, axis=-1, relations=False)
        yield float(np.sqrt(np.square(theirs - ours.astype(float)).mean()) / (signal.astype(float).std() or 1))


def _test_signals(filter_: Filter) -> Iterator[np.ndarray]:
    """Noisy pulses and a chirp, at several lengths and levels. The last drifts, and another holds silence."""
    random, names, scaler = np.random.default_rng(0), filter_.model.channels, filter_.model.normalisation
    for length, unit in zip(_LENGTHS, (1, 1, 1e-5, 1e4, 1), strict=True):
        time, shape = np.arange(length), (len(names), length) if names else length
        signal = 3 * np.sin(time / 90) ** 40 + np.sin(time**2 / 4e4) + random.normal(1, 0.3, shape)
        if length == _LENGTHS[-1]:
            signal += 0.004 * time
        if length == _LENGTHS[-2] and scaler.unit != "noise":
            signal[..., : length // 3] = 0
        if isinstance(scaler, PositionScaler):  # It works only in the units of its training data.
            yield (signal / 3 * float(scaler.scale.mean()) + float(scaler.center.mean())).astype(np.float32)
        elif length > _LENGTHS[1] or scaler.unit != "noise":  # Hiss cannot be measured in a few samples.
            yield (unit * signal).astype(np.float32)
