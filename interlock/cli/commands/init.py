"""`interlock init`: put Interlock in front of every client on this machine."""

from typing import Annotated

import typer


def init(
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The policy or preset to use. A file that is missing is written."),
    ] = None,
    scope: Annotated[str, typer.Option(metavar="NAME", help="The scope that everything joins.")] = "default",
    yes: Annotated[
        bool,
        typer.Option("--yes", "-y", help="Do not ask. This also agrees to start this project's servers."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the changes; write and start nothing.")
    ] = False,
    start: Annotated[bool, typer.Option(help="Start each new server once, to propose tags.")] = True,
) -> None:
    """Wrap your clients' MCP servers, install their hooks, and write a first policy."""
    from interlock.cli.first_run import FirstRun

    raise typer.Exit(FirstRun(policy, scope, start=start).run(ask=not yes, dry_run=dry_run))


def register(app: typer.Typer) -> None:
    app.command()(init)
