"""The commands that read the audit log: `audit verify`, `audit secrets` and `view`."""

import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from interlock.cli.options import AuditFile, Port, announce, own_log, warn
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


class SecretsFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def list_secrets(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Audit logs, or folders of them. Their rotated files are read with them. Default: your own.",
        ),
    ] = None,
    output_format: Annotated[
        SecretsFormat, typer.Option("--format", help="What to write to stdout.")
    ] = SecretsFormat.TEXT,
) -> None:
    """Which keys do I rotate? Each secret, where it was read, and the worst that happened to it."""
    from interlock.audit.secrets import logs_at, read_secrets
    from interlock.report.secrets import as_json, as_text

    secrets, warnings = read_secrets(logs_at(files or [own_log()]))
    for warning in warnings:
        warn(warning)
    for line in (as_json if output_format is SecretsFormat.JSON else as_text)(secrets):
        print(line)


audit_app = typer.Typer(no_args_is_help=True, help="Check the audit log, and list the secrets in it.")
audit_app.command("secrets")(list_secrets)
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
