"""A client's file: read whatever its encoding, and changed only where its value changes."""

import codecs
import json
import os
import stat
from pathlib import Path

from tomlkit.exceptions import ParseError, TOMLKitError

from interlock.clients.jsonc import JsonText, KeyPath
from interlock.clients.toml import TomlText
from interlock.model.errors import InterlockError
from interlock.model.values import Json, JsonObject
from interlock.system.home import make_private_folder, open_private
from interlock.system.text import detect_encoding

MAX_FILE_BYTES = 128 * 1024 * 1024
_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def read_file(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            raise InterlockError(f"{path} is not a file of at most {MAX_FILE_BYTES >> 20} MiB.")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InterlockError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None


def write_file(path: Path, content: bytes) -> None:
    """All at once, through any symlink, keeping the file's mode and owner."""
    target = Path(os.path.realpath(path))
    draft = make_private_folder(target.parent) / f".{target.name}.{os.urandom(6).hex()}"
    try:
        with open(open_private(draft, os.O_WRONLY | os.O_EXCL), "wb") as file:
            if target.exists():
                os.close(os.open(target, os.O_WRONLY))  # A read-only file is meant to stay as it is.
                status = target.stat()
                os.fchown(file.fileno(), status.st_uid, status.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise InterlockError(f"Cannot write {path}: {error.strerror}.", "It is unchanged.") from None
    finally:
        draft.unlink(missing_ok=True)


class Document:
    def __init__(self, path: Path, content: bytes | None) -> None:
        self.path = path
        content = content or b""
        # With an explicit byte order, a mark stays in the text and is written back as it was.
        self._encoding = _BYTE_ORDERS.get(content[:2]) or detect_encoding(content[:4]).removesuffix("-sig")
        try:
            text = content.decode(self._encoding, "surrogateescape")
        except UnicodeError:
            raise InterlockError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None
        self._mark = "\ufeff" * text.startswith("\ufeff")
        self._text = self._parse(text.removeprefix("\ufeff"))
        if not isinstance(self._text.value, dict):
            raise InterlockError(f"{path}:1:1: the file does not hold an object.", "Fix it, and try again.")

    @property
    def value(self) -> JsonObject:
        return dict(self._text.value)

    @property
    def content(self) -> bytes:
        return (self._mark + self._text.text).encode(self._encoding, "surrogateescape")

    def become(self, value: JsonObject) -> None:
        try:
            self._change((), self.value, value)
            sound = Document(self.path, self.content).value == value
        except (InterlockError, ValueError, TOMLKitError):
            sound = False
        if not sound:
            raise InterlockError(f"{self.path} cannot be edited safely.", "Make the change by hand.")

    def _parse(self, text: str) -> JsonText | TomlText:
        try:
            return TomlText(text) if self.path.suffix == ".toml" else JsonText(text)
        except json.JSONDecodeError as error:
            fault = f"{error.lineno}:{error.colno}: not valid JSON ({error.msg.removesuffix(' at')})"
        except ParseError as error:
            # Its own message may quote the file.
            fault = f"{error.line}:{error.col + 1}: not valid TOML"
        except (TOMLKitError, RecursionError, ValueError):
            fault = "1:1: a key is given twice, or a value is too deep or too long"
        raise InterlockError(f"{self.path}:{fault}.", "Fix it, and try again.")

    def _change(self, path: KeyPath, old: Json, new: Json) -> None:
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            for key, value in new.items():
                if key in old:
                    self._change((*path, key), old[key], value)
                else:
                    self._text.set((*path, key), value)
            for key in [key for key in old if key not in new]:
                self._text.remove((*path, key))
        elif isinstance(old, list) and isinstance(new, list):
            self._change_list(path, old, new)
        else:
            self._text.set(path, new)

    def _change_list(self, path: KeyPath, old: list[Json], new: list[Json]) -> None:
        """Only what lies between the common end and the common start is touched."""
        old, new = old[:], new[:]
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
        first = 0
        while first < min(len(old), len(new)) and old[first] == new[first]:
            first += 1
        if new[first:]:
            self._text.insert(path, len(old), new[first:])
        for index in reversed(range(first, len(old))):
            self._text.remove((*path, index))
