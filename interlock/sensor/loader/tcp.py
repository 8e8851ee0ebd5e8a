"""Two things done to a watched process's TCP socket from outside. Each checks that it has the right one."""

from __future__ import annotations

import contextlib
import os
import socket
import struct

from interlock.sensor.loader import bpf_calls, layout

_SO_COOKIE = 57
_NETLINK_SOCK_DIAG, _SOCK_DESTROY, _REQUEST = 4, 21, 1


def nudge(record: layout.KernelRecord) -> None:
    """Have a released socket send now. Without this it does so at its next retry, 200 ms or more later."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        process = os.pidfd_open(record.pid)
        stack.callback(os.close, process)
        borrowed = bpf_calls.syscall("pidfd_getfd", process, record.descriptor, 0)
        stack.callback(os.close, borrowed)
        theirs = socket.socket(fileno=borrowed)
        stack.callback(theirs.detach)
        is_the_one = theirs.getsockopt(socket.SOL_SOCKET, _SO_COOKIE, 8) == struct.pack("=Q", record.socket)
        # Uncorking what is not corked changes nothing, and flushes.
        if is_the_one and not theirs.getsockopt(socket.IPPROTO_TCP, socket.TCP_CORK):
            theirs.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)


def open_diagnostics(pid: int) -> socket.socket:
    """A netlink socket, which reaches only the network namespace that it was made in: this process's."""
    with open("/proc/self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
        is_elsewhere = not os.path.sameopenfile(ours.fileno(), theirs.fileno())
        if is_elsewhere:
            bpf_calls.syscall("setns", theirs.fileno(), 0)
        try:
            return socket.socket(
                socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, _NETLINK_SOCK_DIAG
            )
        finally:
            if is_elsewhere:
                bpf_calls.syscall("setns", ours.fileno(), 0)


def reset(record: layout.KernelRecord, diagnostics: socket.socket) -> None:
    """Drop what the socket holds, and tell its peer. Without this it stays held until TCP gives up."""
    ends = struct.pack("!HH16s16s", record.local_port, record.port, record.local_address, record.address)
    request = struct.pack(
        "=BBxxI36s4xQ", socket.AF_INET6, socket.IPPROTO_TCP, 0xFFFFFFFF, ends, record.socket
    )
    with contextlib.suppress(OSError):
        diagnostics.send(struct.pack("=IHH8x", 16 + len(request), _SOCK_DESTROY, _REQUEST) + request)
