from typing import TYPE_CHECKING

from ppo.cli.options import DataPath, RunPath, StudyName

if TYPE_CHECKING:
    from ppo.runs.records import DataSummary


def prepare(study: StudyName, data: DataPath, output: RunPath) -> None:
    """Make a run's data set: windows, splits, scalers and the frozen noisy sets."""
    from ppo.study import load_study

    settings = load_study(study)

    from ppo.data.prepare import prepare_run
    from ppo.runs.folder import RunFolder
    from ppo.runs.state import driving

    with driving(RunFolder(output), tentative=True):
        run = prepare_run(settings, data, output)
    describe(run.record.data)
    print(f"Data set {run.record.data.hash}: {run.dataset}")


def describe(data: "DataSummary") -> None:
    from ppo.errors import printable

    shares = ", ".join(f"{count:,} {split}" for split, count in data.windows.items())
    rate = f" at {data.rate_hz:g} Hz" if data.rate_hz else ""
    print(f"Windows of {data.window:,} samples{rate}: {shares}.", *map(printable, data.notes), sep="\n")
