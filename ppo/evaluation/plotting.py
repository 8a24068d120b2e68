"""The look that all figures share. No pyplot: nothing here needs a display or leaves state behind."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ppo.atomic import atomic
from ppo.errors import printable
from ppo.models.registry import MODELS

WIDTH = 9.6
"""Inches: the report's column."""
INK, FAINT, GREY = "#1c2530", "#e4e8ec", "#8793a0"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, GREEN, ORANGE, PINK, RED, SKY = "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#d55e00", "#56b4e9"
FAMILIES = {"default, fast": BLUE, "PPO": GREEN, "DAE": ORANGE, "PO": PINK, "other": SKY, "baseline": GREY}
SERIES = (BLUE, GREEN, ORANGE, PINK, RED, SKY, INK, GREY)

STYLE: dict[str, Any] = {
    "text.parse_math": False,  # A dollar sign in a user's name is a dollar sign.
    "svg.fonttype": "none",
    "svg.hashsalt": "ppo",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "font.size": 9,
    "figure.constrained_layout.h_pad": 0.09,
    "figure.constrained_layout.w_pad": 0.07,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Spares a search for a place clear of the ticks, at every draw.
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.handlelength": 2.8,  # Room for the dashes beside a marker.
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and save figures inside this, whatever the user's own matplotlib settings."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The browser draws the text with its own fonts, so a glyph that matplotlib lacks is no loss there.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def family(kind: str) -> str:
    """The key in FAMILIES of a model's name."""
    return MODELS[kind].family if kind in MODELS and MODELS[kind].family in FAMILIES else "other"


def by_family(kind: str, label: str) -> tuple[int, str]:
    """A key to sort models by."""
    return list(FAMILIES).index(family(kind)), label


def short(name: str, most: int = 32) -> str:
    """A user's name, cut to leave room for the plot. The tables give it whole.

    >>> short("abcdefghij", 7)
    'abc…hij'
    """
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def panels(titles: Sequence[str], height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A figure of one titled panel for each title, in rows of this height."""
    columns = 2 if len(titles) == 4 else min(3, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(WIDTH, height * rows + 0.4), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[len(titles) :]:
        spare.remove()
    room = 100 // columns - 5  # characters on a line
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(textwrap.fill(short(title, 2 * room), room))
    return figure, grid[: len(titles)]


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Under the panels, where it hides no data."""
    labels = [short(label) for label in entries]
    widths = [len(label) + 8 for label in labels]  # in characters, with the sample and the gap
    columns = len(labels) if sum(widths) <= 120 else 120 // max(widths)
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=columns)


def logarithmic(axes: Axes, which: Literal["x", "y"]) -> None:
    """Call it after plotting. The labels are plain numbers, since mathtext is off."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axes.get_xlim() if which == "x" else axes.get_ylim()
    decades = np.log10(high / low)
    if decades < 0.7:
        axis.set_major_locator(MaxNLocator(4))
    else:
        marks = (1, 2, 5) if decades < 1.7 else (1, 3) if decades < 2.6 else (1,)
        axis.set_major_locator(LogLocator(subs=marks, numticks=5))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def lay_out(figure: Figure) -> None:
    """Fix the panels' places once, and not in a trial drawing for each format."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def save(figure: Figure, pdf: Path) -> bytes:
    """Write the figure as PDF, and return it as SVG."""
    lay_out(figure)
    with atomic(pdf) as partial:
        figure.savefig(partial, metadata={"CreationDate": None})
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()
