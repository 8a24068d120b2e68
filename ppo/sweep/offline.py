"""Every setting that keeps Ray private and off the internet. They rest on Ray's internals, hence its tight bound."""

import os
import re
import site
from pathlib import Path

_REAL_HOME = "PPO_REAL_HOME"
_TIMEOUT = re.compile(r"RAY_\w*(timeout|wait_time)\w*", re.IGNORECASE)
"""A slow site may need longer ones."""


def ray_environment(scratch: Path, token: Path) -> dict[str, str]:
    """The environment for all Ray processes of one node. `scratch` is a private folder, and becomes their home."""
    # Without this file in its home, Ray's head asks the cloud metadata addresses, even with usage stats off.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    inherited = {
        name: value
        for name, value in os.environ.items()
        # The user's RAY_* could name another cluster or switch the token off, and a proxy would carry local calls
        # outside. Lightning takes SLURM_PROCID for its rank, and logs nothing where that is not 0.
        if (not name.startswith(("RAY_", "TUNE_", "SLURM_")) and not name.lower().endswith("_proxy"))
        or (_TIMEOUT.fullmatch(name) and value.replace(".", "", 1).isdecimal())
    }
    return inherited | {
        "HOME": str(scratch),
        _REAL_HOME: str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),  # `pip install --user` put the packages under the real home.
        "TMPDIR": str(scratch),
        "RAY_TMPDIR": str(scratch),
        "RAY_USAGE_STATS_ENABLED": "0",
        # With stats off, the head still posts one report that says so.
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(token),
        # Wherever Ray is not told its address, it then takes loopback instead of probing the route to a public DNS.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_PROMETHEUS_HOST": "http://127.0.0.1:9",
        "RAY_GRAFANA_HOST": "DISABLED",
        # Not for privacy: Ray would lower the trials' priority so far that any other program starves them.
        "RAY_worker_niceness": "0",
    }


def restore_home() -> None:
    """Give a trial the user's own home back, for their code and its caches."""
    os.environ["HOME"] = os.environ[_REAL_HOME]
