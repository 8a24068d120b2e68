"""Tables and arrays with a signal in each row, such as spectra or heartbeats. They are loaded whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ppo.errors import PpoError, listed
from ppo.io.fills import Fills
from ppo.io.matrix import FEWEST_SAMPLES, Matrix
from ppo.io.roles import names_an_axis, positions
from ppo.io.source import ReadOptions, Source
from ppo.io.spool import Spool, spooled
from ppo.io.variables import check_loadable

if TYPE_CHECKING:
    from ppo.io.parquet import Parquet
    from ppo.io.text import Text

_ROWS_LOOKED_AT = 4096
_MOST_LABELS = 3
_FEWEST_STACKED, _MOST_STACKED_SAMPLES = 32, 4096


def along_its_axis(table: "Text | Parquet", options: ReadOptions) -> Source:
    """The table itself if time runs down its columns, and else its rows."""
    info, path = table.info, table.info.path
    if options.axis not in (None, 0, 1, -1, -2):
        raise PpoError(f"{path} is a table, so --axis must be 0 (a signal in each column) or 1 (in each row)")
    if options.axis is not None:
        return _Rows(table, options, "--axis says so") if options.axis % 2 else table
    if names_an_axis(info.channels):
        if table.roles.ordered:
            raise PpoError(
                f"{path} has an axis both in a column and in its header: pass --axis 1 if each row is a signal, "
                "or --axis 0 if each column is"
            )
        return _Rows(table, options, "its header is an axis")
    states_a_rate = info.rate_hz and not options.rate_hz
    if table.roles.ordered or states_a_rate or options.columns or len(info.channels) < FEWEST_SAMPLES:
        return table
    matrix = Matrix.of(path, "the table", next(table.blocks(_ROWS_LOOKED_AT)).T)
    return _Rows(table, options, "the samples show it") if matrix.time_axis else table


def without_labels(array: Source) -> Source:
    """A stack of short signals often has a class or a target value at one end of each row."""
    info = array.info
    if len(info.channels) < _FEWEST_STACKED or not 2 * FEWEST_SAMPLES <= info.samples <= _MOST_STACKED_SAMPLES:
        return array
    samples = _sample_columns(_spread(array.read()), ())
    return array if len(samples) == info.samples else _Rows(array, None, "")


class _Rows(Source):
    rows_are_signals = True

    def __init__(self, stored: Source, options: ReadOptions | None, reason: str) -> None:
        """`options` are those of a table, whose channels are its columns. An array's are its rows already."""
        info, self._stored, self.dtype, self._is_table = stored.info, stored, stored.dtype, options is not None
        check_loadable(info.path, 8 * info.samples * len(info.channels))
        self.fills, stored.fills = Fills(stored.fills.declared, guess=True), Fills()  # They are sought along the rows.
        self._cells = stored.read().T if self._is_table else stored.read()
        self._samples = _sample_columns(_spread(self._cells), info.channels if self._is_table else ())
        if options:
            names = tuple(f"row {number}" for number in range(1, info.samples + 1))
            notes = (*info.notes, f"each row is a signal, since {reason} (--axis overrides)")
            info = replace(info, rate_hz=options.rate_hz, channels=names, units=("",) * len(names), notes=notes)
        labels = [str(place + 1) for place in sorted(set(range(self._cells.shape[1])) - set(self._samples))]
        kept = (f"in each row, these values are no samples and are kept: number {listed(labels)}",) * bool(labels)
        self.info = replace(info, samples=len(self._samples), breaks=(), notes=(*info.notes, *kept))

    def _chunks(self) -> Iterator[np.ndarray]:
        yield self._cells[:, self._samples]

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        cells = self._cells.astype(new.dtype)
        cells[:, self._samples] = new.take(0, new.samples)
        blocks = self._stored.completed([cells.T if self._is_table else cells])
        with spooled(path, blocks, self.dtype, self._stored) as whole:
            return self._stored.rewrite(path, whole)


def _spread(rows: np.ndarray) -> np.ndarray:
    """Rows are often sorted by class."""
    return rows[:: -(-len(rows) // _ROWS_LOOKED_AT)]


def _sample_columns(rows: np.ndarray, names: Sequence[str]) -> list[int]:
    """Without labels: columns that the header gives no place, or that stand apart at either end.

    One stands apart if it alone holds whole numbers, or is far less like its neighbour than any sample is.
    """
    if len(placed := positions(names)) not in (0, len(names)) or names_an_axis(names):
        return list(placed)
    rows, width = np.nan_to_num(rows.astype(np.float64)), rows.shape[1]
    whole, varies = ~(rows % 1).any(0), np.ptp(rows, axis=0) > 0
    is_label = whole & varies & (whole.mean() < 0.5)
    steps = np.median(np.abs(np.diff(rows)), axis=0)
    usual = steps[_MOST_LABELS:-_MOST_LABELS].max(initial=0)
    apart = (steps > 6 * usual) & (usual > 0)
    first = max((at + 1 for at in range(min(_MOST_LABELS, width // 4)) if is_label[at] or apart[at]), default=0)
    last = max((at + 1 for at in range(min(_MOST_LABELS, width // 4)) if is_label[~at] or apart[~at]), default=0)
    return list(range(first, width - last))
