from typing import Annotated

import typer

from ppo.cli.options import DataPath, DryRun, RunPath, StudyName


def submit(
    study: StudyName,
    data: DataPath,
    out: RunPath,
    options: Annotated[list[str] | None, typer.Argument(metavar="[-- SBATCH OPTIONS]")] = None,
    site: Annotated[str, typer.Option(envvar="PPO_SITE", help="A site profile, by name or as a file.")] = "generic",
    dry_run: DryRun = False,
) -> None:
    """Check a study and its data, then queue the sweep on a Slurm cluster. Submit it again to resume or grow it."""
    import shlex

    from ppo.runs.folder import RunFolder
    from ppo.study import load_study
    from ppo.sweep.sites import load_site
    from ppo.sweep.submit import Submission

    job = Submission(load_study(study), data, RunFolder(out), load_site(site), options or ())
    job.check()
    if dry_run:
        from ppo.sweep.estimate import describe

        print(describe(job.study, data, job.run, job.machines()))
        print(f"\nThe command, and the script on its input:\n\n{shlex.join(job.command)}\n\n{job.script}", end="")
        return
    run = shlex.quote(str(out))
    print(f"Submitted job {job.send()}; its log will be {job.log}")
    print(f"Next: ppo status {run}; ppo dashboard {run}; ppo best {run} -o model.safetensors")
