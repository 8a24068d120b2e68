import shlex
from pathlib import Path
from typing import Annotated

import typer

from ppo.atomic import write_text
from ppo.cli.sweep import sweep
from ppo.errors import PpoError
from ppo.shipped import STUDIES

MELODIES, SECONDS = 32, 6.0
NOTE = "Made by `ppo demo`. The sounds in generated/ and example/ are generated: none is a recording.\n"


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The run folder.")] = Path("runs/demo"),
) -> None:
    """Run the whole workflow on generated signals: a sweep, a report, the best filter and a denoised example."""
    _claim(output)
    print(f"Generating {MELODIES} instrument-like melodies, to which the sweep adds white noise. None is a recording.")
    _generate(output / "generated")
    sweep(str(STUDIES / "demo.yaml"), output / "generated", output)

    from ppo.runs.folder import RunFolder
    from ppo.training.local import keep_best

    run = RunFolder(output)
    before, after = _denoise_example(keep_best(run), output / "example")

    def typed(name: str) -> str:
        return shlex.quote(str(output / name))

    print(f"""
The demo made, from generated signals:
  {typed("report.html")}: the comparison, with sounds; open it in a browser
  {typed("model.safetensors")}: the best filter on validation data, {run.chosen()[0].trial.model.label}
  {typed("example")}: a new melody, noisy ({before:.1f} dB SNR) and denoised ({after:.1f} dB)

Try next:
  ppo denoise {typed("example/noisy.wav")} -o cleaned.wav --filter {typed("model.safetensors")}
  ppo denoise YOUR_NOISY_FILE -o CLEANED_FILE
  ppo train YOUR_CLEAN_RECORDINGS -o runs/mine --noise white --snr 0:10""")


def _claim(folder: Path) -> None:
    """Take a new or empty folder, or one that an earlier demo marked."""
    mark = folder / "DEMO.txt"
    if folder.exists() and not mark.is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise PpoError(f"{folder} already holds something that is not a demo: name a new folder with -o")
    write_text(mark, NOTE)


def _generate(folder: Path) -> None:
    from itertools import cycle

    from ppo.data.generated import INSTRUMENTS, RATE_HZ, melody
    from ppo.io import write_signal

    for seed, (name, instrument) in zip(range(MELODIES), cycle(INSTRUMENTS.items())):
        # A float WAV file holds the time of writing, so writing it again would look like other data to the run.
        if not (path := folder / f"{name}-{seed:02}.wav").exists():
            write_signal(path, melody(instrument, SECONDS, seed)[None], RATE_HZ)


def _denoise_example(model: Path, folder: Path) -> tuple[float, float]:
    """Returns the SNR before and after, on a melody that no model has met."""
    import numpy as np

    from ppo.data.generated import INSTRUMENTS, RATE_HZ, melody
    from ppo.evaluation.metrics import decibels
    from ppo.inference.model_file import load
    from ppo.io import write_signal

    clean = melody(INSTRUMENTS["bowed"], SECONDS, seed=MELODIES)
    noisy = clean + clean.std() * 10 ** (-5 / 20) * np.random.default_rng(0).standard_normal(len(clean), np.float32)
    denoised = load(model)(noisy, RATE_HZ)
    for name, signal in {"clean": clean, "noisy": noisy, "denoised": denoised}.items():
        write_signal(folder / f"{name}.wav", signal[None], RATE_HZ)
    before, after = (float(decibels(clean @ clean, np.sum((signal - clean) ** 2))) for signal in (noisy, denoised))
    return before, after
