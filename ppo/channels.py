"""Channels go by name, so that two files may list the same leads in another order."""

import re
from collections import Counter
from collections.abc import Sequence

from ppo.errors import PpoError


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """The names, with each repeat numbered.

    >>> distinct(["ECG", "ECG", "V1"])
    ('ECG', 'ECG (2)', 'V1')
    """
    seen, numbered = Counter[str](), []
    for name in names:
        seen[name.casefold()] += 1
        numbered.append(name if seen[name.casefold()] == 1 else f"{name} ({seen[name.casefold()]})")
    return tuple(numbered) if len(set(numbered)) == len(numbered) else distinct(numbered)


def matched(wanted: Sequence[str], given: Sequence[str], whose: str) -> list[int]:
    """For each wanted channel, its position among the given ones. `whose` names the two sides in an error.

    Letter case and a unit in brackets do not count. Where no shared name says otherwise, the order decides.

    >>> matched(["I", "II"], ["ii (mV)", "i (mV)"], ""), matched(["I", "II"], ["ch1", "ch2"], "")
    ([1, 0], [0, 1])
    """
    ours, theirs = (distinct([_bare(name) for name in names]) for names in (wanted, given))
    place = {name: index for index, name in enumerate(theirs)}
    if len(ours) == len(theirs):
        if all(name in place for name in ours):
            return [place[name] for name in ours]
        if all(place.get(name, index) == index for index, name in enumerate(ours)):
            return list(range(len(ours)))
    raise _mismatch(wanted, given, whose)


def among(wanted: Sequence[str], given: Sequence[str], whose: str) -> list[int]:
    """For each given channel, its position among the wanted ones, of which some may be missing.

    >>> among(["I", "II", "V1"], ["v1", "i"], "")
    [2, 0]
    """
    ours, theirs = (distinct([_bare(name) for name in names]) for names in (wanted, given))
    if not set(theirs) <= set(ours):
        raise _mismatch(wanted, given, whose)
    return [ours.index(name) for name in theirs]


def _mismatch(wanted: Sequence[str], given: Sequence[str], whose: str) -> PpoError:
    sides = " against ".join(", ".join(names[:12]) + ", ..." * (len(names) > 12) for names in (wanted, given))
    return PpoError(f"{whose} do not match ({sides}): name them alike, or pick them with --columns")


def _bare(name: str) -> str:
    """Without a unit such as ` (mV)`. A number in brackets is part of the name."""
    return re.sub(r"\s*[(\[][^\d()\[\]][^()\[\]]*[)\]]$", "", name.strip()).casefold()
