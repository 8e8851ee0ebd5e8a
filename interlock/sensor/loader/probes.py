"""Probes on OpenSSL's write calls, placed in each watched process that starts to use TLS.

The calls are found in the process's own 64-bit ELF files, so nothing in those is trusted.
"""

from __future__ import annotations

import contextlib
import os
import queue
import select
import stat
import struct
import threading
from collections.abc import Iterator
from pathlib import Path

from interlock.sensor.loader import bpf_calls
from interlock.sensor.loader.programs import TLS_WRITE, BpfPrograms

MAX_TABLE_BYTES = 64 * 1024 * 1024
_SECTION = struct.Struct("<4xI8xQQQI20x")  # type, address, offset, size, link
_SYMBOL = struct.Struct("<IBxHQ8x")  # name, info, section, value
_SYMBOL_TABLES, _FUNCTION = (2, 11), 2
WRITE_CALLS = (b"SSL_write", b"SSL_write_ex", b"SSL_write_ex2")
MAX_PROCESSES = 512
MAX_FILES_PER_PROCESS = 512
MAX_PROBES_PER_PROCESS = 24
MAX_KNOWN_FILES = 4096


def function_offsets(descriptor: int, names: tuple[bytes, ...]) -> set[int]:
    """The offsets in the file of those of `names` that it defines."""
    try:
        return set(_offsets(descriptor, names))
    except (struct.error, IndexError, OverflowError, OSError):
        return set()


def _offsets(descriptor: int, names: tuple[bytes, ...]) -> Iterator[int]:
    def read(offset: int, size: int) -> bytes:
        return os.pread(descriptor, size, offset) if size <= MAX_TABLE_BYTES else b""

    header = read(0, 64)
    if not header.startswith(b"\x7fELF\x02\x01"):
        return
    table, count = struct.unpack_from("<Q12xH", header, 40)
    sections = list(_SECTION.iter_unpack(read(table, count * _SECTION.size)))
    tables = {
        kind: (offset, size, link) for kind, _, offset, size, link in sections if kind in _SYMBOL_TABLES
    }
    wanted = tuple(name + b"\0" for name in names)
    # The exported symbols first: they are few, and the full table is needed only where they lack these.
    for _, (offset, size, link) in sorted(tables.items(), reverse=True):
        strings = read(*sections[link][2:4])
        if not any(name in strings for name in wanted):
            continue
        for name, info, section, value in _SYMBOL.iter_unpack(read(offset, size)):
            if section and info & 15 == _FUNCTION and strings.startswith(wanted, name):
                yield value - sections[section][1] + sections[section][2]
        return


_FileKey = tuple[int, int, int, int]


class _Probed:
    def __init__(self, pid: int) -> None:
        self.exit = os.pidfd_open(pid)
        self.files: set[_FileKey] = set()
        self.mappings: set[bytes] = set()
        self.probes: list[int] = []


class Probes:
    def __init__(self, programs: BpfPrograms) -> None:
        self._programs = programs
        self._processes: dict[int, _Probed] = {}
        self._offsets: dict[_FileKey, set[int]] = {}
        self._spent: queue.SimpleQueue[int] | None = None

    def inspect(self, pid: int) -> None:
        """Where this fails, the process's ciphertext is reported as unread."""
        self.drop_exited()
        with contextlib.suppress(OSError):
            if pid not in self._processes and len(self._processes) < MAX_PROCESSES:
                self._processes[pid] = _Probed(pid)
            if pid in self._processes:
                for name in self._new_code(pid):
                    with contextlib.suppress(OSError):
                        self._probe(pid, name)

    def drop_exited(self) -> None:
        exits = select.poll()
        for process in self._processes.values():
            exits.register(process.exit, select.POLLIN)
        ended = {descriptor for descriptor, _ in exits.poll(0)}
        for pid in [pid for pid, process in self._processes.items() if process.exit in ended]:
            process = self._processes.pop(pid)
            os.close(process.exit)
            for probe in process.probes:
                self._close_later(probe)

    def _new_code(self, pid: int) -> Iterator[str]:
        """By map_files, which leads to the mapped file whatever its name is now, and in any container."""
        known = self._processes[pid].mappings
        for line in Path(f"/proc/{pid}/maps").read_bytes().split(b"\n"):
            if b"xp " in line[:40] and b" /" in line and line not in known:
                if len(known) >= MAX_FILES_PER_PROCESS:
                    return
                known.add(line)
                start, end = (int(bound, 16) for bound in line.split()[0].split(b"-"))
                yield f"/proc/{pid}/map_files/{start:x}-{end:x}"

    def _probe(self, pid: int, name: str) -> None:
        process, handle = self._processes[pid], os.open(name, os.O_PATH)
        try:
            status, same_file = os.fstat(handle), f"/proc/self/fd/{handle}"
            key = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
            if key in process.files or not stat.S_ISREG(status.st_mode):
                return
            process.files.add(key)
            for offset in self._write_calls(key, same_file):
                if len(process.probes) < MAX_PROBES_PER_PROCESS:
                    program = self._programs.load(TLS_WRITE)
                    process.probes.append(bpf_calls.attach_uprobe(program, same_file, offset, pid))
        finally:
            os.close(handle)

    def _write_calls(self, key: _FileKey, path: str) -> set[int]:
        if key not in self._offsets:
            if len(self._offsets) >= MAX_KNOWN_FILES:
                self._offsets.clear()
            with open(path, "rb") as file:
                self._offsets[key] = function_offsets(file.fileno(), WRITE_CALLS)
        return self._offsets[key]

    def _close_later(self, probe: int) -> None:
        """Removing a probe waits for the kernel for tens of milliseconds, while packets wait for us."""
        if self._spent is None:
            self._spent = queue.SimpleQueue()
            threading.Thread(target=_close_all, args=(self._spent,), daemon=True).start()
        self._spent.put(probe)


def _close_all(descriptors: queue.SimpleQueue[int]) -> None:
    while True:
        os.close(descriptors.get())
