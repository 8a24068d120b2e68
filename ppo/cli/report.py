from pathlib import Path
from typing import Annotated

import typer

from ppo.cli.options import TrustCode


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")], trust_code: TrustCode = False
) -> None:
    """Write RUN/report.html, which works offline, and its figures as PDF."""
    from ppo.evaluation.report import write_report
    from ppo.runs.folder import RunFolder

    print(write_report(RunFolder(run), trust_code=trust_code))
