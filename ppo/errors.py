"""The one error that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PpoError(ValueError):
    """Bad input. The message is one line that names the thing, the cause and the way out."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Word the complaint about a name that is not among the known ones.

    >>> unknown("model", "pop1", ["ppo1", "dae1"])
    "unknown model 'pop1': did you mean 'ppo1'?"
    """
    names = list(known)
    close = get_close_matches(name.lower(), names, n=1)
    return f"unknown {what} {name!r}: " + (f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(names)}")
