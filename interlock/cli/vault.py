"""`interlock vault`: the secrets that stand-ins took the place of."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interlock.model.errors import InterlockError
from interlock.report.text import printable

if TYPE_CHECKING:
    from interlock.model.secret import Kept
    from interlock.scope.vault import Vault

vault_app = typer.Typer(no_args_is_help=True, help="List and recover the secrets that have stand-ins.")
_WHICH = "A stand-in, or a name or fingerprint from `interlock vault list`."


def _vault() -> "Vault":
    from interlock.scope.place import is_enclosed
    from interlock.scope.vault import Vault

    if is_enclosed():
        raise InterlockError("The vault is hidden inside an enclosure.", "Run this in a terminal outside it.")
    return Vault()


def _source(kept: "Kept") -> str:
    first = kept.held.origins[0]
    if first.issuer:
        return f"issued by {first.issuer.host or first.server}"
    return next((origin.path for origin in kept.held.origins if origin.path), "the environment")


def _named(vault: "Vault", which: str) -> "Kept":
    found = {
        kept.fingerprint: kept
        for _, kept in vault.all()
        if which.strip() in (kept.stand_in.decode("latin-1"), kept.fingerprint, kept.held.secret.name)
    }
    if len(found) > 1:
        raise InterlockError(
            f"{len(found)} secrets have that name.", f"Give a fingerprint. The latest is {list(found)[-1]}."
        )
    if not found:
        raise InterlockError("The vault has no such secret.", "`interlock vault list` shows what it has.")
    return found.popitem()[1]


@vault_app.command("list")
def list_kept() -> None:
    """Each secret's fingerprint, when it was sealed, its name and its source. No value is shown."""
    kept = _vault().all()
    for seconds, one in kept:
        when = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        name = one.held.secret.name or one.held.secret.kind
        print(printable(f"{one.fingerprint}  {when}  {name}  {_source(one)}"))
    if not kept:
        print("The vault is empty.", file=sys.stderr)


@vault_app.command()
def reveal(
    which: Annotated[str | None, typer.Argument(metavar="[SECRET]", help=_WHICH)] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", help="Print this file with its stand-ins swapped back.", metavar="FILE"),
    ] = None,
) -> None:
    """Print a real secret."""
    from interlock.taint.stand_ins import Swapper, marks_in

    vault = _vault()
    if which and not file:
        sys.stdout.buffer.write(_named(vault, which).held.secret.value + b"\n")
        return
    if which or not file:
        raise InterlockError("Give either a secret or --file.", _WHICH)
    content = file.read_bytes()
    swapper = Swapper({one.stand_in: one.held.secret.value for one in vault.recall(marks_in(content))})
    sys.stdout.buffer.write(restored := swapper.swap(content))
    if left := len(marks_in(restored)):
        raise InterlockError(
            f"The vault lacks {left} of the stand-ins in {file}.", "They were left as they are."
        )


@vault_app.command()
def forget(which: Annotated[str, typer.Argument(metavar="SECRET", help=_WHICH)]) -> None:
    """Delete a secret from the vault. One that is nowhere else is then lost."""
    vault = _vault()
    kept = _named(vault, which)
    vault.forget([kept.fingerprint])
    print(f"Forgot {kept.fingerprint}.")
