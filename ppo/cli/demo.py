import shlex
from pathlib import Path
from typing import Annotated

import typer

from ppo.atomic import write_text
from ppo.cli.sweep import sweep
from ppo.errors import PpoError
from ppo.shipped import STUDIES

NOTE = "Made by `ppo demo`. The sounds in generated/ and example/ are generated: none is a recording.\n"


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The run folder.")] = Path("runs/demo"),
) -> None:
    """Run the whole workflow on generated signals: a sweep, a report, the best filter and a denoised example."""
    _claim(output)

    from ppo.demo import MELODIES, denoise_example, generate

    print(f"Generating {MELODIES} instrument-like melodies, to which the sweep adds white noise. None is a recording.")
    generate(output / "generated")
    sweep(str(STUDIES / "demo.yaml"), output / "generated", output)

    from ppo.runs.folder import RunFolder
    from ppo.training.local import keep_best

    run = RunFolder(output)
    before, after = denoise_example(keep_best(run), output / "example")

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
