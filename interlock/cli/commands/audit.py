"""`interlock audit`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from interlock.model.errors import InterlockError
from interlock.report.text import printable


def verify_log(
    file: Annotated[Path, typer.Argument(help="The audit log. Its rotated files are checked with it.")],
    head: Annotated[
        str | None, typer.Option(help="A hash from an earlier check, kept elsewhere.", metavar="HASH")
    ] = None,
) -> None:
    """Name the first edited, removed or reordered record. This detects tampering; it cannot prevent it."""
    from interlock.audit.verify import verify

    known_head = (head or "").strip().lower().removeprefix("sha256:")
    if head is not None and not re.fullmatch("[0-9a-f]{64}", known_head):
        raise InterlockError("--head is not a hash.", "Give the 64 hex digits that an earlier check printed.")
    found = verify(file, known_head)
    if found.warning:
        print(printable(found.warning), file=sys.stderr)
    if found.broken:
        print(printable(found.broken))
        raise typer.Exit(1)
    print(f"The chain is intact from record {found.first} to record {found.head.seq}.")
    print(f"head: {found.head.hash}")
    if not head:
        print("Truncation or a whole rewrite shows only against a hash that you keep elsewhere (--head).")


def register(app: typer.Typer) -> None:
    audit = typer.Typer(no_args_is_help=True, help="Check the audit log.")
    audit.command("verify")(verify_log)
    app.add_typer(audit, name="audit")
