"""One caller's own copy of the programs and maps. Each is loaded when it is first needed."""

from __future__ import annotations

import mmap
import struct
from typing import Any

from interlock.sensor import bpf_calls

_KPROBE, _CGROUP_SKB, _CGROUP_SOCK, _SOCK_OPS, _RAW_TRACEPOINT, _CGROUP_SOCK_ADDR = 2, 8, 9, 13, 17, 18

# name: (program type, attach type)
CGROUP_PROGRAMS = {
    "egress": (_CGROUP_SKB, 1),
    "ingress": (_CGROUP_SKB, 0),
    "socket_created": (_CGROUP_SOCK, 2),
    "socket_released": (_CGROUP_SOCK, 34),
    "tcp_changed": (_SOCK_OPS, 3),
    "connect4": (_CGROUP_SOCK_ADDR, 10),
    "connect6": (_CGROUP_SOCK_ADDR, 11),
}
_TRACEPOINTS = {"syscall_entered": "sys_enter", "syscall_left": "sys_exit"}
_STAGES = ("scan", "scanned")
_TYPES = {
    **CGROUP_PROGRAMS,
    **dict.fromkeys(_STAGES, CGROUP_PROGRAMS["egress"]),
    **dict.fromkeys(_TRACEPOINTS, (_RAW_TRACEPOINT, 0)),
    "tls_write": (_KPROBE, 0),
}


class Programs:
    def __init__(self, image: dict[str, Any]) -> None:
        self._image = image
        self._maps: dict[str, int] = {}
        self._programs: dict[str, int] = {}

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

    def program(self, name: str) -> int:
        if name not in self._programs:
            compiled = self._image["programs"][name]
            code = bytearray.fromhex(compiled["code"])
            for offset, table in compiled["maps"]:
                struct.pack_into("=i", code, offset, self.map(table))
            self._programs[name] = bpf_calls.load_program(name, *_TYPES[name], bytes(code))
        return self._programs[name]

    def trace_syscalls(self) -> list[int]:
        return [bpf_calls.attach_tracepoint(self.program(name), at) for name, at in _TRACEPOINTS.items()]

    def enable_scan(self) -> None:
        for index, name in enumerate(_STAGES):
            bpf_calls.update(
                self.map("stages"), struct.pack("=I", index), struct.pack("=I", self.program(name))
            )
