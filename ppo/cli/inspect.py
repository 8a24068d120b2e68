"""`ppo inspect`: show what is understood of a file, or of each file in a folder."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppo.cli.options import Axis, Columns, Rate, column_names
from ppo.errors import PpoError, listed

if TYPE_CHECKING:
    from ppo.blind.findings import Findings
    from ppo.io import Source


def inspect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A signal file, or a folder of them.")],
    rate: Rate = None,
    columns: Columns = None,
    axis: Axis = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: an object, or a list for a folder.")] = False,
) -> None:
    """Show how a file is read: its rate, length, channels and time jumps; and the noise in it."""
    from ppo.io import ReadOptions, find_signals, open_parts

    options = ReadOptions(rate, column_names(columns), axis)
    reports: list[dict[str, Any]] = []
    for file in find_signals(path):
        try:
            report, *others = (_report(part, rate, as_json) for part in open_parts(file, options))
        except (PpoError, OSError) as error:
            if not path.is_dir():
                raise
            print(f"error: {error}", file=sys.stderr)
            reports.append({"path": str(file), "error": str(error)})
            continue
        reports.append(report | {"parts": others})
    if as_json:
        print(json.dumps(reports if path.is_dir() else reports[0]))
    if any("error" in report for report in reports):
        raise typer.Exit(1)


def _report(source: "Source", rate: float | None, as_json: bool) -> dict[str, Any]:
    """Prints it too, unless it is wanted as JSON."""
    from ppo.blind.findings import findings
    from ppo.blind.survey import Survey, blocks_of

    info, survey = source.info, Survey.of(source).read(blocks_of(source))
    noise, seconds = findings(survey), info.samples / info.rate_hz if info.rate_hz else None
    notes = source.notes()
    notes += [f"{info.channels[channel]!r} is kept as it is: {why}" for channel, why in survey.not_signals.items()]
    if rate and info.rate_hz != rate:
        notes.append(f"--rate {rate:g} is not used: the file states its own")
    report = {**asdict(info), "path": str(info.path), "notes": notes, "seconds": seconds, "noise": asdict(noise)}
    if not as_json:
        print(_described(report, noise))
    return report


def _described(report: dict[str, Any], noise: "Findings") -> str:
    pairs = zip(report["channels"], report["units"], strict=True)
    channels = [
        f"{name} [{unit}]" if unit and f"({unit})" not in name and f"[{unit}]" not in name else name
        for name, unit in pairs
    ]
    rate_hz, breaks = report["rate_hz"], report["breaks"]
    rows = [
        ("format", report["format"]),
        ("rate", f"{rate_hz:,.12g} Hz" if rate_hz else "not stated: give --rate"),
        ("samples", f"{report['samples']:,}" + (f" ({report['seconds']:.6g} s)" if rate_hz else "")),
        ("channels", listed(channels, 32)),
        *([("jumps", f"before sample {listed(list(map(str, breaks)), 8)}")] if breaks else []),
        ("noise", noise.hiss_in_words()),
        *(("seen", f"{seen.description} (--remove {seen.kind})") for seen in noise.seen),
        *(("note", note) for note in report["notes"]),
    ]
    lines = [report["path"], *(f"  {label:<9} {text}" for label, text in rows)]
    # Names come from the file, and must not reach the terminal as control codes.
    return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
