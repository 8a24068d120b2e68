"""Write the generated signals that `general` is trained on. None is a recording, or is fitted to one.

    python workflows/general_signals.py FOLDER

Lengths are in samples and frequencies in cycles a sample. Each family spans two or more decades of time scale, since
the filter is not told the rate.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from scipy.fft import irfft, rfft, rfftfreq
from scipy.interpolate import CubicSpline
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from ppo.atomic import atomic

LENGTH, ROWS = 16384, 1024
TIME, FREQUENCIES = np.arange(LENGTH), rfftfreq(LENGTH)
Curve = Callable[[np.ndarray], np.ndarray]


def scale(random: Generator, least: float, most: float) -> float:
    """A log-uniform draw."""
    return float(least * (most / least) ** random.random())


def wander(random: Generator, length: int, step: float) -> np.ndarray:
    """A smooth curve of about unit variance that turns every `step` samples."""
    knots = random.normal(size=int(length / step) + 3)
    return CubicSpline(np.arange(len(knots)), knots)(np.arange(length) / step + random.random())


def gaussian(random: Generator, length: int, amplitude: Curve) -> np.ndarray:
    """Gaussian noise of unit variance with this amplitude spectrum."""
    size = 1 << (length - 1).bit_length()
    return unit(irfft(rfft(random.normal(size=size)) * amplitude(rfftfreq(size)))[:length])


def unit(signal: np.ndarray) -> np.ndarray:
    return (signal - signal.mean()) / (signal.std() + 1e-12)


def add(total: np.ndarray, start: int, event: np.ndarray) -> None:
    first, last = max(start, 0), min(start + len(event), len(total))
    if first < last:
        total[first:last] += event[first - start : last - start]


def formants(random: Generator, lowest: float, vocal: bool = False) -> Curve:
    """The complex response of a falling spectrum with a few resonances, at and above `lowest`."""
    slope, corner = random.uniform(1.2, 2.6) if vocal else random.uniform(0.3, 2.2), lowest * scale(random, 1, 8)
    poles = [
        (min(lowest * scale(random, 1.5, 40), 0.48), scale(random, 2, 14)) for _ in range(random.integers(3 * vocal, 5))
    ]
    heights = [scale(random, 3 if vocal else 1, 12) for _ in poles]

    def response(frequency: np.ndarray) -> np.ndarray:
        result = (1 + 1j * frequency / corner) ** -slope
        for (centre, sharpness), height in zip(poles, heights, strict=True):
            ratio = frequency / centre
            result = result * (1 + height * 1j * ratio / sharpness / (1 - ratio**2 + 1j * ratio / sharpness))
        return result

    return response


def harmonics(pitch: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """A tone whose complex harmonic amplitudes glide from `first` to `last`, read from two wavetables."""
    place = np.cumsum(pitch) % 1 * 2048
    tables = irfft(np.pad([first, last], ((0, 0), (1, 0))), 2048)
    start, end = (np.interp(place, np.arange(2048), table, period=2048) for table in tables)
    return unit(start + (end - start) * np.linspace(0, 1, len(pitch)))


def envelope(random: Generator, length: int, decay: float) -> np.ndarray:
    time = np.arange(length)
    rise, fall = scale(random, length / 300, length / 3), scale(random, length / 30, length / 2)
    swell = random.uniform(0.03, 0.3) * wander(random, length, length / random.uniform(2, 8))
    return np.minimum(time / rise, 1) * np.minimum(time[::-1] / fall, 1) * np.exp(swell - decay * time / length)


def music(random: Generator) -> np.ndarray:
    """One to three voices of harmonic notes, with vibrato, breath noise and often a room."""
    total, register = np.zeros(LENGTH), scale(random, 0.002, 0.15)
    duration = np.clip(scale(random, 30, 400) / register, 400, 30_000)
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        centre = register * scale(random, 0.6, 1.6)
        body, decay, depth = formants(random, centre), random.choice([0, 0, 1, 4]), scale(random, 2e-4, 0.015)
        breath, start = scale(random, 0.003, 0.08), -int(random.uniform(0, duration))
        while start < LENGTH:
            length, pitch = int(duration * scale(random, 0.4, 2)), centre * scale(random, 0.7, 1.4)
            cycles = np.arange(length) * pitch / scale(random, 30, 150)
            bend = np.sin(2 * np.pi * cycles) * random.random() + 0.5 * wander(random, length, 25 / pitch)
            orders = np.arange(1, min(max(int(0.47 / pitch), 1), 60) + 1)
            first = body(orders * pitch) * np.exp(
                0.5 * random.normal(size=len(orders)) + 7j * random.random(len(orders))
            )
            last = first * np.exp(0.3 * random.normal(size=(len(orders), 2)) @ [1, 2j] - decay * orders / 10)
            note = harmonics(pitch * np.exp(depth * bend), first, last) + breath * gaussian(random, length, body)
            add(total, start, note * envelope(random, length, decay) * scale(random, 0.25, 1))
            start += int(length * random.choice([0.8, 0.9, 1, 1.5]))
    return in_a_room(random, total, duration / 6) if random.random() < 0.5 else total


def speech(random: Generator) -> np.ndarray:
    """Syllables: a pulse train of gliding pitch through moving resonances, between bursts of noise and pauses."""
    total, voice = np.zeros(LENGTH), scale(random, 0.003, 0.035)
    duration = scale(random, 15, 45) / voice
    start = -int(random.uniform(0, duration))
    while start < LENGTH:
        length, first, last = (
            int(duration * scale(random, 0.4, 1.8)),
            formants(random, voice, vocal=True),
            formants(random, voice, vocal=True),
        )
        if random.random() < 0.3:
            length, centre = length // 2, min(voice * scale(random, 8, 60), 0.45)
            sound = gaussian(random, length, lambda f, centre=centre: 1 / (1 + ((f - centre) / (centre / 2)) ** 2))
            sound *= scale(random, 0.03, 0.5)
        else:
            bend = random.uniform(0.02, 0.12) * wander(random, length, length * random.uniform(0.4, 1))
            pitch = voice * scale(random, 0.8, 1.25) * np.exp(bend + 0.006 * wander(random, length, 2 / voice))
            places = np.arange(1, min(max(int(0.48 / pitch.max()), 1), 120) + 1) * pitch.mean()
            sound = harmonics(pitch, first(places), last(places))
            sound += scale(random, 0.02, 0.2) * gaussian(
                random, length, lambda f, one=first: one(f) * (f + voice) ** 0.5
            )
        add(total, start, sound * envelope(random, length, random.choice([0, 1])) * scale(random, 0.2, 1))
        start += int(length * random.choice([0.8, 0.9, 1, 1.3, 2.5]))
    return in_a_room(random, total, duration / 10) if random.random() < 0.4 else total


def in_a_room(random: Generator, signal: np.ndarray, decay: float) -> np.ndarray:
    tail = random.normal(size=int(5 * decay)) * np.exp(-np.arange(int(5 * decay)) / decay)
    return signal + scale(random, 0.1, 1) * fftconvolve(signal, tail / np.linalg.norm(tail))[:LENGTH]


def beats(random: Generator) -> np.ndarray:
    """A shape of a few sharp and broad lobes that recurs a little unevenly, now and then replaced by another."""
    total, period, sharpest = np.zeros(LENGTH), scale(random, 40, 1300), scale(random, 0.006, 0.08)
    if random.random() < 0.5:
        sharpest = scale(random, 0.006, 0.02)

    def lobes() -> np.ndarray:
        sharp, broad = random.integers(1, 5), random.integers(0, 4)
        places = np.r_[0, random.normal(0, 2.2 * sharpest, sharp - 1), random.uniform(-0.25, 0.4, broad)]
        widths = np.r_[sharpest * np.exp(0.3 * random.normal(size=sharp)), random.uniform(0.02, 0.09, broad)]
        heights = np.r_[1, random.normal(0, 0.45, sharp - 1), random.normal(0, 0.2, broad)]
        return np.stack(
            [places * period, np.maximum(widths * period, 0.7), heights, random.normal(0, 0.25, len(places))]
        )

    shapes, odd = (lobes(), lobes()), random.choice([0, 0, 0.03, 0.2])
    jitter, variety, moment = scale(random, 0.005, 0.2), scale(random, 0.02, 0.15), -random.uniform(0, period)
    while moment < LENGTH + period:
        place, width, height, skew = shapes[int(random.random() < odd)][..., None]
        offset = (np.arange(-int(period), int(period)) - moment % 1 - place) / width
        height = height + variety * np.abs(height) ** 0.5 * random.normal(size=height.shape) / 2
        add(
            total,
            int(moment // 1) - int(period),
            (height * np.exp(-0.5 * (offset * (1 + skew * np.tanh(offset))) ** 2)).sum(0),
        )
        moment += period * np.exp(jitter * random.normal())
    total = unit(total * np.exp(variety * wander(random, LENGTH, 2 * period)))
    total += scale(random, 0.02, 0.8) * wander(random, LENGTH, period * scale(random, 0.5, 5))
    corner = scale(random, 0.01, 0.3)
    return total + scale(random, 0.005, 0.1) * gaussian(random, LENGTH, lambda f: 1 / (1 + f / corner))


def pieces(random: Generator) -> np.ndarray:
    """Constant, straight or curved pieces, that meet in jumps or in kinks."""
    spacing = scale(random, 25, 2500)
    edges = np.unique(np.r_[0, random.integers(LENGTH, size=int(LENGTH / spacing)), LENGTH])
    piece = np.searchsorted(edges, TIME, "right") - 1
    within, (level, slope, bow) = (TIME - edges[piece]) / np.diff(edges)[piece], random.normal(size=(3, len(edges)))
    kind = random.choice(["steps", "curves", "kinks"], p=[0.5, 0.35, 0.15])
    if kind == "kinks":
        return np.interp(TIME, edges, level)
    signal = level[piece]
    if kind == "curves":
        size = np.minimum(np.diff(edges) / spacing, 1)[piece] * (random.random(len(edges)) < 0.7)[piece]
        signal = signal + size * (slope[piece] * within ** scale(random, 0.4, 3) + bow[piece] * np.sin(np.pi * within))
        signal += random.choice([0, 1, 4]) * wander(random, LENGTH, spacing * scale(random, 0.5, 3))
    return settled(random, signal, spacing)


def digital(random: Generator) -> np.ndarray:
    """Bit streams of two to four levels, and square, sawtooth and triangle waves."""
    period = scale(random, 4, 600)
    phase = TIME / (period if random.random() < 0.7 else round(period)) + random.random()
    if random.random() < 0.5:
        return settled(random, random.integers(random.choice([2, 2, 4]), size=LENGTH)[phase.astype(int)] * 1.0, period)
    within, duty = phase / 2 % 1, random.choice([0.5, random.uniform(0.05, 0.95)])
    waves = (within < duty) * 1.0, (within < duty) * 1.0, within, np.abs(within - duty)
    return settled(random, waves[random.integers(4)], period)


def settled(random: Generator, signal: np.ndarray, spacing: float) -> np.ndarray:
    """Half of the signals get an instrument's rise time, which may ring."""
    if random.random() < 0.5:
        return signal
    pole = np.exp(-1 / scale(random, 0.5, max(spacing / 6, 1)))
    pole = pole ** (1 + 1j * random.choice([0, 0, 1, 4]))
    return lfilter([1], np.poly([pole, np.conj(pole)]).real, signal - signal[0])


