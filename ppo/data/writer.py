"""Write the part of a data set that no noise affects: windows, their index, the splits and the levels."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256

import h5py
import numpy as np

from ppo.data.signal import Signal
from ppo.data.splits import SPLITS, Splits, split_groups, split_time, split_windows
from ppo.data.windows import TooLittleData, aligned, cut, require_enough
from ppo.study import DataSpec

_FLAT, _GAPPED, _SHORT = "constant recordings", "recordings' gaps", "recordings shorter than a window"
_LEAST_SPAN = 1e-30
"""Less than this from peak to peak is constant, as far as float32 can tell."""
_MOST_NOISE = 4


class Writer:
    """Call `windows`, `splits` and `levels` in turn. A source is one channel of one recording."""

    def __init__(self, file: h5py.File, window: int, seed: int, notes: list[str]) -> None:
        self.file, self.window, self.seed, self.notes = file, window, seed, notes
        self.digest = sha256(f"{seed} {window}".encode())
        self._sources: dict[tuple[str, str, str, bool], int] = {}
        """By recording, group, channel, and whether the recording has other channels."""
        self._columns: dict[str, list[np.ndarray]] = defaultdict(list)
        self._left_out: dict[str, set[str]] = {_FLAT: set(), _GAPPED: set(), _SHORT: set()}

    def windows(self, signals: Iterable[Signal]) -> None:
        for signal in signals:
            for piece, starts in aligned(signal, self.window):
                self._add(piece, starts)
        left_out = [f"{len(names)} {why}, such as {min(names)}" for why, names in self._left_out.items() if names]
        self.notes += [f"Left out {what}." for what in left_out]
        cause = f" (after leaving out {' and '.join(left_out)})" if left_out else ""
        require_enough(sum(map(len, self._columns["source"])), self.window, cause)
        self.index = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        recordings, groups, channels, _ = zip(*self._sources, strict=True)
        texts = {"name": list(map(_label, self._sources)), "group": groups, "channel": channels}
        for name, column in texts.items():
            encoded = [text.encode(errors="replace") for text in column]
            self.file.create_dataset(f"sources/{name}", data=encoded, dtype=h5py.string_dtype())
        self.file["sources/recording"] = np.unique(recordings, return_inverse=True)[1]
        self.group = self.file["sources/group"].asstr()[()][self.index["source"]]

    def splits(self, spec: DataSpec, held_out: tuple[str, ...]) -> Splits:
        """What is not `held_out` trains. With nothing held out, every split is all of the data."""
        how: str = spec.split
        group, everything = np.unique(self.group, return_inverse=True)[1], np.arange(len(self.group))
        if not held_out:
            how, splits = "none", dict.fromkeys(SPLITS, everything)
        elif how == "windows":
            splits = split_windows(len(group), self.seed)
        elif by_group := split_groups(group, self.seed, spec.held_out):
            splits = by_group
        else:
            how, splits = "time", split_time(group, self.index["offset"], self.window, spec.held_out)
            self.notes.append("Too few or too uneven groups to keep some apart, so each is split by time, with a gap.")
        if not all(map(len, splits.values())):
            raise TooLittleData("too little data to keep some apart for validation and evaluation: add recordings")
        if held_out == ("validation",):
            splits |= {"train": np.union1d(splits["train"], splits["evaluation"]), "evaluation": everything[:0]}
        self.file.attrs["split"] = how
        for name, indices in splits.items():
            self.file[f"splits/{name}"] = indices
            self.digest.update(indices.data)
        return splits

    def levels(self, splits: Splits) -> None:
        """Store the mean and level of each part: a source's windows within one split, so that nothing crosses."""
        side = np.full(len(self.group), len(SPLITS))
        for number, indices in enumerate(splits.values()):
            side[indices] = number
        part = np.unique(self.index["source"] * (len(SPLITS) + 1) + side, return_inverse=True)[1]
        count, own_mean = np.bincount(part), self.index["mean"]
        means = {name: (np.bincount(part, self.index[name]) / count)[part] for name in self.index if "mean" in name}
        level = np.sqrt(np.bincount(part, self.index.pop("variance") + (own_mean - means["mean"]) ** 2) / count)
        if "twin_variance" in self.index:
            # In units of a nearly blank recording, its twin's noise would be huge and would drown all other pairs.
            noisy = np.sqrt(np.bincount(part, self.index.pop("twin_variance")) / count)
            level = np.maximum(level, np.minimum(noisy / _MOST_NOISE, np.quantile(level, 0.9)))
        if not level.all():  # a flat part of a recording that varies elsewhere
            level[level == 0] = np.median(level[level > 0]) if level.any() else 1.0
        for name, column in (self.index | means | {"level": level[part], "part": part}).items():
            self.file[f"index/{name}"] = column

    def append(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Add rows (count, window) to an array of the file, and to the hash. Returns them as stored."""
        rows = np.ascontiguousarray(rows, np.float32)
        if name not in self.file:
            shape = (max(2**14 // self.window, 1), self.window)
            self.file.create_dataset(name, (0, self.window), np.float32, maxshape=(None, self.window), chunks=shape)
        stored = self.file[name]
        stored.resize(len(stored) + len(rows), axis=0)
        stored[-len(rows) :] = rows
        self.digest.update(rows.data)
        return rows

    def _add(self, signal: Signal, starts: np.ndarray) -> None:
        assert signal.names and signal.groups
        recordings, several = zip(signal.names, signal.groups, strict=True), len(signal.channels) > 1
        keys = [(name, group, channel, several) for name, group in recordings for channel in signal.channels]
        windows, twins = (
            None if side is None else cut(side, starts, self.window) for side in (signal.samples, signal.noisy)
        )
        assert windows is not None
        low, high = windows.min(-1), windows.max(-1)
        kept = np.isfinite(low) & np.isfinite(high) & (True if twins is None else np.isfinite(twins).all(-1))
        span = high.max(-1, where=kept, initial=-np.inf) - low.min(-1, where=kept, initial=np.inf)
        flat = np.abs(span) < _LEAST_SPAN
        short = np.full(len(keys), signal.length < self.window and not signal.start)
        for why, rows in {_FLAT: flat, _GAPPED: kept.sum(-1) < signal.length // self.window, _SHORT: short}.items():
            self._left_out[why].update(_label(keys[row]) for row in np.flatnonzero(rows))
        kept &= ~flat[:, None]
        if not kept.any():
            return
        rows, places = np.nonzero(kept)
        used = np.unique(rows)
        numbers = np.array([self._sources.setdefault(keys[row], len(self._sources)) for row in used])
        self._columns["source"].append(numbers[np.searchsorted(used, rows)])
        self._columns["offset"].append(starts[places] + signal.start)
        stored = self._store("windows", "", windows, kept)
        self._columns["variance"].append(stored.var(axis=1, dtype=np.float64))
        if twins is not None:
            stored = self._store("twins", "twin_", twins, kept)
            self._columns["twin_variance"].append(stored.var(axis=1, dtype=np.float64))

    def _store(self, name: str, prefix: str, windows: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Float32 holds what is left after each source's baseline, so that a large offset costs no precision."""
        firsts = windows[np.arange(len(kept)), kept.argmax(1)]
        baseline = np.repeat(firsts[kept.any(1)].mean(-1), kept.sum(1)[kept.any(1)])
        rows = windows.reshape(-1, self.window) if kept.all() else windows[kept]
        stored = self.append(name, rows - baseline[:, None])
        self._columns[f"{prefix}baseline"].append(baseline.astype(np.float64))
        self._columns[f"{prefix}mean"].append(stored.mean(axis=1, dtype=np.float64) + baseline)
        return stored


def _label(source: tuple[str, str, str, bool]) -> str:
    recording, _, channel, several = source
    return f"{recording} [{channel}]" if several else recording
