"""Make out a text table from its first rows: separator, decimal mark, title rows, names and units."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

from ppo.errors import PpoError
from ppo.io.cells import MISSING, Cells, number_pattern
from ppo.io.dates import stamp_parts
from ppo.io.roles import HEAD_ROWS, names_an_axis, seconds_in, unit_in
from ppo.io.source import ReadOptions, cut_short
from ppo.io.timing import plainest_rate

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
MAX_COLUMNS = 16_384
_HEAD_BYTES, _LONG_HEAD_BYTES, _FEWEST_HEAD_ROWS = 1 << 19, 1 << 22, 16
_NUMBER = {mark: re.compile(number_pattern(mark)) for mark in ".,"}
_UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckM]?(V|A|g|m|Pa|Hz|N|T|W|bar)(/\S+)?|"
    r"(?i:volts?|amp(ere)?s?|°.|%|deg ?.?|atm|psi|rpm|pp[mb]|db|counts?|[a-zµ]{1,4}/[a-z]{1,4}\W?\d?)"
)
_RATE = r"(?i:sampl\w*[ _]?(?:rate|freq\w*)|\bfs)\W*"
_STATED_RATES = (
    re.compile(_RATE + r"(?!\d+\.\d{3} ?Hz)(?P<value>\d+(?:\.\d+)?) ?(?P<prefix>[kMG]?)Hz"),
    re.compile(_RATE + r"(?P<prefix>[kMG]?)Hz\W*(?!\d\.\d{3}\b)(?P<value>\d+(?:\.\d+)?)(?![\d,.])"),
)
"""With the unit after the number, or before it. 1.000 Hz could be a thousand."""
Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    """The data start at byte `offset`, after `skipped` rows; `rows` are the first of them, as words."""

    separator: str
    newline: str
    decimal: str
    offset: int
    skipped: int
    names: list[str]
    units: list[str]
    rows: Rows
    rate_hz: float | None
    signals: tuple[int, ...] = ()
    """The columns that hold signals, if the instrument's format says."""
    remarks: tuple[str, ...] = ()
    """A row that starts with one of these cells is a header between stretches of data."""
    stated_rows: int = 0
    """Of the first stretch, in a format that also ends every line."""


def is_number(cell: str) -> bool:
    return any(pattern.match(cell) for pattern in _NUMBER.values())


def _is_value(cell: str) -> bool:
    return is_number(cell) or any(stamp_parts(cell))


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not _is_value(cell)


def read_layout(path: Path, content: Path, options: ReadOptions) -> Layout:
    """Of the text in `content`, which is the file `path` or was made from it."""
    with content.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if head.count(b"\n") + head.count(b"\r") < _FEWEST_HEAD_ROWS:  # Its rows are long.
            head += file.read(_LONG_HEAD_BYTES)
        whole = not file.read(1)
    if 10 * head.count(b"\0") > len(head):
        raise PpoError(f"{path} is not UTF-8 text: save it as CSV in UTF-8")
    newline = "\r" if head.count(b"\r") > 4 * head.count(b"\n") else "\n"
    bom = 3 * head.startswith(b"\xef\xbb\xbf")
    head = head[bom:] + newline.encode() * (whole and not head.endswith(newline.encode()))
    if head.startswith(b"LabVIEW Measurement"):
        return _labview(path, head, newline, bom)
    separator = _separator(path, head, newline, options)
    cells = Cells(head, separator, newline)
    if not len(cells) or cells.counts.max() > MAX_COLUMNS:
        raise PpoError(
            f"{path} has over {MAX_COLUMNS:,} columns, or an open quote: give each signal a column of its own"
        )
    rows = [cells.row(i) for i in range(min(len(cells), HEAD_ROWS))]
    dense = _dense_columns(rows)
    start = _first_data_row(rows, dense)
    if start is None and (pair := re.search(rb"([A-Za-z]\w*[:=]) ?-?\d", head[-200:])):
        raise PpoError(f"{path} has labels before its numbers, as in {pair[1].decode()!r}: move them to a header row")
    if start is None:
        raise PpoError(f"{path} holds no rows of plain numbers: save it as a table with a column for each channel")
    above, data = rows[:start], rows[start:]
    names, units = _header([unspaced(row) for row in above] if separator == " " else above, dense, separator)
    if len(names) == len(data[0]) - 1 and data[0][-1] and [row[0] for row in data[:2]] == ["1", "2"]:
        names, units = ["", *names], ["", *units]  # R writes no name over its row numbers.
    width = max(len(names), len(data[0]), Counter(len(row) for row in data if any(row)).most_common(1)[0][0])
    names, units = ([*words, *[""] * width][:width] for words in (names, units))
    decimal = _decimal_mark(path, data, dense, separator, start)
    rate_hz = _stated_rate(above, names, units)
    units = [unit or unit_in(name) for name, unit in zip(names, units, strict=True)]
    layout = Layout(separator, newline, decimal, bom + int(cells.row_starts[start]), start, names, units, data, rate_hz)
    return _openbci(layout, head, dense) if head.startswith(b"%OpenBCI") else layout


