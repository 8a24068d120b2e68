"""Read a run folder on another machine, over one ssh connection. The other side needs only sh and cat."""

import re
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ppo.errors import PpoError, warn
from ppo.runs.folder import RunFolder
from ppo.runs.records import TrialRecord
from ppo.study.fields import slug


def split_host(place: str) -> tuple[str | None, str]:
    """As scp reads it, but a folder that exists is always local.

    >>> split_host("me@login:runs/a"), split_host("./odd:name")
    (('me@login', 'runs/a'), (None, './odd:name'))
    """
    match = re.fullmatch(r"([^/:]+):(.*)", place, re.DOTALL)
    return (match[1], match[2]) if match and not Path(place).exists() else (None, place)


class RemoteRun(RunFolder):
    """A local copy of a remote run's records, whose model files come on request."""

    def __init__(self, path: Path, place: str, shell: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        super().__init__(path)
        self._place, self._shell, self._errors = place, shell, errors

    def copy_records(self, folder: str) -> None:
        self._ask("true")  # Swallows whatever the login scripts print.
        # ssh starts in the home folder, and a quoted ~ would not be expanded.
        relative = re.sub(r"^~(/|$)", "", folder)
        self._ask(f"cd {shlex.quote(relative if relative.startswith('/') else './' + relative)}")
        self.record_file.write_bytes(self._ask("cat run.json"))
        _ = self.record  # Refuses a later format before its trials are read.
        # Each record is followed by a NUL, which JSON never holds, so that a damaged one spoils no other.
        listing = 'for file in trials/*/trial.json; do if [ -f "$file" ]; then cat "$file"; printf "\\0"; fi; done'
        for text in self._ask(listing).split(b"\0")[:-1]:
            try:
                record = TrialRecord.model_validate_json(text)
            except ValueError:
                record = None
            if record and slug(record.trial.id) == record.trial.id:
                self.trial(record.trial.id).write(record)
            else:
                warn(f"{self._place} has a damaged trial record, and that trial is left out")

    def copy_model(self, trial_id: str) -> None:
        file = self.trial(trial_id).model
        file.write_bytes(self._ask(f"cat {shlex.quote(str(file.relative_to(self.path)))}"))

    def _ask(self, command: str) -> bytearray:
        """Run a command and return its output, which ends at a mark that no file holds."""
        assert self._shell.stdin and self._shell.stdout
        mark = secrets.token_hex(16)
        with suppress(BrokenPipeError):  # The read below reports it.
            self._shell.stdin.write(f"{{ {command}; }} && printf {mark} || exit\n".encode())
        output = bytearray()
        while not output.endswith(mark.encode()):
            if not (block := self._shell.stdout.read(1 << 20)):
                self._shell.wait()
                self._errors.seek(0)
                said = self._errors.read().decode(errors="replace").strip().splitlines() or ["the connection closed"]
                raise PpoError(f"cannot read {self._place}: {said[-1]}")
            output += block
        del output[-len(mark) :]
        return output


@contextmanager
def remote_run(host: str, folder: str, ssh: str = "ssh") -> Iterator[RemoteRun]:
    with tempfile.TemporaryDirectory() as copy, tempfile.TemporaryFile() as errors:
        command = [*shlex.split(ssh), "-T", "--", host, "sh"]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as shell:
            run = RemoteRun(Path(copy), f"{host}:{folder}", shell, errors)
            run.copy_records(folder)
            yield run