def peaks(random: Generator) -> np.ndarray:
    """Spectral lines, spikes and decays on a slow ground."""
    total, width, profile = np.zeros(LENGTH), scale(random, 0.8, 80), random.integers(5)
    one_sided = random.random() < 0.7
    for place in random.uniform(0, LENGTH, min(int(LENGTH / width / scale(random, 5, 80)) + 1, 300)):
        own = width * scale(random, 0.4, 2.5)
        offset = (np.arange(-int(25 * own), int(25 * own) + 1) - place % 1) / own
        shape = (
            lambda u: np.exp(-(u**2) / 2),
            lambda u: 1 / (1 + u**2),
            lambda u: (1 + np.abs(u) / 2) ** -3,
            lambda u: np.exp(-np.abs(u) / 3) * (u > 0),
            lambda u: np.exp(-(u**2) / 2) * (1 - u + 0.3 * u**2),
        )[profile](offset)
        height = scale(random, 0.1, 1) * (1 if one_sided else random.choice([-1, 1]))
        add(total, int(place) - int(25 * own), height * (shape - shape[0]))
    return unit(total) + random.choice([0, 0.3, 2]) * wander(random, LENGTH, width * scale(random, 20, 200))


def bursts(random: Generator) -> np.ndarray:
    """Events with a sharp onset after quiet: struck resonators, and noisy codas as of earthquakes or muscles."""
    total, centre, noisy = np.zeros(LENGTH), scale(random, 0.004, 0.25), random.random() < 0.55
    decay = min(scale(random, 1, 40) / centre, 4000)
    modes = np.minimum(centre * np.exp(0.7 * random.normal(size=(random.integers(1, 5), 1))), 0.48)
    band = butter(
        2, [centre / scale(random, 1.3, 5), min(centre * scale(random, 1.3, 4), 0.48)], "band", fs=1, output="sos"
    )
    for start in random.integers(-200, LENGTH - 200, int(np.clip(LENGTH / decay / scale(random, 3, 30), 1, 60)) + 1):
        time = np.arange(min(int(9 * decay), LENGTH))
        if noisy:
            event = sosfilt(band, random.normal(size=len(time)) * np.minimum(time / scale(random, 1, decay / 2), 1))
        else:
            event = random.normal(size=len(modes)) @ np.sin(2 * np.pi * modes * time)
        add(total, start, scale(random, 0.08, 1) * event * np.exp(-time / decay))
    if noisy:
        return unit(total) + scale(random, 0.003, 0.2) * gaussian(
            random, LENGTH, lambda f: 1 / (1 + (4 * f / centre) ** 2)
        )
    return total


