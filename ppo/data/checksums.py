"""Compare a folder with a manifest, and write a manifest for a folder."""

import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

from ppo.atomic import write_text
from ppo.data.manifest import Entry, Manifest, is_manifest, listed_files, load_manifest
from ppo.errors import PpoError
from ppo.io import open_signal
from ppo.shipped import MANIFESTS


@dataclass(frozen=True)
class Finding:
    path: str
    state: Literal["intact", "present", "missing", "changed"]
    """`present` is as far as a check can go without a checksum."""
    cause: str = ""


def check_files(name: str | Path, data: Path | None = None) -> tuple[Path, list[Finding]]:
    """Check the files of a manifest, or of a shipped one by its name. Also returns the folder looked in."""
    shipped = {file.stem: file for file in sorted(MANIFESTS.glob("*.yaml"))}
    if Path(name).is_file():
        path = Path(name)
    elif str(name) not in shipped:
        raise PpoError(f"{name}: no such manifest file, and not a shipped manifest ({', '.join(shipped)})")
    elif data is None:
        raise PpoError(f"{name} is a shipped manifest: say where its files are with --data")
    else:
        path = shipped[str(name)]
    manifest = load_manifest(path)
    folder = manifest.folder(path) if data is None else _within(data, manifest)
    rate_hz, entries = manifest.expected_rate_hz, manifest.files
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda entry: _examine(folder, entry, rate_hz), entries))
        return folder, found + list(pool.map(lambda entry: _examine(folder, entry, None), manifest.sidecars))


def write_manifest(path: Path, folder: Path) -> Manifest:
    """List a folder's recordings, with their checksums and the groups that its layout gives."""
    if not is_manifest(path):
        raise PpoError(f"{path}: a manifest's name must end in .yaml")
    if path.exists():
        raise PpoError(f"{path} exists, and may hold groups set by hand: remove it or choose another name")
    _require_folder(folder)
    groups = {file.path: file.group for file in listed_files(folder)}
    if not groups:
        raise PpoError(f"{folder} holds no recordings to list")
    stems = {file.with_suffix("") for file in groups}
    siblings = sorted(file for parent in {file.parent for file in groups} for file in parent.iterdir())
    sidecars = [file for file in siblings if file.with_suffix("") in stems and file not in groups and file.is_file()]

    def describe(file: Path) -> Entry:
        return Entry(path=file.relative_to(folder).as_posix(), group=groups.get(file, ""), sha256=_sha256(file))

    with ThreadPoolExecutor() as pool:
        manifest = Manifest(
            root=os.path.relpath(folder.resolve(), path.parent.resolve()),
            files=tuple(pool.map(describe, groups)),
            sidecars=tuple(pool.map(describe, sidecars)),
        )
    settings = dict.fromkeys(("origin", "licence", "credit"), "") | manifest.model_dump(exclude_defaults=True)
    write_text(path, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=9999))
    return manifest


def _require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise PpoError(f"{folder}: no such folder; --data takes the folder that holds the recordings")


def _within(data: Path, manifest: Manifest) -> Path:
    """`data` may be the manifest's root, or the folder that an archive was unpacked in."""
    _require_folder(data)
    choices = dict.fromkeys([data, data / Path(manifest.root).name])
    return max(choices, key=lambda folder: sum((folder / entry.path).is_file() for entry in manifest.files))


def _examine(folder: Path, entry: Entry, rate_hz: float | None) -> Finding:
    file = folder / entry.path
    if not file.is_file():
        return Finding(entry.path, "missing")
    try:
        if entry.sha256:
            same = _sha256(file) == entry.sha256.lower()
            return Finding(entry.path, "intact") if same else Finding(entry.path, "changed", "its checksum differs")
        if rate_hz and (found := open_signal(file).info.rate_hz) and not math.isclose(found, rate_hz, rel_tol=1e-4):
            return Finding(entry.path, "changed", f"its rate is {found:g} Hz, not {rate_hz:g} Hz")
    except (PpoError, OSError) as error:
        return Finding(entry.path, "changed", str(error).removeprefix(f"{file}: "))
    return Finding(entry.path, "present")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
