"""Append to a log that other processes are appending to as well."""

import contextlib
import errno
import fcntl
import os
import stat
from datetime import UTC, datetime
from pathlib import Path

from interlock.audit.chain import FORMAT_VERSION, GENESIS, Link, intact_link, is_cut_off, next_line
from interlock.audit.files import MAX_LINE_BYTES, rotated_files, rotation_number
from interlock.audit.records import Continued, Record, Recovered
from interlock.model.errors import InterlockError
from interlock.system.home import make_private_folder, open_private, write_private

MAX_FRAGMENT_BYTES = 16 * 1024
_TAIL_SIZES = (4096, 2 * MAX_LINE_BYTES)


class AuditLog:
    """Each append holds the file's lock, and first catches up with whatever others have written."""

    def __init__(self, path: Path, max_bytes: int, keep: int) -> None:
        self._path = Path(os.path.realpath(path))
        self._name = str(self._path)
        self._max_bytes = max_bytes
        self._keep = keep
        self._head = GENESIS
        self._file = -1
        self._inode = 0
        self._is_file = False
        self._size = -1
        """The file's size after our last write. If it still is, nobody else has written."""

    def append(self, record: Record, *, durable: bool = False) -> None:
        try:
            size = self._lock()
            try:
                if size != self._size and self._is_file:
                    self._catch_up(size)
                self._write(record)
                if self._is_file:
                    if durable:
                        os.fsync(self._file)
                    if self._size >= self._max_bytes:
                        self._rotate()
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._name) from None

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1

    def _lock(self) -> int:
        """Lock the file that has the log's name now, which rotation may have changed. Returns its size."""
        while True:
            if self._file < 0:
                make_private_folder(self._path.parent)
                self._file = open_private(self._path, os.O_RDWR | os.O_APPEND)
                status = os.fstat(self._file)
                self._inode, self._is_file, self._size = status.st_ino, stat.S_ISREG(status.st_mode), -1
            fcntl.flock(self._file, fcntl.LOCK_EX)
            try:
                status = os.stat(self._name)
                if status.st_ino == self._inode:
                    return status.st_size
            except FileNotFoundError:
                pass
            except OSError:
                self.close()
                raise
            self.close()

    def _catch_up(self, size: int) -> None:
        head, unended = _read_end(self._file, size)
        if size == 0 and (earlier := rotated_files(self._path)):
            with earlier[-1].open("rb") as file:
                head, _ = _read_end(file.fileno(), earlier[-1].stat().st_size)
        if head.version > FORMAT_VERSION:
            raise InterlockError(
                f"A newer Interlock wrote {self._path}.", "Upgrade, or set another audit.path."
            )
        # If records that we wrote are gone, carrying on from ours is what makes that show.
        if head.seq >= self._head.seq:
            self._head = head
        self._size = size
        if unended and is_cut_off(unended):
            os.ftruncate(self._file, size - len(unended))
            self._size -= len(unended)
            fragment = unended[:MAX_FRAGMENT_BYTES].decode("utf-8", "replace")
            self._write(Recovered(time=datetime.now(UTC), fragment=fragment))
        elif unended:
            self._size += os.write(self._file, b"\n")

    def _write(self, record: Record) -> None:
        line, head = next_line(self._head, record)
        if os.write(self._file, line) < len(line):
            os.ftruncate(self._file, self._size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._head = head
        self._size += len(line)

    def _rotate(self) -> None:
        """The name never points at nothing: the old file gets a second name before the new one takes over."""
        os.fsync(self._file)
        earlier = rotated_files(self._path)
        if not earlier or not earlier[-1].samefile(self._path):
            number = rotation_number(earlier[-1]) + 1 if earlier else 1
            earlier.append(self._path.with_name(f"{self._path.name}.{number:06}"))
            os.link(self._path, earlier[-1])
        write_private(self._path, next_line(self._head, Continued(time=datetime.now(UTC)))[0])
        for file in earlier[: max(0, len(earlier) - self._keep)]:
            with contextlib.suppress(FileNotFoundError):
                file.unlink()


def _read_end(file: int, size: int) -> tuple[Link, bytes]:
    """The last intact link, and whatever follows the last line ending."""
    lines = [b""]
    for length in _TAIL_SIZES:
        lines = os.pread(file, min(size, length), max(0, size - length)).split(b"\n")
        for line in reversed(lines):
            if link := intact_link(line.rstrip(b"\r")):
                return link, lines[-1]
    return GENESIS, lines[-1]
