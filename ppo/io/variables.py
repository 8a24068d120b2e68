"""Files of named arrays (.npz, HDF5, MATLAB): which arrays are the signal, and which values give its rate."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ppo.errors import PpoError
from ppo.io.fills import Fills
from ppo.io.matrix import Matrix
from ppo.io.roles import HEAD_ROWS, Column, assign, unit_in
from ppo.io.source import ReadOptions, SignalInfo, Source, listed, pick, spans
from ppo.io.spool import Spool, cast
from ppo.io.timing import Clock, Timing

# For the formats that their libraries load whole.
MAX_LOADED_BYTES = 1 << 32
_RATE = r"(f_?s|sr|s_?(rate|freq)|rate|(sampl(e|ing)_?)(rate|freq(uency)?))(_?hz)?"
_STEP = r"dt|delta_?t|x_?(inc(rement)?|spacing)|t_?interval|sampl(e|ing)_?(interval|period)"
_NAMES = r"channels|ch(annel)?_?names|labels"
_UNITS = r"units?"


class Variables(Source):
    """Names are paths, as in `run1/ecg`. An attribute counts as a value below its array: `run1/ecg/fs`."""

    @abstractmethod
    def _opened(self) -> AbstractContextManager[Mapping[str, Any]]:
        """Everything in the file by name, each with a shape and a dtype, and sliceable."""

    def __init__(self, path: Path, kind: str, options: ReadOptions, facts: Mapping[str, Any]) -> None:
        """`facts` are the file's small values: numbers and text."""
        self._facts: dict[str, dict[str, Any]] = {}
        for key, value in facts.items():
            parent, _, last = key.rpartition("/")
            self._facts.setdefault(parent, {})[last.replace(" ", "_")] = value
        self._found: dict[tuple[str, str], np.ndarray | None] = {}
        with self._opened() as arrays:
            matrices = _signal_arrays(path, {name: arrays[name] for name in arrays if not _is_fact(name)}, options.axis)
            named = {matrix: self._channel_names(matrix) for matrix in matrices}
            matrices, wanted = _of_one_length(path, named, options)
            self._places = [(matrix, row) for matrix in matrices for row in range(matrix.channels)]
            columns = [column for matrix in matrices for column in self._columns(matrix, named[matrix], arrays)]
            whole = [i for i, (matrix, _) in enumerate(self._places) if matrix.channels > 1]
            self._roles = roles = assign(path, columns, replace(options, columns=wanted), signals=whole)
            clock = Clock()
            if roles.time is not None:
                time = self._places[roles.time][0]
                for span in spans(time.samples, 1):
                    clock.add(time.get(arrays[time.name], *span)[0].astype(np.float64))
        self._chosen: dict[Matrix, dict[int, int]] = {}
        for channel, (matrix, row) in enumerate(self._places[index] for index in roles.channels):
            self._chosen.setdefault(matrix, {})[row] = channel
        rates = {self._rate(matrix.name) for matrix in self._chosen}
        if len(rates) > 1:
            raise PpoError(f"{path}: {listed(roles.names)} differ in rate; pick those of one rate with --columns")
        timing = roles.timing(clock, options, rate_hz := rates.pop())
        timing = Timing(rate_hz, timing.breaks) if rate_hz else timing
        notes = [note for matrix in self._chosen for note in matrix.notes()]
        if others := [matrix.name for matrix in named if matrix not in matrices]:
            notes.append(f"of another length, and kept as they are: {listed(others)}")
        self.dtype = np.result_type(np.float32, *(matrix.dtype for matrix in self._chosen))
        declared = ((rows.values(), self._fill_values(matrix)) for matrix, rows in self._chosen.items())
        self.fills = Fills({channel: values for own, values in declared if values for channel in own}, guess=True)
        self.info = roles.info(path, kind, matrices[0].samples, replace(timing, notes=(*timing.notes, *notes)), options)

    def _fact(self, name: str, pattern: str) -> np.ndarray | None:
        """The nearest value with such a name: on the array, beside it, or further up."""
        if (name, pattern) not in self._found:
            here = (
                np.ravel(v) for k, v in self._facts.get(name, {}).items() if re.fullmatch(pattern, k, re.IGNORECASE)
            )
            self._found[name, pattern] = next(here, self._fact(name.rpartition("/")[0], pattern) if name else None)
        return self._found[name, pattern]

    def _rate(self, name: str) -> float | None:
        for pattern, power in ((_RATE, 1), (_STEP, -1)):
            value = self._fact(name, pattern)
            if value is not None and value.size == 1 and value.dtype.kind in "fiu" and 0 < value[0] < math.inf:
                return float(f"{float(str(value[0])) ** power:.15g}")  # By its digits: float32 0.1 means 0.1.
        return None

    def _fill_values(self, matrix: Matrix) -> list[float]:
        stated = (
            self._fact(matrix.name, name) for name in ("_FillValue|fill_?value", "missing_?value|no_?data(_value)?")
        )
        return [float(one) for values in stated if values is not None and values.dtype.kind in "fiu" for one in values]

    def _texts(self, matrix: Matrix, pattern: str) -> list[str]:
        value = self._fact(matrix.name, pattern)
        items = [] if value is None or value.dtype.kind not in "SUO" else value.tolist()
        return [(item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip() for item in items]

    def _channel_names(self, matrix: Matrix) -> list[str]:
        names = self._texts(matrix, _NAMES)
        if len(names) == matrix.channels and (matrix.channels > 1 or matrix.name == "signal"):
            return names
        return [matrix.name] if matrix.channels == 1 else [f"{matrix.name}[{i + 1}]" for i in range(matrix.channels)]

    def _columns(self, matrix: Matrix, names: list[str], arrays: Mapping[str, Any]) -> list[Column]:
        units = self._texts(matrix, _UNITS)
        units = units * matrix.channels if len(units) == 1 else units
        units = units if len(units) == matrix.channels else list(map(unit_in, names))
        heads = matrix.get(arrays[matrix.name], 0, HEAD_ROWS).astype(np.float64)
        return [Column(name, unit, "number", head) for name, unit, head in zip(names, units, heads, strict=True)]

    def _chunks(self) -> Iterator[np.ndarray]:
        with self._opened() as arrays:
            for start, stop in spans(self.info.samples, sum(matrix.channels for matrix in self._chosen)):
                block = np.empty((len(self.info.channels), stop - start), self.dtype)
                for matrix, rows in self._chosen.items():
                    block[list(rows.values())] = matrix.get(arrays[matrix.name], start, stop)[list(rows)]
                yield block

    def _new_types(self, new: Spool, notes: list[str]) -> dict[Matrix, np.dtype[Any]]:
        return {m: new.type_for(repr(m.name), rows.values(), m.dtype, notes) for m, rows in self._chosen.items()}

    def _fill(self, matrix: Matrix, old: Any, target: Any, new: Spool) -> Any:
        """Put into `target` the array `old` with its chosen channels replaced."""
        rows = self._chosen[matrix]
        for start, stop in spans(matrix.samples, matrix.channels + new.channels):
            block = matrix.get(old, start, stop).astype(target.dtype)
            block[list(rows)] = cast(new.take(start, stop)[list(rows.values())], target.dtype)
            matrix.put(target, start, block)
        return target


def _is_fact(name: str) -> bool:
    return bool(re.fullmatch(f"{_RATE}|{_STEP}", name.rpartition("/")[2], re.IGNORECASE))


def _signal_arrays(path: Path, arrays: Mapping[str, Any], axis: int | None) -> list[Matrix]:
    matrices, refusals = [], []
    sizes = {name: math.prod(array.shape or ()) for name, array in arrays.items() if array.dtype.kind in "fiu"}
    for name, array in arrays.items():
        # Beside a larger array, one of three axes is no stack of epochs.
        if sizes.get(name) and (sum(side > 1 for side in array.shape) < 3 or sizes[name] == max(sizes.values())):
            try:
                matrices.append(Matrix.of(path, name, array, axis))
            except PpoError as refusal:
                refusals.append((math.prod(array.shape), str(refusal)))
    largest = max((matrix.samples * matrix.channels for matrix in matrices), default=0)
    if refusals and max(refusals)[0] > largest:
        raise PpoError(max(refusals)[1])
    if not matrices:
        raise PpoError(f"{path} holds no plain array of real numbers: save the signal as one")
    return [matrix for matrix in matrices if matrix.samples > 1] or matrices


def _of_one_length(
    path: Path, named: dict[Matrix, list[str]], options: ReadOptions
) -> tuple[list[Matrix], list[str] | None]:
    """The arrays as long as the chosen ones, or as the longest, and the chosen channels by name."""
    owners = [(matrix, name) for matrix, names in named.items() for name in names]
    picked = [owners[index] for index in pick(path, [name for _, name in owners], options.columns)]
    largest = max((matrix for matrix, _ in picked), key=lambda matrix: matrix.samples * matrix.channels)
    length, least = largest.samples, max(largest.samples * largest.channels / 20, 16)
    # Unasked, a far smaller array is taken for settings, marks or labels.
    rivals = {m.name: m.samples for m, _ in picked if options.columns or m.samples * m.channels > least}
    if len(set(rivals.values())) > 1:
        sizes = ", ".join(f"{name!r} has {samples:,}" for name, samples in list(rivals.items())[:8])
        raise PpoError(f"{path} holds arrays of different lengths ({sizes}): pick those of one with --columns")
    wanted = [name for _, name in picked] if options.columns else None
    return [matrix for matrix in named if matrix.samples == length], wanted


def check_loadable(path: Path, size: int) -> None:
    if size > MAX_LOADED_BYTES:
        raise PpoError(f"{path} unpacks to {size / 2**30:,.0f} GiB, and this format loads whole: save it as HDF5")


def new_facts(info: SignalInfo) -> dict[str, Any]:
    """What a new file records beside its array `signal`."""
    rate = {"rate_hz": info.rate_hz} if info.rate_hz else {}
    return {**rate, "channels": list(info.channels), **({"units": list(info.units)} if any(info.units) else {})}
