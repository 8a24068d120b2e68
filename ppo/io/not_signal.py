"""Channels whose values show that they hold event codes, a counter or a clock."""

import numpy as np

_FEWEST_STEPS = 32


def why_no_signal(pieces: np.ndarray) -> str | None:
    """From stretches (count, length) of one channel. None if it may be a signal.

    >>> time = np.arange(999)
    >>> [why_no_signal(row[None]) for row in (np.sin(time), time % 99 < 3, -time % 16)]
    [None, 'it holds event codes or states', 'it runs like a clock or a counter']
    """
    pieces = pieces.astype(np.float64, copy=False)
    steps = np.diff(pieces)
    if len(steps := steps[np.isfinite(steps)]) < _FEWEST_STEPS:
        return None
    held, values = np.mean(steps == 0), pieces[np.isfinite(pieces)]
    whole = not (values % 1).any()
    levels = len(np.unique(values)) if whole or held > 0.98 else np.inf
    if (whole and (held > 0.8 or levels <= 8)) or (held > 0.98 and levels <= 32):
        return "it holds event codes or states"
    # A packet counter wraps around, a clock may be set back, and Unix time stamps jitter.
    counts = whole and abs(usual := np.median(steps)) == 1 and np.mean(steps == usual) > 0.85
    back, forth = sorted([np.mean(steps < 0), np.mean(steps > 0)])
    is_unix = values.min() > 1e9 and np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.99
    return "it runs like a clock or a counter" if counts or is_unix or (back < 0.002 and forth > 0.02) else None
