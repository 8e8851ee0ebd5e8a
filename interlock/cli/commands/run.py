"""`interlock run`: stand between an MCP client and its servers."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from interlock.cli.commands.scope import NoScope, ScopeName, chosen_scope


def register(app: typer.Typer) -> None:
    app.command(context_settings={"allow_interspersed_args": False})(run)


def run(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="A server to wrap, in place of the policy's servers."),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A policy file or a preset's name.")
    ] = None,
    record: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a sealed trace into DIR.")] = None,
    scope: ScopeName = None,
    no_scope: NoScope = False,
    sensor: Annotated[
        Literal["auto", "required", "disabled"],
        typer.Option(help="Whether to watch the servers' own sockets."),
    ] = "auto",
    name: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The id of the wrapped server, or of the one to run alone."),
    ] = None,
    pass_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Hand this variable on to the servers. Repeatable."),
    ] = None,
    url_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="Wrap the remote server whose URL is in this variable.")
    ] = None,
    header_env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADER=NAME", help="Send it a header whose value is in a variable. Repeatable."
        ),
    ] = None,
    home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The per-user folder, as INTERLOCK_HOME.")
    ] = None,
) -> None:
    """Guard MCP servers: check every message between them and a client."""
    from interlock.lint.warnings import policy_warnings
    from interlock.policy.discovery import find_policy
    from interlock.proxy.main import run_proxy
    from interlock.report.operator import tell_operator
    from interlock.session.runtime import RunOptions
    from interlock.session.servers import Wrapped

    if home:
        os.environ["INTERLOCK_HOME"] = str(home)
    options = RunOptions(find_policy(policy, use_cwd=False), record, chosen_scope(scope, no_scope))
    wrapped = Wrapped(
        tuple(command or ()), name or "", tuple(pass_env or ()), url_env or "", tuple(header_env or ())
    )
    run_proxy(options, wrapped, sensor, tell_operator, policy_warnings)
