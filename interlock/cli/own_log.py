"""The policy and the audit log that a command uses when none is named."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from interlock.policy.loader import LoadedPolicy

AuditFile = Annotated[
    Path | None,
    typer.Argument(
        metavar="[FILE]", help="The audit log. Its rotated files are read with it. Default: your own."
    ),
]


def tell_if_found(loaded: "LoadedPolicy", chosen: Path | str | None) -> None:
    """Name a file that `find_policy` came upon, and any policy that would not stop what it finds."""
    from interlock.policy.discovery import policy_in_use
    from interlock.report.operator import tell_operator

    if isinstance(chosen, Path) or loaded.policy.enforcement == "monitor":
        tell_operator(policy_in_use(loaded, chosen))


def own_log() -> Path:
    from interlock.audit.files import log_path
    from interlock.policy.discovery import find_policy
    from interlock.policy.loader import load_policy

    # The policy that `run` and `hook` would find, since they write the log.
    loaded = load_policy(chosen := find_policy(None, use_cwd=False))
    tell_if_found(loaded, chosen)
    return log_path(loaded.policy)