def sweeps(random: Generator) -> np.ndarray:
    """Chirps whose frequency, or a power of it, moves evenly; or a few steady, slowly modulated tones."""
    total = np.zeros(LENGTH)
    if random.random() < 0.3:
        for _ in range(random.integers(1, 6)):
            phase = TIME * scale(random, 5e-4, 0.45) + random.choice([0, 0, 0.3]) * wander(random, LENGTH, 2000)
            swell = np.exp(random.choice([0, 0.3]) * wander(random, LENGTH, scale(random, 300, 5000)))
            total += scale(random, 0.1, 1) * swell * np.sin(2 * np.pi * (phase + random.random()))
        return total
    duration = scale(random, 300, LENGTH)
    for start in random.integers(-int(duration / 2), LENGTH, int(LENGTH / duration * scale(random, 0.7, 3)) + 2):
        length, power = int(duration * scale(random, 0.6, 1.5)), random.choice([1, 1, 0.1, -0.5, -1])
        ends = random.permutation([scale(random, 1 / length, 0.49), scale(random, 0.02, 0.49)])
        frequency = np.linspace(*ends**power, length) ** (1 / power)
        swell = np.hanning(length) ** scale(random, 0.02, 1) * scale(random, 0.3, 1)
        add(total, start, swell * np.sin(2 * np.pi * np.cumsum(frequency)))
    return total


