"""Which file had which key under which name, for every run to come. It holds stand-ins, and no secret.

By it a key finds its way back to a file that was deleted and made again, and a file that was moved out of
the usual places is masked again at the next start.
"""

import os
from collections.abc import Collection, Iterable
from typing import NamedTuple

from interlock.scope.vault import transaction
from interlock.system.home import keys_folder

ENVIRONMENT = ""
"""In place of a path."""
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    stand_in BLOB, name TEXT, path BLOB, spelling INTEGER, login TEXT, project BLOB, mode INTEGER,
    PRIMARY KEY (stand_in, name, path)
);
"""


class Entry(NamedTuple):
    stand_in: bytes
    name: str
    path: str
    spelling: int = 0
    """Which of the key's spellings the file has."""
    login: str = ""
    project: str = ""
    """Empty for a file that every project's programs use."""
    mode: int = 0o600


class Ledger:
    """Methods raise InterlockError."""

    def __init__(self) -> None:
        self._path = keys_folder() / "masks.db"
        self._entries: dict[tuple[bytes, str, str], Entry] = {}
        self._last_row = 0
        self._unsaved: list[Entry] = []

    def catch_up(self) -> None:
        """With what other runs have added."""
        if self._path.exists():
            with transaction(self._path, _SCHEMA) as database:
                query = "SELECT rowid, * FROM entries WHERE rowid > ? ORDER BY rowid"
                rows = database.execute(query, (self._last_row,)).fetchall()
            for self._last_row, stand_in, name, path, spelling, login, project, mode in rows:
                entry = Entry(stand_in, name, os.fsdecode(path), spelling, login, os.fsdecode(project), mode)
                self._entries[entry[:3]] = entry

    def all(self) -> Collection[Entry]:
        return self._entries.values()

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if self._entries.get(entry[:3]) != entry:
                self._entries[entry[:3]] = entry
                self._unsaved.append(entry)

    def save(self) -> None:
        if self._unsaved:
            rows = [
                (stand_in, name, os.fsencode(path), spelling, login, os.fsencode(project), mode)
                for stand_in, name, path, spelling, login, project, mode in self._unsaved
            ]
            with transaction(self._path, _SCHEMA) as database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self._unsaved.clear()
