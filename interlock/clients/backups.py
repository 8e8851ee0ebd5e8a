"""Copies of the files that `init` changed, each found again by what `init` wrote in its place."""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from interlock.clients.change import Change
from interlock.clients.document import read_file, write_file
from interlock.model.errors import InterlockError
from interlock.system.home import home, write_private

_ABOUT = "about.json"


class Backup(Struct, frozen=True):
    path: str
    client: str
    existed: bool
    first: bool
    """The file was then as it had been before any `init`."""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def backups_folder() -> Path:
    return home() / "backups"


def _folder_of(path: Path) -> Path:
    return backups_folder() / _digest(os.fsencode(os.path.realpath(path)))


def _read(about: Path) -> Backup | None:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(about.read_bytes(), type=Backup)
    return None


def all_backups() -> list[Backup]:
    return [backup for about in sorted(backups_folder().glob(f"*/*/{_ABOUT}")) if (backup := _read(about))]


def back_up(change: Change, client: str) -> None:
    first = not _folder_of(change.path).exists()
    folder = _folder_of(change.path) / _digest(change.after or b"")
    if (folder / _ABOUT).exists():
        return
    if change.before is not None:
        write_private(folder / f"{change.path.name}.bak", change.before)
    backup = Backup(str(change.path), client, existed=change.before is not None, first=first)
    write_private(folder / _ABOUT, msgspec.json.encode(backup))


def rewind(path: Path, content: bytes | None) -> tuple[bytes | None, bool]:
    """The file before every `init` that nothing has changed since, and whether that was the first."""
    seen = set()
    while content is not None and content not in seen:
        seen.add(content)
        folder = _folder_of(path) / _digest(content)
        backup = _read(folder / _ABOUT)
        earlier = read_file(folder / f"{Path(backup.path).name}.bak") if backup else None
        if backup is None or (backup.existed and earlier is None):
            break
        content = earlier
        if backup.first:
            return content, True
    return content, False


def discard_backups(path: Path) -> None:
    shutil.rmtree(_folder_of(path), ignore_errors=True)


def apply(change: Change) -> None:
    if read_file(change.path) != change.before:
        raise InterlockError(f"{change.path} has changed in the meantime.", "Run the command again.")
    if change.after is None:
        os.unlink(os.path.realpath(change.path))
    else:
        write_file(change.path, change.after)
