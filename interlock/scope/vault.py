"""The vault: each secret that a stand-in took the place of, sealed, with no expiry.

It also has the hosts that each credential was first found with, so that no edit widens them for a later run.

It is one SQLite file among the user's keys, so a write is whole or absent after a crash, and any number of
agents can share it. It belongs to no scope, and forgetting a scope's taint leaves it alone.
"""

import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from interlock.model.errors import InterlockError
from interlock.model.events import Recalled
from interlock.model.secret import Kept
from interlock.system.home import keys_folder, local_key, make_private_folder, open_private
from interlock.taint.stand_ins import marks_in
from interlock.trace.packing import pack_value, unpacker

LOCK_SECONDS = 10.0
_KEY = "vault"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS kept
    (mark BLOB, fingerprint TEXT, time REAL, sealed BLOB, withheld INT, PRIMARY KEY (mark, fingerprint));
CREATE TABLE IF NOT EXISTS settled (fingerprint TEXT, host TEXT, PRIMARY KEY (fingerprint, host));
"""
_INSERT = """
INSERT INTO kept VALUES (?, ?, ?, ?, ?)
ON CONFLICT (mark, fingerprint) DO UPDATE SET withheld = 1 WHERE excluded.withheld > withheld
"""
_unpack = unpacker(Kept)


def vault_path() -> Path:
    return keys_folder() / "vault.db"


class Vault:
    """Methods raise InterlockError."""

    def __init__(self) -> None:
        self._path = vault_path()
        self._saved: set[tuple[bytes, bool]] = set()

    def keep(self, secrets: Sequence[Kept]) -> None:
        """They are on the disk when this returns."""
        if not (fresh := [one for one in secrets if (one.stand_in, one.withheld) not in self._saved]):
            return
        box = Aead(local_key(_KEY))
        rows = [
            (mark, one.fingerprint, time.time(), box.encrypt(pack_value(one), mark), one.withheld)
            for one in fresh
            for mark in marks_in(one.stand_in)
        ]
        with self._open() as database:
            database.executemany(_INSERT, rows)
        self._saved.update((one.stand_in, one.withheld) for one in fresh)

    def settle(self, hosts: Mapping[str, Sequence[str]]) -> None:
        """By fingerprint. That a credential has no host is kept too."""
        if rows := [(fingerprint, host) for fingerprint, each in hosts.items() for host in each or [""]]:
            with self._open() as database:
                database.executemany("INSERT OR IGNORE INTO settled VALUES (?, ?)", rows)

    def for_a_start(self) -> Recalled:
        """What an enclosure's session must know before it looks for credentials."""
        hosts: dict[str, list[str]] = {}
        withheld: list[tuple[str]] = []
        if self._path.exists():
            with self._open() as database:
                for fingerprint, host in database.execute("SELECT * FROM settled ORDER BY rowid"):
                    hosts.setdefault(fingerprint, []).extend(filter(None, [host]))
                withheld += database.execute("SELECT fingerprint FROM kept WHERE withheld")
        settled = {fingerprint: tuple(each) for fingerprint, each in hosts.items()}
        return Recalled(settled=settled, withheld=tuple(fingerprint for (fingerprint,) in withheld))

    def recall(self, marks: Collection[bytes]) -> list[Kept]:
        if not self._path.exists():
            return []
        with self._open() as database:
            query = "SELECT mark, sealed FROM kept WHERE mark = ?"
            return [self._opened(*row) for mark in sorted(marks) for row in database.execute(query, (mark,))]

    def all(self) -> list[tuple[float, Kept]]:
        """Each with the Unix time at which it was sealed, oldest first."""
        if not self._path.exists():
            return []
        with self._open() as database:
            rows = database.execute("SELECT time, mark, sealed FROM kept ORDER BY time")
            return [(when, self._opened(mark, sealed)) for when, mark, sealed in rows]

    def forget(self, fingerprints: Collection[str]) -> None:
        with self._open() as database:
            for statement in ("DELETE FROM kept", "DELETE FROM settled"):
                database.executemany(f"{statement} WHERE fingerprint = ?", [(one,) for one in fingerprints])

    def _opened(self, mark: bytes, sealed: bytes) -> Kept:
        try:
            kept: Kept = _unpack(Aead(local_key(_KEY)).decrypt(sealed, mark))
        except CryptoError:
            raise InterlockError(
                f"The vault {self._path} is damaged, or was sealed under another key.",
                f"Restore it and {_KEY}.key beside it, or move it away to start a new one.",
            ) from None
        return kept

    def _open(self) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self._path, _SCHEMA)


@contextmanager
def transaction(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """With one of the vault's files. Raises InterlockError."""
    try:
        make_private_folder(path.parent)
        if not path.exists():
            os.close(open_private(path, os.O_WRONLY))
        with closing(sqlite3.connect(path, LOCK_SECONDS)) as database, database:
            database.executescript(f"PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; {schema}")
            yield database
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InterlockError(
            f"Cannot use the vault {path}: {cause}.", "Free some space, or fix or restore the file."
        ) from None
