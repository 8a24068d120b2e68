"""As much of a recording as measuring its noise needs, gathered in bounded memory as its blocks go by."""

import numpy as np

PIECES, PIECE = 16, 2**15
MOST_VALUES = 2**21
"""Over all channels, unless each would then get less than `_LEAST`."""
_LEAST = 2**11


class Excerpts:
    """All of a short recording, or evenly spaced pieces of a long one. Equal shapes get equal places.

    Attributes
    ----------
    pieces : (channels, count, length), with NaN for a gap.
    low, high : Each channel's extremes over the whole recording.
    """

    def __init__(self, channels: int, samples: int, span: slice | None = None) -> None:
        """With a `span`, only the start of that stretch is kept."""
        room = int(np.clip(MOST_VALUES // channels, _LEAST, PIECES * PIECE))
        if span or samples <= room:
            span = span or slice(0, samples)
            self.starts, length = np.array([span.start]), min(span.stop - span.start, room)
        else:
            length = int(np.clip(room // 4, _LEAST, PIECE))
            self.starts = np.linspace(0, samples - length, room // length + 2)[1:-1].astype(int)
        self.pieces = np.full((channels, len(self.starts), length), np.nan)
        self.low, self.high = np.full((2, channels), np.nan)
        self._done = 0

    def add(self, block: np.ndarray) -> None:
        """The next block, (channels, n)."""
        self.low = np.fmin(self.low, np.fmin.reduce(block, axis=1))
        self.high = np.fmax(self.high, np.fmax.reduce(block, axis=1))
        for number, start in enumerate(self.starts - self._done):
            first, last = max(start, 0), min(start + self.pieces.shape[2], block.shape[1])
            if first < last:
                self.pieces[:, number, first - start : last - start] = block[:, first:last]
        self._done += block.shape[1]


def centred(pieces: np.ndarray) -> np.ndarray:
    """Pieces (..., length), each without its mean, and with zeros in the gaps."""
    finite = np.isfinite(pieces)
    mean = pieces.sum(-1, keepdims=True, where=finite) / np.maximum(finite.sum(-1, keepdims=True), 1)
    return np.where(finite, pieces - mean, 0.0)
