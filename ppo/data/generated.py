"""Generated melodies with instrument-like spectra, for trying the workflow without any data. None is a recording."""

from dataclasses import dataclass

import numpy as np

RATE_HZ = 8000
SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])
"""Semitones above the lowest note: a major scale."""


@dataclass(frozen=True)
class Instrument:
    lowest_hz: float
    rolloff: float
    """Harmonic k has amplitude k ** -rolloff."""
    even: float
    """The even harmonics are scaled by this; a closed pipe has almost none."""
    attack_s: float
    decay_per_s: float
    vibrato: float
    """As a share of the pitch."""


INSTRUMENTS = {
    "bowed": Instrument(196.0, rolloff=1.1, even=1.0, attack_s=0.06, decay_per_s=0.3, vibrato=0.006),
    "flute": Instrument(392.0, rolloff=2.4, even=1.0, attack_s=0.04, decay_per_s=0.2, vibrato=0.004),
    "reed": Instrument(147.0, rolloff=1.0, even=0.1, attack_s=0.03, decay_per_s=0.4, vibrato=0.001),
    "plucked": Instrument(110.0, rolloff=1.3, even=0.8, attack_s=0.004, decay_per_s=4.0, vibrato=0.0),
}


def melody(instrument: Instrument, seconds: float, seed: int) -> np.ndarray:
    """A random walk on a major scale in a random key, at RATE_HZ, peaking at 0.5.

    >>> melody(INSTRUMENTS["flute"], 2.0, seed=0).shape
    (16000,)
    """
    random = np.random.default_rng(seed)
    tonic_hz = instrument.lowest_hz * 2 ** random.uniform(0, 0.5)
    step = random.integers(len(SCALE))
    signal = np.zeros(round(seconds * RATE_HZ))
    start = 0
    while start < len(signal):
        step = np.clip(step + random.choice([-2, -1, 1, 2]), 0, len(SCALE) - 1)
        note = _note(instrument, tonic_hz * 2 ** (SCALE[step] / 12), random.choice([0.25, 0.5, 0.75]), random)
        signal[start : start + len(note)] = note[: len(signal) - start]
        start += len(note) + int(random.choice([0, RATE_HZ // 4], p=[0.85, 0.15]))
    return (0.5 * signal / np.abs(signal).max()).astype(np.float32)


def _note(instrument: Instrument, pitch_hz: float, seconds: float, random: np.random.Generator) -> np.ndarray:
    time = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    frequency_hz = pitch_hz * (1 + instrument.vibrato * np.sin(2 * np.pi * random.uniform(5, 6.5) * time))
    phase = 2 * np.pi * np.cumsum(frequency_hz) / RATE_HZ
    # Harmonics stop short of the Nyquist frequency, so that vibrato cannot alias them.
    harmonic = np.arange(1, int(0.48 * RATE_HZ / pitch_hz) + 1)[:, None]
    amplitude = harmonic**-instrument.rolloff * np.where(harmonic % 2, 1.0, instrument.even)
    fading = np.exp(-instrument.decay_per_s * np.sqrt(harmonic) * time)
    tone = (amplitude * fading * np.sin(harmonic * phase + random.uniform(0, 2 * np.pi, harmonic.shape))).sum(axis=0)
    envelope = np.minimum(time / instrument.attack_s, 1) * np.minimum(time[::-1] / 0.03, 1)
    return random.uniform(0.6, 1) * envelope * tone
