"""The options, defaults and messages that several commands share. It must be quick to import."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interlock.model.errors import InterlockError
from interlock.report.text import printable

if TYPE_CHECKING:
    from interlock.policy.loader import LoadedPolicy


PolicyName = Annotated[str | None, typer.Option(metavar="FILE", help="A policy file or a preset's name.")]
Home = Annotated[Path | None, typer.Option(metavar="DIR", help="The per-user folder, as INTERLOCK_HOME.")]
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


AuditFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="The audit log. Its rotated files are read with it. Default: your own."
    ),
]


def tell_if_found(loaded: "LoadedPolicy", chosen: Path | str | None) -> None:
    """Name a file that `find_policy` came upon, and any policy that would not stop what it finds."""
    from interlock.policy.loader import policy_in_use
    from interlock.report.operator import tell_operator

    if isinstance(chosen, Path) or loaded.policy.enforcement == "monitor":
        tell_operator(policy_in_use(loaded, chosen))


def own_log() -> Path:
    from interlock.audit.log import log_path
    from interlock.policy.loader import find_policy, load_policy

    # The policy that `run` and `hook` would find, since they write the log.
    loaded = load_policy(chosen := find_policy(None, use_cwd=False))
    tell_if_found(loaded, chosen)
    return log_path(loaded.policy)


Port = Annotated[
    int,
    typer.Option(
        min=0, max=65535, help="The page's port on 127.0.0.1. Default: a free one.", show_default=False
    ),
]


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def confirm(question: str) -> None:
    """Returns only on a yes."""
    print(f"{question} [y/N] ", end="", flush=True)
    answer = sys.stdin.readline()
    if not answer:
        print()
        raise InterlockError("Nothing was changed, as nobody answered.", "Pass --yes to go ahead unasked.")
    if answer.strip().lower() not in ("y", "yes"):
        say("Nothing was changed.")
        raise typer.Exit(1)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def announce(url: str) -> None:
    print(url, flush=True)
    print(
        "Open that address in a browser. Its token is the only key to the page. Ctrl+C stops.",
        file=sys.stderr,
    )
