"""The twin of bpf/shared.h."""

from __future__ import annotations

import ctypes
import os
import struct
from ctypes import c_uint32, c_uint64
from typing import NamedTuple

MAX_GROUPS = 1024
TAIL_BYTES = 32

KIND_PACKET, KIND_WRITE, KIND_PLAINTEXT, KIND_SEALED, KIND_PEER = range(1, 6)
KIND_CONNECT, KIND_CLOSE, KIND_ANSWER, KIND_OPEN, KIND_INSPECT, KIND_WAITING = range(6, 12)
RECORD_HELD, RECORD_DENIED, RECORD_UNREAD, RECORD_PAUSED, RECORD_CUT, RECORD_CONTINUED = 1, 2, 4, 8, 16, 32
RECORD_IN_MEMORY = 64
GROUP_ENFORCE, GROUP_ARMED, GROUP_STOPPED, GROUP_TLS = 1, 2, 4, 8
GROUP_OPENS, GROUP_ANY_PATH, GROUP_RECORDED, GROUP_FORGOTTEN = 16, 32, 64, 128
PROTOCOL_OTHER, PROTOCOL_TCP, PROTOCOL_UDP, PROTOCOL_UNIX = 0, 6, 17, 255
HINT_NAME, HINT_START, HINT_END = 1, 2, 3
RELEASE_PACKETS, RELEASE_SEALED = 1, 2

RECORD = struct.Struct("=QQQIIIIIHHHBBIII16s16s16s")
STRETCH = struct.Struct("=QQQ")
MEMBERSHIP = struct.Struct("=QQ")
HINT_KEY = struct.Struct("=8sQ")
RELEASE_KEY = struct.Struct("=QQ")
RELEASE = struct.Struct("=III")
DATAGRAM = struct.Struct("=QQ16sII")


class KernelRecord(NamedTuple):
    cgroup: int
    socket: int
    token: int
    length: int
    sequence: int
    ticket: int
    pid: int
    descriptor: int
    syscall: int
    port: int
    local_port: int
    kind: int
    protocol: int
    flags: int
    uid: int
    gid: int
    address: bytes
    local_address: bytes
    program: bytes


class Group(ctypes.Structure):
    _fields_ = (
        ("cgroup", c_uint64),
        ("namespace_device", c_uint64),
        ("namespace_inode", c_uint64),
        ("root_mount", c_uint64),
        ("root_inode", c_uint64),
        ("flags", c_uint32),
        ("epoch", c_uint32),
        ("opens_settled", c_uint64),
        ("pauses_ended", c_uint64),
        ("opens_asked", c_uint64),
        ("pauses_begun", c_uint64),
        ("lost_payloads", c_uint64),
        ("lost_events", c_uint64),
        ("tail", ctypes.c_uint8 * TAIL_BYTES),
    )


def read_record(data: bytes, offset: int = 0) -> KernelRecord:
    return KernelRecord._make(RECORD.unpack_from(data, offset))


def device_number(device: int) -> int:
    """As the kernel holds it, which is not as stat gives it."""
    return os.major(device) << 20 | os.minor(device)
