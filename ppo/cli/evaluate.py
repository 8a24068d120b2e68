from pathlib import Path
from typing import Annotated

import typer

from ppo.cli.options import Axis, Columns, Highpass, Noise, Noisy, Snr, TrustCode, WorkingRate, column_names, noise_spec
from ppo.errors import PpoError


def evaluate(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN|MODEL...", help="Run folders or model files.")],
    data: Annotated[
        Path | None, typer.Option(help="Score on these clean recordings, or on this run's frozen evaluation set.")
    ] = None,
    noise: Noise = None,
    snr: Snr = None,
    noisy: Noisy = None,
    rate: WorkingRate = None,
    columns: Columns = None,
    axis: Axis = None,
    highpass: Highpass = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="With --data: a .csv file to write.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Score a run's chosen models into RUN/results.csv, or any models on other recordings.

    Of two or more, it gives the paired margin of the first over each other.
    """
    from ppo.cli.summary import show
    from ppo.evaluation.comparison import evaluate_run
    from ppo.evaluation.results import check_replaceable, write_csv
    from ppo.runs.folder import RunFolder
    from ppo.study import parse_study

    if data is None:
        if any(map(Path.is_file, paths)) or {noise, snr, noisy, rate, columns, axis, highpass, output} != {None}:
            raise PpoError("model files, and options other than --trust-code, need recordings to score on: pass --data")
        for run in map(RunFolder, paths):
            show(evaluate_run(run, again=True, trust_code=trust_code))
            print(f"Results: {run.results}")
        if len({RunFolder(path).record.data.hash for path in paths}) > 1:
            print("These runs have different data sets. For their paired margin, pass --data and --noise.")
        elif len(set(paths)) > 1:
            _on_a_run(paths, paths[0], None, trust_code)
        return
    if RunFolder(data).record_file.is_file() and {noise, snr, noisy, rate, columns, axis, highpass} == {None}:
        _on_a_run(paths, data, output, trust_code)
        return
    if (noise is None) == (noisy is None):
        raise PpoError("say what the noise is, with one of --noise KIND|PATH and --noisy PATH")
    if output:
        check_replaceable(output)
    settings = {"rate_hz": rate, "columns": column_names(columns), "axis": axis, "highpass_hz": highpass}
    study = parse_study({"data": settings, "noises": [noise_spec(noise, snr, noisy)]})

    from ppo.evaluation.files import evaluate_files

    comparison, notes = evaluate_files(paths, study, data, trust_code=trust_code)
    for note in notes:
        print(note)
    show([comparison])
    if output:
        write_csv(output, [comparison])
        print(f"Results: {output}")


def _on_a_run(paths: list[Path], run: Path, output: Path | None, trust_code: bool) -> None:
    from ppo.cli.summary import show
    from ppo.evaluation.files import evaluate_on_run
    from ppo.evaluation.results import check_replaceable, write_csv
    from ppo.runs.folder import RunFolder

    if output:
        check_replaceable(output)
    show(comparisons := evaluate_on_run(paths, RunFolder(run), trust_code=trust_code))
    if output:
        write_csv(output, comparisons)
        print(f"Results: {output}")
