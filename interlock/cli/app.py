"""Assemble the commands, and turn errors into one clear message."""

import importlib
import os
import sys
from typing import Annotated

import typer

from interlock import __version__
from interlock.model.errors import InterlockError
from interlock.report.text import printable

COULD_NOT_RUN = 2
# Each command's module in this package, and its function or its group of subcommands there.
_COMMANDS = {
    "allow": ("allow", "allow"),
    "audit": ("logs", "audit_app"),
    "demo": ("setup", "demo"),
    "doctor": ("setup", "doctor"),
    "exec": ("guarding", "execute"),
    "explain": ("policies", "explain"),
    "hook": ("guarding", "hook"),
    "init": ("setup", "init"),
    "lint": ("policies", "lint"),
    "login": ("login", "login"),
    "pins": ("guarding", "pins_app"),
    "replay": ("replay", "replay"),
    "run": ("guarding", "run"),
    "scope": ("guarding", "scope_app"),
    "sensor": ("guarding", "sensor"),
    "test": ("policies", "run_scenarios"),
    "trace": ("traces", "trace_app"),
    "unwrap": ("setup", "unwrap"),
    "vault": ("vault", "vault_app"),
    "view": ("logs", "view"),
}
# From its first word on, the options belong to the command that these start.
_TAKE_A_COMMAND = ("exec", "run")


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
    for name in [first_argument] if first_argument in _COMMANDS else _COMMANDS:
        module, attribute = _COMMANDS[name]
        command = getattr(importlib.import_module(f"interlock.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings={"allow_interspersed_args": name not in _TAKE_A_COMMAND})(
                command
            )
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
