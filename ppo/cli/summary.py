"""Print what an evaluation found. The end of `train`, `sweep` and `demo`."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ppo.errors import printable
from ppo.evaluation.comparison import evaluate_run
from ppo.evaluation.results import Comparison
from ppo.evaluation.verdict import margins, over_seeds, shown, verdict
from ppo.runs.folder import RunFolder

COLUMNS = {
    "val_mse": ("val. MSE", ".4g"),
    "eval_mse": ("eval. MSE", ".4g"),
    "eval_nmse": ("NMSE", ".3g"),
    "snr_gain_db": ("gain dB", "z.1f"),
    "si_sdr_db": ("SI-SDR dB", "z.1f"),
    "val_snr_db": ("val. SNR dB", "z.2f"),
    "output_snr_db": ("mean SNR dB", "z.2f"),
    "worst_snr_db": ("worst dB", "z.1f"),
}
SHOWN = {
    "snr": ("val_snr_db", "output_snr_db", "worst_snr_db", "snr_gain_db", "si_sdr_db"),
    "mse": ("val_mse", "eval_mse", "eval_nmse", "snr_gain_db", "si_sdr_db"),
}
"""By what the study ranks by."""


def finish(run: RunFolder) -> None:
    """Evaluate a run that this process has just driven, write its report, and print the ranking and the answer."""
    from ppo.evaluation.report import write_report

    # Any code that the study names has already run, in training.
    show(evaluate_run(run, trust_code=True))
    print(f"Results: {run.results}\nTrials:  {run.trial_table}\nReport:  {write_report(run)}")


def show(comparisons: Iterable[Comparison]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    for comparison in comparisons:
        results = comparison.results
        ranked = results[0].val_mse is not None
        names = SHOWN[comparison.score if comparison.has_clean else "mse"]
        columns = {name: COLUMNS[name] for name in names if getattr(results[0], name) is not None}
        if "val_mse" in columns and results[0].val_snr_db is not None:
            columns = {"val_snr_db": ("val. score", "z.2f")} | columns
        repeated = any(result.seeds > 1 for result in results)
        room = console.width - max(len(result.model) for result in results) - 18 * repeated
        while len(columns) > 2 and sum(max(len(heading), 9) + 3 for heading, _ in columns.values()) > room:
            columns.popitem()  # A model's name must stay whole.
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("model", overflow="fold")
        for heading, _ in columns.values():
            table.add_column(heading, justify="right", no_wrap=True)
        if repeated:
            table.add_column("over seeds", justify="right", no_wrap=True)
        in_db = comparison.has_clean and comparison.score == "snr"
        for result in results:
            cells = [shown(getattr(result, name), form) for name, (_, form) in columns.items()]
            cells += [over_seeds(result, "z.2f" if in_db else ".3g")] * repeated
            table.add_row(
                Text(printable(result.model) + " (diverged later)" * result.diverged),
                *cells,
                style="bold" * (ranked and result is results[0]),
            )
        print(f"\n{printable(comparison.title)}")
        console.print(table)
        if repeated:
            figure = "mean SNR" if in_db else "evaluation MSE"
            print(f"Over seeds: the mean and standard deviation of the {figure}. The rest is of the best seed.")
        if lines := [str(verdict(comparison))] if ranked else margins(comparison):
            print(*map(printable, lines), comparison.intervals, sep="\n")
        if results[0].note:
            print(f"Note on {printable(results[0].model)}: {results[0].note}.")
        if not comparison.has_clean:
            print("Without clean data, each MSE is the true one plus the same constant.")
    print()
