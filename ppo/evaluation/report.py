"""RUN/report.html: one file that works offline, with its figures also in RUN/figures/ as PDF."""

import base64
from collections import Counter
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ppo.atomic import write_text
from ppo.errors import printable
from ppo.evaluation import error_figures, training_figures
from ppo.evaluation.comparison import evaluate_run
from ppo.evaluation.example_views import before_and_after, clips
from ppo.evaluation.plotting import FAMILIES, family, save, styled
from ppo.evaluation.recordings import MOST_ROWS, spread
from ppo.evaluation.results import NOT_AVAILABLE, Example
from ppo.evaluation.verdict import interval, over_seeds, shown, verdict
from ppo.runs.folder import RunFolder
from ppo.study.fields import slug

_FILE_NAMES = {"learning_rate": "learning-rates", "depth": "depth"}


def write_report(run: RunFolder, *, trust_code: bool = False) -> Path:
    """Evaluates the run first if its chosen trials have changed since the last time."""
    comparisons = evaluate_run(run, trust_code=trust_code)
    # The paper's layout: a row of noises for each scaling.
    comparisons.sort(key=lambda comparison: run.study.scalings.index(comparison.condition.scaling))
    trials, rate_hz = run.trials(), run.record.data.rate_hz

    def picture(name: str, figure: Figure | None) -> str | None:
        return _data_url("image/svg+xml", save(figure, run.path / "figures" / f"{name}.pdf")) if figure else None

    def sounds(example: Example | None) -> dict[str, str]:
        return {name: _data_url("audio/wav", wav) for name, wav in clips(example, rate_hz).items()} if example else {}

    with styled():
        figures = {
            "spread": picture("recordings", error_figures.over_recordings(comparisons)),
            "normalised": picture("normalised-errors", error_figures.normalised(comparisons)),
            "absolute": picture("absolute-errors", error_figures.absolute(comparisons)),
            "cost": picture("cost", error_figures.against_cost(comparisons)),
            "curves": picture("learning-curves", training_figures.learning_curves(run, comparisons)),
        }
        axes = {
            name.replace("_", " "): picture(_FILE_NAMES.get(name) or f"axis-{slug(name)}", figure)
            for name, figure in training_figures.against_axes(trials, comparisons).items()
        }
        examples = [
            (
                comparison,
                picture(f"example-{comparison.condition.key}", before_and_after(example, comparison.worst, rate_hz)),
                {"Typical": sounds(example), "Worst": sounds(comparison.worst)},
            )
            for comparison in comparisons
            if (example := comparison.example)
        ]
    templates = Environment(
        loader=PackageLoader("ppo.evaluation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "shown": shown,
        "interval": interval,
        "verdict": verdict,
        "over_seeds": over_seeds,
        "spread": spread,
        "printable": printable,
        "colour": lambda kind: FAMILIES[family(kind)],
    }
    page = templates.get_template("report.html.j2").render(
        name=run.path.name,
        record=run.record,
        comparisons=comparisons,
        figures=figures,
        axes=axes,
        examples=examples,
        trials=trials,
        states=Counter(record.state for record in trials),
        most_rows=MOST_ROWS,
        not_available=NOT_AVAILABLE,
    )
    write_text(run.report, page)
    return run.report


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
