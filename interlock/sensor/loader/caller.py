"""Who is asking, by the kernel's word, and which processes are theirs to hand over."""

from __future__ import annotations

import os
import socket
import struct
from typing import NamedTuple

from interlock.model.errors import InterlockError

MAX_ANCESTORS = 64


def read_status(process: int) -> dict[str, list[str]]:
    """`process` is its folder in /proc, opened: unlike a pid, that never comes to mean another."""
    with open(os.open("status", os.O_RDONLY, dir_fd=process), "rb") as status:
        lines = (line.decode(errors="replace").partition(":") for line in status)
        return {name: value.split() for name, _, value in lines}


def open_process(pid: int) -> int:
    return os.open(f"/proc/{pid}", os.O_RDONLY | os.O_DIRECTORY)


def status_of(pid: int) -> dict[str, list[str]]:
    process = open_process(pid)
    try:
        return read_status(process)
    finally:
        os.close(process)


def mount_of(descriptor: int) -> int:
    with open(f"/proc/self/fdinfo/{descriptor}") as details:
        return next(int(line.split()[1]) for line in details if line.startswith("mnt_id:"))


class Caller(NamedTuple):
    pid: int
    uid: int
    gid: int

    @classmethod
    def at(cls, connection: socket.socket) -> Caller:
        return cls(*struct.unpack("=iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)))

    def root(self) -> tuple[int, int]:
        """The mount id and the inode of the folder that it calls `/`, or zeros if that cannot be seen."""
        try:
            folder = os.open(f"/proc/{self.pid}/root", os.O_PATH)
        except OSError:
            return 0, 0
        try:
            return mount_of(folder), os.fstat(folder).st_ino
        finally:
            os.close(folder)

    def check_owns(self, process: int) -> None:
        """Watching shows all that a process sends, so it must never have more rights than the caller."""
        status = read_status(process)
        if not self._is_ancestor(int(status["PPid"][0])):
            raise InterlockError("The sensor watches only processes that its caller started.")
        if self.uid == 0:
            return
        if set(status["Uid"]) != {str(self.uid)} or set(status["Gid"]) != {str(self.gid)}:
            raise InterlockError("The sensor watches only processes of its caller's own user.")
        if status["NoNewPrivs"] != ["1"] or status["Threads"] != ["1"] or int(status["CapPrm"][0], 16):
            raise InterlockError("The sensor watches only processes that cannot gain privileges.")

    def _is_ancestor(self, parent: int) -> bool:
        for _ in range(MAX_ANCESTORS):
            if not parent or parent == self.pid:
                return bool(parent)
            parent = int(status_of(parent)["PPid"][0])
        return False
