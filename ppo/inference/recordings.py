"""The recordings of MNE and ObsPy, in and out. Neither package is imported: the object brings what is needed."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ppo.channels import matched
from ppo.errors import PpoError
from ppo.io import same_rate
from ppo.io.not_signal import why_no_signal

Denoise = Callable[[np.ndarray, float], np.ndarray]
"""From samples (..., time), with NaN for a gap, and their rate, to new samples."""

_NOT_SIGNALS = ("stim", "syst", "chpi", "exci", "ias", "gof", "dipole")
"""MNE's types of channel."""


def is_recording(signal: Any) -> bool:
    return _package(signal) is not None


def applied(signal: Any, denoise: Denoise, rate: float | None, axis: int | None, joint: Sequence[str] | None) -> Any:
    """A copy of the recording with its signals denoised. `joint` names the channels of a filter that takes several."""
    if axis not in (None, -1):
        raise PpoError(f"a {type(signal).__name__} has time on its last axis: leave axis out")

    def checked(samples: np.ndarray, rate_hz: float) -> np.ndarray:
        if rate and not same_rate(rate, rate_hz):
            raise PpoError(f"the {type(signal).__name__} states {rate_hz:.9g} Hz, but rate is {rate:.9g}: leave it out")
        return denoise(samples, rate_hz)

    return (_mne if _package(signal) == "mne" else _obspy)(signal.copy(), checked, joint)


def _package(signal: Any) -> str | None:
    known = {"mne": ("BaseRaw", "BaseEpochs", "Evoked"), "obspy": ("Trace", "Stream")}
    classes = ((cls.__module__.partition(".")[0], cls.__name__) for cls in type(signal).__mro__)
    return next((package for package, name in classes if name in known.get(package, ())), None)


def _mne(copy: Any, denoise: Denoise, joint: Sequence[str] | None) -> Any:
    if hasattr(copy, "load_data"):
        copy.load_data()
    kinds = copy.get_channel_types()
    picks = [index for index, kind in enumerate(kinds) if kind not in _NOT_SIGNALS]
    picks = [at for at in picks if kinds[at] != "misc" or not why_no_signal(copy.get_data([at])[..., 0, :])] or picks
    if not picks:
        raise PpoError(f"the {type(copy).__name__} has only stimulus or status channels")
    if joint:
        names = [copy.ch_names[index] for index in picks]
        picks = [picks[place] for place in matched(joint, names, "the filter's channels and the recording's")]
    samples, cuts = copy.get_data(picks), []
    if hasattr(copy, "first_time"):  # A Raw marks where recordings were joined.
        onsets = [
            one["onset"] - copy.first_time for one in copy.annotations if one["description"].lower()[:4] == "edge"
        ]
        cuts = [cut for cut in copy.time_as_index(onsets, use_rounding=True) if 0 < cut < samples.shape[-1]]
    for first, last in pairwise(sorted({0, *cuts, samples.shape[-1]})):
        samples[..., first:last] = denoise(samples[..., first:last], copy.info["sfreq"])
    copy._data[..., picks, :] = samples  # `apply_function` hands each kind of recording its channels in another way.
    return copy


def _obspy(copy: Any, denoise: Denoise, joint: Sequence[str] | None) -> Any:
    traces = [trace for trace in getattr(copy, "traces", [copy]) if trace.data.dtype.kind in "fiu" and len(trace)]
    groups = [[trace] for trace in traces]
    if joint:
        order = matched(joint, [trace.stats.channel for trace in traces], "the filter's channels and the traces'")
        if len({(len(trace), str(trace.stats.starttime), trace.stats.sampling_rate) for trace in traces}) > 1:
            raise PpoError("a filter that takes its channels together needs traces of one span: trim the Stream")
        groups = [[traces[place] for place in order]]
    for group in groups:
        rows = np.stack([np.ma.filled(one.data.astype(np.result_type(one.data.dtype, "f4")), np.nan) for one in group])
        for trace, row, old in zip(group, denoise(rows, group[0].stats.sampling_rate), rows, strict=True):
            if not np.array_equal(row, old, equal_nan=True):
                trace.data = np.ma.array(row, mask=trace.data.mask) if np.ma.isMaskedArray(trace.data) else row
                trace.stats.get("mseed", {}).pop("encoding", None)  # It may be one for integers.
    return copy
