"""`interlock sensor`: the root service that unprivileged `run` and `exec` use."""

import os
import sys
from typing import Annotated

import typer

from interlock.model.errors import InterlockError


def register(app: typer.Typer) -> None:
    app.command()(sensor)


def sensor(
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A policy file whose sensor.socket says where to listen."),
    ] = None,
    socket: Annotated[str | None, typer.Option(metavar="PATH", help="Where to listen instead.")] = None,
) -> None:
    """Serve the kernel sensor to the users of this machine. Needs root."""
    from interlock.policy.loader import load_policy
    from interlock.sensor.interpreter import ENVIRONMENT, loader_command

    path = socket or load_policy(policy).policy.sensor.socket
    if sys.platform != "linux":
        raise InterlockError("The sensor needs Linux.")
    if os.geteuid() != 0:
        raise InterlockError("The sensor needs root.", "Run `sudo interlock sensor`.")
    command = loader_command("serve", os.path.abspath(path))
    os.execve(command[0], command, ENVIRONMENT)
