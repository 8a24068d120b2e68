from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ppo.errors import PpoError

if TYPE_CHECKING:
    from ppo.runs.records import TrialRecord


def best(
    place: Annotated[str, typer.Argument(metavar="[HOST:]RUN", help="A run folder, here or over ssh.")],
    out: Annotated[Path, typer.Option("--output", "-o", help="The model file to write; with --all, a folder.")],
    model: Annotated[str | None, typer.Option(help="Choose only among this model's trials.")] = None,
    noise: Annotated[str | None, typer.Option(help="Choose under this noise.")] = None,
    scaling: Annotated[str | None, typer.Option(help="Choose under this scaling.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Write the best of each model, noise and scaling.")] = False,
    checkpoint: Annotated[
        bool, typer.Option("--checkpoint", help="Write a Lightning checkpoint, as an output ending in .ckpt does.")
    ] = False,
    ssh: Annotated[str, typer.Option(envvar="PPO_SSH", help="The ssh command, with any options.")] = "ssh",
) -> None:
    """Write a run's best model, by validation, as one file. Works while the run goes on."""
    from contextlib import nullcontext

    from ppo.runs.best import best_of_groups
    from ppo.runs.folder import RunFolder
    from ppo.runs.remote import RemoteRun, remote_run, split_host

    if out.exists() and out.is_dir() != every:
        raise PpoError(f"{out} is a file: --all needs a folder" if every else f"{out} is a folder: name a file in it")
    suffix = ".ckpt" if checkpoint or out.suffix == ".ckpt" else ".safetensors"
    host, folder = split_host(place)
    with remote_run(host, folder, ssh) if host else nullcontext(RunFolder(folder)) as run:
        if out.is_file() and out.resolve().is_relative_to(run.path.resolve()) and out.suffix != suffix:
            raise PpoError(f"{out} is one of the run's own files: choose another name")
        records = best_of_groups(run, model, noise, scaling)
        for record in records if every else records[:1]:
            trial = record.trial
            target = out / f"{trial.row}{suffix}" if every else out
            if isinstance(run, RemoteRun):
                run.copy_model(trial.id)
            _write(run.trial(trial.id).model, target, suffix == ".ckpt")
            caveat = "" if record.done else f", so far: it is unfinished, at epoch {record.epoch}"
            if record.state == "diverged":
                caveat = f", from epoch {record.best_epoch}: it diverged in epoch {record.epoch}"
            print(f"Wrote {target}: trial {trial.id}, validation {record.validation}{caveat}")
    if not every:
        _explain(records)


def _write(source: Path, target: Path, as_checkpoint: bool) -> None:
    if as_checkpoint:
        from ppo.training.checkpoint import export_checkpoint

        export_checkpoint(source, target)
    else:
        from ppo.model_format import copy_trial_model

        copy_trial_model(source, target)


def _explain(records: "list[TrialRecord]") -> None:
    winner = records[0].trial
    rivals = [record for record in records if record.trial.condition == winner.condition]
    if len(rivals) < len(records):
        print(
            f"That is the best under noise {winner.condition.noise.label} and scaling {winner.condition.scaling}. "
            "Errors under the run's other noises or scalings cannot be compared with it: "
            "choose with --noise and --scaling, or take --all."
        )
    learned = next((record for record in rivals if record.trial.model.learns), None)
    if learned and not winner.model.learns:
        label = learned.trial.model.label
        print(
            f"A classical filter won: {winner.model.label}. The best learned model is {label}, "
            f"at {learned.validation}; take it with --model {label}."
        )
