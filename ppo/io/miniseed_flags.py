"""The flags of miniSEED's records, such as "clipped" or "time tag questionable". ObsPy reads past them."""

import struct
from collections import defaultdict
from pathlib import Path

import numpy as np

_FLAGS = slice(36, 39)
_HAS_THE_LENGTH = 1000
"""The blockette."""


def carry_flags(original: Path, new: Path) -> list[str]:
    """Give each new record the flags of the old ones that held any of its samples. Returns notes."""
    old_bytes, new_bytes = original.read_bytes(), bytearray(new.read_bytes())
    try:
        old, fresh = _records(old_bytes), _records(new_bytes)
    except (struct.error, ValueError):
        return ["the records' quality flags are not carried over"]
    for name, records in fresh.items():
        flags = np.array(
            [list(old_bytes[start + _FLAGS.start : start + _FLAGS.stop]) for start, _ in old[name]], np.uint8
        )
        if flags.any():
            old_ends, ends = (np.cumsum([samples for _, samples in own]) for own in (old[name], records))
            for (start, samples), end in zip(records, ends, strict=True):
                first, last = np.searchsorted(old_ends, [end - samples + 1, end])
                new_bytes[start + _FLAGS.start : start + _FLAGS.stop] = bytes(
                    np.bitwise_or.reduce(flags[first : last + 1])
                )
    new.write_bytes(new_bytes)
    return []


def _records(content: bytes | bytearray) -> dict[bytes, list[tuple[int, int]]]:
    """By channel, where each of its records starts and how many samples that holds."""
    found, start = defaultdict(list), 0
    while start < len(content):
        order = ">" if 1900 <= struct.unpack_from(">H", content, start + 20)[0] <= 2100 else "<"
        samples, blockette = struct.unpack_from(f"{order}H14xH", content, start + 30)
        found[bytes(content[start + 8 : start + 20]).replace(b"\0", b" ")].append((start, samples))
        while (header := struct.unpack_from(f"{order}HH2xB", content, start + blockette))[0] != _HAS_THE_LENGTH:
            if header[1] <= blockette:
                raise ValueError("a record does not state its length")
            blockette = header[1]
        start += 2 ** header[2]
    return found
