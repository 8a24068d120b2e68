"""Figures of the error on validation data: what the choices were made on. Each is None where it has nothing to show."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ppo.evaluation.plotting import FAMILIES, GREY, SERIES, by_family, family, legend, logarithmic, panels
from ppo.evaluation.results import Comparison
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord

DASHES = ("-", "--", ":", "-.")
Curves = dict[str, dict[str, dict[float, float]]]
"""Validation MSE by panel, by line and by abscissa."""


def learning_curves(run: RunFolder, comparisons: Sequence[Comparison]) -> Figure | None:
    curves: Curves = defaultdict(dict)
    for comparison in comparisons:
        for result in comparison.results:
            if result.trial and not result.classical and (history := run.trial(result.trial).history()):
                curves[comparison.title][result.model] = {point.epoch: point.val_mse for point in history}
    figure, grid = _lines(curves, "epoch", {model.label: model.name for model in run.study.contenders})
    rivals = {comparison.title: comparison.first(classical=True) for comparison in comparisons}
    for axes, title in zip(grid, curves, strict=True):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        rival = rivals[title]
        least = min(min(curve.values()) for curve in curves[title].values())
        # A filter that is all but exact, as any is on clean data, would flatten the curves.
        if rival and rival.val_mse and rival.val_mse > least / 1000:
            axes.axhline(rival.val_mse, color=GREY, linestyle="--", linewidth=1)
        logarithmic(axes, "y")
    return figure


def against_learning_rate(trials: Sequence[TrialRecord], comparisons: Sequence[Comparison]) -> Figure | None:
    titles = {comparison.condition.key: comparison.title for comparison in comparisons}
    curves: Curves = {title: defaultdict(dict) for title in titles.values()}
    for record in trials:
        trial = record.trial
        if trial.learning_rate and record.val_mse is not None and record.state != "diverged":
            curves[titles[trial.condition.key]][trial.model.label][trial.learning_rate] = record.val_mse
    figure, grid = _lines(_varying(curves), "learning rate", {r.trial.model.label: r.trial.model.name for r in trials})
    for axes in grid:
        logarithmic(axes, "x")
        logarithmic(axes, "y")
    return figure


def against_depth(comparisons: Sequence[Comparison]) -> Figure | None:
    curves: Curves = {comparison.title: defaultdict(dict) for comparison in comparisons}
    kinds = {}
    for comparison in comparisons:
        for result in comparison.results:
            if result.kind[-1].isdigit() and result.val_mse is not None:
                line = result.model.replace(result.kind, result.kind[:-1], 1)
                kinds[line] = result.kind
                curves[comparison.title][line][int(result.kind[-1])] = result.val_mse
    figure, grid = _lines(_varying(curves), "mappings", kinds)
    for axes in grid:
        axes.set_xticks([1, 2, 3])
        logarithmic(axes, "y")
    return figure


def _varying(curves: Curves) -> Curves:
    return {title: lines for title, lines in curves.items() if any(len(points) > 1 for points in lines.values())}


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
        axes.set(xlabel=abscissa, ylabel="validation MSE")
    legend(figure, {name: drawn[name] for name in names})
    return figure, grid
