"""Append to a log that other processes are appending to as well."""

import contextlib
import errno
import fcntl
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from interlock.audit.chain import (
    FORMAT_VERSION,
    GENESIS,
    Link,
    copied_line,
    intact_link,
    is_cut_off,
    next_line,
)
from interlock.audit.files import MAX_LINE_BYTES, kept_trips, read_lines, rotated_files, rotation_number
from interlock.audit.records import Continued, Record, Recovered
from interlock.model.errors import InterlockError
from interlock.system.home import make_private_folder, open_private, write_private

MAX_FRAGMENT_BYTES = 16 * 1024
_TAIL_SIZES = (4096, 2 * MAX_LINE_BYTES)
_COPIED = re.compile(rb'"was":"(\w+)","hash":"\w+"}')
_EVIDENCE = re.compile(rb'\{"audit":\d+,"seq":\d+,"prev":"\w+","type":"(?:trip|approval|outcome)"')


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
                self._write(*next_line(self._head, record))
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
            self._write(*next_line(self._head, Recovered(time=datetime.now(UTC), fragment=fragment)))
        elif unended:
            self._size += os.write(self._file, b"\n")

    def _write(self, line: bytes, head: Link) -> None:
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
        expired = earlier[: max(0, len(earlier) - self._keep)]
        evidence, kept, head = list(_evidence_in(expired)), kept_trips(self._path), ""
        if evidence or kept.exists():
            with contextlib.closing(AuditLog(kept, sys.maxsize, 0)) as log:
                head = log._take_over(evidence)
        write_private(self._path, next_line(self._head, Continued(time=datetime.now(UTC), trips=head))[0])
        for file in expired:
            file.unlink(missing_ok=True)

    def _take_over(self, lines: Sequence[bytes]) -> str:
        """Copy another chain's lines to disk, and return the new head. Closing frees the lock."""
        size = self._lock()
        tail = os.pread(self._file, MAX_LINE_BYTES, max(0, size - MAX_LINE_BYTES))
        self._catch_up(size)
        # A rotation that was interrupted has copied the first of them already.
        last = _COPIED.findall(tail)[-1:]
        done = next((number for number, line in enumerate(lines, 1) if [line[-66:-2]] == last), 0)
        for line in lines[done:]:
            self._write(*copied_line(self._head, line))
        os.fsync(self._file)
        return self._head.hash if self._head.seq else ""


def _evidence_in(files: Sequence[Path]) -> Iterator[bytes]:
    for file in files:
        yield from (line for _, line, _ in read_lines(file) if _EVIDENCE.match(line) and intact_link(line))


def _read_end(file: int, size: int) -> tuple[Link, bytes]:
    """The last intact link, and whatever follows the last line ending."""
    lines = [b""]
    for length in _TAIL_SIZES:
        lines = os.pread(file, min(size, length), max(0, size - length)).split(b"\n")
        for line in reversed(lines):
            if link := intact_link(line.rstrip(b"\r")):
                return link, lines[-1]
    return GENESIS, lines[-1]
