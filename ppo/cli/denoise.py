"""`ppo denoise`"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ppo.cli.options import Axis, Columns, Rate, TrustCode
from ppo.errors import PpoError, listed, printable
from ppo.shipped import FILTERS


def denoise(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A signal file, a folder of them, or - for a pipe.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="A file, a folder or -. Another extension converts.")
    ],
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Any of hiss, steady, hum, drift, clicks. Exactly these go. [default: hiss]"),
    ] = None,
    noise_span: Annotated[
        str | None, typer.Option(metavar="START:END", help="Seconds that hold noise alone. Implies steady.")
    ] = None,
    noise_clip: Annotated[
        Path | None, typer.Option(help="A recording of the noise alone, at the same gain. Implies steady.")
    ] = None,
    model: Annotated[
        str, typer.Option("--filter", metavar="FILTER", help="One of `ppo filters`, a model file or a run folder.")
    ] = "general",
    rate: Rate = None,
    columns: Columns = None,
    axis: Axis = None,
    strength: Annotated[float, typer.Option(metavar="0..1", help="0 returns the input.")] = 1.0,
    residual: Annotated[str | None, typer.Option(metavar="PATH", help="Also write what was removed.")] = None,
    error_band: Annotated[
        str | None, typer.Option("--error", metavar="PATH", help="Also write the half width of the 90% error band.")
    ] = None,
    plot: Annotated[
        str | None, typer.Option(metavar="PATH", help="Draw the signal, its error band and its spectrum.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the account as JSON; a list for a folder.")] = False,
    resample: Annotated[bool, typer.Option("--resample", help="Go to a trained filter's rate and back.")] = False,
    trust_code: TrustCode = False,
    minutes: Annotated[float | None, typer.Option(help="First adapt `general` to each file, for so long.")] = None,
    seed: Annotated[int, typer.Option(help="For --minutes.")] = 0,
    spelling: Annotated[
        str | None, typer.Option("--format", help="Of a pipe: text, s16le, s32le, f32le or f64le. [default: text]")
    ] = None,
    channels: Annotated[int | None, typer.Option(metavar="N", help="Of a pipe of raw samples. [default: 1]")] = None,
) -> None:
    """Denoise a file, a folder or a pipe, and say what was removed. It needs no training."""
    from ppo.blind.request import Request
    from ppo.inference.destinations import plan
    from ppo.io import ReadOptions, find_signals

    request = Request.of(remove and ",".join(remove), noise_span, noise_clip, minutes, seed)
    options = ReadOptions(rate_hz=rate, columns=[columns] if columns else None, axis=axis)
    if "-" in (str(source), output):
        from ppo.cli.pipe import filter_pipe, live_start

        if str(source) != output:
            raise PpoError("a pipe is filtered into a pipe: write `- -o -`, and use the shell's < or > for a file")
        if (
            any(one is not None for one in (residual, error_band, plot, minutes, axis, noise_span, noise_clip))
            or as_json
        ):
            raise PpoError(
                "a pipe takes only --filter, --remove, --rate, --resample, --strength, --columns, --format and "
                "--channels"
            )
        start = live_start(model, request.remove if remove else None, strength, resample, trust_code)
        return filter_pipe(start, spelling or "text", channels, options)
    if spelling or channels:
        raise PpoError("--format and --channels describe a pipe: a file states its own, so leave them out")
    also_read = [FILTERS.get(model, Path(model)), *(find_signals(noise_clip) if noise_clip else [])]
    jobs = plan(source, output, residual, plot, error_band, also_read)

    from ppo import files, methods
    from ppo.inference.filter import check_strength
    from ppo.inference.model_file import load

    check_strength(strength)
    filter_ = load(model, trust_code=trust_code)
    is_general = filter_.model.normalisation.unit == "noise"
    if not is_general and (remove or noise_span or noise_clip or minutes is not None):
        raise PpoError(
            "--remove, --noise-span, --noise-clip and --minutes need no trained filter: leave them out, or leave out "
            "--filter. To use both, denoise in two steps"
        )
    if error_band and filter_.own_error_band() and (strength != 1 or request.remove != {"hiss"}):
        raise PpoError("--error is known only at full --strength and, without a trained filter, only for hiss alone")
    reports: list[dict[str, Any]] = []
    for number, job in enumerate(jobs, 1):
        label = f"{number}/{len(jobs)} {job.input.name}" if len(jobs) > 1 else job.input.name
        try:
            parts = files.open_input(job, options)
            with _bar(f"{'Adapting to' if minutes else 'Measuring'} {label}") as show:
                untrained = partial(methods.untrained, request, filter_, strength, show)
                trained = partial(methods.trained, filter_, strength, resample)
                chosen = methods.methods_for(parts, untrained if is_general else trained)
            with _bar(f"Denoising {label}") as show:
                accounts = files.denoise_file(chosen, job, options, strength, show)
        except (PpoError, OSError) as error:
            message = str(error) if str(job.input) in str(error) else f"{job.input}: {error}"
            if not source.is_dir():
                raise PpoError(message) from error
            print(f"error: {message}", file=sys.stderr)
            reports.append({"input": str(job.input), "error": message})
            continue
        infos = [method.source.info for method in chosen]
        first, *others = (
            {"channels": info.channels, "rate_hz": info.rate_hz} | account.as_dict()
            for info, account in zip(infos, accounts, strict=True)
        )
        reports.append({"input": str(job.input), "written": list(map(str, job.written))} | first | {"parts": others})
        if not as_json:
            print(f"Wrote {', '.join(str(path) for path in job.written)}")
            for info, account in zip(infos, accounts, strict=True):
                title = f"{listed(info.channels)}{f' at {info.rate_hz:g} Hz' if info.rate_hz else ''}:"
                lines = [title] * (len(parts) > 1) + [f"{'  ' * (len(parts) > 1)}{line}" for line in account.lines()]
                print("".join(f"  {printable(line)}\n" for line in lines), end="")
    if as_json:
        print(json.dumps(reports if source.is_dir() else reports[0]))
    if failed := sum("error" in report for report in reports):
        raise PpoError(f"{failed} of {len(jobs)} files failed, as listed above; the others are in {output}")


@contextmanager
def _bar(label: str) -> Iterator[Callable[[float], object]]:
    """Yields a function that shows the share done, on a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(label, total=1.0)
        yield lambda share: progress.update(task, completed=share)
