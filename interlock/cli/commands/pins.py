"""`interlock pins`: the user's answer to a tool whose definition has changed."""

import os
from pathlib import Path
from typing import Annotated

import typer

from interlock.model.errors import InterlockError
from interlock.report.text import printable


def accept(
    server: Annotated[str, typer.Argument(metavar="SERVER", help="The server's id.")],
    tools: Annotated[
        list[str] | None, typer.Argument(metavar="[TOOL]...", help="By default, all that have changed.")
    ] = None,
    home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The per-user folder, as INTERLOCK_HOME.")
    ] = None,
) -> None:
    """Accept the definitions that a server last listed, in place of the pinned ones."""
    from interlock.proxy.pins import PinStore

    if home:
        os.environ["INTERLOCK_HOME"] = str(home)
    if not (count := PinStore(server).accept(tools or ())):
        raise InterlockError(
            f"No such change is waiting for the server {server!r}.",
            "Use the names that `interlock run` printed, and give --home if it had one.",
        )
    print(printable(f"Accepted {count} changed tool{'s' * (count > 1)} of {server!r}."))


def register(app: typer.Typer) -> None:
    pins_app = typer.Typer(no_args_is_help=True, help="Accept tool definitions that have changed.")
    pins_app.command()(accept)
    app.add_typer(pins_app, name="pins")
