"""Classic BPF programs: the system calls that are refused inside, and the packets that `loopback` sees."""

import errno
import platform
import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

_LOAD_WORD, _LOAD_BYTE, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x30, 0x54, 0x15, 0x06
_ALL_BITS = 0xFFFFFFFF


class _Is(NamedTuple):
    offset: int
    value: int
    load: int = _LOAD_WORD
    mask: int = _ALL_BITS


def _program(cases: Sequence[tuple[Sequence[_Is], int]], otherwise: int) -> bytes:
    """Gives the result of the first case whose tests all hold."""
    code = []
    for tests, result in cases:
        for number, test in enumerate(tests, 1):
            to_next_case = 3 * (len(tests) - number) + 1
            code += [(test.load, 0, 0, test.offset), (_AND, 0, 0, test.mask)]
            code.append((_JUMP_IF_EQUAL, 0, to_next_case, test.value))
        code.append((_RETURN, 0, 0, result))
    return b"".join(struct.pack("HBBI", *each) for each in (*code, (_RETURN, 0, 0, otherwise)))


class _Abi(NamedTuple):
    architecture: int
    ioctl: int
    socket: int


_X32 = 0x40000000
MACHINES = {
    "x86_64": (_Abi(0xC000003E, 16, 41), _Abi(0xC000003E, _X32 | 514, _X32 | 41), _Abi(0x40000003, 54, 359)),
    "aarch64": (_Abi(0xC00000B7, 29, 198), _Abi(0x40000028, 54, 281)),
    "riscv64": (_Abi(0xC00000F3, 29, 198),),
}
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_TYPE_INTO_TERMINAL, _PASTE_INTO_CONSOLE, _VSOCK = 0x5412, 0x541C, 40


def system_calls() -> bytes:
    """Closes what no namespace does: typing a command for the shell outside, and sockets to a hypervisor."""
    cases = []
    for abi in MACHINES[platform.machine()]:
        for call, argument, error in (
            (abi.ioctl, _Is(_SECOND_ARGUMENT, _TYPE_INTO_TERMINAL), errno.EPERM),
            (abi.ioctl, _Is(_SECOND_ARGUMENT, _PASTE_INTO_CONSOLE), errno.EPERM),
            (abi.socket, _Is(_FIRST_ARGUMENT, _VSOCK), errno.EAFNOSUPPORT),
        ):
            tests = _Is(_ARCHITECTURE, abi.architecture), _Is(_NUMBER, call), argument
            cases.append((tests, _FAIL_WITH | error))
    return _program(cases, _ALLOW)


class _Renames(NamedTuple):
    """The numbers of the calls, for 64-bit programs. A machine that lacks one has -1."""

    seccomp: int
    renameat2: int
    unlinkat: int
    renameat: int = -1
    rename: int = -1
    unlink: int = -1


RENAMES = {
    "x86_64": _Renames(317, 316, 263, 264, 82, 87),
    "aarch64": _Renames(277, 276, 35, 38),
    "riscv64": _Renames(277, 276, 35),
}
_THIRD_ARGUMENT, _REMOVE_FOLDER, _ASK_THE_LISTENER = 32, 0x200, 0x7FC00000


def renames() -> bytes:
    """Stops each call that renames or deletes a file, until the listener has answered."""
    calls, machine = (
        RENAMES[platform.machine()],
        _Is(_ARCHITECTURE, MACHINES[platform.machine()][0].architecture),
    )
    removes_a_folder = _Is(_NUMBER, calls.unlinkat), _Is(_THIRD_ARGUMENT, _REMOVE_FOLDER)
    asked = [((machine, _Is(_NUMBER, call)), _ASK_THE_LISTENER) for call in calls[1:] if call >= 0]
    return _program([((machine, *removes_a_folder), _ALLOW), *asked], _ALLOW)


_MARK = 0xFFFFF000 + 20
_SYN, _ACK = 0x02, 0x10


def loopback_openings(family: int) -> bytes:
    """Passes the first packet of each TCP connection to a loopback address, unless we sent it ourselves."""
    if family == socket.AF_INET:
        protocol, destination, flags = 9, _Is(16, 127, _LOAD_BYTE), 20 + 13
    else:
        protocol, destination, flags = 6, _Is(24, 0), 40 + 13
    opening = _Is(protocol, socket.IPPROTO_TCP, _LOAD_BYTE), _Is(flags, _SYN, _LOAD_BYTE, _SYN | _ACK)
    return _program([((*opening, destination, _Is(_MARK, 0)), _ALL_BITS)], 0)
