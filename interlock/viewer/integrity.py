"""Whether the chain verifies, by the same walk as `interlock audit verify`."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from interlock.audit.chain import GENESIS
from interlock.audit.files import all_files, kept_trips
from interlock.audit.verify import Verification, verify
from interlock.model.errors import InterlockError
from interlock.report.text import printable

MAX_WALKS = 5


class Integrity(Struct, frozen=True):
    status: Literal["checking", "intact", "broken", "unchecked"] = "checking"
    detail: str = ""
    head: str = ""


class ChainWatch:
    """Remembers the newest record that it has verified, so that a log cut short while it watches shows."""

    def __init__(self, path: Path) -> None:
        self.integrity = Integrity()
        self._path = path
        self._head = GENESIS
        self._checked: dict[int, tuple[int, int]] = {}

    def check(self) -> None:
        """Does nothing while the files stay as they are."""
        try:
            self.integrity = self._judge()
        except (InterlockError, OSError) as error:
            cause = error.cause if isinstance(error, InterlockError) else f"{error.strerror}."
            self.integrity, self._checked = Integrity("unchecked", self._local(cause)), {}
            if self._head.seq and not (self._path.is_file() and self._path.stat().st_size):
                lost = f"The log was emptied or removed after record {self._head.seq:,}."
                self.integrity = Integrity("broken", lost)

    def _files(self) -> dict[int, tuple[int, int]]:
        stats = (file.stat() for file in (*all_files(self._path), kept_trips(self._path)) if file.exists())
        return {stat.st_ino: (stat.st_size, stat.st_ctime_ns) for stat in stats}

    def _judge(self) -> Integrity:
        # A rotation in mid-walk looks like a break, or takes a file away.
        for _ in range(MAX_WALKS):
            with suppress(FileNotFoundError):
                files = self._files()
                if files == self._checked:
                    return self.integrity
                found = self._verify()
                if not found.broken or list(files) == list(self._files()):
                    self._checked = files
                    return self._accept(found)
        raise InterlockError("The log was rotated during every attempt.")

    def _verify(self) -> Verification:
        found = verify(self._path, self._head.hash if self._head.seq else "")
        if not (found.broken and self._head.seq):
            return found
        found = verify(self._path)
        rotated_away = found.first > self._head.seq + 1
        if found.broken or rotated_away:
            return found
        return Verification(
            broken=f"Record {self._head.seq:,} is gone, so the log was truncated or rewritten."
        )

    def _accept(self, found: Verification) -> Integrity:
        if found.broken:
            return Integrity("broken", self._local(found.broken))
        self._head = found.head
        detail = f"Records {found.first:,} to {found.head.seq:,} are intact. {self._local(found.warning)}"
        return Integrity("intact", detail.strip(), found.head.hash)

    def _local(self, text: str) -> str:
        """A page may be passed on, so it names files without their folder."""
        return printable(text.replace(str(self._path), self._path.name))
