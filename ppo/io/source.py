"""What every format's reader offers: a description of the file, and its samples in blocks."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ppo import errors
from ppo.errors import PpoError
from ppo.io.fills import Fills

if TYPE_CHECKING:
    from ppo.io.spool import Spool

BLOCK = 1 << 16
MAX_CHANNELS = 2**18
"""In a stack of short signals, each is a channel."""
MAX_VALUES = 10**11


@dataclass(frozen=True)
class ReadOptions:
    """`rate_hz` serves where the file states no rate. `columns` holds names, in any case, or positions from 1.

    `axis` is the time axis of an array, counted from 0 or from the end. Left out, the samples must show it.
    """

    rate_hz: float | None = None
    columns: Sequence[str | int] | None = None
    axis: int | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not 0 < self.rate_hz < math.inf:
            raise PpoError(f"the rate must be a positive number of hertz, not {self.rate_hz}")
        if self.columns is not None:
            object.__setattr__(self, "columns", (self.columns,) if isinstance(self.columns, str) else (*self.columns,))


@dataclass(frozen=True)
class SignalInfo:
    """`units` has one entry a channel, empty if unknown. `breaks` are the samples before which time jumps."""

    path: Path
    format: str
    rate_hz: float | None
    samples: int
    channels: tuple[str, ...]
    units: tuple[str, ...]
    breaks: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_size(self.path, len(self.channels), self.samples)

    def needed_rate(self, output: Path) -> float:
        """The rate, for a format that cannot be written without one."""
        if self.rate_hz is None:
            raise PpoError(f"{output}: this format needs a rate, and {self.path.name} states none; give --rate")
        return self.rate_hz


class Source(ABC):
    """An opened file. It holds no handle between reads, so it may cross a fork and needs no closing."""

    info: SignalInfo
    dtype: np.dtype[Any]
    guesses_fills = True
    """False for a format with a mark of its own for a gap, or with a fixed full scale."""
    rows_are_signals = False
    """Whether its channels are known to be short recordings of their own."""
    all_named = False
    """Whether the user has named its channels, so that none is taken for something else."""

    @cached_property
    def fills(self) -> Fills:
        return Fills(guess=self.guesses_fills)

    @abstractmethod
    def _chunks(self) -> Iterator[np.ndarray]:
        """The chosen channels as (channels, n), in pieces of whatever size suits the format."""

    @abstractmethod
    def rewrite(self, path: Path, new: "Spool") -> list[str]:
        """Write this file again with the values `new`, which went through `completed`. Returns notes."""

    def completed(self, blocks: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
        """Add to new values whatever else `rewrite` wants among them."""
        return blocks

    @property
    def stored_rows(self) -> Sequence[int]:
        """Each channel's row among the values that `completed` gives."""
        return range(len(self.info.channels))

    def notes(self) -> list[str]:
        """Those of `info`, and what reading has shown since."""
        return [*self.info.notes, *self.fills.notes()]

    def files(self) -> list[Path]:
        return [self.info.path]

    def rewritten_files(self, path: Path) -> list[Path]:
        """Those that `rewrite` makes."""
        return [path]

    def blocks(self, size: int = BLOCK) -> Iterator[np.ndarray]:
        """(channels, size) arrays, the last one shorter, in physical units, with NaN for a gap."""
        return map(np.ascontiguousarray, rechunk(self._cleaned(), size))

    def _cleaned(self) -> Iterator[np.ndarray]:
        """Done on each small chunk, while it is in the processor's cache."""
        position = 0
        with reading(self.info.path, self.info.format):
            for stored in self._chunks():
                self.fills.remove(chunk := np.array(stored, dtype=self.dtype, order="C"), position)
                position += chunk.shape[1]
                yield chunk
        if position != self.info.samples:
            raise cut_short(self.info.path, f"it holds {position:,} of {self.info.samples:,} samples")

    def read(self) -> np.ndarray:
        """The whole signal, as (channels, samples)."""
        # Not allocated from `info.samples`: a damaged header may claim any length.
        return np.concatenate(list(self._cleaned()), axis=1)


