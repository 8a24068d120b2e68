"""Signal files in and out, block by block. One module a format; `formats.FORMATS` lists them."""

from ppo.io.folders import find_signals
from ppo.io.formats import open_parts, open_signal, write_like, write_parts, write_signal, written_files
from ppo.io.source import ReadOptions, SignalInfo, Source
from ppo.io.timing import same_rate

__all__ = [
    "ReadOptions",
    "SignalInfo",
    "Source",
    "find_signals",
    "open_parts",
    "open_signal",
    "same_rate",
    "write_like",
    "write_parts",
    "write_signal",
    "written_files",
]
