"""Shared by the tests of ppo.io."""

import numpy as np

from ppo.io import ReadOptions, open_signal, write_like


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def opened(path, rate_hz=None, columns=None):
    return open_signal(path, ReadOptions(rate_hz, columns))


def table(folder, text, name="table.csv", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return opened(folder / name, **options)


def rewritten(source, change=lambda x: x, suffix=None):
    """Write `change` of the source's values beside it. Returns the new path and the notes."""
    path = source.info.path.with_name("out" + (suffix or source.info.path.suffix))
    return path, write_like(source, path, [change(source.read())])