def _labview(path: Path, head: bytes, newline: str, bom: int) -> Layout:
    """A header of keys with a value for each channel ends in a row of names. It may come again for each stretch."""
    separator = "," if head[len("LabVIEW Measurement") :].startswith(b",") else "\t"
    cells = Cells(head, separator, newline)
    rows = [cells.row(i) for i in range(min(len(cells), HEAD_ROWS))]
    start = next((i + 1 for i, row in enumerate(rows[:-1]) if row[0] == "X_Value"), None)
    if start is None:
        raise cut_short(path, "no data follows its header")
    keys, names = {row[0]: row for row in rows[:start]}, rows[start - 1]

    def stated(key: str, column: int = 1) -> str:
        return _at(keys.get(key, []), (column,))[0]

    signals = tuple(i for i, name in enumerate(names) if i and name not in ("X_Value", "Comment"))
    decimal, step = stated("Decimal_Separator") or ".", stated("Delta_X").replace(",", ".")
    rate_hz = None
    if is_number(step) and float(step) > 0 and stated("X_Dimension") in ("Time", ""):  # It is rounded as printed.
        rate_hz = plainest_rate(1 / float(step), 0.5 * 10.0 ** int(Decimal(step).as_tuple().exponent) / float(step))
    own_times = names.count("X_Value") > 1  # Each channel's keys then stand above its column of times.
    units = [stated("Y_Unit_Label", i - (own_times and i > 1)) if i in signals else "" for i in range(len(names))]
    if stated("X_Dimension") in ("Time", ""):
        names = ["time (s)" if name == "X_Value" else name for name in names]
        units = ["s" if name == "time (s)" else unit for name, unit in zip(names, units, strict=True)]
    remarks = (*filter(None, keys), "X_Value")
    data = [row for row in rows[start:] if row[0] not in remarks]
    count = int(stated("Samples")) if stated("Samples").isdecimal() else 1
    offset = bom + int(cells.row_starts[start])
    return Layout(separator, newline, decimal, offset, start, names, units, data, rate_hz, signals, remarks, count)


def _openbci(layout: Layout, head: bytes, dense: tuple[int, ...]) -> Layout:
    """After the sample index come the electrodes, in microvolts. Accelerometers, pins and markers follow."""
    signals = tuple(i for i, name in enumerate(layout.names) if name.startswith("EXG"))
    names = layout.names
    if not signals:  # Older files have no names.
        stated = re.search(rb"%Number of channels = (\d+)", head)
        count = int(stated[1]) if stated else next((count for count in (16, 8, 4) if count < len(dense)), 1)
        signals = tuple(range(1, min(count + 1, len(names))))
        names = ["Sample Index", *(f"EXG Channel {i - 1}" if i in signals else "" for i in range(1, len(names)))]
    units = ["uV" if i in signals else unit for i, unit in enumerate(layout.units)]
    return replace(layout, names=names, units=units, signals=signals)


