"""From files to one-channel recordings at one rate."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, repeat
from pathlib import Path

import numpy as np

from ppo.data.manifest import DataFile, is_manifest, listed_files, load_manifest
from ppo.errors import PpoError
from ppo.io import ReadOptions, Source, find_signals, open_signal, same_rate
from ppo.study import DataSpec

PIECE = 2**24
"""A longer file is taken in pieces of about this many values, so that memory does not grow with it."""
_READ_AHEAD = 2


@dataclass(frozen=True)
class Recording:
    """One channel, or one continuous piece of it. NaN marks a gap."""

    samples: np.ndarray
    name: str
    group: str
    rate_hz: float | None = None
    noisy: np.ndarray | None = None
    """Its noisy twin, for training on pairs."""
    start: int = 0
    """Where the piece begins in its file, in samples at this rate."""


Data = Path | list[Recording]


@dataclass(frozen=True)
class _File:
    source: Source
    name: str
    group: str
    twin: Source | None = None


class Recordings:
    """The recordings of a data set. Making one reads headers only; iterating reads the samples."""

    def __init__(self, data: Data, spec: DataSpec, noisy: Path | None = None, apart: Sequence[Path] = ()) -> None:
        """`noisy` holds the partners of a pair. Files `apart` are noise, and no data even if they lie among it."""
        self.spec, self.notes = spec, list[str]()
        self._given = data if isinstance(data, list) else []
        self._files = [] if isinstance(data, list) else _open_all(data, self._without(data, apart), spec, noisy)
        self.groups = len({item.group for item in self._given} | {file.group for file in self._files})
        stated = {file.name: file.source.info.rate_hz for file in self._files}
        stated |= {recording.name: recording.rate_hz for recording in self._given}
        self.rate_hz = spec.rate_hz or _common_rate(stated, required=bool(self._files))
        ratio = {name: self._step(rate) for name, rate in stated.items()}
        self.lengths = [int(len(recording.samples) / ratio[recording.name]) for recording in self._given]
        for file in self._files:
            info = file.source.info
            self.lengths += [int(info.samples / ratio[file.name])] * len(info.channels)
        if moved := sum(step != 1 for step in ratio.values()):
            how = "by soxr" if spec.resample == "soxr" else "by dropping samples, with no filter"
            self.notes.append(f"Brought {moved} of {len(ratio)} files to {self.rate_hz:g} Hz {how}.")
        if spec.highpass_hz and not (self.rate_hz and spec.highpass_hz < self.rate_hz / 2):
            raise PpoError(f"a high-pass at {spec.highpass_hz:g} Hz needs a rate of more than twice that")

    def __iter__(self) -> Iterator[Recording]:
        for recording in self._given:
            yield self._conditioned(recording)
        # Decoding is most of the time and holds no lock, so the next files' first pieces are read meanwhile.
        with ThreadPoolExecutor(_READ_AHEAD) as pool:
            begun = (pool.submit(self._begin, file) for file in self._files)
            waiting = deque(islice(begun, _READ_AHEAD))
            while waiting:
                waiting.extend(islice(begun, 1))
                yield from waiting.popleft().result()

    def _without(self, data: Path, apart: Sequence[Path]) -> list[DataFile]:
        noise = {file.path.resolve() for path in apart for file in listed_files(path)}
        listed = listed_files(data)
        kept = [file for file in listed if file.path.resolve() not in noise]
        if not kept:
            raise PpoError(f"all of {data} is also named as the noise: keep the two in separate folders")
        if len(kept) < len(listed):
            self.notes.append(f"Left out {len(listed) - len(kept)} files that are named as the noise.")
        return kept

    def _begin(self, file: _File) -> Iterator[Recording]:
        pieces = map(self._conditioned, self._pieces(file))
        return chain(list(islice(pieces, 1)), pieces)

    def _step(self, rate_hz: float | None) -> float:
        """Samples of a file at this rate to each sample of the data set."""
        if not rate_hz or not self.rate_hz or same_rate(rate_hz, self.rate_hz):
            return 1
        step = rate_hz / self.rate_hz
        if self.spec.resample == "decimate" and not same_rate(step, round(step)):
            raise PpoError(f"{rate_hz:g} Hz is not a whole multiple of {self.rate_hz:g} Hz: set data.resample to soxr")
        if step < 1 / 64:
            raise PpoError(f"a file at {rate_hz:g} Hz is too slow to be brought to {self.rate_hz:g} Hz")
        return step

    def _pieces(self, file: _File) -> Iterator[Recording]:
        info = file.source.info
        step = self._step(info.rate_hz)
        whole = max(round(step), 1)
        size = max(PIECE // len(info.channels) // whole, 4 * (self.spec.window or 8192)) * whole
        twins = file.twin.blocks(size) if file.twin else repeat(None)
        position = 0
        for block, twin in zip(file.source.blocks(size), twins, strict=False):
            length = block.shape[1]
            cuts = [0, *(at - position for at in info.breaks if position < at < position + length), length]
            for channel, label in enumerate(info.channels):
                name = f"{file.name} [{label}]" if len(info.channels) > 1 else file.name
                for first, last in pairwise(cuts):
                    noisy = None if twin is None else twin[channel, first:last]
                    start = round((position + first) / step)
                    yield Recording(block[channel, first:last], name, file.group, info.rate_hz, noisy, start)
            position += length

    def _conditioned(self, recording: Recording) -> Recording:
        step = self._step(recording.rate_hz)
        samples = self._high_passed(self._resampled(recording.samples, step))
        noisy = None if recording.noisy is None else self._resampled(recording.noisy, step)
        if noisy is not None and self.spec.highpass_hz:  # It keeps its drift, as the filter's input will in use.
            noisy = noisy - _filled(noisy)[1]
        return replace(recording, samples=samples, noisy=noisy, rate_hz=self.rate_hz)

    def _resampled(self, samples: np.ndarray, step: float) -> np.ndarray:
        if step == 1 or self.spec.resample == "decimate":
            return np.ascontiguousarray(samples[:: round(step)])
        import soxr

        filled, offset = _filled(samples)
        moved = soxr.resample(filled, step, 1) + offset
        nearest = np.minimum(np.arange(len(moved)) * step, len(samples) - 1).astype(np.int64)
        return np.where(np.isfinite(samples)[nearest], moved, np.nan)

    def _high_passed(self, samples: np.ndarray) -> np.ndarray:
        if not self.spec.highpass_hz or len(samples) < 2:
            return samples
        from scipy.signal import butter, sosfiltfilt

        assert self.rate_hz
        sections = butter(2, self.spec.highpass_hz, "highpass", fs=self.rate_hz, output="sos")
        margin = min(len(samples) - 1, round(self.rate_hz / self.spec.highpass_hz))
        passed = sosfiltfilt(sections, _filled(samples)[0], padtype="even", padlen=margin)
        return np.where(np.isfinite(samples), passed, np.nan)


def _filled(samples: np.ndarray) -> tuple[np.ndarray, float]:
    """Without the mean, and with zeros in the gaps: a filter would spread a NaN and ring on an offset."""
    finite = np.isfinite(samples)
    offset = float(samples.mean(where=finite, dtype=np.float64)) if finite.any() else 0.0
    return np.where(finite, samples.astype(np.float64) - offset, 0.0), offset


def _common_rate(stated: dict[str, float | None], required: bool) -> float | None:
    known = {name: rate for name, rate in stated.items() if rate}
    if required and len(known) < len(stated):
        name = next(name for name in stated if name not in known)
        raise PpoError(f"{name} states no sampling rate: give it with --rate (data.rate_hz in a study)")
    if not known:
        return None
    slowest, fastest = min(known, key=known.__getitem__), max(known, key=known.__getitem__)
    if not same_rate(known[slowest], known[fastest]):
        raise PpoError(
            f"{slowest} is at {known[slowest]:g} Hz and {fastest} at {known[fastest]:g} Hz: "
            "name the rate to bring them to with --rate (data.rate_hz in a study)"
        )
    return known[fastest]


def _open_all(data: Path, listing: list[DataFile], spec: DataSpec, noisy: Path | None) -> list[_File]:
    options = ReadOptions(rate_hz=spec.rate_hz, columns=spec.columns)
    root = load_manifest(data).folder(data) if is_manifest(data) else data if data.is_dir() else data.parent
    files = []
    for listed in listing:
        name = listed.path.relative_to(root).as_posix() if listed.path.is_relative_to(root) else str(listed.path)
        files.append(_File(open_signal(listed.path, options), name, listed.group))
    if noisy is None:
        return files
    # Partners share their path within the folder, whatever their format or letter case.
    partners = {str(path.relative_to(noisy).with_suffix("")).lower(): path for path in _folder_of(noisy)}
    for index, file in enumerate(files):
        lone = noisy if noisy.is_file() and len(files) == 1 else None
        partner = lone or partners.get(str(Path(file.name).with_suffix("")).lower())
        if partner is None:
            raise PpoError(f"{file.name} has no noisy partner of the same name in {noisy}")
        twin = open_signal(partner, options)
        ours, theirs = file.source.info, twin.info
        shapes = [f"{len(i.channels)} x {i.samples} samples at {i.rate_hz or 0:.4g} Hz" for i in (ours, theirs)]
        if shapes[0] != shapes[1]:
            raise PpoError(f"{file.name} has {shapes[0]}, but its noisy partner {partner} has {shapes[1]}")
        files[index] = replace(file, twin=twin)
    return files


def _folder_of(path: Path) -> list[Path]:
    return [] if path.is_file() else find_signals(path)
