from pathlib import Path
from typing import Annotated

import typer

from ppo.errors import PpoError


def dashboard(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a running sweep.")],
    portal: Annotated[bool, typer.Option("--portal", help="Publish it through the site's web portal.")] = False,
    site: Annotated[
        str | None, typer.Option(envvar="PPO_SITE", help="A site profile; by default the one submitted with.")
    ] = None,
) -> None:
    """Print how to reach a running sweep's Ray dashboard."""
    import getpass
    import shlex
    import socket

    from ppo.runs.folder import RunFolder
    from ppo.runs.live import Live
    from ppo.sweep.dashboard import find_dashboard, forward
    from ppo.sweep.launcher import LOOPBACK
    from ppo.sweep.sites import load_site, submitted_site

    folder = RunFolder(run)
    profile = load_site(site or (submitted_site(folder) if submitted_site(folder).exists() else "generic"))
    if portal and not profile.portal:
        raise PpoError("this site's profile names no portal: use the tunnel, or choose a profile with --site")
    address = find_dashboard(folder)
    user, port = getpass.getuser(), address.port
    # A dashboard on loopback is reached through its own machine, a job's through the login node.
    through = address.host if address.ip == LOOPBACK else profile.login or socket.gethostname()
    print(f"Dashboard: http://{address.ip}:{port}/ on {address.host}")
    print(f"Tunnel:    {shlex.join(['ssh', '-N', '-L', f'8265:{address.ip}:{port}', f'{user}@{through}'])}")
    print("           Run that on your own computer, then open http://localhost:8265/")
    if portal and profile.portal:
        print(f"Portal:    {forward(profile.portal, folder, address)}")
    elif profile.portal:
        print("Portal:    add --portal for an address that needs no tunnel")
    print(f"Token:     cat {shlex.quote(str(Live(folder).token))}")
