"""Whether the chain verifies, by the same walk as `interlock audit verify`."""

from pathlib import Path

from msgspec import Struct

from interlock.audit.chain import GENESIS
from interlock.audit.files import all_files
from interlock.audit.verify import Verification, verify
from interlock.model.errors import InterlockError
from interlock.report.text import printable


class Integrity(Struct, frozen=True):
    status: str = "checking"
    """Or `intact`, `broken` or `unchecked`."""
    detail: str = ""
    head: str = ""


class ChainWatch:
    """Remembers the newest record that it has verified, so that a log cut short while it watches shows."""

    def __init__(self, path: Path) -> None:
        self.integrity = Integrity()
        self._path = path
        self._head = GENESIS
        self._checked: list[tuple[int, int, int]] | None = None

    def check(self) -> None:
        """Does nothing while the files stay as they are."""
        try:
            stats = (file.stat() for file in all_files(self._path))
            files = [(stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats]
            if files != self._checked:
                self.integrity = self._judge()
                self._checked = files
        except FileNotFoundError:
            pass  # Rotation deleted a file in mid-check. The next check sees the log without it.
        except (InterlockError, OSError) as error:
            cause = error.cause if isinstance(error, InterlockError) else f"{error.strerror}."
            lost = self._head.seq and not (self._path.is_file() and self._path.stat().st_size)
            if lost:
                cause = f"The log was emptied or removed after record {self._head.seq:,}."
            self.integrity, self._checked = (
                Integrity("broken" if lost else "unchecked", self._local(cause)),
                None,
            )

    def _judge(self) -> Integrity:
        found, previous = self._verify(), None
        # A rotation in mid-walk looks like a break, but not like the same one twice.
        while found.broken and found != previous:
            found, previous = self._verify(), found
        if found.broken:
            return Integrity("broken", self._local(found.broken))
        self._head = found.head
        detail = f"Records {found.first:,} to {found.head.seq:,} are intact. {self._local(found.warning)}"
        return Integrity("intact", detail.strip(), found.head.hash)

    def _verify(self) -> Verification:
        found = verify(self._path, self._head.hash if self._head.seq else "")
        if found.broken and self._head.seq and found.first > self._head.seq + 1:
            return verify(self._path)  # Rotation has deleted the remembered record.
        return found

    def _local(self, text: str) -> str:
        """A page may be passed on, so it names files without their folder."""
        return printable(text.replace(str(self._path), self._path.name))
