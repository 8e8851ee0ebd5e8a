"""Control groups: making, killing and removing our own, and finding what a crash left behind."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import signal
import time
from functools import lru_cache
from pathlib import Path

from interlock.model.errors import InterlockError

KILL_SECONDS = 5.0
_OWN_NAME = re.compile(r"interlock-[0-9a-f]{16}")
_SPARED = "trusted.interlock.spared"
_WATCHED = "trusted.interlock.watched"
_ATTEMPTS = 8
_REMEMBERED_PLACES = 256


class Hierarchy:
    """The cgroup v2 tree, which a hybrid system mounts beside the older ones."""

    def __init__(self) -> None:
        # Each release of a held packet asks where its sender is.
        self._place = lru_cache(_REMEMBERED_PLACES)(self._find_place)
        for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
            fields, _, kind = line.partition(" - ")
            if kind.startswith("cgroup2 "):
                self._root, mount = fields.split()[3:5]
                self.mount = Path(mount)
                return
        raise InterlockError("No cgroup v2 hierarchy is mounted.", "Mount one: mount -t cgroup2 none FOLDER")

    def of_process(self, pid: int) -> Path:
        """Raises OSError when the process is gone, or outside the part that is mounted."""
        with open(f"/proc/{pid}/cgroup", "rb", buffering=0) as memberships:
            return self._place(memberships.read())

    def _find_place(self, memberships: bytes) -> Path:
        for line in memberships.split(b"\n"):
            inside = os.path.relpath(os.fsdecode(line[3:]) or "/", self._root)
            if line.startswith(b"0::") and b"/../" not in line + b"/" and not inside.startswith("../"):
                return self.mount / inside
        raise ProcessLookupError(0, "it is in no cgroup that the sensor can see")

    def sweep(self) -> None:
        """A cgroup of ours is locked for as long as its loader lives."""
        for folder, names, _ in os.walk(self.mount):
            for name in filter(_OWN_NAME.fullmatch, names):
                with contextlib.suppress(OSError), contextlib.closing(Cgroup(Path(folder, name))) as stale:
                    if os.fstat(stale.descriptor).st_uid == 0:
                        stale.lock()
                        stale.remove()


class Cgroup:
    """Reached through its descriptor, so that no later change of a path can point it at another."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        self.id = os.fstat(self.descriptor).st_ino
        self._here = Path(f"/proc/self/fd/{self.descriptor}")

    @classmethod
    def make(cls, parent: Path) -> Cgroup:
        """Always a fresh one, because programs outlive a crashed loader."""
        for _ in range(_ATTEMPTS):
            path = parent / f"interlock-{os.urandom(8).hex()}"
            path.mkdir(mode=0o755)
            # Another loader's sweep may come between making and locking.
            with contextlib.suppress(FileNotFoundError, BlockingIOError), contextlib.ExitStack() as undo:
                made = undo.enter_context(contextlib.closing(cls(path)))
                made.lock()
                if path.exists():
                    undo.pop_all()
                    return made
        raise BlockingIOError(0, "new cgroups keep being removed")

    def lock(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def admit(self, pid: int) -> None:
        (self._here / "cgroup.procs").write_text(str(pid))

    def processes(self) -> list[int]:
        found: list[int] = []
        for folder, _, _ in os.walk(f"{self._here}/"):
            with contextlib.suppress(OSError):
                found += map(int, Path(folder, "cgroup.procs").read_text().split())
        return [pid for pid in found if pid]

    def resume_all(self) -> None:
        for pid in self.processes():
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGCONT)

    def kill(self) -> bool:
        """Returns whether no process is left."""
        deadline = time.monotonic() + KILL_SECONDS
        try:
            (self._here / "cgroup.kill").write_text("1")
            while "populated 1" in (self._here / "cgroup.events").read_text():
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.001)
        except OSError:
            return not self.processes()
        return True

    def spare(self, spared: bool) -> None:
        """Whether its processes outlive it. Marked on the cgroup itself, for whoever comes to remove it."""
        os.setxattr(self.descriptor, _SPARED, b"1" if spared else b"0")

    def begin_watch(self) -> None:
        """For a cgroup that is not ours. A loader that died while watching it may have left it paused."""
        with contextlib.suppress(OSError):
            try:
                os.setxattr(self.descriptor, _WATCHED, b"1", os.XATTR_CREATE)
            except FileExistsError:
                self.resume_all()

    def end_watch(self) -> None:
        with contextlib.suppress(OSError):
            os.removexattr(self.descriptor, _WATCHED)

    def remove(self) -> None:
        """Its programs stay on its last sockets, so nothing that they hold is let go."""
        if self._is_spared():
            self._evacuate()
        else:
            self.kill()
        for folder, names, _ in os.walk(f"{self._here}/", topdown=False):
            for name in names:
                with contextlib.suppress(OSError):
                    os.rmdir(os.path.join(folder, name))
        with contextlib.suppress(OSError):
            self.path.rmdir()

    def close(self) -> None:
        os.close(self.descriptor)

    def _is_spared(self) -> bool:
        try:
            return os.getxattr(self.descriptor, _SPARED) == b"1"
        except OSError:
            return False

    def _evacuate(self) -> None:
        for _ in range(_ATTEMPTS):
            for pid in self.processes():
                with contextlib.suppress(OSError):
                    (self._here / "../cgroup.procs").write_text(str(pid))
