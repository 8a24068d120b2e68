import sys
import time
from contextlib import closing
from typing import TYPE_CHECKING

import typer

from ppo.cli.options import DataPath, DryRun, RunPath, StudyName
from ppo.cli.status import trial_table
from ppo.errors import printable

if TYPE_CHECKING:
    from ppo.runs.folder import RunFolder


def sweep(study: StudyName, data: DataPath, out: RunPath, dry_run: DryRun = False) -> None:
    """Train a study's trials with Ray Tune, then evaluate them and write the report. Run it again to resume,
    or with more in the study to grow the run.
    """
    from ppo.study import load_study
    from ppo.sweep.driver import run_sweep
    from ppo.sweep.pausing import Paused

    settings = load_study(study)
    if dry_run:
        from ppo.runs.folder import RunFolder
        from ppo.sweep.estimate import describe, this_machine

        print(describe(settings, data, RunFolder(out), [this_machine()]))
        return
    progress = _Progress()

    def finish(run: "RunFolder") -> None:
        from ppo.cli import summary

        progress.show(run)
        progress.close()
        summary.finish(run)

    print(f"Sweeping {settings.name} into {out}. Ctrl-C pauses; the same command resumes.", flush=True)
    try:
        with closing(progress):
            run_sweep(settings, data, out, watch=progress, finish=finish)
    except Paused as paused:
        print("Paused. The same command resumes.", file=sys.stderr)
        raise typer.Exit(128 + paused.cause) from None


class _Progress:
    """A live table on a terminal. Elsewhere, as in a job's log, a line for each change and one a minute."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self.table = Live(console=Console(), auto_refresh=False, transient=True)
        self.states: dict[str, str] = {}
        self.said: set[str] = set()
        self.next_look = self.next_summary = 0.0

    def __call__(self, run: "RunFolder") -> None:
        if (start := time.monotonic()) >= self.next_look:
            self.show(run)
            # Thousands of records on a network disk are slow to read.
            self.next_look = start + max(0.5, 50 * (time.monotonic() - start))

    def show(self, run: "RunFolder") -> None:
        from rich.text import Text

        from ppo.runs.status import duration, seconds_left, tally

        for news in _news(run):
            if news not in self.said:
                self.said.add(news)
                print(printable(news), flush=True)
        trials, first_look = run.trials(), not self.states
        for record in trials:
            name = record.trial.id
            if self.states.setdefault(name, record.state if first_look else "queued") != record.state:
                self.states[name] = record.state
                if record.state != "running":
                    score = "" if record.val_mse is None else f", validation {record.validation}"
                    print(
                        f"{name}: {record.state}" + f" at epoch {record.epoch}" * bool(record.epoch) + score, flush=True
                    )
        left = seconds_left(trials)
        summary = f"Trials: {tally(trials)}" + ("" if left is None else f"; about {duration(left)} left")
        if sys.stdout.isatty():
            running = trial_table([record for record in trials if record.state == "running"], 12)
            self.table.start()
            self.table.update(Text("\n".join([summary, *running]), no_wrap=True), refresh=True)
        elif time.monotonic() >= self.next_summary:
            self.next_summary = time.monotonic() + 60
            print(summary, flush=True)

    def close(self) -> None:
        self.table.stop()


def _news(run: "RunFolder") -> list[str]:
    from ppo.runs.live import Live, Slots, fetch

    live, news = Live(run), list(run.record.data.notes)
    if slots := fetch(live.slots, Slots):
        news.append(f"Running {slots}.")
    news += live.told()
    if live.pause.exists():
        news.append("Pausing: each trial saves after its epoch." + " Ctrl-C again stops at once." * sys.stdout.isatty())
    return news
