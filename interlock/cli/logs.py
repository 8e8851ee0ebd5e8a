"""The commands that read the audit log: `audit verify` and `view`."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from interlock.cli.options import AuditFile, Port, announce, own_log
from interlock.model.errors import InterlockError
from interlock.report.text import printable


def verify_log(
    file: AuditFile = None,
    head: Annotated[
        str | None, typer.Option(help="A hash from an earlier check, kept elsewhere.", metavar="HASH")
    ] = None,
) -> None:
    """Name the first edited, removed or reordered record. This detects tampering; it cannot prevent it."""
    from interlock.audit.log import require_log, verify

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


audit_app = typer.Typer(no_args_is_help=True, help="Check the audit log.")
audit_app.command("verify")(verify_log)


def view(
    audit_file: AuditFile = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Write one self-contained page, and serve nothing.", metavar="PAGE.html"
        ),
    ] = None,
    port: Port = 0,
) -> None:
    """Browse an audit log: sessions, trips and their evidence, on a read-only page that follows it live."""
    from interlock.audit.log import require_log
    from interlock.viewer.page import serve_log, write_page

    if output and port:
        raise InterlockError("--output serves nothing, so it takes no --port.", "Leave one of them out.")
    path = audit_file or own_log()
    # Rotated files lie beside the real file, not beside a link to it.
    path = Path(os.path.realpath(path)) if path.is_symlink() and path.is_file() else path
    # The user's own log may be watched before the first agent has started it.
    if audit_file or output or path.exists():
        require_log(path)
    if not output:
        serve_log(path, port=port, announce=announce)
        return
    if fault := write_page(path, output):
        print(f"interlock: {fault}", file=sys.stderr)
    print(f"Wrote {printable(str(output))}")
