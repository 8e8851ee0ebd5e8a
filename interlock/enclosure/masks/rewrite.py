"""Read and rewrite a file that other programs use, all or nothing.

The usual way, renaming a new file over it, would drop the mask in every enclosure and in every sandbox within
one, and a program could bring that about just by writing. So the file keeps its inode, and with that its
mode, owner, links and ACL. What a rename would have given comes from three other things:

- A lease holds off whoever opens the file, so nobody reads half of a change or writes in the middle of it.
- Room is taken first, as blank lines at the end. A full disk then fails before any old byte is touched.
- One call replaces the content. A sealed record lets the next start finish one that a power cut tore.

Files are given as O_PATH descriptors, which no change to a path can redirect.
"""

import errno
import fcntl
import hashlib
import marshal
import mmap
import os
import signal
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from interlock.system.home import keys_folder, local_key, write_private

MAX_BYTES = 16 * 1024 * 1024
_LEASE_TRIES, _LEASE_PAUSE = 5, 0.0005
_KEY = "masks"


class BusyError(OSError):
    """Another program is using the file, or has just changed it."""

    def __init__(self) -> None:
        super().__init__(errno.EBUSY, "another program keeps it busy")


def path_of(handle: int) -> str:
    return f"/proc/self/fd/{handle}"


def read(handle: int) -> tuple[bytes, bool]:
    """Its content, and whether a program has it open for writing, and so may be halfway through."""
    with _opened(handle, os.O_RDONLY) as file, _lease(file, fcntl.F_RDLCK) as is_alone:
        return _content(file), not is_alone


def is_open_elsewhere(handle: int) -> bool:
    with _opened(handle, os.O_RDONLY) as file, _lease(file, fcntl.F_WRLCK) as is_alone:
        return not is_alone


def rewrite(handle: int, old: bytes, new: bytes, *, insist: bool, record: str = "") -> None:
    """Raises BusyError if it no longer holds `old`, or if it is open elsewhere and we do not `insist`.

    With a `record`, which is the file's path, the change is on the disk when this returns.
    """
    with _opened(handle, os.O_RDWR) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError from None
        except OSError:
            pass  # A file system without locks.
        with _recorded("" if new.startswith(old) else record, old, new):
            with _lease(file, fcntl.F_WRLCK) as is_alone:
                if not (is_alone or insist) or _content(file) != old:
                    raise BusyError
                _replace(file, old, new)
            if record:
                os.fsync(file)


def finish_torn(handle: int, path: str) -> None:
    """If a crash left the file between two versions, it gets the new one."""
    try:
        old, new = marshal.loads(Aead(local_key(_KEY)).decrypt(_record_of(path).read_bytes()))
    except (OSError, CryptoError):
        return
    content, is_being_written = read(handle)
    if is_being_written:
        return
    longest = max(len(old), len(new))
    versions = zip(content, old.ljust(longest, b"\n"), new.ljust(longest, b"\n"), strict=False)
    is_a_mix = all(byte in (0, *either) for byte, *either in versions)
    if is_a_mix and min(len(old), len(new)) <= len(content) <= longest and content not in (old, new):
        rewrite(handle, content, new, insist=True, record=path)
    _record_of(path).unlink(missing_ok=True)


def _replace(file: int, old: bytes, new: bytes) -> None:
    start = len(old) if new.startswith(old) else 0
    try:
        if start:
            # Should a program without a lease append too, neither overwrites the other.
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
            _write(file, new[start:], start)
        else:
            _write(file, b"\n" * (len(new) - len(old)), len(old))
            _overwrite(file, old.ljust(len(new), b"\n"), new.ljust(len(old), b"\n"))
    except OSError:
        os.ftruncate(file, len(old))
        if _content(file) != old:
            _write(file, old, 0)
        raise
    if len(new) < len(old):
        os.ftruncate(file, len(new))


def _overwrite(file: int, old: bytes, new: bytes) -> None:
    """A kill stops `write` between two pages, but not a read from memory into pages that are mapped.

    The old bytes are copied first, which maps the pages and changes nothing.
    """
    try:
        pages = mmap.mmap(file, len(new)) if len(new) > mmap.PAGESIZE else None
    except OSError:
        pages = None  # A file system that cannot map files.
    if pages is None:
        _write(file, new, 0)
        return
    with pages, open(os.memfd_create("rewrite"), "r+b", buffering=0) as memory:
        _write(memory.fileno(), old + new, 0)
        for at in (0, len(old)):
            if os.preadv(memory.fileno(), [pages], at) != len(new):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    # Watchers hear nothing of a mapping, so one byte is written the usual way.
    _write(file, new[:1], 0)


def _write(file: int, data: bytes, at: int) -> None:
    while data:
        written = os.pwrite(file, data, at)
        data, at = data[written:], at + written


def _content(file: int) -> bytes:
    if (size := os.fstat(file).st_size) > MAX_BYTES:
        raise OSError(errno.EFBIG, f"it is larger than {MAX_BYTES >> 20} MiB")
    return os.pread(file, size, 0)


@contextmanager
def _opened(handle: int, access: int) -> Iterator[int]:
    """Its owner can replace a read-only file by renaming, so we can write one."""
    path, status = path_of(handle), os.fstat(handle)
    is_ours = os.geteuid() in (0, status.st_uid)
    flags = access | os.O_NONBLOCK | os.O_NOATIME * is_ours
    try:
        try:
            file = os.open(path, flags)
        except PermissionError:
            os.chmod(path, stat.S_IMODE(status.st_mode) | 0o600)
            try:
                file = os.open(path, flags)
            finally:
                os.chmod(path, stat.S_IMODE(status.st_mode))
    except BlockingIOError:
        raise BusyError from None
    try:
        yield file
    finally:
        os.close(file)


@contextmanager
def _lease(file: int, kind: int) -> Iterator[bool]:
    """False if the file is open elsewhere in a way that the lease excludes."""
    # Whoever waits for the lease makes the kernel signal us. This signal is ignored, and the usual one kills.
    fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
    for _ in range(_LEASE_TRIES):
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, kind)
        except BlockingIOError:
            time.sleep(_LEASE_PAUSE)
            continue
        except OSError:
            pass  # A file system without leases, or another user's file.
        try:
            yield True
        finally:
            with suppress(OSError):
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return
    yield False


@contextmanager
def _recorded(path: str, old: bytes, new: bytes) -> Iterator[None]:
    """The record outlives any failure that may have touched the file."""
    if not path:
        yield
        return
    write_private(_record_of(path), Aead(local_key(_KEY)).encrypt(marshal.dumps((old, new))))
    try:
        yield
    except BusyError:
        _record_of(path).unlink(missing_ok=True)
        raise
    _record_of(path).unlink(missing_ok=True)


def _record_of(path: str) -> Path:
    return keys_folder() / "rewrites" / hashlib.sha256(os.fsencode(path)).hexdigest()
