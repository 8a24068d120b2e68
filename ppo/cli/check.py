"""`ppo check`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ppo.errors import PpoError


def check(
    manifest: Annotated[str, typer.Argument(help="A manifest file, or the name of a shipped one, such as urmp.")],
    data: Annotated[Path | None, typer.Option(help="The folder of recordings. Default: the manifest's own.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Write MANIFEST, with checksums, for the folder.")] = False,
) -> None:
    """Say which files of a data set are missing or changed."""
    from ppo.data.checksums import check_files, write_manifest

    if write:
        files = write_manifest(Path(manifest), data or Path(manifest).parent).files
        print(f"Wrote {manifest}: {len(files)} recordings in {len({file.group for file in files})} groups.")
        print("Give recordings of one person or source the same group, then use the manifest in place of the folder.")
        return
    folder, findings = check_files(manifest, data)
    for finding in findings:
        if finding.state in ("missing", "changed"):
            print(f"{finding.state}  {finding.path}" + (f": {finding.cause}" if finding.cause else ""))
    count = Counter(finding.state for finding in findings)
    if count["missing"] or count["changed"]:
        raise PpoError(f"{folder}: of {len(findings)} files, {count['missing']} missing and {count['changed']} changed")
    unverified = f"; {count['present']} have no checksum to compare with" if count["present"] else ""
    print(f"{folder}: all {len(findings)} files are there; {count['intact']} match their checksums{unverified}.")