class Interleaved(Source):
    """A format that stores its channels together: those not chosen are read and written along with the rest."""

    picked: list[int]
    width: int

    @abstractmethod
    def _frames(self) -> Iterator[np.ndarray]:
        """Every channel, as (width, n)."""

    def _chunks(self) -> Iterator[np.ndarray]:
        return self._frames() if self._all_picked else (frames[self.picked] for frames in self._frames())

    @property
    def stored_rows(self) -> Sequence[int]:
        return self.picked

    @property
    def _all_picked(self) -> bool:
        return self.picked == list(range(self.width))

    def completed(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        if self._all_picked:
            yield from blocks
            return
        for new, old in zip(rechunk(blocks, BLOCK), rechunk(self._frames(), BLOCK), strict=True):
            frames = old.astype(np.result_type(old, new))
            frames[self.picked] = new
            yield frames


class Whole(Protocol):
    def write(self, path: Path, changes: "Sequence[tuple[Any, Spool]]") -> list[str]:
        """Write the file again, with new values for some of its parts. Returns notes."""


class Part(Source):
    """The channels of one rate, or one sheet, in a file that may hold others."""

    whole: Whole

    def rewrite(self, path: Path, new: "Spool") -> list[str]:
        return self.whole.write(path, [(self, new)])


def by_rate(channels: Iterable[int], rates: Sequence[Any]) -> list[list[int]]:
    """The channels in groups of one rate each.

    >>> by_rate([0, 1, 3], [100, 1, 1, 100])
    [[0, 3], [1]]
    """
    groups = defaultdict(list)
    for channel in channels:
        groups[rates[channel]].append(channel)
    return list(groups.values())


def distinct(names: Sequence[str]) -> list[str]:
    """A name that repeats gets its position."""
    counts = Counter(names)
    return [f"{name} #{i + 1}" if counts[name] > 1 else name for i, name in enumerate(names)]


def rechunk(chunks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Cut a stream of (channels, n) arrays anew.

    >>> [block.shape[1] for block in rechunk([np.ones((1, 3)), np.ones((1, 4))], 5)]
    [5, 2]
    """
    held: list[np.ndarray] = []
    count = 0
    for chunk in chunks:
        while chunk.shape[1]:
            head, chunk = chunk[:, : size - count], chunk[:, size - count :]
            held.append(head)
            count += head.shape[1]
            if count == size:
                yield held[0] if len(held) == 1 else np.concatenate(held, axis=1)
                held, count = [], 0
    if held:
        yield np.concatenate(held, axis=1)


def spans(samples: int, channels: int) -> Iterator[tuple[int, int]]:
    """Cut a length into (start, stop) pairs, shorter ones where many channels would make them large."""
    step = max(256, min(4 * BLOCK, 32 * BLOCK // channels))
    return ((start, min(start + step, samples)) for start in range(0, samples, step))


def pick(path: Path, names: Sequence[str], wanted: Sequence[str | int] | None) -> list[int]:
    """Find what `--columns` names; everything if it names nothing. A name goes before a position.

    >>> pick(Path("a.csv"), ["t", "CH1", "CH2"], ["ch2,2"])
    [2, 1]
    """
    if not wanted:
        return list(range(len(names)))
    folded = [name.casefold() for name in names]
    bare = [re.sub(r"\s*[(\[].*[)\]]$", "", name) for name in folded]
    found = []
    for entry in map(str, wanted):
        for word in [entry] if entry.casefold() in folded else map(str.strip, entry.split(",")):
            if word in names:
                found.append(names.index(word))
            elif word.casefold() in folded:
                found.append(folded.index(word.casefold()))
            elif word.casefold() in bare:  # Without its unit, or an array with all its channels.
                found += [i for i, name in enumerate(bare) if name == word.casefold()]
            elif word.isdecimal() and 1 <= int(word) <= len(names):
                found.append(int(word) - 1)
            else:
                raise PpoError(
                    f"{path} has no column {word!r}: give --columns a position from 1 to {len(names)}, "
                    f"or one of {listed(names)}"
                )
    return list(dict.fromkeys(found))


def listed(names: Sequence[str], most: int = 12) -> str:
    """In quotes, since a file's names may hold commas."""
    return errors.listed([repr(name) for name in names], most)


def in_ascii(text: str) -> str:
    """For a header that holds nothing else."""
    return re.sub("[^ -~]", "_", re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", text))


def numbered(count: int) -> list[str]:
    """Names for channels that have none."""
    return [f"ch{number}" for number in range(1, count + 1)]


def check_size(path: Path, channels: int, samples: int) -> None:
    if not channels or samples <= 0:
        raise PpoError(f"{path} holds no samples: export it again")
    if channels > MAX_CHANNELS or channels * samples > MAX_VALUES:
        raise PpoError(
            f"{path} claims {channels:,} channels of {samples:,} samples, past the limits of {MAX_CHANNELS:,} "
            f"channels and {MAX_VALUES:.0e} values: check the axes, or split it"
        )


def cut_short(path: Path, evidence: str) -> PpoError:
    return PpoError(f"{path} is cut short or damaged ({evidence}): copy or export it again")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file when its library fails. On damaged bytes these libraries raise nearly any type."""
    try:
        yield
    except (PpoError, PermissionError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise PpoError(f"{path} is damaged or is not {kind} ({cause}): copy or export it again") from error
