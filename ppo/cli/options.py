"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppo.errors import PpoError, unknown

if TYPE_CHECKING:
    from ppo.study import NoiseSpec

StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="A study file, or a shipped study: smoke, paper.")]
DataPath = Annotated[Path, typer.Option("--data", help="Recordings: a file, a folder or a manifest.")]
RunPath = Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The run folder.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the trials, disk use and time; start nothing.")]
Noise = Annotated[
    str | None,
    typer.Option(
        metavar="KIND|PATH",
        help="Noise to add: white, pink, brown, blue, hum, impulses, a sum such as hum+pink, outliers, shuffle, clean, "
        "or noise recordings.",
    ),
]
Snr = Annotated[str | None, typer.Option(metavar="DB|LOW:HIGH", help="Level of the added noise. [default: 0:20]")]
Noisy = Annotated[Path | None, typer.Option(help="Noisy partners of the clean recordings, under the same names.")]
Rate = Annotated[float | None, typer.Option(metavar="HZ", help="The sampling rate of files that state none.")]
WorkingRate = Annotated[
    float | None,
    typer.Option(metavar="HZ", help="The rate of files that state none. Files at another are resampled to it."),
]
Highpass = Annotated[float | None, typer.Option(metavar="HZ", help="Remove drift below this from the recordings.")]
Columns = Annotated[str | None, typer.Option(help="The channels to use: names or positions, with commas between.")]
Axis = Annotated[
    int | None,
    typer.Option(metavar="N", help="The time axis of an array or table: 1 for rows. [default: from the file]"),
]
TrustCode = Annotated[bool, typer.Option("--trust-code", help="Let a model import the basis or network it names.")]


def column_names(columns: str | None) -> tuple[str, ...] | None:
    return tuple(name.strip() for name in columns.split(",")) if columns else None


def noise_spec(
    noise: str | None, snr: str | None, noisy: Path | None, noisy_only: bool = False, clip: Path | None = None
) -> "NoiseSpec":
    from pydantic import ValidationError

    from ppo.plugins import is_plugin
    from ppo.settings import first_problem
    from ppo.study.noise import NOISES, NoiseSpec

    if [noise is not None, noisy is not None, noisy_only].count(True) != 1:
        raise PpoError("say what the noise is, with one of --noise KIND|PATH, --noisy PATH and --noisy-only")
    if clip and not noisy_only:
        raise PpoError("--noise-clip goes with --noisy-only; to add recorded noise to clean data, use --noise PATH")
    settings: dict[str, Any]
    if noise is None:
        path = noisy or clip
        settings = {"kind": "pairs" if noisy else "noisy-only", "path": path and path.absolute()}
    elif noise.lower() in NOISES or (
        "+" in noise and noise.lower().partition("+")[0].strip() in NOISES and not Path(noise).exists()
    ):
        settings = {"kind": noise.lower()}
    elif Path(noise).exists():
        settings = {"kind": "recorded", "path": Path(noise).resolve()}
    elif is_plugin(noise):
        settings = {"kind": noise}
    else:
        raise PpoError(
            f"no file or folder {noise}" + ("" if "/" in noise else f", and {unknown('noise', noise, NOISES)}")
        )
    try:
        return NoiseSpec.model_validate(settings | {"snr_db": snr})
    except ValidationError as error:
        problem = first_problem(error)
        raise PpoError(
            f"--snr {snr}: give decibels from -60 to 120, as 5 or 0:10" if "snr_db" in problem else problem
        ) from error
