"""The `ppo` command: parsing and printing only. Commands import what they need when they run."""

import atexit
import ctypes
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
    "filters",
    "export",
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
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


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


def _skip_the_last_collection() -> None:
    if "triton" not in sys.modules:  # Training imports it, and it reports each object that is left as a leak.
        gc.freeze()


def _tune_memory() -> None:
    """For the whole process, which only the command owns."""
    # Importing torch makes many lasting objects, which the collector would search again and again, and at exit.
    gc.set_threshold(50_000)
    atexit.register(_skip_the_last_collection)
    if sys.platform == "linux":
        # glibc would hand each block's arrays back to the system, and fault them in again for the next block.
        # Higher thresholds raise the peak memory by a quarter.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(_M_ARENA_MAX, 1)  # Else each worker thread keeps spare memory of its own.


def main() -> None:
    _tune_memory()
    try:
        build_app()(prog_name="ppo")
    except (PpoError, OSError) as error:
        if os.environ.get("PPO_DEBUG"):
            raise
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(1)
