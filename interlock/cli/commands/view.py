"""`interlock view`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from interlock.cli.own_log import AuditFile, own_log
from interlock.cli.serving import Port, announce
from interlock.model.errors import InterlockError
from interlock.report.text import printable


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
    from interlock.audit.files import require_log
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


def register(app: typer.Typer) -> None:
    app.command()(view)
