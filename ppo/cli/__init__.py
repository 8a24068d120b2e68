"""The `ppo` command: parsing and printing only. Commands import what they need when they run."""

import atexit
import gc
import os
import sys
from importlib import import_module

import typer

from ppo.errors import PpoError

# Each command is the function of its name in the module of its name.
COMMANDS = (
    "demo",
    "inspect",
    "train",
    "denoise",
    "prepare",
    "sweep",
    "submit",
    "status",
    "dashboard",
    "best",
    "evaluate",
    "report",
    "check",
)


def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Denoise 1-D signals: analyse in a basis, weight each coefficient with a neural network, synthesise."""
    if version:
        from importlib.metadata import version as installed

        print(installed("pseudo-projection"))


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_root)
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"ppo.cli.{name}"), name))
    return app


def main() -> None:
    # Importing torch makes many lasting objects, which the collector would search again and again, and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        build_app()(prog_name="ppo")
    except (PpoError, OSError) as error:
        if os.environ.get("PPO_DEBUG"):
            raise
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(1)
