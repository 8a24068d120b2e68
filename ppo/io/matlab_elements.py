"""The elements of a MATLAB v5 to v7 file. SciPy cannot write back dates, tables, objects or empty structs.

So only the signal's own element is replaced, even inside a struct, and all other bytes are copied.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

import numpy as np

from ppo.io.source import cut_short
from ppo.io.variables import MAX_LOADED_BYTES, check_loadable

_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_LAST_PLAIN_CLASS = 15
"""Those above it are function handles and objects."""
_TYPES = {"f8": (6, 9), "f4": (7, 7), "i1": (8, 1), "u1": (9, 2), "i2": (10, 3), "u2": (11, 4)}
_TYPES |= {"i4": (12, 5), "u4": (13, 6), "i8": (14, 12), "u8": (15, 13)}
"""The numbers of an array's class, and of the type of its data."""


class MatFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._header = file.read(_HEADER)
        self._order: Literal["<", ">"] = "<" if self._header.endswith(b"IM") else ">"

    def plain_variables(self) -> Iterator[bytes]:
        """Each that SciPy can read, as a file of its own."""
        return (self._header + unpacked for _, unpacked in self._variables() if self._name(unpacked))

    def write(self, file: IO[bytes], changed: dict[str, np.ndarray]) -> None:
        """`changed` goes by paths such as `EEG/data`."""
        header, position = bytearray(self._header), _HEADER
        file.write(header)
        for stored, unpacked in self._variables():
            if struct.unpack_from(f"{self._order}Q", self._header, 116)[0] == position:  # The objects' data.
                struct.pack_into(f"{self._order}Q", header, 116, file.tell())
            position, name = position + len(stored), self._name(unpacked)
            was_packed = len(stored) != len(unpacked) or stored[:4] != unpacked[:4]
            for path, array in changed.items():
                if path.split("/")[0] == name:
                    stored = unpacked = self._replaced(memoryview(unpacked), path.split("/")[1:], array)
            if was_packed and stored is unpacked:
                stored = self._tag(_COMPRESSED, len(packed := zlib.compress(unpacked, 1))) + packed
            file.write(stored)
        file.seek(0)
        file.write(header)

    def _variables(self) -> Iterator[tuple[bytes, bytes]]:
        """As it is stored, and unpacked."""
        total = 0
        with self.path.open("rb") as file:
            file.seek(_HEADER)
            while tag := file.read(8):
                kind, size = struct.unpack(f"{self._order}II", tag)
                if size > self.path.stat().st_size - file.tell():
                    raise cut_short(self.path, "a variable is incomplete")
                stored = unpacked = tag + file.read(size)
                if kind == _COMPRESSED:
                    unpacked = zlib.decompressobj().decompress(memoryview(stored)[8:], MAX_LOADED_BYTES + 1)
                check_loadable(self.path, total := total + len(unpacked))
                yield stored, unpacked

    def _name(self, matrix: bytes) -> str:
        """Empty for an object."""
        parts = self._parts(memoryview(matrix))
        if struct.unpack_from(f"{self._order}I", next(parts), 8)[0] & 0xFF > _LAST_PLAIN_CLASS:
            return ""
        next(parts)
        return bytes(self._content(next(parts))).decode("latin-1")

    def _replaced(self, matrix: memoryview, fields: list[str], array: np.ndarray) -> bytes:
        """A matrix is flags, sizes and a name; then its data or, in a struct, the fields' names and the fields."""
        parts: list[bytes | memoryview] = list(self._parts(matrix))
        if fields:
            (width,), names = struct.unpack(f"{self._order}I", self._content(parts[3])), bytes(self._content(parts[4]))
            names_in_order = [names[at : at + width].partition(b"\0")[0].decode() for at in range(0, len(names), width)]
            place = 5 + names_in_order.index(fields[0])
            parts[place] = self._replaced(memoryview(parts[place]), fields[1:], array)
        else:
            (array_class, kind), flags = _TYPES[array.dtype.str[1:]], bytearray(parts[0])
            flags[8 if self._order == "<" else 11] = array_class
            data = array.astype(array.dtype.newbyteorder(self._order)).tobytes("F")
            parts = [bytes(flags), parts[1], parts[2], self._tag(kind, len(data)), data, bytes(-len(data) % 8)]
        return b"".join([self._tag(_MATRIX, sum(map(len, parts))), *parts])

    def _parts(self, matrix: memoryview) -> Iterator[memoryview]:
        start = 8
        while start < len(matrix):
            kind, size = struct.unpack_from(f"{self._order}II", matrix, start)
            length = 8 if kind >> 16 else 8 + size + -size % 8  # A small element shares eight bytes with its tag.
            yield matrix[start : (start := start + length)]

    def _content(self, element: bytes | memoryview) -> bytes | memoryview:
        kind, size = struct.unpack_from(f"{self._order}II", element)
        return element[4 : 4 + (kind >> 16)] if kind >> 16 else element[8 : 8 + size]

    def _tag(self, kind: int, size: int) -> bytes:
        return struct.pack(f"{self._order}II", kind, size)
