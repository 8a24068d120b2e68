import shlex
from pathlib import Path
from typing import Annotated

import typer

from ppo.cli.options import Axis, Columns, Highpass, Noise, Noisy, Snr, WorkingRate, column_names, noise_spec
from ppo.cli.prepare import describe

TRAIN_MINUTES = 4.2
"""With the baselines, the evaluation and the report, the command then takes under five minutes on two cores."""


def train(
    data: Annotated[Path, typer.Argument(help="Recordings: a file, a folder or a manifest.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="RUN", help="The run folder. [default: runs/NAME-OF-DATA]")
    ] = None,
    noise: Noise = None,
    snr: Snr = None,
    noisy: Noisy = None,
    noisy_only: Annotated[
        bool, typer.Option("--noisy-only", help="DATA is noisy, and there is no clean copy.")
    ] = False,
    noise_clip: Annotated[Path | None, typer.Option(help="With --noisy-only: a recording of the noise alone.")] = None,
    model: Annotated[
        str, typer.Option(help="default, fast, ppo1-3, dae1-3, po, a baseline, or FILE.py:CLASS.")
    ] = "default",
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="FILTER", help="Start from this filter, or from `none`. [default: by validation]"
        ),
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="joint|apart", help="How channels are filtered. [default: by validation]")
    ] = None,
    latency: Annotated[
        float | None, typer.Option(metavar="MS", help="Train a live filter, which looks no further ahead than this.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Train for this many epochs.")] = None,
    minutes: Annotated[float | None, typer.Option(help=f"Train for this long. [default: {TRAIN_MINUTES}]")] = None,
    rate: WorkingRate = None,
    window: Annotated[int | None, typer.Option(help="Samples a window. [default: from the data]")] = None,
    columns: Columns = None,
    axis: Axis = None,
    highpass: Highpass = None,
    learning_rate: Annotated[float | None, typer.Option(help="[default: the model's own]")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    seed: int = 0,
) -> None:
    """Train one filter on your recordings, and compare it with tuned classical filters."""
    from ppo.plugins import is_plugin
    from ppo.study import channels_for, parse_study
    from ppo.study.contenders import name_of

    reading = {"rate_hz": rate, "columns": column_names(columns), "axis": axis, "highpass_hz": highpass}
    model = model if is_plugin(model) else model.lower()
    model = name_of({"name": model, "latency": latency})
    study = parse_study(
        {
            "name": "train",
            "seed": seed,
            "data": reading | {"window": window, "channels": channels_for(channels, model, noisy_only)},
            "noises": [noise_spec(noise, snr, noisy, noisy_only, noise_clip)],
            "models": [{"name": model, "from": start, "latency": latency}],
            "learning_rates": [] if learning_rate is None else [learning_rate],
            "training": {
                "epochs": epochs,
                "minutes": TRAIN_MINUTES if minutes is None and epochs is None else minutes,
                "device": device,
                # These save in milliseconds, so Ctrl-C need lose little.
                **({"checkpoint_seconds": 5} if model in ("default", "fast", "live") else {}),
            },
        }
    )

    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from ppo.cli.summary import finish
    from ppo.data.prepare import prepare_run
    from ppo.runs.folder import RunFolder
    from ppo.runs.records import TrialRecord
    from ppo.runs.state import driving
    from ppo.training.local import keep_best, train_run

    output = output or Path("runs", data.resolve().stem)
    with driving(RunFolder(output), tentative=True) as claim:
        run, claim.tentative = prepare_run(study, data, output), False
        describe(run.record.data)
        with Progress(TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn(), refresh_per_second=1) as bar:
            task = bar.add_task("Tuning the classical filters")

            def show(record: TrialRecord) -> None:
                if record.trial.model.learns and record.val_mse is not None:
                    text = f"{record.trial.model.label}: epoch {record.epoch}, validation {record.validation}"
                    bar.update(task, description=text, completed=100 * record.progress)

            train_run(run, show)
        kept = keep_best(run)
        finish(run)
    if model == "live":
        print(
            "The live filter is the one kept. The classical filters see the whole recording, so none could replace it."
        )
    print(f"Next: ppo denoise INPUT -o OUTPUT --filter {shlex.quote(str(output / kept.name))}")
