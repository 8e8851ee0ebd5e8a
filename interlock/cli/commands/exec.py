"""`interlock exec`: guard the sockets of any command."""

from pathlib import Path
from typing import Annotated

import typer

from interlock.cli.commands.scope import NoScope, ScopeName, chosen_scope


def register(app: typer.Typer) -> None:
    app.command("exec", context_settings={"allow_interspersed_args": False})(execute)


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What to run.")],
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A policy file or a preset's name.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a sealed trace and a pcap into DIR.")
    ] = None,
    scope: ScopeName = None,
    no_scope: NoScope = False,
    linger: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How long its last processes may outlive the command."),
    ] = 5.0,
) -> None:
    """Run a command, and stop any secret that it or its children try to send."""
    from interlock.policy.discovery import find_policy
    from interlock.report.operator import tell_operator
    from interlock.sensor import execute as kernel
    from interlock.session.runtime import RunOptions

    options = RunOptions(find_policy(policy, use_cwd=False), record, chosen_scope(scope, no_scope))
    raise typer.Exit(kernel.execute(command, options, linger, tell_operator))
