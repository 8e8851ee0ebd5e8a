"""One caller's own copy of the BPF programs and maps, and where they attach.

Each is loaded when it is first needed. Attach points are chosen by trying what this kernel takes.
"""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import struct
from functools import cached_property
from typing import Any, NamedTuple

from interlock.model.errors import InterlockError
from interlock.sensor.loader import bpf_calls
from interlock.sensor.loader.machine import kernel_advice

_KPROBE, _CGROUP_SKB, _CGROUP_SOCK, _SOCK_OPS, _RAW_TRACEPOINT, _CGROUP_SOCK_ADDR = 2, 8, 9, 13, 17, 18
_INGRESS, _EGRESS, _CREATE, _OPS, _CONNECT4, _CONNECT6, _RELEASE, _CONNECT_UNIX = 0, 1, 2, 3, 10, 11, 34, 49
TCP_SENDING = "tcp_sendmsg_locked"


class BpfProgram(NamedTuple):
    name: str
    kind: int
    attach_type: int = 0


HOLDING = (
    BpfProgram("egress", _CGROUP_SKB, _EGRESS),
    BpfProgram("ingress", _CGROUP_SKB, _INGRESS),
    BpfProgram("socket_created", _CGROUP_SOCK, _CREATE),
    BpfProgram("socket_released", _CGROUP_SOCK, _RELEASE),
    BpfProgram("tcp_changed", _SOCK_OPS, _OPS),
    BpfProgram("connect4", _CGROUP_SOCK_ADDR, _CONNECT4),
    BpfProgram("connect6", _CGROUP_SOCK_ADDR, _CONNECT6),
)
NOTING_WRITERS = (
    BpfProgram("before_egress", _CGROUP_SKB, _EGRESS),
    *(BpfProgram("before_connect", _CGROUP_SOCK_ADDR, at) for at in (_CONNECT4, _CONNECT6, _CONNECT_UNIX)),
)
"""A cgroup's programs run in the order in which they were attached, and these go first."""
TLS_WRITE = BpfProgram("tls_write", _KPROBE)
SCAN = BpfProgram("scan", _CGROUP_SKB, _EGRESS)
_NEEDS_PRIVILEGES = (
    "It needs CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN, which a container has to be given, "
    "and a kernel that is not in confidentiality lockdown."
)


class BpfPrograms:
    def __init__(self, image: dict[str, Any]) -> None:
        self._image = image
        self._maps: dict[str, int] = {}
        self._programs: dict[BpfProgram, int] = {}

    def map(self, name: str) -> int:
        if name not in self._maps:
            self._maps[name] = bpf_calls.create_map(name, *self._image["maps"][name])
        return self._maps[name]

    def value_size(self, name: str) -> int:
        return int(self._image["maps"][name][2])

    def capacity(self, name: str) -> int:
        return int(self._image["maps"][name][3])

    def memory(self, name: str) -> mmap.mmap:
        """An array's values, shared with the kernel."""
        return mmap.mmap(self.map(name), self.value_size(name) * self.capacity(name))

    def load(self, program: BpfProgram) -> int:
        if program not in self._programs:
            compiled = self._image["programs"][program.name]
            code = bytearray.fromhex(compiled["code"])
            for offset, table in compiled["maps"]:
                struct.pack_into("=i", code, offset, self.map(table))
            self._programs[program] = bpf_calls.load_program(
                *program, bytes(code), self._types, compiled["functions"]
            )
        return self._programs[program]

    def trace(self, name: str, tracepoint: str) -> int:
        return bpf_calls.attach_tracepoint(self.load(BpfProgram(name, _RAW_TRACEPOINT)), tracepoint)

    def enable_scan(self) -> None:
        bpf_calls.update(self.map("scanner"), struct.pack("=I", 0), struct.pack("=I", self.load(SCAN)))

    @cached_property
    def _types(self) -> int:
        return bpf_calls.load_types(bytes.fromhex(self._image["types"]))


class AttachPoints:
    def __init__(self, programs: BpfPrograms, *, hold: bool) -> None:
        self._programs = programs
        self.cannot_hold = self._refusal(HOLDING) if hold else "it was turned off"
        """Why packets cannot be held, if they cannot."""
        self.on_cgroups: tuple[BpfProgram, ...] = () if self.cannot_hold else HOLDING
        try:
            self._tracepoints = [programs.trace("syscall_left", "sys_exit"), self._trace_writers()]
        except OSError as error:
            raise InterlockError(
                f"The kernel refused the sensor ({error.strerror}).",
                _NEEDS_PRIVILEGES if error.errno == errno.EPERM else kernel_advice(),
            ) from None

    @property
    def hooks_syscall_entry(self) -> bool:
        return NOTING_WRITERS[0] not in self.on_cgroups

    def close(self) -> None:
        for tracepoint in self._tracepoints:
            os.close(tracepoint)

    def _trace_writers(self) -> int:
        """In the network code if it can be, where a process that sends nothing pays nothing."""
        if not self.cannot_hold and not self._refusal(NOTING_WRITERS):
            with contextlib.suppress(OSError):
                tracepoint = self._programs.trace("tcp_sending", TCP_SENDING)
                self.on_cgroups = NOTING_WRITERS + HOLDING
                return tracepoint
        return self._programs.trace("syscall_entered", "sys_enter")

    def _refusal(self, programs: tuple[BpfProgram, ...]) -> str:
        for program in programs:
            try:
                self._programs.load(program)
            except OSError as error:
                return f"the kernel refused the program {program.name} ({error.strerror})"
        return ""