def cycles(random: Generator) -> np.ndarray:
    """An oscillation of any wave shape whose pace and size wander, as of a pulse, a gait or a machine."""
    period, orders = scale(random, 8, 1200), np.arange(1, 25)
    orders = orders[orders < 0.4 * period]
    shape = random.normal(size=(len(orders), 2)) @ [1, 1j] * orders ** -random.uniform(0.8, 3)
    other = shape * np.exp(scale(random, 0.01, 0.5) * random.normal(size=(len(orders), 2)) @ [1, 1j])
    pace, size = (scale(random, 0.003, 0.3) * wander(random, LENGTH, period * scale(random, 1, 20)) for _ in range(2))
    total = harmonics(np.exp(pace) / period, shape, other) * np.exp(size)
    return total + scale(random, 0.01, 1) * wander(random, LENGTH, period * scale(random, 1, 10))


def process(random: Generator) -> np.ndarray:
    """A Gaussian process with a falling spectrum, under rhythms that wax and wane."""
    knee, slope, cut = scale(random, 3e-4, 0.05), random.uniform(0.4, 2.5), scale(random, 0.03, 2)
    total = gaussian(random, LENGTH, lambda f: (1 + (f / knee) ** 2) ** (-slope / 2) / np.hypot(1, (f / cut) ** 5))
    for _ in range(random.integers(3)):
        centre, width = min(scale(random, 0.004, 0.2), cut), scale(random, 0.01, 0.25)
        rhythm = gaussian(random, LENGTH, lambda f, c=centre, w=width: 1 / (1 + ((f - c) / (c * w)) ** 2))
        total += scale(random, 0.15, 2) * rhythm * np.exp(random.uniform(0, 0.5) * wander(random, LENGTH, 15 / centre))
    return total * np.exp(random.uniform(0, 0.3) * wander(random, LENGTH, scale(random, 300, 4000)))


FAMILIES = {music: 9, speech: 6, beats: 8, pieces: 6, digital: 2, peaks: 5, bursts: 4, sweeps: 4, cycles: 3, process: 4}
"""With their weights in the draw."""


def draw(random: Generator) -> np.ndarray:
    """One signal of unit variance: of one family or two, and sometimes coloured as whitening would colour it."""
    chances = np.array(list(FAMILIES.values())) / sum(FAMILIES.values())
    first, second = (list(FAMILIES)[index] for index in random.choice(len(FAMILIES), 2, p=chances))
    signal = unit(first(random))
    if random.random() < 0.15:
        signal += scale(random, 0.05, 1) * unit(second(random))
    if random.random() < 0.22:
        mirrored = np.r_[signal, signal[::-1]]
        tilt = np.maximum(rfftfreq(2 * LENGTH), 1e-3) ** random.uniform(0.2, 0.7)
        signal = irfft(rfft(mirrored) * tilt)[:LENGTH]
    return (random.choice([-1, 1]) * unit(signal)).astype(np.float32)


def write(folder: Path, number: int) -> None:
    if not (path := folder / f"signals-{number:03}.npy").exists():
        random = np.random.default_rng(number)
        with atomic(path) as partial, partial.open("wb") as file:
            np.save(file, np.stack([draw(random) for _ in range(ROWS)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=16, help=f"of {ROWS:,} signals and 64 MiB each")
    options = parser.parse_args()
    Parallel(-1)(delayed(write)(options.folder, number) for number in range(options.files))


if __name__ == "__main__":
    main()
