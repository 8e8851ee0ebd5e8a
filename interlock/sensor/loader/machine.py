"""What differs between machines: syscall numbers, the registers that hold arguments, and the kernel."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from interlock.model.errors import InterlockError

TESTED_KERNELS = ((6, 1), (6, 12), (7, 3))
_NO_SUCH_SYSCALL = 0xFFFF
_EVERYWHERE = {"openat2": 437, "pidfd_getfd": 438}


class Architecture(NamedTuple):
    syscalls: dict[str, int]
    registers: dict[str, tuple[str, int]]
    """A member of `struct pt_regs`, and an index if that is an array."""


def _numbers(table: str) -> dict[str, int]:
    pairs = (entry.split("=") for entry in table.split())
    return {"open": _NO_SUCH_SYSCALL, **_EVERYWHERE, **{name: int(number) for name, number in pairs}}


_MACHINES = {
    "x86_64": Architecture(
        _numbers(
            "write=1 open=2 mmap=9 writev=20 sendfile=40 connect=42 sendto=44 sendmsg=46 bind=49 listen=50 "
            "execve=59 openat=257 splice=275 perf_event_open=298 sendmmsg=307 setns=308 bpf=321 pwritev2=328"
        ),
        {
            "syscall_number": ("orig_ax", 0),
            **{f"syscall_{n}": (name, 0) for n, name in enumerate(("di", "si", "dx", "r10", "r8"))},
            **{f"call_{n}": (name, 0) for n, name in enumerate(("di", "si", "dx"))},
        },
    ),
    "aarch64": Architecture(
        _numbers(
            "openat=56 write=64 writev=66 sendfile=71 splice=76 bind=200 listen=201 connect=203 sendto=206 "
            "sendmsg=211 execve=221 mmap=222 perf_event_open=241 setns=268 sendmmsg=269 bpf=280 pwritev2=287"
        ),
        {
            "syscall_number": ("syscallno", 0),
            "syscall_0": ("orig_x0", 0),
            **{f"syscall_{n}": ("regs", n) for n in range(1, 5)},
            **{f"call_{n}": ("regs", n) for n in range(3)},
        },
    ),
}


def this_machine() -> Architecture:
    name = os.uname().machine
    if name not in _MACHINES:
        raise InterlockError(f"The sensor does not support {name}.", "Run it on x86_64 or aarch64.")
    return _MACHINES[name]


def kernel_advice() -> str:
    """For a failure that nothing else explains. A newer kernel is advised only where it may help."""
    release = os.uname().release
    *others, newest = (f"{major}.{minor}" for major, minor in TESTED_KERNELS)
    tested = f"The sensor is tested on Linux {', '.join(others)} and {newest}."
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < TESTED_KERNELS[0]:
        return f"{tested} This is {release}: use {others[0]} or later."
    return f"{tested} Please report this, with the kernel's version, {release}."
