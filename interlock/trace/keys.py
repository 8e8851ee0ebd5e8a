"""The key pair that seals recordings. Recording takes the public half; only reading takes the private one."""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from nacl.public import PrivateKey, PublicKey

from interlock.model.errors import InterlockError
from interlock.system.home import keys_folder, write_private

KEY_VARIABLE = "INTERLOCK_TRACE_KEY"
PRIVATE_NAME = "trace.key"
PUBLIC_NAME = "trace.pub"
MAX_KEY_FILE_BYTES = 4096

Key: TypeAlias = PrivateKey | PublicKey
# Each file says which half it is, so that one can never be taken for the other.
_PRIVATE_MARK = "interlock-trace-private-key"
_PUBLIC_MARK = "interlock-trace-public-key"


def key_id(public: PublicKey) -> str:
    return hashlib.sha256(bytes(public)).hexdigest()[:16]


def _read_key(path: Path) -> Key:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_KEY_FILE_BYTES)
        mark, digits = content.decode(json.detect_encoding(content)).split()
        if mark == _PRIVATE_MARK:
            return PrivateKey(bytes.fromhex(digits))
        if mark == _PUBLIC_MARK:
            return PublicKey(bytes.fromhex(digits))
    except OSError as error:
        raise InterlockError(
            f"Cannot read the trace key {path}: {error.strerror}.", "Check its path and permissions."
        ) from None
    except (ValueError, TypeError):
        pass
    raise InterlockError(
        f"{path} is damaged, or is not a trace key.", "Restore the file that `interlock trace keygen` wrote."
    )


def _public_half(key: Key) -> PublicKey:
    return key.public_key if isinstance(key, PrivateKey) else key


def ensure_key_pair(folder: Path) -> PublicKey:
    """The pair in `folder`, made if there is none. A key is never replaced, even by a racing process."""
    private_path, public_path = folder / PRIVATE_NAME, folder / PUBLIC_NAME
    if not public_path.exists():
        if not private_path.exists():
            fresh = bytes(PrivateKey.generate()).hex()
            write_private(private_path, f"{_PRIVATE_MARK} {fresh}\n".encode(), replace=False)
        public = bytes(_public_half(_read_key(private_path))).hex()
        write_private(public_path, f"{_PUBLIC_MARK} {public}\n".encode(), replace=False)
    return _public_half(_read_key(public_path))


def _own_key() -> PublicKey:
    private = keys_folder() / PRIVATE_NAME
    is_new = not private.exists() and not private.with_name(PUBLIC_NAME).exists()
    key = ensure_key_pair(keys_folder())
    if is_new:
        # Said here, so that no command can make the key without saying so.
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(
                f"interlock: Made {private}, the only key to your recordings. "
                "Back it up: without it, none of them can be read.\n"
            )
    return key


def recording_key() -> PublicKey:
    if not (named := os.environ.get(KEY_VARIABLE)):
        return _own_key()
    # A mistyped place must fail, and not leave a new private key on a host that was to have none.
    path = Path(named).expanduser()
    return _public_half(_read_key(path / PUBLIC_NAME if path.is_dir() else path))


class Keyring:
    """The private keys of the machine that reads. Only their places are pickled, so no key ever travels."""

    def __init__(self, places: Sequence[Path] = ()) -> None:
        self._named = tuple(place.expanduser().absolute() for place in places)

    def __reduce__(self) -> tuple[type["Keyring"], tuple[tuple[Path, ...]]]:
        return Keyring, (self._named,)

    @property
    def places(self) -> tuple[Path, ...]:
        if self._named:
            return self._named
        named = os.environ.get(KEY_VARIABLE)
        return (Path(named).expanduser(), keys_folder()) if named else (keys_folder(),)

    @cached_property
    def _keys(self) -> dict[str, PrivateKey]:
        files: list[Path] = []
        for place in self.places:
            if place.is_dir():
                files += sorted(place.glob("trace*.key"))
            elif place != keys_folder():
                files.append(place)
        return {key_id(key.public_key): key for key in map(_read_key, files) if isinstance(key, PrivateKey)}

    def find(self, wanted_id: str) -> PrivateKey | None:
        return self._keys.get(wanted_id)
