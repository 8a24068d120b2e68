"""`ppo filters`"""

from textwrap import fill
from typing import Annotated

import typer

from ppo.errors import PpoError, unknown
from ppo.shipped import CARDS, FILTERS


def filters(name: Annotated[str | None, typer.Argument(help="Show only this one.")] = None) -> None:
    """List the shipped filters: what each removes, what it was trained on, and where it fails."""
    import yaml

    cards = yaml.safe_load(CARDS.read_bytes())
    if name and name not in cards:
        raise PpoError(unknown("filter", name, cards))
    for one in [name] if name else cards:
        print(f"{one} ({FILTERS[one].stat().st_size / 1e6:.1f} MB)")
        for heading, text in cards[one].items():
            print(fill(f"{heading}: {text}", 100, initial_indent="  ", subsequent_indent="    "))
        print()
    print(f"Use one as in: ppo denoise INPUT -o OUTPUT --filter {name or 'ecg'}")
