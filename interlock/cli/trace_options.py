"""Options that `replay` and `trace` spell the same way."""

from pathlib import Path
from typing import Annotated

import typer

Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...", help="Traces, or folders of them. - reads standard input.", readable=False
    ),
]
Keys = Annotated[
    list[Path] | None,
    typer.Option(
        "--key",
        metavar="PATH",
        help="A private key, or a folder of them. Default: INTERLOCK_TRACE_KEY, and your own.",
    ),
]
Secrets = Annotated[
    list[Path] | None,
    typer.Option("--secrets", metavar="FILE", help="Start every session as if it had just read this file."),
]
SessionIds = Annotated[
    list[str] | None, typer.Option("--session", metavar="ID", help="Only this session. May be repeated.")
]
