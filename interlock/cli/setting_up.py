"""What `init` and `unwrap` both say and ask."""

import sys
from collections.abc import Iterable

import typer

from interlock.model.errors import InterlockError
from interlock.report.text import printable


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def say_list(title: str, items: Iterable[str]) -> None:
    if lines := [f"  {item}".rstrip() for item in items]:
        say(title, *lines, "")


def warn(problems: Iterable[str]) -> None:
    for problem in problems:
        print(f"interlock: {printable(problem)}", file=sys.stderr)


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
