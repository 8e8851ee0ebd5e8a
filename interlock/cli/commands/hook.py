"""`interlock hook`: its help and its usage errors. `entry` takes a well-formed call past this file."""

from typing import Annotated, Literal

import typer


def hook(
    client: Annotated[
        Literal["claude-code", "codex", "gemini"], typer.Argument(help="The client whose event is on stdin.")
    ],
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A policy file or a preset's name.")
    ] = None,
    scope: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Share taint with the members of NAME. Default: default."),
    ] = None,
    home: Annotated[str | None, typer.Option(metavar="DIR", help="Use DIR as INTERLOCK_HOME.")] = None,
    record: Annotated[str | None, typer.Option(metavar="DIR", help="Write a sealed trace into DIR.")] = None,
) -> None:
    """Guard a client's built-in tools: judge one hook event. Exits 2 if it cannot."""
    from interlock.hooks.relay import relay

    relay(client, policy, scope, home, record)


def register(app: typer.Typer) -> None:
    app.command()(hook)
