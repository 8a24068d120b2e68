"""`ppo export`"""

from pathlib import Path
from typing import Annotated

import typer

from ppo.cli.options import TrustCode


def export(
    model: Annotated[str, typer.Argument(metavar="FILTER", help="One of `ppo filters`, a model file or a run folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="For a live filter: the rate to make it for. [default: its own]")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write a filter as one ONNX file, which runs without PyTorch."""
    from ppo.export import file
    from ppo.inference.model_file import load

    filter_ = load(model, trust_code=trust_code)
    facts = file.export(filter_, output, rate)
    at = f", at {facts['rate_hz']:g} Hz" if "rate_hz" in facts else ""
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
    if "hop" in facts:
        print(f"  A step takes {facts['hop']} samples and a state{at}. Its output is {facts['delay']} samples late.")
    else:
        print(f"  It takes {'(channels, time)' if 'channels' in facts else 'one channel'} of any length{at}.")
    if filter_.model.normalisation.unit == "noise":
        print("  Its second input, `noise`, is the standard deviation of the hiss.")
    print(f"  ONNX Runtime agrees with PyTorch to {facts['difference']:.1g} of the input's level.")
