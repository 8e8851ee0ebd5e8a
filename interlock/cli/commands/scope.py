"""`interlock scope`, and the options by which other commands choose one."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from interlock.model.errors import InterlockError
from interlock.report.text import printable
from interlock.scope.place import DEFAULT_SCOPE

ScopeName = Annotated[
    str | None,
    typer.Option("--scope", metavar="NAME", help="Share taint with the members of NAME. Default: default."),
]
NoScope = Annotated[bool, typer.Option("--no-scope", help="Keep taint in this process's memory alone.")]


def chosen_scope(scope: str | None, no_scope: bool) -> str | None:
    if no_scope and scope is not None:
        raise InterlockError("--scope and --no-scope contradict each other.", "Give only one.")
    return None if no_scope else DEFAULT_SCOPE if scope is None else scope


def _cell(values: Iterable[object]) -> str:
    return ",".join(sorted({str(value) for value in values if value})) or "-"


def list_scopes() -> None:
    """Show the scopes that have members or hold secrets."""
    from interlock.scope.control import scopes_in_use

    scopes = scopes_in_use()
    if not scopes:
        print("No scope is in use.", file=sys.stderr)
        return
    rows = [("NAME", "PID", "SECRETS", "MEMBERS", "SERVERS", "POLICY", "RECORDING")]
    rows += [
        (
            name,
            _cell(member.pid for member in members if member.serves_hooks),
            "(unreadable)" if secrets is None else str(secrets),
            str(len(members)),
            _cell(server for member in members for server in member.servers),
            _cell(member.policy for member in members),
            _cell(member.record_dir for member in members),
        )
        for name, (secrets, members) in scopes.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


def stop(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The scope's name.")],
    forget: Annotated[
        bool, typer.Option("--forget", help="Also forget its taint, in running members too.")
    ] = False,
) -> None:
    """End the processes that serve a scope's hooks. Its taint is kept, and the next hook starts one."""
    from interlock.scope.control import stop_scope

    state = (
        "Stopped the scope {}." if stop_scope(name, forget=forget) else "The scope {} had no process to stop."
    )
    print(state.format(name), "Its taint is forgotten." if forget else "Its taint is kept.")


def serve_hooks(name: str, policy: str, record: str) -> None:
    """What a hook runs to start its resident process."""
    from interlock.hooks import resident
    from interlock.report.operator import render

    resident.serve(name, policy, record, render)


def register(app: typer.Typer) -> None:
    scope = typer.Typer(
        no_args_is_help=True, help="List scopes, stop their processes, or forget their taint."
    )
    scope.command("list")(list_scopes)
    scope.command()(stop)
    scope.command(hidden=True)(serve_hooks)
    app.add_typer(scope, name="scope")
