"""The first pass over a recording: it keeps the excerpts from which the noise is measured."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ppo.blind.diagnosis import Diagnosis
from ppo.blind.drift import drift_edge
from ppo.blind.excerpts import Excerpts
from ppo.io import SignalInfo, Source
from ppo.io.not_signal import why_no_signal
from ppo.sampling import evenly_spaced

BLOCK_VALUES = 2**17
_MOST_EXAMINED = 16


def block_length(channels: int) -> int:
    """So that blocks have about the same size, whatever the number of channels."""
    return max(BLOCK_VALUES // channels, 256)


def blocks_of(source: Source) -> Iterator[np.ndarray]:
    return source.blocks(block_length(len(source.info.channels)))


class Survey:
    def __init__(self, info: SignalInfo, span: slice | None = None, may_hold_codes: bool = False) -> None:
        """`span` holds noise alone."""
        self._may_hold_codes = may_hold_codes
        self.info, self.drift_edge = info, drift_edge(info.rate_hz, info.samples)
        self.excerpts = Excerpts(len(info.channels), info.samples)
        self.noise_alone = span and Excerpts(len(info.channels), info.samples, span)
        self._diagnoses: dict[int, Diagnosis] = {}

    def watch(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Pass the recording's blocks (channels, n) on, so that one reading can serve other ends too."""
        for block in blocks:
            for excerpts in filter(None, (self.excerpts, self.noise_alone)):
                excerpts.add(block)
            yield block

    def read(self, blocks: Iterable[np.ndarray]) -> "Survey":
        for _ in self.watch(blocks):
            pass
        return self

    @classmethod
    def of(cls, source: Source, span: slice | None = None) -> "Survey":
        """Still to be read."""
        return cls(source.info, span, not (source.all_named or source.rows_are_signals))

    @cached_property
    def not_signals(self) -> dict[int, str]:
        """Channels beside the signals that their values show to be something else, with the reason."""
        varying = np.flatnonzero(self.excerpts.high > self.excerpts.low).tolist() if self._may_hold_codes else []
        found = {
            channel: f"{why} (--columns overrides)"
            for channel in varying
            if (why := why_no_signal(self.excerpts.pieces[channel]))
        }
        return found if len(found) < len(varying) else {}

    @cached_property
    def varying(self) -> list[int]:
        """The signals that are neither constant nor empty."""
        varying = np.flatnonzero(self.excerpts.high > self.excerpts.low).tolist()
        return [channel for channel in varying if channel not in self.not_signals]

    @cached_property
    def examined(self) -> list[int]:
        """Those of them that stand for all, evenly spaced, where the noise is described or its hum is sought."""
        varying = self.varying
        return [varying[index] for index in evenly_spaced(len(varying), _MOST_EXAMINED)]

    def diagnosis(self, channel: int) -> Diagnosis:
        """Those of the examined channels are kept, since they are asked for again."""
        found = self._diagnoses.get(channel) or Diagnosis(self.excerpts.pieces[channel], self.info.rate_hz)
        if channel in self.examined:
            self._diagnoses[channel] = found
        return found
