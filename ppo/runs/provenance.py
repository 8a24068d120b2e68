"""Which code made a run."""

import json
import platform
import shutil
import subprocess
from importlib.metadata import distributions
from pathlib import Path

_PACKAGES = ("pseudo-projection", "torch", "pytorch-lightning", "ray", "numpy", "scipy", "scikit-learn", "h5py")


def versions() -> dict[str, str]:
    found = {name: package.version for name in _PACKAGES for package in distributions(name=name)}
    return {"python": platform.python_version(), **found}


def git_commit() -> str | None:
    """Of the checkout that ppo runs from, or of the git URL it was installed from."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists() and shutil.which("git"):
        describe = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(describe, capture_output=True, text=True, check=False).stdout.strip() or None
    origins = [package.read_text("direct_url.json") for package in distributions(name=_PACKAGES[0])]
    return json.loads(next(filter(None, origins), "{}")).get("vcs_info", {}).get("commit_id")
