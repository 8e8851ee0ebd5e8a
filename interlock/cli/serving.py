"""What the commands that serve a page share."""

import sys
from typing import Annotated

import typer

Port = Annotated[
    int,
    typer.Option(
        min=0, max=65535, help="The page's port on 127.0.0.1. Default: a free one.", show_default=False
    ),
]


def announce(url: str) -> None:
    print(url, flush=True)
    print(
        "Open that address in a browser. Its token is the only key to the page. Ctrl+C stops.",
        file=sys.stderr,
    )
