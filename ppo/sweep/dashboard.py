"""Reach a running sweep's Ray dashboard."""

import getpass
import os
import re
import time
import zlib

from ppo.errors import PpoError
from ppo.runs.folder import RunFolder
from ppo.runs.live import Address, Live, fetch
from ppo.runs.state import standing
from ppo.sweep.sites import Portal

START_SECONDS = 180


def find_dashboard(run: RunFolder) -> Address:
    """Its address, once it is up. A job always starts one; a sweep on one's own machine does when asked here."""
    live, deadline = Live(run), time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        now = standing(run)
        if now.state != "running":
            if not now.driver:
                _ = run.record  # Says so if this is no run folder.
            raise PpoError(f"{run.path} is {now.state}: there is a dashboard only while a sweep runs")
        if address := fetch(live.dashboard, Address):
            return address
        if live.path.exists():
            live.dashboard_wanted.touch()
        elif now.driver and time.time() - now.driver.started > 20:
            raise PpoError(f"{run.path} runs without Ray now, as in `ppo train` or evaluation: use `ppo status`")
        time.sleep(1)
    raise PpoError(f"the dashboard did not come up within {START_SECONDS} s: `ppo status` shows the trials")


def forward(portal: Portal, run: RunFolder, address: Address) -> str:
    """Have the site's portal forward to the dashboard, under a name that stays the same for the run. Return the URL."""
    if not portal.folder.is_dir():
        raise PpoError(f"the portal's folder {portal.folder} is not on this machine: run this on a login node")
    user = re.sub(r"[^a-z0-9]", "", getpass.getuser().lower())
    name = f"ppo-{user}-{zlib.crc32(os.fsencode(run.path.resolve())):08x}"
    # Others write in this folder too, so a link found there is not followed.
    file = os.open(portal.folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o744)
    with os.fdopen(file, "w") as entry:
        entry.write(f"http://{address.host}:{address.port}/\n")
    return portal.url.replace("{name}", name)
