"""The bpf() and perf_event_open() syscalls. Each function raises OSError."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Sequence
from pathlib import Path

from interlock.sensor.loader.machine import this_machine

_MAP_CREATE, _MAP_LOOKUP, _MAP_UPDATE, _MAP_DELETE, _MAP_NEXT_KEY, _PROGRAM_LOAD = range(6)
_PROGRAM_ATTACH, _RAW_TRACEPOINT_OPEN, _TYPES_LOAD, _LINK_CREATE = 8, 17, 18, 28
_ALLOW_MULTI = 2
_PERF_SET_PROGRAM, _PERF_CLOSE_ON_EXEC = 0x40042408, 8
_UPROBE_SOURCE = Path("/sys/bus/event_source/devices/uprobe/type")
_LOG_BYTES = 16 << 20
_FUNCTION = struct.Struct("=II")

_libc = ctypes.CDLL(None, use_errno=True)


def syscall(name: str, *arguments: int) -> int:
    result: int = _libc.syscall(*map(ctypes.c_long, (this_machine().syscalls[name], *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _address(data: bytes) -> int:
    """Good for as long as the caller keeps `data`."""
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0


def _bpf(command: int, layout: str, *fields: int | bytes) -> int:
    attributes = ctypes.create_string_buffer(struct.pack(layout, *fields), 128)
    return syscall("bpf", command, ctypes.addressof(attributes), len(attributes))


def create_map(name: str, kind: int, key_size: int, value_size: int, entries: int, flags: int) -> int:
    return _bpf(_MAP_CREATE, "=7I15s", kind, key_size, value_size, entries, flags, 0, 0, name.encode())


def update(table: int, key: bytes, value: bytes) -> None:
    _bpf(_MAP_UPDATE, "=IxxxxQQ", table, _address(key), _address(value))


def delete(table: int, key: bytes) -> None:
    try:
        _bpf(_MAP_DELETE, "=IxxxxQ", table, _address(key))
    except FileNotFoundError:
        return


def contains(table: int, key: bytes, value_size: int) -> bool:
    value = ctypes.create_string_buffer(value_size)
    try:
        _bpf(_MAP_LOOKUP, "=IxxxxQQ", table, _address(key), ctypes.addressof(value))
    except FileNotFoundError:
        return False
    return True


def is_empty(table: int, key_size: int) -> bool:
    key = ctypes.create_string_buffer(key_size)
    try:
        _bpf(_MAP_NEXT_KEY, "=IxxxxQQ", table, 0, ctypes.addressof(key))
    except FileNotFoundError:
        return True
    return False


def load_types(btf: bytes) -> int:
    return _bpf(_TYPES_LOAD, "=Q8xI", _address(btf), len(btf))


def load_program(
    name: str, kind: int, attach_type: int, code: bytes, types: int, functions: Sequence[Sequence[int]]
) -> int:
    """`functions` has each one's first instruction and its id in `types`.

    The error of a program that the verifier rejects ends with the verifier's last words.
    """
    licence, table = b"Dual MIT/GPL\0", b"".join(_FUNCTION.pack(*function) for function in functions)

    def load(level: int, size: int, log: int) -> int:
        fields = (kind, len(code) // 8, _address(code), _address(licence), level, size, log)
        described = (types, _FUNCTION.size, _address(table), len(functions))
        return _bpf(_PROGRAM_LOAD, "=IIQQIIQ8x15sx4xIIIQI", *fields, name.encode(), attach_type, *described)

    try:
        return load(0, 0, 0)
    except OSError as error:
        if error.errno == errno.EPERM:
            raise
        log = ctypes.create_string_buffer(_LOG_BYTES)
        try:
            return load(1, len(log), ctypes.addressof(log))
        except OSError:
            words = " ".join(log.value.decode(errors="replace").splitlines()[-3:-1])
            raise OSError(error.errno, f"{error.strerror}: {words}".rstrip(": ")) from None


def attach_for_good(program: int, cgroup: int, attach_type: int) -> None:
    """The program stays for as long as the cgroup has a socket, whatever becomes of this process."""
    _bpf(_PROGRAM_ATTACH, "=4I", cgroup, program, attach_type, _ALLOW_MULTI)


def attach_link(program: int, cgroup: int, attach_type: int) -> int:
    """The program stays until the returned descriptor is closed."""
    return _bpf(_LINK_CREATE, "=3I", program, cgroup, attach_type)


def attach_tracepoint(program: int, name: str) -> int:
    text = name.encode() + b"\0"
    return _bpf(_RAW_TRACEPOINT_OPEN, "=QI", _address(text), program)


def attach_uprobe(program: int, path: str, offset: int, pid: int) -> int:
    """The breakpoint goes into this one process, and no other that maps the file."""
    text = os.fsencode(path) + b"\0"
    attributes = struct.pack("=II48xQQ56x", int(_UPROBE_SOURCE.read_text()), 128, _address(text), offset)
    event = syscall("perf_event_open", _address(attributes), pid, -1, -1, _PERF_CLOSE_ON_EXEC)
    try:
        fcntl.ioctl(event, _PERF_SET_PROGRAM, program)
    except OSError:
        os.close(event)
        raise
    return event
