"""Where a scope's sealed records are kept: the interface, and the file that implements it on one machine.

The file is a header and then frames, each a record with its number and two checksums. Writers append under a
lock. Readers take no lock, and one `stat` tells them whether there is anything to read. A last frame that is
incomplete is still being written, or its writer was killed, so nothing was released on the strength of it:
readers stop before it, and the next writer cuts it off. To remove records the file is replaced whole, and
readers find their place in the new one by number.
"""

import fcntl
import os
import struct
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol
from zlib import crc32

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.system.home import make_private_folder, open_private, write_private

JOURNAL = "journal"
LOCK_SECONDS = 3.0
"""Nobody judges under the lock, so only a process that was suspended holds it this long."""
GROWTH_BYTES = 4 * 1024 * 1024
_MAGIC = b"interlock-journal 1\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}s8s?Q")
"""The magic, the epoch, whether that began by forgetting, and the last number given out before this file."""
_FRAME = struct.Struct(">QII")
"""The record's number, size and checksum."""
_CHECKSUM_BYTES = 4
_HEADER_BYTES, _FRAME_BYTES = _HEADER.size + _CHECKSUM_BYTES, _FRAME.size + _CHECKSUM_BYTES


class DamagedError(InterlockError):
    """What is stored cannot be trusted to be whole."""


class Epoch(Struct, frozen=True):
    """Changes when a store is emptied: on purpose if `forgotten`, and else because it was lost."""

    id: bytes
    forgotten: bool


class Store(Protocol):
    """One member's view of an ordered log of opaque records. Methods raise OSError or InterlockError."""

    epoch: Epoch | None
    """That of the records last read."""

    def read(self) -> list[bytes]:
        """What others have appended since the last call, in order. Cheap when that is nothing."""

    def append(self, records: Sequence[bytes], *, if_current: bool = False) -> bool:
        """With `if_current`, appends nothing and gives False while there is something to `read`."""

    def has_grown(self) -> bool:
        """Whether it is worth looking for records to remove."""

    def records(self) -> dict[int, bytes]:
        """All of them by number, in order, whether read or not."""

    def remove(self, numbers: Collection[int]) -> None: ...

    def close(self) -> None: ...


class RemoteStore(Store, Protocol):
    """A store on another machine. `read` and `append` never wait, as they work on this process's copy."""

    key: bytes
    """What every member seals its records with."""

    async def fetch(self) -> None:
        """Makes `read` give all that any member had flushed before this call."""

    async def flush(self) -> bool:
        """Stores what was appended. False, with nothing stored, if it was `if_current` and is no longer."""

    def listen(self, on_taint: Callable[[], Awaitable[None]]) -> None: ...


def damaged(path: Path | str, scope: str) -> DamagedError:
    return DamagedError(
        f"The saved taint in {path} is damaged, or was sealed under another key.",
        f"To go on without it, run `interlock scope stop {scope} --forget`." if scope else "",
    )


