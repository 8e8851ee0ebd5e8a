"""Copies of the files that `init` changed, each found again by what `init` wrote in its place.

A copy that holds a credential is sealed under a local key. Any other is plain, to be put back by hand.
"""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from interlock.clients.change import Change
from interlock.clients.document import read_file, write_file
from interlock.model.errors import InterlockError
from interlock.system.home import home, local_key, write_private

_ABOUT = "about.json"


class Backup(Struct, frozen=True):
    path: str
    client: str
    existed: bool
    first: bool
    """The file was then as it had been before any `init`."""
    sealed: bool = False

    @property
    def file_name(self) -> str:
        return Path(self.path).name + (".bak.sealed" if self.sealed else ".bak")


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


def _box() -> SecretBox:
    return SecretBox(local_key("backups"))


def _copy_in(folder: Path, backup: Backup) -> bytes | None:
    """None if it is gone or damaged, or its key is."""
    with contextlib.suppress(CryptoError, InterlockError):
        content = read_file(folder / backup.file_name)
        return _box().decrypt(content) if backup.sealed and content is not None else content
    return None


def all_backups() -> list[Backup]:
    return [backup for about in sorted(backups_folder().glob(f"*/*/{_ABOUT}")) if (backup := _read(about))]


def back_up(change: Change, client: str, *, sealed: bool) -> None:
    first = not _folder_of(change.path).exists()
    folder = _folder_of(change.path) / _digest(change.after or b"")
    if (folder / _ABOUT).exists():
        return
    backup = Backup(str(change.path), client, existed=change.before is not None, first=first, sealed=sealed)
    if change.before is not None:
        write_private(folder / backup.file_name, _box().encrypt(change.before) if sealed else change.before)
    write_private(folder / _ABOUT, msgspec.json.encode(backup))


def rewind(path: Path, content: bytes | None) -> tuple[bytes | None, bool]:
    """The file before every `init` that nothing has changed since, and whether that was the first."""
    seen = set()
    while content is not None and content not in seen:
        seen.add(content)
        folder = _folder_of(path) / _digest(content)
        backup = _read(folder / _ABOUT)
        earlier = _copy_in(folder, backup) if backup else None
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
