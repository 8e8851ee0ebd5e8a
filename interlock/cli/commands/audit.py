"""`interlock audit`."""

import re
import sys
from typing import Annotated

import typer

from interlock.cli.own_log import AuditFile, own_log
from interlock.model.errors import InterlockError
from interlock.report.text import printable


def verify_log(
    file: AuditFile = None,
    head: Annotated[
        str | None, typer.Option(help="A hash from an earlier check, kept elsewhere.", metavar="HASH")
    ] = None,
) -> None:
    """Name the first edited, removed or reordered record. This detects tampering; it cannot prevent it."""
    from interlock.audit.files import require_log
    from interlock.audit.verify import verify

    known_head = (head or "").strip().lower().removeprefix("sha256:")
    if head is not None and not re.fullmatch("[0-9a-f]{64}", known_head):
        raise InterlockError("--head is not a hash.", "Give the 64 hex digits that an earlier check printed.")
    path = file or own_log()
    # With a head in hand, the user knows that this was a log, and wants to hear that it was overwritten.
    if not known_head:
        require_log(path)
    found = verify(path, known_head)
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
