"""Assemble the commands, and turn errors into one clear message."""

import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from interlock import __version__
from interlock.cli import commands
from interlock.model.errors import InterlockError
from interlock.report.text import printable

COULD_NOT_RUN = 2


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"interlock {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A runtime firewall for AI agents: it stops a secret's bytes from leaving."""


def build_app(first_argument: str = "") -> typer.Typer:
    """Load only the command that was named, because each import costs start-up time."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [first_argument] if first_argument in names else names:
        importlib.import_module(f"{commands.__name__}.{name}").register(app)
    return app


def run() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else "")(prog_name="interlock")
    except InterlockError as error:
        print(f"interlock: {printable(str(error), keep_lines=True)}", file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
    except BrokenPipeError:
        # The reader left, as `head` does. Keep the exit flush from failing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"interlock: {printable(f'{place}{error.strerror or error}')}", file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
