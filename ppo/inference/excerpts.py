"""As much of a recording as learning needs, in bounded memory."""

import heapq

import numpy as np

from ppo.io import Source

MAX_SAMPLES = 2**19
"""Over all channels, unless they are so many that each would get too little."""
EVENLY_SPACED = 24
LOUDEST = 8


def excerpts(source: Source) -> dict[int, np.ndarray]:
    """Each channel that varies, by its index: all of a short one, or pieces of a long one.

    Gaps are closed up. The few joins do learning no harm, whereas windows between frequent gaps would be too short.
    """
    info, pieces = source.info, EVENLY_SPACED + LOUDEST
    size = max(MAX_SAMPLES // len(info.channels) // pieces, 64)
    count = -(-info.samples // size)
    spaced = set(np.linspace(0, count - 1, EVENLY_SPACED).round().astype(int).tolist())
    kept = {}
    loudest: list[tuple[float, int, np.ndarray]] = []
    for index, block in enumerate(source.blocks(size)):
        if index in spaced:
            kept[index] = block
            continue
        # A rare event must be among the pieces, or the filter would learn that there is nothing to keep.
        spans = np.fmax.reduce(block, axis=1) - np.fmin.reduce(block, axis=1)
        heapq.heappush(loudest, (np.nansum(np.log(spans.astype(np.float64) + 1e-300)), index, block))
        if len(loudest) > LOUDEST:
            heapq.heappop(loudest)
    kept |= {index: block for _, index, block in loudest}
    rows = (row[np.isfinite(row)] for row in np.concatenate([kept[index] for index in sorted(kept)], axis=1))
    return {channel: row for channel, row in enumerate(rows) if row.size and row.min() < row.max()}
