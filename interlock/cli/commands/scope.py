"""`interlock scope`: the background processes that hold shared taint."""

import sys
from typing import Annotated

import typer

from interlock.report.text import printable


def list_scopes() -> None:
    """Show the scopes that are running."""
    from interlock.live.scope.control import running_scopes

    scopes = running_scopes()
    if not scopes:
        print("No scope is running.", file=sys.stderr)
        return
    rows = [("NAME", "PID", "SECRETS", "MEMBERS", "SERVERS", "POLICY", "RECORDING")]
    for name, status in scopes.items():
        if status is None:
            rows.append((name, "-", "-", "-", "-", "(does not answer)", "-"))
        else:
            pid, secrets, members = map(str, (status.pid, status.secrets, status.members))
            servers = ",".join(status.servers) or "-"
            rows.append((name, pid, secrets, members, servers, status.policy, status.record_dir or "-"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


def stop(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The scope's name.")],
    forget: Annotated[bool, typer.Option("--forget", help="Also delete its saved taint.")] = False,
) -> None:
    """End a scope's process. Its taint is kept, and its next call starts it again."""
    from interlock.live.scope.control import stop_scope

    state = "Stopped the scope {}." if stop_scope(name, forget=forget) else "The scope {} was not running."
    print(state.format(name), "Its taint is forgotten." if forget else "Its taint is kept.")


def serve(name: str, policy: str, record: str) -> None:
    """What a member runs to start a scope."""
    from interlock.live.scope import process
    from interlock.report.operator import render

    process.serve(name, policy, record, render)


def register(app: typer.Typer) -> None:
    scope = typer.Typer(no_args_is_help=True, help="List or stop the processes that hold shared taint.")
    scope.command("list")(list_scopes)
    scope.command()(stop)
    scope.command(hidden=True)(serve)
    app.add_typer(scope, name="scope")
