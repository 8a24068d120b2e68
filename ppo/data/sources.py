"""From files, or from the user's own Signals, to Signals at one rate."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, repeat
from pathlib import Path

from ppo.channels import matched
from ppo.data.conditioning import conditioned, rate_step
from ppo.data.manifest import DataFile, is_manifest, listed_files, load_manifest
from ppo.data.signal import Signal, named
from ppo.errors import PpoError
from ppo.io import ReadOptions, Source, find_signals, open_parts, open_signal, same_rate
from ppo.io.formats import in_parts
from ppo.study import DataSpec

PIECE = 2**24
"""A longer file is taken in pieces of about this many values, so that memory does not grow with it."""
FEWEST_STACKED, MOST_STACKED_ASPECT = 64, 16
"""A file of at least so many rows, at most so many times as long as they are many, has a recording in each row."""
_READ_AHEAD = 2
_MOST_NOTES = 8

Data = Path | list[Signal]


@dataclass(frozen=True)
class _File:
    source: Source
    name: str
    group: str
    twin: Source | None = None
    twin_order: list[int] | None = None
    """For each channel, the twin's channel of the same name."""

    @property
    def stacked(self) -> bool:
        """Whether its rows are short recordings of their own, such as beats or spectra, and not channels."""
        rows, samples = len(self.source.info.channels), self.source.info.samples
        return self.source.rows_are_signals or (rows >= FEWEST_STACKED and samples <= MOST_STACKED_ASPECT * rows)


class Recordings:
    """The recordings of a data set. Making one reads headers only; iterating reads the samples."""

    def __init__(self, data: Data, spec: DataSpec, noisy: Path | None = None, apart: Sequence[Path] = ()) -> None:
        """`noisy` holds the partners of a pair. Files `apart` are noise, and no data even if they lie among it."""
        self.spec, self.notes = spec, list[str]()
        self._given = named(data) if isinstance(data, list) else []
        self._files = [] if isinstance(data, list) else _open_all(data, self._without(data, apart), spec, noisy)
        # With enough groups of files, the rows of a stack keep their file's group.
        self._rows_are_groups = len({file.group for file in self._files}) < 3
        groups = [signal.groups or () for signal in self._given] + [self._groups(file) for file in self._files]
        self.groups = len(set(chain.from_iterable(groups)))
        stated = {file.name: file.source.info.rate_hz for file in self._files}
        stated |= {signal.names[0]: signal.rate_hz for signal in self._given if signal.names}
        self.rate_hz = spec.rate_hz or _common_rate(stated, required=not all(file.stacked for file in self._files))
        shapes = [(signal.samples[..., 0].size, signal.length, signal.rate_hz) for signal in self._given]
        shapes += [(len(i.channels), i.samples, i.rate_hz) for i in (file.source.info for file in self._files)]
        self.lengths = [int(length / self._step(rate)) for rows, length, rate in shapes for _ in range(rows)]
        """Of each channel of each recording, at the data set's rate."""
        self.notes += _reader_notes(self._files)
        if moved := sum(self._step(rate) != 1 for rate in stated.values()):
            how = "by soxr" if spec.resample == "soxr" else "by dropping samples, with no filter"
            self.notes.append(f"Brought {moved} of {len(stated)} files to {self.rate_hz:g} Hz {how}.")
        if spec.highpass_hz and not (self.rate_hz and spec.highpass_hz < self.rate_hz / 2):
            raise PpoError(f"a high-pass at {spec.highpass_hz:g} Hz needs a rate of more than twice that")

    def __iter__(self) -> Iterator[Signal]:
        for signal in self._given:
            count = max(PIECE // signal.samples[0].size, 1)
            for first in range(0, len(signal), count):
                yield conditioned(signal.part(slice(first, first + count)), self.rate_hz, self.spec)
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

    def _step(self, rate_hz: float | None) -> float:
        return rate_step(rate_hz, self.rate_hz, self.spec)

    def _groups(self, file: _File) -> list[str]:
        return _names(file) if file.stacked and self._rows_are_groups else [file.group] * len(_names(file))

    def _begin(self, file: _File) -> Iterator[Signal]:
        pieces = (conditioned(piece, self.rate_hz, self.spec) for piece in self._pieces(file))
        return chain(list(islice(pieces, 1)), pieces)

    def _pieces(self, file: _File) -> Iterator[Signal]:
        info, names, groups = file.source.info, _names(file), self._groups(file)
        step = self._step(info.rate_hz)
        whole = max(round(step), 1)
        size = max(PIECE // len(info.channels) // whole, 4 * (self.spec.window or 8192)) * whole
        twins = (block[file.twin_order] for block in file.twin.blocks(size)) if file.twin else repeat(None)
        position = 0
        for block, twin in zip(file.source.blocks(size), twins, strict=False):
            length = block.shape[1]
            cuts = [0, *(at - position for at in info.breaks if position < at < position + length), length]
            for first, last in pairwise(cuts):
                shape = (len(names), -1, last - first)
                yield Signal(
                    block[:, first:last].reshape(shape),
                    info.rate_hz,
                    noisy=None if twin is None else twin[:, first:last].reshape(shape),
                    channels=None if file.stacked else info.channels,
                    names=names,
                    groups=groups,
                    start=round((position + first) / step),
                )
            position += length


def _names(file: _File) -> list[str]:
    """Of the recordings in a file."""
    rows = range(1, len(file.source.info.channels) + 1)
    return [f"{file.name} [row {row}]" for row in rows] if file.stacked else [file.name]


def _reader_notes(files: list[_File]) -> list[str]:
    """What the readers say of how they took the files, with the files that share a note counted together."""
    names = defaultdict(list)
    for file in files:
        info = file.source.info
        stacked = [f"taken as {len(info.channels):,} recordings of {info.samples:,} samples"] * file.stacked
        for note in (*info.notes, *stacked):
            names[note].append(file.name)
        for note in file.twin.info.notes if file.twin else ():
            if note not in info.notes:
                names[note].append(f"the noisy {file.name}")
    notes = [f"{them[0]}{f' and {len(them) - 1} more' * (len(them) > 1)}: {note}." for note, them in names.items()]
    rest = [f"`ppo inspect` shows {len(notes) - _MOST_NOTES} more notes on the files."] * (len(notes) > _MOST_NOTES)
    return notes[:_MOST_NOTES] + rest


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
    options = ReadOptions(rate_hz=spec.rate_hz, columns=spec.columns, axis=spec.axis)
    root = load_manifest(data).folder(data) if is_manifest(data) else data if data.is_dir() else data.parent
    files = []
    for listed in listing:
        name = listed.path.relative_to(root).as_posix() if listed.path.is_relative_to(root) else str(listed.path)
        parts = open_parts(listed.path, options)
        if len(parts) > 1 and (noisy or len({part.info.rate_hz for part in parts}) > 1):
            raise in_parts(parts)
        for number, part in enumerate(parts, 1):
            files.append(_File(part, f"{name} [sheet {number}]" if len(parts) > 1 else name, listed.group))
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
        order = matched(ours.channels, theirs.channels, f"the channels of {file.name} and of its noisy partner")
        files[index] = replace(file, twin=twin, twin_order=order)
    return files


def _folder_of(path: Path) -> list[Path]:
    return [] if path.is_file() else find_signals(path)
