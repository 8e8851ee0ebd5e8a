"""Handles on Linux processes. A Python built against old headers, as conda's is, lacks `os.pidfd_open`."""

import ctypes
import os

_SEND_SIGNAL, _OPEN = 424, 434


def pidfd_open(pid: int) -> int:
    return _syscall(_OPEN, pid, 0)


def pidfd_send_signal(handle: int, number: int) -> None:
    _syscall(_SEND_SIGNAL, handle, number, 0, 0)


def _syscall(*arguments: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