def _separator(path: Path, head: bytes, newline: str, options: ReadOptions) -> str:
    """The one that leaves most digits in cells that are values. A single column gets one that the file lacks."""
    lines = [line for line in head.split(newline.encode())[:HEAD_ROWS] if line.strip()]
    sample = newline.encode().join([*lines[:-1][:: 1 + sum(map(len, lines)) // 8000], *lines[-1:], b""])
    tables, scores = {}, {}
    for separator in SEPARATORS:
        cells = Cells(sample, separator, newline)
        tables[separator] = rows = [cells.row(i)[:200] for i in range(len(cells))]
        # A line such as 123 456 is two columns, not one number with its thousands grouped.
        uncut = [row for row in rows if not (len(row) == 1 and " " in row[0] and is_number(row[0]))]
        digits = sum(sum(map(str.isdigit, cell)) for row in uncut for cell in row if _is_value(cell))
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        # Spaces also cut numbers out of remarks, so they must win clearly.
        scores[separator] = (digits * (0.75 if separator == " " else 1), splits)
    best = max(scores, key=lambda separator: scores[separator])
    whole_lines = max((digits for digits, splits in scores.values() if not splits), default=-1)
    if best in ", " and scores[best][1] and whole_lines >= scores[best][0]:
        # The lines also read as one value each: 1,5 or 2024-05-02 15:56.
        return best if _two_columns(path, tables[best], best, options) else ";"
    return best


def _two_columns(path: Path, rows: Rows, separator: str, options: ReadOptions) -> bool:
    pairs = [row for row in rows if len(row) == 2 and all(map(is_number, row))]
    titles = [row for row in rows if any(map(is_text, row)) and rows.index(row) < len(rows) - len(pairs)]
    if separator == " " or not pairs:
        return True
    if titles:
        return len(titles[-1]) > 1
    if any(re.match(r"0\d", right) or left == "-0" for left, right in pairs) or any(len(row) == 1 for row in rows):
        return False
    # One decimal fraction in ten starts with a zero.
    rising = all(a[0].isdigit() and b[0].isdigit() and int(a[0]) < int(b[0]) for a, b in pairwise(pairs))
    if rising or options.columns or sum(len(right) > 1 for _, right in pairs) > 50:
        return True
    raise PpoError(
        f"{path}: {','.join(pairs[0])!r} could be two columns or one number with a decimal comma; "
        "give --columns 1,2 for two, or add a header line"
    )


def _dense_columns(rows: Rows) -> tuple[int, ...]:
    """The columns that hold values in a typical row of data. Rows of settings have fewer."""
    shapes = Counter(tuple(i for i, cell in enumerate(row) if _is_value(cell)) for row in rows)
    return max(shapes, key=lambda shape: shapes[shape] * len(shape) ** 2)


def _at(row: list[str], columns: tuple[int, ...]) -> list[str]:
    return [row[i] if i < len(row) else "" for i in columns]


def _first_data_row(rows: Rows, dense: tuple[int, ...]) -> int | None:
    headed = False  # Whether the last row that was not blank could be a header.
    for i, row in enumerate(rows if dense else []):
        cells, after = _at(row, dense), rows[i + 1 : i + 6]
        values, texts = sum(map(_is_value, cells)), sum(map(is_text, cells))
        if _is_an_axis(row, after):
            headed = True
        elif texts or row[0].startswith(("#", "%")):
            # A first row with a spoilt cell must be reported, not taken for the header.
            last_text = not any(is_text(cell) for later in after[:1] for cell in _at(later, dense))
            if last_text and _spoilt(cells, headed):
                return i
            headed = texts >= max(1, len(dense) - (not row[0]))
        elif values and (len(row) > dense[-1] or 2 * values > len(dense)):
            header_follows = len(dense) > 1 and any(all(map(_is_word, _at(later, dense))) for later in after)
            if headed or not (header_follows or _numbered_header(row, after)):
                return i
        elif headed and len(row) > dense[-1] and "".join(row).strip("-"):
            return i  # It starts with a gap.
    return None


def _is_word(cell: str) -> bool:
    return is_text(cell) and not re.match(r"[-+(]?\d|#[A-Z/0]+[!?]$", cell)


def _spoilt(cells: list[str], headed: bool) -> bool:
    """Whether a row with text in it is data all the same."""
    words = sum(map(_is_word, cells))
    if not headed:
        return not words and any(map(_is_value, cells))
    # Channels may be named by whole numbers.
    unlike_names = [cell for i, cell in enumerate(cells) if cell and not (i and re.fullmatch("[0-9]+", cell))]
    return words <= 1 and len(unlike_names) > words


def _is_an_axis(row: list[str], after: Rows) -> bool:
    """Whether the row gives the place of each column, such as its wavelength, above a signal in each row."""
    return bool(after) and names_an_axis(row[1:]) and not names_an_axis(after[0][1:])


def _numbered_header(row: list[str], after: Rows) -> bool:
    """pandas names unnamed columns 0, 1, 2."""
    named = row[1:] if not row[0] else row
    fractions = after and all(not cell.lstrip("-").isdigit() for later in after for cell in later[-len(named) :])
    return named == [str(i) for i in range(len(named))] and bool(not row[0] or (fractions and len(row) > 1))


def unspaced(row: list[str]) -> list[str]:
    """Put back together a header that spaces have cut up: # Time (s)."""
    return re.findall(r"[^\t]+", re.sub(r"\t([(\[])", r" \1", "\t".join(row).lstrip("#%"))) or [""]


def _header(above: Rows, dense: tuple[int, ...], separator: str) -> tuple[list[str], list[str]]:
    """Names and units, from the rows right above the data that fill its columns."""
    labelled = {row[0].lower(): row for row in above}
    if "name" in labelled and any(label.startswith("sampletime[") for label in labelled):
        return _labelled_header(labelled)
    block: Rows = []
    for row in reversed(above):
        cells = [cell for cell in _at(row, dense) if "=" not in cell]
        filled = sum(map(bool, cells))
        fills = 2 * filled > len(dense) or (filled and not row[0] and filled >= len(dense) - 1)
        if not "".join(row).strip("-=_+# "):
            continue
        if (fills or (not block and _are_units(row, dense))) and (separator != " " or len(row) <= dense[-1] + 3):
            block.insert(0, [row[0].lstrip("#% ") or row[0], *row[1:]])
        elif block or row[0][:1] not in ("#", ""):
            break
    if not block:
        return [], []
    if len(block) > 1 and _are_units(block[-1], dense):
        return block[-2], [cell.strip("()[] ") for cell in block[-1]]
    return block[-1], []


def _are_units(row: list[str], dense: tuple[int, ...]) -> bool:
    cells = [cell for cell in _at(row, dense) if cell.strip("-")]
    known = sum(bool(_UNIT.fullmatch(cell) or seconds_in(cell)) for cell in cells)
    if (
        not cells
        or {"t", "time", "value"} & {cell.lower() for cell in (cells[0], cells[-1])}
        or (len(dense) == 1 and cells[0].isalpha() and len(cells[0]) > 2)
    ):
        return False  # Names, as in "time,volts".
    return 2 * known >= len(cells) or bool(seconds_in(cells[0]))


def _labelled_header(labelled: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """TwinCAT's: a row for each property, whose label stands in each time column."""
    names = list(labelled["name"])
    units = [re.sub(r" ?\(.*\)$", "", unit) for unit in [*labelled.get("unit", []), *[""] * len(names)]]
    for row in labelled.values():
        for i, cell in enumerate(row[: len(names)]):
            if cell.lower().startswith("sampletime"):
                names[i], units[i] = "time", unit_in(cell)
    return names, units


def _stated_rate(above: Rows, names: list[str], units: list[str]) -> float | None:
    """Rigol's `Increment` column, or a title row such as `Sampling rate: 250 Hz`."""
    for name, below in zip(names, units, strict=True):
        if name.lower() == "increment" and is_number(below) and float(below.replace(",", ".")) > 0:
            return float(f"{1 / float(below.replace(',', '.')):.12g}")
    text = "\n".join(" ".join(row) for row in above)
    match = next(filter(None, (pattern.search(text) for pattern in _STATED_RATES)), None)
    return float(f"{match['value']}e{3 * ' kMG'.index(match['prefix'] or ' ')}") if match else None


def _decimal_mark(path: Path, data: Rows, dense: tuple[int, ...], separator: str, start: int) -> str:
    cells = [cell for row in data for cell in _at(row, dense) if is_number(cell)]
    votes = {mark: sum(not _NUMBER[other].match(cell) for cell in cells) for mark, other in (".,", ",.")}
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])
    # Only whole numbers and the likes of 1.234 are left. The separator tells which mark is at home in this file.
    usual = "," if separator == ";" else "."
    marked = [cell for cell in cells if ("." if usual == "," else ",") in cell]
    if not marked:
        return usual
    if any(usual in cell for cell in cells):
        return usual
    for column in dense:
        own = [cell for row in data for cell in _at(row, (column,)) if is_number(cell)]
        if 0 < sum(not cell.lstrip("+-").isdigit() for cell in own) < len(own):
            line = start + next(i for i, row in enumerate(data, 1) if marked[0] in row)
            raise PpoError(
                f"{path}, line {line}: the mark in {marked[0]!r} could stand for decimals or for thousands; "
                "save the table without thousands separators, or with four decimals"
            )
    return "." if usual == "," else ","
