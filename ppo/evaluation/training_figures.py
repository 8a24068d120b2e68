"""Figures of the score on validation data: what the choices were made on. Each is None where it has nothing to show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ppo.evaluation.plotting import FAMILIES, GREY, SERIES, by_family, family, legend, logarithmic, panels, short
from ppo.evaluation.results import Comparison, Result
from ppo.runs.folder import RunFolder
from ppo.runs.ranking import Seeds, by_settings, mean_rank, scored
from ppo.runs.records import Epoch, TrialRecord
from ppo.runs.table import shape_of
from ppo.study import Trial

DASHES = ("-", "--", ":", "-.")
Curves = dict[str, dict[str, dict[float, float]]]
"""The validation score by panel, by line and by abscissa."""


def learning_curves(run: RunFolder, comparisons: Sequence[Comparison]) -> Figure | None:
    curves: Curves = defaultdict(dict)
    for comparison in comparisons:
        for result in comparison.results:
            if result.trial and not result.classical and (history := run.trial(result.trial).history()):
                curves[comparison.title][result.model] = {point.epoch: _score(point) for point in history}
    figure, grid = _lines(curves, "epoch", {one.model: one.kind for own in comparisons for one in own.results})
    rivals = {comparison.title: comparison.first(classical=True) for comparison in comparisons}
    for axes, title in zip(grid, curves, strict=True):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        rival = rivals[title]
        scores = [score for curve in curves[title].values() for score in curve.values()]
        # A filter that is all but exact, as any is on clean data, would flatten the curves.
        in_db = comparisons[0].score == "snr"
        if rival and (_score(rival) < max(scores) + 30 if in_db else _score(rival) > min(scores) / 1000):
            axes.axhline(_score(rival), color=GREY, linestyle="--", linewidth=1)
        _finish(axes, comparisons)
    return figure


def against_axes(trials: Sequence[TrialRecord], comparisons: Sequence[Comparison]) -> dict[str, Figure]:
    """For each setting that varies within a model: at each value, the best that the other settings reach."""
    titles = {comparison.condition.key: comparison.title for comparison in comparisons}
    found: dict[str, dict[str, dict[str, dict[Any, Seeds]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(dict))
    )
    kinds = {}
    for seeds in sorted(filter(None, map(scored, by_settings(trials))), key=mean_rank):
        for name, line, value in _places(trial := seeds[0].trial):
            found[name][titles[trial.condition.key]][line].setdefault(value, seeds)
            kinds[line] = trial.model.name
    figures = {}
    for name, by_panel in found.items():
        varying = {title: _varying(by_panel.get(title, {})) for title in titles.values()}
        if any(varying.values()):
            figures[name] = _against(name, {key: own for key, own in varying.items() if own}, kinds, comparisons)
    return figures


def _places(trial: Trial) -> Iterator[tuple[str, str, Any]]:
    """Each setting with the line that it lies on, and its value. The paper's sizes make one line, along the depth."""
    model = trial.model
    if depth := model.entry.preset.get("depth"):
        yield "depth", model.label.replace(model.name, model.entry.architecture, 1), depth
    yield from ((name, trial.family, value) for name, value in shape_of(trial).items())
    for name in ("learning_rate", "batch_size", "l2"):
        if (value := getattr(trial, name)) is not None:
            yield name, model.label, value


def _varying(lines: dict[str, dict[Any, Seeds]]) -> dict[str, dict[Any, Seeds]]:
    return {line: points for line, points in lines.items() if len(points) > 1}


def _against(
    name: str,
    by_panel: dict[str, dict[str, dict[Any, Seeds]]],
    kinds: dict[str, str],
    comparisons: Sequence[Comparison],
) -> Figure:
    values = {value for lines in by_panel.values() for points in lines.values() for value in points}
    numbers = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    ticks = sorted(values) if numbers else sorted(values, key=str)
    # Few values get even steps, which also has room for an L2 of zero.
    even = not numbers or (name != "learning_rate" and len(ticks) <= 8)
    place = {value: index if even else value for index, value in enumerate(ticks)}
    curves: Curves = {
        title: {
            line: {place[value]: fmean(one.score for one in seeds) for value, seeds in points.items()}
            for line, points in lines.items()
        }
        for title, lines in by_panel.items()
    }
    figure, grid = _lines(curves, name.replace("_", " ") + " (ms)" * (name == "latency"), kinds)
    assert figure
    for axes, lines in zip(grid, by_panel.values(), strict=True):
        for drawn, points in zip(list(axes.lines), lines.values(), strict=True):
            dots = [(place[value], one.score) for value, seeds in points.items() if len(seeds) > 1 for one in seeds]
            if dots:
                axes.plot(*zip(*dots, strict=True), "_", color=drawn.get_color(), markersize=7)
        if even:
            axes.set_xticks(range(len(ticks)), [short(f"{tick:g}" if numbers else str(tick), 14) for tick in ticks])
        elif ticks[0] > 0:
            logarithmic(axes, "x")
        _finish(axes, comparisons)
    return figure


def _score(scored: Epoch | Result) -> float:
    """What the study ranks by."""
    return (scored.val_mse or 0.0) if scored.val_snr_db is None else scored.val_snr_db


def _finish(axes: Axes, comparisons: Sequence[Comparison]) -> None:
    if comparisons[0].score == "snr":
        axes.set_ylabel("validation SNR (dB)" if comparisons[0].has_clean else "validation score")
    else:
        axes.set_ylabel("validation MSE")
        logarithmic(axes, "y")


def _looks(kinds: dict[str, str]) -> dict[str, tuple[str, str]]:
    """A colour and dashes for each line: its family's colour, as in the other figures, while the dashes suffice."""
    colours = [FAMILIES[family(kind)] for kind in kinds.values()]
    if max(map(colours.count, colours)) > len(DASHES):
        colours = [SERIES[number % len(SERIES)] for number in range(len(kinds))]
    dashes = [DASHES[colours[:number].count(colour) % len(DASHES)] for number, colour in enumerate(colours)]
    return dict(zip(kinds, zip(colours, dashes, strict=True), strict=True))


def _lines(curves: Curves, abscissa: str, kinds: dict[str, str]) -> tuple[Figure | None, list[Axes]]:
    if not curves:
        return None, []
    figure, grid = panels(list(curves), 2.6)
    names = sorted({name for lines in curves.values() for name in lines}, key=lambda name: by_family(kinds[name], name))
    looks, drawn = _looks({name: kinds[name] for name in names}), {}
    for axes, lines in zip(grid, curves.values(), strict=True):
        for name, points in lines.items():
            colour, dashes = looks[name]
            (drawn[name],) = axes.plot(
                *zip(*sorted(points.items()), strict=True),
                color=colour,
                linestyle=dashes,
                markersize=3,
                marker="o" if len(points) <= 12 else "",
            )
        axes.set_xlabel(abscissa)
    legend(figure, {name: drawn[name] for name in names})
    return figure, grid
