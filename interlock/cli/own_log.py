"""The audit log that `view` and `audit verify` read when none is named."""

from pathlib import Path
from typing import Annotated

import typer

AuditFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="The audit log. Its rotated files are read with it. Default: your own."
    ),
]


def own_log() -> Path:
    from interlock.audit.files import log_path
    from interlock.policy.discovery import find_policy
    from interlock.policy.loader import load_policy

    # The policy that `run` and `hook` would find, since they write the log.
    return log_path(load_policy(find_policy(None, use_cwd=False)).policy)
