"""What a worker shows of its trial: the trial's own log, and the worker's row in Ray's dashboard."""

import os
import sys
import time
from contextlib import suppress
from typing import Self

from ray._raylet import setproctitle  # type: ignore[attr-defined]

from ppo.runs.folder import TrialFolder
from ppo.runs.records import TrialRecord

_STREAMS = (1, 2)


class Output:
    """While it is open, all that the process prints goes to the trial's log, a library's or a crash's last words too.

    `show` copies what is new there to the worker's own output, which is the log that the dashboard offers.
    """

    def __init__(self, folder: TrialFolder) -> None:
        self.path = folder.path / "trial.log"

    def __enter__(self) -> Self:
        self._saved = [os.dup(stream) for stream in _STREAMS]
        self._file = self.path.open("a+b", buffering=0)
        self._copied = self._file.tell()
        self._point_at([self._file.fileno()] * 2)
        return self

    def __exit__(self, *_: object) -> None:
        self._relay()
        self._point_at(self._saved)
        for saved in self._saved:
            os.close(saved)
        self._file.close()

    def log(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n".encode(errors="replace"))

    def show(self, record: TrialRecord) -> None:
        """The dashboard's Cluster page lists each worker by its process title, up to the first plain space."""
        figures = f":\N{EN SPACE}epoch {record.epoch}, validation {record.validation}" if record.validation else ""
        setproctitle(f"ray::{record.trial.id}{figures}".replace(" ", "\N{NO-BREAK SPACE}"))
        self._relay()

    def _relay(self) -> None:
        _flush()
        with suppress(OSError):
            while new := os.pread(self._file.fileno(), 1 << 16, self._copied):
                self._copied += os.write(self._saved[0], new)

    def _point_at(self, targets: list[int]) -> None:
        _flush()
        for target, stream in zip(targets, _STREAMS, strict=True):
            os.dup2(target, stream)


def _flush() -> None:
    with suppress(OSError):  # A full disk is told by the trial's next write.
        sys.stdout.flush()
        sys.stderr.flush()
