"""RUN/.ppo-live/: the files by which a running sweep's processes, and those who watch it, talk to each other."""

import time
from contextlib import suppress
from pathlib import Path

from ppo.atomic import write_text
from ppo.runs.folder import RunFolder
from ppo.runs.records import Record


class Address(Record):
    host: str
    ip: str
    port: int


class Slots(Record):
    """How many trials run side by side, and what each takes."""

    count: int
    cpus: int
    gpus: float
    memory: int

    def __str__(self) -> str:
        gpus = f" and {self.gpus:.2g} of a GPU" if self.gpus else ""
        return f"{self.count} at a time, each on {self.cpus} core{'s' * (self.cpus > 1)}{gpus}"


class Live:
    def __init__(self, run: RunFolder) -> None:
        self.path = run.path / ".ppo-live"  # It is wiped at each start, so no user may have a folder of its name.
        self.token = self.path / "token"
        self.head = self.path / "head.json"
        self.orders = self.path / "orders.json"
        self.slots = self.path / "slots.json"
        self.dashboard = self.path / "dashboard.json"
        self.news = self.path / "news.txt"
        # These two say it by existing.
        self.dashboard_wanted = self.path / "dashboard-wanted"
        self.pause = self.path / "pause"

    def tell(self, line: str) -> None:
        """For the driver to print, and so for the job's log."""
        with suppress(OSError), self.news.open("a", encoding="utf-8") as file:
            print(time.strftime("%H:%M:%S"), line, file=file)

    def told(self) -> list[str]:
        with suppress(OSError):
            return self.news.read_text(encoding="utf-8").split("\n")[:-1]
        return []


def post(file: Path, record: Record) -> None:
    write_text(file, record.model_dump_json())


def fetch[R: Record](file: Path, kind: type[R]) -> R | None:
    """None until it is posted, and for other users than the sweep's own."""
    try:
        return kind.model_validate_json(file.read_bytes())
    except (FileNotFoundError, PermissionError):
        return None
