"""Audio, through libsndfile. Full scale is 1."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import soundfile

from ppo.atomic import atomic
from ppo.errors import PpoError
from ppo.io.audio_metadata import can_carry, id3_length, states_its_length, with_metadata
from ppo.io.source import BLOCK, Interleaved, ReadOptions, SignalInfo, cut_short, numbered, pick
from ppo.io.spool import Spool

_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_BITS |= {f"ALAC_{bits}": bits for bits in (16, 20, 24, 32)}
_LOSSY = {".ogg": "VORBIS", ".oga": "VORBIS", ".opus": "OPUS", ".mp3": "MPEG_LAYER_III"}
_CONTAINERS = {
    "OGA": "OGG",
    "OPUS": "OGG",
    "AIF": "AIFF",
    "AIFC": "AIFF",
    "SND": "AU",
    "SPH": "NIST",
    "SF": "IRCAM",
    "BWF": "WAV",
}
# Programs that write to a pipe cannot know the length, and put one of the largest numbers there.
_UNKNOWN_LENGTH = 0x7FFF0000


class _Forward(soundfile.SoundFile):
    """soundfile seeks after every read of a seekable file, which restarts the MP3 decoder with a click."""

    def seekable(self) -> bool:
        return False


class Audio(Interleaved):
    guesses_fills = False

    def __init__(self, path: Path, options: ReadOptions) -> None:
        with soundfile.SoundFile(path) as file:
            self.width, self._container, self._subtype = file.channels, file.format, file.subtype
            self._tags = file.copy_metadata()
            rate_hz, samples, log = float(file.samplerate), file.frames, file.extra_info
        # libsndfile shortens a truncated file in silence, except in its log.
        sizes = re.search(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", log)
        if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_LENGTH:
            raise cut_short(path, f"it holds {int(sizes[2]):,} of {int(sizes[1]):,} bytes")
        self._path, self._piped = path, self._container == "MP3" and not states_its_length(path)
        self.dtype = np.dtype(np.float64 if self._subtype in ("DOUBLE", "PCM_32", "ALAC_32") else np.float32)
        if self._piped or (self._container == "FLAC" and samples == np.iinfo(np.int64).max):
            samples = sum(frames.shape[1] for frames in self._frames())
        if samples == np.iinfo(np.int64).max or ("lacks an end-of-stream" in log and "Junk after" in log):
            raise cut_short(path, "it has no end mark")
        names = numbered(self.width)
        self.picked = pick(path, names, options.columns)
        channels = tuple(names[index] for index in self.picked)
        self.info = SignalInfo(path, "audio", rate_hz, samples, channels, ("",) * len(channels))

    def _frames(self) -> Iterator[np.ndarray]:
        with _through_a_pipe(self._path) if self._piped else nullcontext(self._path) as given, _Forward(given) as file:
            while len(frames := file.read(BLOCK, self.dtype.name, always_2d=True)):
                yield frames.T

    def rewrite(self, path: Path, new: Spool) -> list[str]:
        container = self._container if path.suffix.lower() == self.info.path.suffix.lower() else _container(path)
        return _write(path, new, self.info, container, self._subtype, self._tags, self._container)


open_file = Audio


@contextmanager
def _through_a_pipe(path: Path) -> Iterator[int]:
    """In a file, libsndfile guesses an MP3's length from its first frame, and stops there. A pipe it reads to the end.

    It closes the descriptor itself.
    """
    reader, writer = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), os.fdopen(writer, "wb") as pipe, path.open("rb") as file:
            file.seek(id3_length(file.read(10)))
            shutil.copyfileobj(file, pipe)

    with ThreadPoolExecutor(1) as pool:
        fed = pool.submit(feed)
        yield reader
        fed.result()


def create(path: Path, new: Spool, info: SignalInfo) -> list[str]:
    return _write(path, new, info, _container(path), None, {})


def _container(path: Path) -> str:
    name = path.suffix[1:].upper()
    return _CONTAINERS.get(name, name)


def _holds(new: Spool, subtype: str) -> bool:
    if subtype == "DOUBLE":
        return True
    loudest = int(new.spread.argmax() if new.spread.any() else new.peak.argmax())
    if subtype == "FLOAT":
        return all(map(new.fits_float32, range(new.channels)))
    if new.gaps.any():
        return False
    if subtype in _LOSSY.values():
        # These code floats, and decoded peaks pass full scale a little as a matter of course.
        return bool(not new.peak.any() or 1e-4 < new.peak.max() < 2)
    scale = 2 ** (_BITS[subtype] - 1)
    in_range = all(new.within(channel, -scale, scale - 1, scale) for channel in range(new.channels))
    return in_range and new.survives_rounding(loudest, scale)


def _choose_subtype(path: Path, new: Spool, container: str, old: str | None) -> tuple[str, list[str]]:
    if path.suffix.lower() in _LOSSY:
        choices = [old if old in _LOSSY.values() and _offers(container, old) else _LOSSY[path.suffix.lower()]]
    else:
        kept = [old] if old in (*_BITS, "FLOAT", "DOUBLE") else []
        choices = [name for name in (*kept, "FLOAT", "DOUBLE", "PCM_24", "PCM_16") if _offers(container, name)]
    subtype = next((name for name in choices if name and _holds(new, name)), None)
    if subtype is None:
        values = "gaps" if new.gaps.any() else f"values from {new.low.min():.6g} to {new.high.max():.6g}"
        raise PpoError(f"{path}: {container} cannot hold {values} without clipping or rounding; write a .wav file")
    if subtype in _LOSSY.values():
        return subtype, [f"{path.suffix} is lossy: write .wav to keep every sample"]
    if old and subtype != old and _offers(container, old):
        return subtype, [f"written as {subtype}: {old} would clip or round the result"]
    return subtype, []


def _offers(container: str, subtype: str | None) -> bool:
    return bool(soundfile.check_format(container, subtype))


def _write(
    path: Path, new: Spool, info: SignalInfo, container: str, old: str | None, tags: dict[str, str], was: str = ""
) -> list[str]:
    """`old` is the input's subtype, and `was` its container."""
    rate = round(exact := info.needed_rate(path))
    if abs(rate - exact) > 1e-6 * exact or rate >= 2**31:
        raise PpoError(f"{path}: audio cannot hold a rate of {exact:g} Hz; write .csv, .h5 or .npz")
    subtype, notes = _choose_subtype(path, new, container, old)
    bits = _BITS.get(subtype, 64 if subtype == "DOUBLE" else 32)
    if container in ("WAV", "WAVEX", "AIFF") and new.samples * new.channels * bits // 8 > 2**32 - 2**16:
        if container == "AIFF":
            raise PpoError(f"{path}: AIFF ends at 4 GB; write a .wav file")
        container = "RF64"
        notes.append("written as RF64, the form of WAV for more than 4 GB")
    quality = 0.0 if subtype in _LOSSY.values() else None  # The least compression.
    try:
        with atomic(path) as partial, tempfile.TemporaryFile(dir=path.parent) as plain:
            with soundfile.SoundFile(
                plain.fileno(), "w", rate, new.channels, subtype, None, container, False, quality
            ) as file:
                for name, value in tags.items() if not can_carry(was, container) else ():
                    with suppress(soundfile.LibsndfileError):  # Not every container has tags.
                        setattr(file, name, value)
                for block in new.blocks():
                    # Rounded here and handed over as integers, so that what was read is written back bit for bit.
                    scaled = np.rint(block.T * 2.0 ** (bits - 1)) if subtype in _BITS else None
                    file.write(block.T if scaled is None else scaled.astype(np.int32) << (32 - bits))
            notes += with_metadata(plain, container, info.path if was else None, was, partial)
    except soundfile.LibsndfileError as error:
        raise PpoError(
            f"{path}: cannot write {new.channels} channels at {rate} Hz as {container} ({error.error_string}); "
            "check the free space, or write a .wav file"
        ) from error
    return notes
