"""One caller's own copy of the programs and maps. Each is loaded when it is first needed."""

from __future__ import annotations

import mmap
import struct
from typing import Any, NamedTuple

from interlock.sensor.loader import bpf_calls

_KPROBE, _CGROUP_SKB, _CGROUP_SOCK, _SOCK_OPS, _RAW_TRACEPOINT, _CGROUP_SOCK_ADDR = 2, 8, 9, 13, 17, 18
_INGRESS, _EGRESS, _CREATE, _OPS, _CONNECT4, _CONNECT6, _RELEASE, _CONNECT_UNIX = 0, 1, 2, 3, 10, 11, 34, 49


class Program(NamedTuple):
    name: str
    kind: int
    attach_type: int = 0


HOLDING = (
    Program("egress", _CGROUP_SKB, _EGRESS),
    Program("ingress", _CGROUP_SKB, _INGRESS),
    Program("socket_created", _CGROUP_SOCK, _CREATE),
    Program("socket_released", _CGROUP_SOCK, _RELEASE),
    Program("tcp_changed", _SOCK_OPS, _OPS),
    Program("connect4", _CGROUP_SOCK_ADDR, _CONNECT4),
    Program("connect6", _CGROUP_SOCK_ADDR, _CONNECT6),
)
NOTING_WRITERS = (
    Program("before_egress", _CGROUP_SKB, _EGRESS),
    *(Program("before_connect", _CGROUP_SOCK_ADDR, at) for at in (_CONNECT4, _CONNECT6, _CONNECT_UNIX)),
)
"""A cgroup's programs run in the order in which they were attached, and these go first."""
TLS_WRITE = Program("tls_write", _KPROBE)
_STAGES = (Program("scan", _CGROUP_SKB, _EGRESS), Program("scanned", _CGROUP_SKB, _EGRESS))


class Programs:
    def __init__(self, image: dict[str, Any]) -> None:
        self._image = image
        self._maps: dict[str, int] = {}
        self._programs: dict[Program, int] = {}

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

    def load(self, program: Program) -> int:
        if program not in self._programs:
            compiled = self._image["programs"][program.name]
            code = bytearray.fromhex(compiled["code"])
            for offset, table in compiled["maps"]:
                struct.pack_into("=i", code, offset, self.map(table))
            self._programs[program] = bpf_calls.load_program(*program, bytes(code))
        return self._programs[program]

    def trace(self, name: str, tracepoint: str) -> int:
        return bpf_calls.attach_tracepoint(self.load(Program(name, _RAW_TRACEPOINT)), tracepoint)

    def enable_scan(self) -> None:
        for index, stage in enumerate(_STAGES):
            bpf_calls.update(
                self.map("stages"), struct.pack("=I", index), struct.pack("=I", self.load(stage))
            )
