"""Tables with a signal in each row, such as spectra or heartbeats. They are loaded whole."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ppo.errors import PpoError
from ppo.io.fills import Fills
from ppo.io.matrix import FEWEST_SAMPLES, Matrix
from ppo.io.roles import is_position, names_an_axis
from ppo.io.source import ReadOptions, Source
from ppo.io.spool import Spool, spooled
from ppo.io.variables import check_loadable

if TYPE_CHECKING:
    from ppo.io.parquet import Parquet
    from ppo.io.text import Text

_ROWS_LOOKED_AT = 4096
_MOST_LABELS = 3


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


class _Rows(Source):
    rows_are_signals = True

    def __init__(self, table: Source, options: ReadOptions, reason: str) -> None:
        info, self._table, self.dtype = table.info, table, table.dtype
        check_loadable(info.path, 8 * info.samples * len(info.channels))
        table.fills = Fills()  # They are looked for along the rows.
        self._cells = table.read()
        self._samples = _sample_columns(self._cells, info.channels)
        notes = [*info.notes, f"each row is a signal, since {reason} (--axis overrides)"]
        if labels := len(info.channels) - len(self._samples):
            notes.append(f"columns that are no samples, and are kept as they are: {labels}")
        names = tuple(f"row {number}" for number in range(1, info.samples + 1))
        rows = {"samples": len(self._samples), "channels": names, "units": ("",) * len(names), "breaks": ()}
        self.info = replace(info, rate_hz=options.rate_hz, notes=tuple(notes), **rows)  # type: ignore[arg-type]

    def _chunks(self) -> Iterator[np.ndarray]:
        yield self._cells[self._samples].T

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        cells = self._cells.astype(new.dtype)
        cells[self._samples] = new.take(0, new.samples).T
        with spooled(path, [cells], self.dtype, self._table) as by_column:
            return self._table.rewrite(path, by_column)


def _sample_columns(cells: np.ndarray, names: tuple[str, ...]) -> list[int]:
    """Without labels: columns that the header gives no place, or that alone hold whole numbers, at either end."""
    if len(placed := [index for index, name in enumerate(names) if is_position(name)]) >= FEWEST_SAMPLES:
        return placed
    fractions = np.flatnonzero(np.nansum(cells % 1, axis=1))
    if len(fractions) < len(names) / 2:
        return list(range(len(names)))
    return list(range(min(fractions[0], _MOST_LABELS), max(fractions[-1] + 1, len(names) - _MOST_LABELS)))
