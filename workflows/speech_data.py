"""Write the voices and the noise that `speech` is trained on.

    python workflows/speech_data.py LIBRISPEECH ESC10 FIELD FOLDER

LIBRISPEECH holds FLAC files of train-clean-100, named SPEAKER-CHAPTER-NUMBER. ESC10 holds the ESC-10 clips, and FIELD
the recordings of the manifest `field-noise`. FOLDER gets `speech/` and `speech-noise.npy`.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from general_signals import scale, unit
from noise_scenes import coloured, excerpt, hum, mixture, save, swelling, write_scenes
from numpy.random import Generator
from scipy.signal import butter, fftconvolve, sosfiltfilt

RATE_HZ, SCENES, SCENE_LENGTH = 16_000, 1600, 102_400
Sources = dict[str, list[np.ndarray]]


def read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples[:, 0], rate, RATE_HZ)


def in_a_room(random: Generator, sound: np.ndarray) -> np.ndarray:
    length = int(scale(random, 0.1, 1.2) * RATE_HZ)
    response = random.normal(size=length) * np.exp(-7 * np.arange(length) / length)
    response[0] = np.linalg.norm(response) * scale(random, 0.1, 1.5)
    return fftconvolve(sound, response)[: len(sound)]


def recorded(random: Generator, length: int, sources: Sources) -> np.ndarray:
    clips = sources["field" if random.random() < 0.25 else "clips"]
    sound = coloured(random, excerpt(random, clips[random.integers(len(clips))], length, 1.6), (-1, 0.5), 4)
    return in_a_room(random, sound) if random.random() < 0.3 else sound


def babble(random: Generator, length: int, sources: Sources) -> np.ndarray:
    """People who talk at a distance."""
    speakers = random.integers(len(sources["voices"]), size=random.integers(3, 9))
    voices = [excerpt(random, sources["voices"][speaker], length, 1.2) for speaker in speakers]
    return coloured(random, in_a_room(random, mixture(random, voices, 8)), (-0.8, 0.2), 3)


def rumble(random: Generator, length: int, sources: Sources) -> np.ndarray:
    """Traffic, wind, fans and hiss."""
    gain = swelling(random, length, scale(random, 0.05, 3) * RATE_HZ, random.choice([0, 1.5, 5]))
    return coloured(random, random.normal(size=length), (-3, 0.5), 5) * gain


def machine(random: Generator, length: int, sources: Sources) -> np.ndarray:
    pitch = scale(random, 25, 600) / RATE_HZ
    return coloured(random, hum(random, length, pitch, min(int(0.45 / pitch), random.integers(1, 16))), (-1, 2), 6)


def clatter(random: Generator, length: int, sources: Sources) -> np.ndarray:
    """Knocks and rings, as of dishes, keys and doors."""
    sound = np.zeros(length)
    for _ in range(random.integers(1, 4)):
        time = np.arange(int(scale(random, 0.01, 0.6) * RATE_HZ))
        pitches = [scale(random, 100, 7500) / RATE_HZ for _ in range(random.integers(1, 7))]
        ring = sum(random.random() * np.sin(2 * np.pi * pitch * time) for pitch in pitches)
        knock = coloured(random, random.normal(size=len(time)), (-2, 0.5), 8)
        stroke = mixture(random, [ring, knock], 25) * np.exp(-7 * time / len(time))
        for start in random.integers(length - len(time), size=int(scale(random, 1, 20))):
            sound[start : start + len(time)] += scale(random, 0.1, 1) * stroke
    return sound


KINDS = {recorded: 0.38, babble: 0.22, rumble: 0.24, machine: 0.06, clatter: 0.1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("librispeech", "esc10", "field", "folder"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    voices, below_speech = [], butter(4, 40, "highpass", fs=RATE_HZ, output="sos")
    for path in sorted(options.librispeech.rglob("*.flac")):
        voices.append(unit(sosfiltfilt(below_speech, read(path))).astype(np.float32))
        save(options.folder / "speech" / path.name.partition("-")[0] / f"{path.stem}.npy", voices[-1])
    # Many clips are padded with digital silence.
    clips = [np.trim_zeros(clip * (abs(clip) > 1e-4)) for clip in map(read, sorted(options.esc10.rglob("*.ogg")))]
    clips = [clip for clip in clips if len(clip) > RATE_HZ // 2]
    field = [read(path) for path in sorted(options.field.glob("*.ogg"))]
    training = {
        "voices": [voice for number, voice in enumerate(voices) if number % 8],
        "clips": [clip for number, clip in enumerate(clips) if number % 8],
        "field": [recording[: int(0.6 * len(recording))] for recording in field],
    }
    held_out = {
        "voices": voices[::8],
        "clips": clips[::8],
        "field": [recording[int(0.6 * len(recording)) : int(0.8 * len(recording))] for recording in field],
    }

    def scene(random: Generator, length: int, trains: bool) -> np.ndarray:
        kinds = random.choice(list(KINDS), random.integers(1, 4), p=list(KINDS.values()))
        sound = mixture(random, [kind(random, length, training if trains else held_out) for kind in kinds], 15)
        return unit(sound + scale(random, 0.003, 0.3) * unit(rumble(random, length, training)))

    write_scenes(options.folder / "speech-noise.npy", SCENES, SCENE_LENGTH, scene)


if __name__ == "__main__":
    main()
