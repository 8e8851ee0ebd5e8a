"""Read a file that a watched process opened: that very file, with the opener's rights."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import stat
import time

from interlock.sensor.loader import layout
from interlock.sensor.loader.caller import mount_of, status_of

MAX_FILE_BYTES = 4 * 1024 * 1024
READ_SECONDS = 5.0


def path_of(record: layout.KernelRecord, names: bytes) -> bytes:
    """The kernel gives the names last first, and only so many of them."""
    path = b"/" + b"/".join(reversed(names.split(b"\0")[:-1]))
    if record.flags & layout.RECORD_CUT:
        with contextlib.suppress(OSError):
            whole = os.readlink(f"/proc/{record.pid}/fd/{record.descriptor}".encode())
            return whole if whole.endswith(path) else path
    return path


def read_opened(record: layout.KernelRecord, path: bytes) -> bytes | None:
    """Up to one byte more than MAX_FILE_BYTES. A child reads it, because a file system may never answer."""
    ours, theirs = os.pipe()
    child = os.fork()
    if not child:
        status = 1
        try:
            os.closerange(3, theirs)
            os.closerange(theirs + 1, os.sysconf("SC_OPEN_MAX"))
            with open(theirs, "wb") as pipe:
                pipe.write(b"+" + _read_as_opener(record, path))
            status = 0
        finally:
            os._exit(status)
    os.close(theirs)
    content, deadline = bytearray(), time.monotonic() + READ_SECONDS
    with open(ours, "rb", buffering=0) as output:
        waiting = select.poll()
        waiting.register(ours, select.POLLIN)
        while waiting.poll(max(0, deadline - time.monotonic()) * 1000):
            piece = output.read(1 << 20)
            if not piece:
                os.waitpid(child, 0)
                return bytes(content[1:]) if content else None
            content += piece
    os.kill(child, signal.SIGKILL)
    return None


def _read_as_opener(record: layout.KernelRecord, path: bytes) -> bytes:
    handle = _find(record, path)
    groups: list[int] = []
    with contextlib.suppress(OSError):
        status = status_of(record.pid)
        groups = [int(group) for group in status["Groups"] if status["Uid"][3] == str(record.uid)]
    os.setgroups(groups)
    os.setresgid(record.gid, record.gid, record.gid)
    os.setresuid(record.uid, record.uid, record.uid)
    with open(os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _find(record: layout.KernelRecord, path: bytes) -> int:
    """O_PATH opens nothing, and whatever a name leads to by now is used only if it is the same inode."""
    process = f"/proc/{record.pid}".encode()
    for name in (b"%s/fd/%d" % (process, record.descriptor), process + b"/root" + path, path):
        with contextlib.suppress(OSError):
            handle = os.open(name, os.O_PATH)
            if _is_the_opened_file(handle, record):
                return handle
    raise FileNotFoundError


def _is_the_opened_file(handle: int, record: layout.KernelRecord) -> bool:
    """Mount ids differ between namespaces, and some file systems report other devices, so either will do."""
    found = os.fstat(handle)
    if not stat.S_ISREG(found.st_mode) or found.st_ino != record.token:
        return False
    mount, device = record.sequence, record.ticket
    return layout.device_number(found.st_dev) == device or mount_of(handle) == mount