class FileStore:
    def __init__(self, folder: Path, scope: str) -> None:
        self.epoch: Epoch | None = None
        self._folder, self._scope = folder, scope
        self._path = str(folder / JOURNAL)
        self._file = self._inode = -1
        self._position = self._number = self._tidy_size = 0
        self._unread: list[bytes] = []
        self._file_epoch: Epoch | None = None

    def read(self) -> list[bytes]:
        try:
            status = os.stat(self._path)
            if status.st_ino != self._inode or status.st_size < self._position:
                raise FileNotFoundError
            if status.st_size > self._position:
                self._advance(status.st_size)
        except (FileNotFoundError, DamagedError):
            # It may only seem damaged, to one who read while a torn frame was being written over.
            with self._locked() as size:
                self._advance(size)
        unread, self._unread, self.epoch = self._unread, [], self._file_epoch
        return unread

    def append(self, records: Sequence[bytes], *, if_current: bool = False) -> bool:
        size = self._lock()
        try:
            if size != self._position:
                self._advance(size)
                if size != self._position:
                    os.ftruncate(self._file, self._position)
            if if_current and self._unread:
                return False
            data, written = _frames(enumerate(records, self._number + 1)), 0
            try:
                # No fsync: what was written survives any death of the process, and a call is waiting.
                while written < len(data):
                    written += os.pwrite(self._file, data[written:], self._position + written)
            except OSError as error:
                raise OSError(error.errno, error.strerror, self._path) from None
            self._position += written
            self._number += len(records)
            return True
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def has_grown(self) -> bool:
        return self._position > 2 * self._tidy_size + GROWTH_BYTES

    def records(self) -> dict[int, bytes]:
        self._tidy_size = self._position
        return self._parse(_HEADER_BYTES, self._position)[0]

    def remove(self, numbers: Collection[int]) -> None:
        with self._locked() as size:
            self._advance(size)
            # Numbers start again in a new epoch.
            if self._file_epoch and self._file_epoch == self.epoch:
                kept = (item for item in self.records().items() if item[0] not in numbers)
                self._replace(_header(self._file_epoch, self._number) + _frames(kept))

    def forget(self) -> None:
        """Works on a damaged file too, and on a full disk."""
        self._lock(checked=False)
        try:
            os.ftruncate(self._file, _HEADER_BYTES)
            self._replace(_header(Epoch(os.urandom(8), forgotten=True), 0))
        finally:
            self.close()

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
        self._file = self._inode = -1

    def _replace(self, content: bytes) -> None:
        for draft in self._folder.glob(f".{JOURNAL}.*"):  # of a member that was killed just here
            draft.unlink(missing_ok=True)
        write_private(Path(self._path), content)

    @contextmanager
    def _locked(self) -> Iterator[int]:
        size = self._lock()
        try:
            yield size
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def _lock(self, *, checked: bool = True) -> int:
        """Locks the file that is now at the path, and gives its size."""
        while True:
            if is_new := self._file < 0:
                make_private_folder(self._folder)
                self._file = open_private(Path(self._path), os.O_RDWR)
            try:
                self._wait_for_lock()
                status = os.stat(self._path)
                if is_new and status.st_ino == os.fstat(self._file).st_ino:
                    return self._begin(status) if checked else 0
                if status.st_ino == self._inode and status.st_size >= self._position:
                    return status.st_size
            except FileNotFoundError:
                pass
            except BaseException:
                self.close()
                raise
            self.close()

    def _wait_for_lock(self) -> None:
        waited, pause = 0.0, 0.00005
        while waited < LOCK_SECONDS:
            try:
                return fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(pause)
                waited, pause = waited + pause, min(2 * pause, 0.005)
        raise InterlockError(f"A suspended process has locked {self._path}.", "Resume it, or end it.")

    def _begin(self, status: os.stat_result) -> int:
        header = os.pread(self._file, _HEADER_BYTES, 0)
        if not header:
            header = _header(Epoch(os.urandom(8), forgotten=False), 0)
            os.pwrite(self._file, header, 0)
        if len(header) < _HEADER_BYTES or not header.startswith(_MAGIC) or not _is_intact(header):
            raise damaged(Path(self._path), self._scope)
        _, epoch_id, forgotten, last_number = _HEADER.unpack_from(header)
        size = max(status.st_size, _HEADER_BYTES)
        records, self._position = self._parse(_HEADER_BYTES, size)
        if (epoch := Epoch(epoch_id, forgotten)) != self._file_epoch:
            self._file_epoch, self._number, self._unread = epoch, 0, []
        self._unread += [record for number, record in records.items() if number > self._number]
        self._number = max(last_number, next(reversed(records), 0))
        self._inode, self._tidy_size = status.st_ino, size
        return size

    def _advance(self, size: int) -> None:
        records, self._position = self._parse(self._position, size)
        self._unread += records.values()
        self._number = next(reversed(records), self._number)

    def _parse(self, start: int, end: int) -> tuple[dict[int, bytes], int]:
        """The whole frames in this range, and where the last of them ends."""
        data, at, records = os.pread(self._file, end - start, start), 0, {}
        while at + _FRAME_BYTES <= len(data):
            body = at + _FRAME_BYTES
            if not _is_intact(data[at:body]):
                if data[at:].strip(b"\0"):  # zeros are what a power cut leaves
                    raise damaged(Path(self._path), self._scope)
                break
            number, size, checksum = _FRAME.unpack_from(data, at)
            if body + size > len(data):
                break
            records[number] = record = data[body : body + size]
            if crc32(record) != checksum:
                raise damaged(Path(self._path), self._scope)
            at = body + size
        return records, start + at


def _checked(fields: bytes) -> bytes:
    return fields + crc32(fields).to_bytes(_CHECKSUM_BYTES)


def _is_intact(data: bytes) -> bool:
    return _checked(data[:-_CHECKSUM_BYTES]) == data


def _header(epoch: Epoch, last_number: int) -> bytes:
    return _checked(_HEADER.pack(_MAGIC, epoch.id, epoch.forgotten, last_number))


def _frames(records: Iterable[tuple[int, bytes]]) -> bytes:
    return b"".join(
        [_checked(_FRAME.pack(number, len(record), crc32(record))) + record for number, record in records]
    )
