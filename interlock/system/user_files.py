"""The careful way to read files that an agent named."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from interlock.system.accounts import account_of

MIB = 1024 * 1024
MAX_SETTINGS_BYTES = 4 * MIB
_KERNEL_FOLDERS = ("/proc", "/sys")
"""Their files describe the reader, or never end."""


class UserFiles:
    """Opens files that an agent named: only regular ones, and under sudo only those that its user could."""

    def __init__(self, user: str) -> None:
        """`user` is empty for the one that Interlock runs as."""
        account = account_of(user) if user and os.geteuid() == 0 else None
        self.home = account.pw_dir if account else os.path.expanduser("~")
        self._kernels = {os.stat(folder).st_dev for folder in _KERNEL_FOLDERS if os.path.ismount(folder)}
        self._uid = account.pw_uid if account else 0
        self._groups = frozenset(os.getgrouplist(account.pw_name, account.pw_gid) if account else ())

    def may_see(self, path: str) -> bool:
        """Whether it exists, and the user may read it."""
        try:
            status = os.stat(path)
            return not self._uid or self._may_reach(os.path.realpath(path), status)
        except (OSError, ValueError):
            return False

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO | None]:
        """None for what cannot be read. Opening a device can have effects, so its kind is looked at first."""
        try:
            status = os.stat(path)
            is_file = stat.S_ISREG(status.st_mode) and status.st_dev not in self._kernels
            allowed = is_file and (not self._uid or self._may_reach(os.path.realpath(path), status))
            handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY) if allowed else -1
        except (OSError, ValueError):
            handle = -1
        if handle < 0:
            yield None
            return
        with os.fdopen(handle, "rb") as file:
            yield file if os.path.samestat(status, os.fstat(handle)) else None

    def read(self, path: str) -> bytes:
        """A file of settings, or nothing."""
        with self.open(path) as file:
            return file.read(MAX_SETTINGS_BYTES) if file else b""

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            if not self.may_see(folder) or os.stat(folder).st_dev in self._kernels:
                return []
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError:
            return []

    def _may_reach(self, real: str, status: os.stat_result) -> bool:
        allowed = self._allows(status, os.R_OK)
        while allowed and real != "/":
            real = os.path.dirname(real)
            allowed = self._allows(os.stat(real), os.X_OK)
        return allowed

    def _allows(self, status: os.stat_result, access: int) -> bool:
        shift = 6 if status.st_uid == self._uid else 3 if status.st_gid in self._groups else 0
        return bool(status.st_mode >> shift & access)
