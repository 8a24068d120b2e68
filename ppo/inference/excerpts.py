"""As much of a recording as learning needs, in bounded memory."""

import numpy as np
import torch

from ppo.inference.blocks import Tape
from ppo.inference.files import tensors
from ppo.io import Source

MAX_SAMPLES = 2**22
"""Over all channels."""
PIECES = 16


def excerpts(source: Source) -> dict[str, np.ndarray]:
    """Each channel that varies: all of a short one, or evenly spaced pieces of a long one.

    Gaps are closed up. The few joins do learning no harm, whereas windows between frequent gaps would be too short.
    """
    info = source.info
    kept = min(max(MAX_SAMPLES // len(info.channels), PIECES), info.samples)
    sizes = np.diff(np.linspace(0, kept, PIECES + 1).astype(int)).tolist()
    tape, pieces = Tape(tensors(source)), []
    for size in sizes:
        pieces += [part.clone() for part in tape.stream(size)]
        tape.skip((info.samples - kept) // (PIECES - 1))
    rows = (row[np.isfinite(row)] for row in torch.cat(pieces, dim=1).numpy())
    return {f"channel {number}": row for number, row in enumerate(rows, 1) if row.size and row.min() < row.max()}
