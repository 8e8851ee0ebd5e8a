"""A session's lines between splitting and parsing. Memory holds only the last few megabytes of them.

The rest wait in a temporary file, sealed under a key that is never stored, since a plain trace holds secrets.
"""

import os
import pickle
import weakref
from collections.abc import Iterator
from contextlib import suppress
from tempfile import mkstemp

from nacl.secret import SecretBox

from interlock.model.errors import InterlockError

BLOCK_BYTES = 4 * 1024 * 1024


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a worker that was forked from it
        with suppress(OSError):
            os.unlink(path)


class Spool:
    """A pickled copy reads the same file, so the original has to outlive it. See `load_whole`."""

    def __init__(self) -> None:
        self._recent: list[tuple[int, bytes]] = []
        self._recent_size = 0
        self._key = b""
        self._path = ""

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Each line with its number."""
        if self._path:
            with open(self._path, "rb") as file:
                while length := int.from_bytes(file.read(8)):
                    yield from pickle.loads(SecretBox(self._key).decrypt(file.read(length)))
        yield from self._recent

    @property
    def last(self) -> tuple[int, bytes] | None:
        return self._recent[-1] if self._recent else None

    @property
    def is_long(self) -> bool:
        return bool(self._path)

    def append(self, number: int, line: bytes) -> None:
        if self._recent_size >= BLOCK_BYTES:
            self._spill()
        self._recent.append((number, line))
        self._recent_size += len(line)

    def load_whole(self) -> None:
        """For a copy that goes to another machine."""
        self._recent, self._path = list(self), ""

    def _spill(self) -> None:
        try:
            if not self._path:
                descriptor, self._path = mkstemp(prefix="interlock-replay-")
                os.close(descriptor)
                weakref.finalize(self, _remove, self._path, os.getpid())
                self._key = os.urandom(SecretBox.KEY_SIZE)
            sealed = SecretBox(self._key).encrypt(pickle.dumps(self._recent))
            with open(self._path, "ab") as file:
                file.writelines((len(sealed).to_bytes(8), sealed))
        except OSError as error:
            raise InterlockError(
                f"A long session needs a temporary file, which cannot be written: {error.strerror}.",
                "Set TMPDIR to a folder with as much room as the session takes.",
            ) from None
        self._recent, self._recent_size = [], 0
