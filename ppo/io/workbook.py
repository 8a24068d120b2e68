"""Workbooks, through calamine. Each sheet is read as the text table that it would be saved as.

In the output only the changed cells are edited, within the sheet's XML, so that formats, charts and macros stay.
"""

import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.fills import Fills
from ppo.io.formats import BY_SUFFIX
from ppo.io.matrix import FEWEST_SAMPLES
from ppo.io.roles import titled
from ppo.io.rows import along_its_axis
from ppo.io.source import Part, ReadOptions, SignalInfo, Source, listed
from ppo.io.spool import Spool
from ppo.io.text import Text
from ppo.io.variables import check_loadable

MAX_ROWS, MAX_COLUMNS = 2**20, 2**14
_CELL = re.compile(rb'<(\w+:|)c\b([^>]*?\br="([A-Z]+\d+)"[^>]*?)(?<!/)>(.*?)</\1c>', re.DOTALL)
_PLAIN = str.maketrans('\t\r\n"', "    ")


class _Workbook:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, Path(tempfile.mkdtemp(prefix="ppo-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_loadable(path, sum(member.file_size for member in archive.infolist()))
        self.texts: dict[str, Path] = {}
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for number, name in enumerate(book.sheet_names):
                if rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False):
                    self.texts[name] = self.folder / f"{number}.tsv"
                    self.texts[name].write_text("".join(map(_line, rows)), encoding="utf-8", newline="")

    def write(self, path: Path, changes: Sequence[tuple["_Sheet", Spool]]) -> list[str]:
        if path.suffix.lower() != self.path.suffix.lower() or BY_SUFFIX[path.suffix.lower()].name != "Excel":
            raise PpoError(f"{path}: save {self.path.name} as .xlsx to keep its other contents, or write .csv")
        notes, formulas = list[str](), 0
        with atomic(path) as partial, zipfile.ZipFile(self.path) as old, zipfile.ZipFile(partial, "w") as archive:
            members = _sheet_members(old)
            edits = {members[sheet.name]: sheet.changed_cells(new, notes) for sheet, new in changes}
            for member in old.infolist():
                content = old.read(member)
                if cells := edits.get(member.filename):
                    wanted = len(cells)
                    content, kept = _edited(content, cells)
                    if cells or kept == wanted:
                        raise PpoError(f"{self.path}: its signals are formulas, or cannot be edited; write .csv")
                    formulas += kept
                elif member.filename == "xl/workbook.xml" and b"fullCalcOnLoad" not in content and any(edits.values()):
                    content = content.replace(b"<calcPr", b'<calcPr fullCalcOnLoad="1"')
                archive.writestr(member, content, compresslevel=3)
        return notes + [f"cells with formulas keep them, and follow when Excel opens it: {formulas:,}"] * bool(formulas)


class _Sheet(Part):
    whole: _Workbook

    def __init__(self, book: _Workbook, name: str, options: ReadOptions) -> None:
        self.whole, self.name = book, name
        self._table: Source = along_its_axis(text := Text(book.path, options, book.texts[name]), options)
        self.is_ordered = text.roles.ordered or self._table.rows_are_signals
        self._table.fills = Fills()  # This source looks for them.
        self.dtype, self.rows_are_signals, info = self._table.dtype, self._table.rows_are_signals, self._table.info
        notes = (
            f"sheet {name!r}",
            *(re.sub(r"^.*decimal \w+, data from line", "data from row", n) for n in info.notes),
        )
        self.info = replace(info, format=BY_SUFFIX[book.path.suffix.lower()].name, notes=notes)

    def _chunks(self) -> Iterator[np.ndarray]:
        return self._table.blocks()

    def changed_cells(self, new: Spool, notes: list[str]) -> dict[bytes, bytes]:
        """By references such as B7."""
        from xlsxwriter.utility import xl_col_to_name

        notes += self._table.rewrite(edited := self.whole.folder / "edited.tsv", new)
        cells = {}
        with self.whole.texts[self.name].open("rb") as before, edited.open("rb") as after:
            for row, lines in enumerate(zip(before, after, strict=True), 1):
                for column, (old, now) in enumerate(zip(*(line[:-1].split(b"\t") for line in lines), strict=True)):
                    if old != now:
                        cells[f"{xl_col_to_name(column)}{row}".encode()] = now.replace(b",", b".")
        return cells


def open_file(path: Path, options: ReadOptions) -> list[Part]:
    book, sheets, refusals = _Workbook(path), [], []
    for name, text in book.texts.items():
        try:
            sheets.append(_Sheet(book, name, options))
        except PpoError as refusal:
            refusals.append((text.stat().st_size, str(refusal).replace(str(path), f"{path}, sheet {name!r}", 1)))
    largest = max((book.texts[sheet.name].stat().st_size for sheet in sheets), default=0)
    if not sheets or (refusals and not options.columns and max(refusals)[0] > largest):
        raise PpoError(max(refusals)[1].replace(", line ", ", row ") if refusals else f"{path} holds no cells")
    # A far shorter sheet holds settings or results.
    longest = max(sheet.info.samples for sheet in sheets)
    sheets = [one for one in sheets if one.info.samples >= min(max(longest / 20, 4 * FEWEST_SAMPLES), longest)]
    if any(sheet.is_ordered for sheet in sheets):  # Beside recordings, a sheet with no time lists people or the like.
        sheets = [sheet for sheet in sheets if sheet.is_ordered]
    if kept := [name for name in book.texts if all(sheet.name != name for sheet in sheets)]:
        sheets[0].info = replace(sheets[0].info, notes=(*sheets[0].info.notes, f"other sheets stay: {listed(kept)}"))
    return list(sheets)


def _line(row: Sequence[object]) -> str:
    return "\t".join([repr(cell) if type(cell) is float else str(cell).translate(_PLAIN) for cell in row]) + "\n"


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    links = {
        link.get("Id"): link.get("Target", "") for link in ElementTree.XML(archive.read("xl/_rels/workbook.xml.rels"))
    }
    members = {}
    for sheet in ElementTree.XML(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = next(links[value] for key, value in sheet.items() if key.endswith("}id"))
        members[sheet.get("name", "")] = target[1:] if target.startswith("/") else f"xl/{target}"
    return members


def _edited(sheet: bytes, cells: dict[bytes, bytes]) -> tuple[bytes, int]:
    """The cells that are found are taken out of `cells`. Also returns how many were formulas, which stay."""
    formulas = 0

    def edit(cell: re.Match[bytes]) -> bytes:
        nonlocal formulas
        prefix, attributes, reference, inner = cell.groups()
        if (value := cells.pop(reference, None)) is None:
            return cell[0]
        if b"<%sf" % prefix in inner:
            formulas += 1
            return cell[0]
        content = b"<%sv>%s</%sv>" % (prefix, value, prefix) if value not in (b"", b"nan") else b""
        return b"<%sc%s>%s</%sc>" % (prefix, re.sub(rb' t="\w+"', b"", attributes), content, prefix)

    return _CELL.sub(edit, sheet), formulas


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    import xlsxwriter

    if path.suffix.lower() != ".xlsx":
        raise PpoError(f"{path}: of new workbooks only .xlsx is written")
    if new.samples >= MAX_ROWS or new.channels >= MAX_COLUMNS:
        raise PpoError(f"{path}: a sheet ends at {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; write .csv or .h5")
    with atomic(path) as partial, xlsxwriter.Workbook(partial, {"constant_memory": True}) as book:
        sheet, row = book.add_worksheet(), 0
        for column, name in enumerate(["time (s)"] * bool(info.rate_hz) + titled(info)):
            sheet.write_string(0, column, name)
        for frame in (frame for block in new.blocks() for frame in block.T.tolist()):
            values = [row / info.rate_hz, *frame] if info.rate_hz else frame
            sheet.write_row(row := row + 1, 0, [value if np.isfinite(value) else None for value in values])
    return []
