"""Facts about this machine that the engine cannot look up itself, and the careful way to read its files."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from interlock.engine.engine import Engine
from interlock.model.events import McpMessage
from interlock.model.policy import Policy
from interlock.policy.loader import LoadedPolicy
from interlock.system.accounts import account_of, default_user
from interlock.system.home import home, keys_folder
from interlock.trace.keys import KEY_VARIABLE

MAX_PATH_LENGTH = 4096
# Relative, so that they match under any project and under the user's home.
HOOK_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".gemini/settings.json",
)


def with_facts(engine: Engine, event: McpMessage) -> McpMessage:
    """A call, with where its paths lead and what it sends by reference."""
    paths = engine.paths_named(event)
    if paths and (resolved := real_paths(paths)):
        event = replace(event, real_paths=resolved)
    if engine.may_send_by_reference():
        from interlock.session.attachments import with_attachments

        return with_attachments(engine, event)
    return replace(event, variables={}) if event.variables else event


def real_paths(paths: Iterable[str]) -> dict[str, str]:
    """Where each absolute path leads, for those behind a symlink."""
    resolved = {}
    for path in dict.fromkeys(paths):
        if path.startswith("/") and len(path) <= MAX_PATH_LENGTH:
            try:
                real = _resolve(path)
            except (OSError, ValueError):
                continue
            if real != path:
                resolved[path] = real
    return resolved


def _resolve(path: str) -> str:
    if sys.platform == "linux":
        # The kernel resolves a path that exists several times faster than `realpath`, and opens nothing.
        try:
            handle = os.open(path, os.O_PATH | os.O_CLOEXEC)
            try:
                return os.readlink(f"/proc/self/fd/{handle}")
            finally:
                os.close(handle)
        except OSError:
            pass
    return os.path.realpath(path)


def user_home(policy: Policy) -> str:
    """What `~` is to the servers. Under sudo, that is not root's home."""
    user = default_user(policy)
    return account_of(user).pw_dir if user else os.path.expanduser("~")


def own_keys() -> tuple[str, ...]:
    return _spellings(filter(None, [keys_folder(), os.environ.get(KEY_VARIABLE)]))


def own_files(loaded: LoadedPolicy) -> tuple[str, ...]:
    audit_log = [loaded.policy.audit.path] if loaded.policy.audit.path else []
    return (*_spellings([home(), *loaded.files, *audit_log]), *HOOK_SETTINGS)


def _spellings(paths: Iterable[Path | str]) -> tuple[str, ...]:
    both = (spell(path) for path in paths for spell in (os.path.abspath, os.path.realpath))
    return tuple(dict.fromkeys(both))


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
