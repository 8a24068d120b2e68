"""Print what an evaluation found. The end of `train`, `sweep` and `demo`."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppo.evaluation.comparison import evaluate_run
from ppo.evaluation.results import Comparison
from ppo.evaluation.verdict import printable, shown, verdict
from ppo.runs.folder import RunFolder

COLUMNS = {
    "val_mse": ("val. MSE", ".4g"),
    "eval_mse": ("eval. MSE", ".4g"),
    "eval_nmse": ("NMSE", ".3g"),
    "snr_gain_db": ("SNR gain dB", "z.1f"),
    "si_sdr_db": ("SI-SDR dB", "z.1f"),
}


def finish(run: RunFolder) -> None:
    """Evaluate a run that this process has just driven, write its report, and print the ranking and the answer."""
    from ppo.evaluation.report import write_report

    # Any code that the study names has already run, in training.
    show(evaluate_run(run, trust_code=True))
    print(f"Results: {run.results}\nReport:  {write_report(run)}")


def show(comparisons: Iterable[Comparison]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    for comparison in comparisons:
        results = comparison.results
        ranked = results[0].val_mse is not None
        columns = {name: column for name, column in COLUMNS.items() if getattr(results[0], name) is not None}
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        table.add_column("model", overflow="fold")
        for heading, _ in columns.values():
            table.add_column(heading, justify="right", no_wrap=True)
        for result in results:
            cells = (shown(getattr(result, name), form) for name, (_, form) in columns.items())
            table.add_row(Text(printable(result.model)), *cells, style="bold" * (ranked and result is results[0]))
        print(f"\nNoise: {printable(comparison.title)}")
        console.print(table)
        if ranked:
            print(f"{printable(str(verdict(comparison)))}\n{comparison.intervals}")
        if not comparison.has_clean:
            print("Without clean data, each MSE is the true one plus the same constant.")
    print()
