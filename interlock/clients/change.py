"""A change to one file: its diff with every credential left out, its backup, and applying it.

A backup is found again by what `init` wrote in its place. One that holds a credential is sealed under
a local key. Any other is plain, to be put back by hand.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from interlock.clients.document import read_file, write_file
from interlock.clients.entries import OWN_OPTIONS, after_interlock
from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject
from interlock.system.home import home, local_key, write_private

HIDDEN = "***"
_REFERENCE = re.compile(r"(?:Bearer )?\$(?:\{[\w:.-]{1,80}\}|[A-Z_]{1,80})")
_TELLING_FLAG = re.compile(
    r"-(?:[pHkuat]|[\w-]*(?:key|token|secret|pass|pwd|auth|cred|header|cookie|bearer|dsn|pat|user)[\w-]*)",
    re.I,
)
_PLAIN_WORD = re.compile(r"[\w@~$/.{},|&;+-]*(?::(?:latest|v?[\d.]{0,8}|/[\w./-]*))?", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{12,}|[0-9a-f-]{24,}")
_URL = re.compile(r"(\w+://)(?:\S*@)?([\w.-]*(?::\d+)?)(\S*)")


class Change(Struct, frozen=True):
    path: Path
    before: bytes | None
    after: bytes | None
    """None stands for no file."""
    old: JsonObject = {}
    new: JsonObject = {}
    lines: tuple[str, ...] = ()
    """For a script, in place of those two: Interlock's own lines, each with its sign."""
    mode: int = 0
    made_folders: int = 0
    """How many of the folders above it go with it, if that leaves them empty."""

    def diff(self) -> list[str]:
        """By key and not by line: a line of one of these files may hold any number of credentials."""
        names = ["/dev/null" if content is None else self.path for content in (self.before, self.after)]
        return [f"--- {names[0]}", f"+++ {names[1]}", *_hunks((), self.old, self.new), *self.lines]


def _hunks(path: tuple[str, ...], old: JsonObject, new: JsonObject) -> Iterator[str]:
    lines: list[str] = []
    nested: list[str] = []
    for key in dict.fromkeys([*old, *new]):
        sides = [side.get(key) for side in (old, new)]
        if sides[0] == sides[1]:
            continue
        if all(isinstance(side, dict | None) for side in sides):
            nested += _hunks((*path, key), sides[0] or {}, sides[1] or {})
            continue
        for sign, value, other in zip("-+", sides, reversed(sides), strict=True):
            if path == ("hooks",) and isinstance(value, list):
                value = [group for group in value if group not in (other or ())] or None
            if value is not None:
                lines.append(f"{sign}{key}: {json.dumps(_masked(path, key, value), ensure_ascii=False)}")
    if lines:
        yield f"@@ {'.'.join(path)} @@"
    yield from lines + nested


def _masked(path: tuple[str, ...], key: str, value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _masked(path, name, item) for name, item in value.items()}
    if key == "args" and isinstance(value, list):
        return masked_words(list(map(str, value)))
    if isinstance(value, list):
        return [_masked(path, key, item) for item in value]
    if not isinstance(value, str) or key == "matcher":
        return value
    if path and path[-1] in ("env", "headers", "http_headers"):
        return value if _REFERENCE.fullmatch(value) else HIDDEN
    is_ours = os.path.isabs(value) and value.endswith("/interlock")
    return value if is_ours or after_interlock(value.split(), "hook") else masked_words([value])[0]


def masked_words(words: list[str]) -> list[str]:
    """A command line in which only what is plainly a name, a flag or a path is left."""
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        flag, equals, value = word.partition("=")
        if before in OWN_OPTIONS or _REFERENCE.fullmatch(word):
            shown.append(word)
        elif (_TELLING_FLAG.fullmatch(before) and not word.startswith("--")) or before.endswith(
            ("Bearer", ":")
        ):
            shown.append(HIDDEN)
        elif " " in word:
            shown.append(" ".join(masked_words(word.split(" "))))
        elif equals and re.fullmatch(r"[\w-]+", flag) and not _looks_random(flag):
            shown.append(f"{flag}={value if _REFERENCE.fullmatch(value) else HIDDEN}")
        elif url := _URL.fullmatch(word):
            rest = url[3] if url[3] in ("", "/", "/mcp", "/sse") else f"/{HIDDEN}"
            shown.append(url[1] + (HIDDEN if _looks_random(url[2]) else url[2]) + rest)
        else:
            shown.append(word if _PLAIN_WORD.fullmatch(word) and not _looks_random(word) else HIDDEN)
    return shown


def _looks_random(word: str) -> bool:
    return any(not (run.isalpha() and run[1:].islower()) for run in _RUN.findall(word))


_ABOUT = "about.json"


class Backup(Struct, frozen=True):
    path: str
    client: str
    existed: bool
    first: bool
    """The file was then as it had been before any `init`."""
    sealed: bool = False
    made_folders: int = 0
    """How many of the folders above it did not exist."""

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
    missing = sum(not os.path.lexists(each) for each in change.path.parents)
    backup = Backup(str(change.path), client, change.before is not None, first, sealed, missing)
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
        if change.mode:
            change.path.chmod(change.mode)


def made_folders(changes: Iterable[Change]) -> list[Path]:
    """Those that `init` made for the files that these changes remove, deepest first."""
    counts = {Path(each.path): each.made_folders for each in all_backups() if each.made_folders}
    made = {
        folder
        for change in changes
        if change.after is None
        for folder in change.path.parents[: counts.get(change.path, change.made_folders)]
    }
    return sorted(made, reverse=True)
