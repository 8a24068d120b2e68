"""Carry an audio file's time code, markers, loops, tags and pictures to its output. libsndfile keeps only a few tags.

The new file gives the chunks that describe and hold the samples, and the old one all others, byte for byte.
"""

import io
import re
import shutil
from pathlib import Path
from typing import IO, Literal, NamedTuple


class _Dialect(NamedTuple):
    header: int
    size_bytes: int
    order: Literal["little", "big"]
    padded: bool


_RIFF = _Dialect(12, 4, "little", True)
_DIALECTS = {"WAV": _RIFF, "WAVEX": _RIFF, "RF64": _RIFF, "AIFF": _Dialect(12, 4, "big", True)}
_DIALECTS["CAF"] = _Dialect(8, 8, "big", False)
_OF_THE_SAMPLES = {b"ds64", b"fmt ", b"fact", b"data", b"FVER", b"COMM", b"SSND", b"desc", b"kuki", b"pakt"}
_OUTDATED = {b"PEAK", b"peak", b"levl", b"MD5 ", b"ovvw"}
"""They summarise the old samples."""
_FLAC_OUTDATED = (0, 1, 3)
"""The blocks for stream info, padding and the seek table."""
_OGG_KEPT = "title copyright software artist comment date album license tracknumber genre encoder"


class _Chunk(NamedTuple):
    name: bytes
    file: IO[bytes]
    start: int
    length: int
    """With its own header and padding."""

    def read(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.length)


def can_carry(old: str, new: str) -> bool:
    """From and to libsndfile's names of containers."""
    return _DIALECTS[old] is _DIALECTS.get(new) if old in _DIALECTS else old == new and old in ("FLAC", "MP3")


def with_metadata(plain: IO[bytes], container: str, original: Path | None, was: str, target: Path) -> list[str]:
    """Write the newly encoded file `plain` to `target`, with the original's metadata. Returns notes of what is lost."""
    plain.seek(0)
    with target.open("wb") as out, original.open("rb") if original else io.BytesIO() as old:
        if not can_carry(was, container) or old.read(4) == b"RIFX":
            shutil.copyfileobj(plain, out)
            return _lost(old, was)
        old.seek(0)
        if container in _DIALECTS:
            _join_chunks(old, plain, out, _DIALECTS[container])
        else:
            (_join_flac if container == "FLAC" else _join_mp3)(old, plain, out)
    return []


def id3_length(start: bytes) -> int:
    """Of the ID3v2 tag that a file's first ten bytes begin, or 0."""
    if start[:3] != b"ID3":
        return 0
    return 10 + 10 * bool(start[5] & 0x10) + sum(byte << 7 * place for place, byte in enumerate(start[9:5:-1]))


def states_its_length(mp3: Path) -> bool:
    with mp3.open("rb") as file:
        file.seek(id3_length(file.read(10)))
        return bool(re.search(rb"Xing|Info", file.read(64)))


def _chunks(file: IO[bytes], dialect: _Dialect) -> list[_Chunk]:
    chunks: list[_Chunk] = []
    end, start, head = file.seek(0, io.SEEK_END), dialect.header, 4 + dialect.size_bytes
    while start + head <= end:
        file.seek(start)
        name, size = file.read(4), int.from_bytes(file.read(dialect.size_bytes), dialect.order)
        if name == b"data" and chunks and chunks[0].name == b"ds64":
            size = int.from_bytes(chunks[0].read()[16:24], "little")
        length = head + size + size % 2 * dialect.padded
        if name in _OF_THE_SAMPLES or (re.fullmatch(rb"[ -~]{4}", name) and start + head + size <= end):
            chunks.append(_Chunk(name, file, start, min(length, end - start)))
        start += length
    return chunks


def _join_chunks(old_file: IO[bytes], new_file: IO[bytes], out: IO[bytes], dialect: _Dialect) -> None:
    header, old, new = new_file.read(dialect.header), _chunks(old_file, dialect), _chunks(new_file, dialect)
    *describing, samples = sorted(
        (chunk for chunk in new if chunk.name in _OF_THE_SAMPLES), key=lambda chunk: chunk.name in (b"data", b"SSND")
    )
    place = next(chunk.start for chunk in old if chunk.name == samples.name)
    others = [chunk for chunk in old if chunk.name not in _OF_THE_SAMPLES | _OUTDATED]
    before, after = ([chunk for chunk in others if (chunk.start > place) == side] for side in (False, True))
    out.write(header)
    for chunk in (*describing, *before, samples, *after):
        if chunk.name == b"fmt ":
            out.write(_with_speakers(chunk.read(), next(one for one in old if one.name == b"fmt ").read()))
            continue
        chunk.file.seek(chunk.start)
        out.writelines(chunk.file.read(min(chunk.length - done, 1 << 20)) for done in range(0, chunk.length, 1 << 20))
        out.write(bytes(chunk.length % 2 * dialect.padded))
    if dialect.padded:
        size, is_long = out.tell() - 8, header.startswith(b"RF64")
        out.seek(20 if is_long else 4)
        out.write(size.to_bytes(8 if is_long else 4, dialect.order))


def _with_speakers(new: bytes, old: bytes) -> bytes:
    """WAVE_FORMAT_EXTENSIBLE has a channel mask, and marks Ambisonics in the rest of its GUID."""
    return new[:28] + old[28:32] + new[32:34] + old[34:48] + new[48:] if new[8:10] == old[8:10] == b"\xfe\xff" else new


def _flac_blocks(file: IO[bytes]) -> list[bytes]:
    """Leaves the file at its first frame."""
    file.seek(id3_length(file.read(10)) + 4)
    blocks, last = [], False
    while not last:
        head = file.read(4)
        last = head[0] > 127
        blocks.append(bytes([head[0] & 127]) + head[1:] + file.read(int.from_bytes(head[1:], "big")))
    return blocks


def _join_flac(old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
    *blocks, last = _flac_blocks(new)[0], *(block for block in _flac_blocks(old) if block[0] not in _FLAC_OUTDATED)
    out.writelines([b"fLaC", *blocks, bytes([last[0] | 128]), last[1:]])
    shutil.copyfileobj(new, out)


def _join_mp3(old: IO[bytes], new: IO[bytes], out: IO[bytes]) -> None:
    length = id3_length(old.read(10))
    old.seek(0)
    out.write(old.read(length))
    shutil.copyfileobj(new, out)
    old.seek(max(old.seek(0, io.SEEK_END) - 128, 0))
    if (last := old.read()).startswith(b"TAG"):
        out.write(last)


def _lost(old: IO[bytes], was: str) -> list[str]:
    old.seek(0)
    names: list[str] = []
    if was in _DIALECTS:
        plain = _OF_THE_SAMPLES | _OUTDATED | {b"LIST", b"JUNK", b"PAD ", b"free"}
        names = [chunk.name.decode().strip() for chunk in _chunks(old, _DIALECTS[was]) if chunk.name not in plain]
    elif was in ("OGG", "FLAC"):  # Both have Vorbis comments: a length, then NAME=value.
        start = old.read(1 << 16).partition(b"\x05vorbis")[0]
        found = (name.decode() for name in re.findall(rb"\0([A-Za-z_ ]{3,32})=", start))
        names = [name for name in found if name.lower() not in _OGG_KEPT.split()]
    elif was == "MP3" and id3_length(old.read(10)):
        names = ["ID3 tags other than the usual ones"]
    return [f"this metadata is not carried over: {', '.join(dict.fromkeys(names))}"] if names else []
