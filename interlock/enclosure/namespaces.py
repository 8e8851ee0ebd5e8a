"""An enclosure's namespaces, as Interlock handles them from outside.

Whoever makes a user namespace has every capability in it. So Interlock needs the keeper only to make a socket
or a mount there, and does the rest itself, through the descriptors that it is handed.
"""

import contextlib
import errno
import marshal
import os
import platform
import resource
import socket
import subprocess
import sys
from pathlib import Path

from interlock.enclosure import filters, keeper
from interlock.model.errors import InterlockError
from interlock.system.bundled import bundled
from interlock.system.reaper import Entrance

KEEPER_SECONDS = 10.0
_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _UNBINDABLE, _PRIVATE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 17, 1 << 18
_SHARED = 1 << 20
_KEPT_FLAGS = 2 | 4 | 8
"""nosuid, nodev and noexec, which a remount may not drop. `statvfs` gives them the same values."""


class UnavailableError(InterlockError):
    """This machine does not let us build an enclosure."""


class Namespaces:
    """Its methods raise OSError."""

    def __init__(self) -> None:
        self._lifeline, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._lifeline.settimeout(KEEPER_SECONDS)
        self._inner = -1
        with far_end:
            # In a session of its own, the keeper outlives a kill of our whole process group.
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, str(far_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        self.pid = self._keeper.pid

    def create(self) -> None:
        # The gateway holds two descriptors for each connection.
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES[1], _OPEN_FILES[1]))
        self._ask("unshare")
        keeper.map_ids(self.pid)
        self._inner = self._ask("nest")

    @property
    def entrance(self) -> Entrance:
        """What a process of ours needs to step inside."""
        names = ("ns/user", "ns/mnt", "ns/net", f"fd/{keeper.INNER_USERS}", f"fd/{keeper.FIRST_FOLDER}")
        *namespaces, folder = (f"/proc/{self.pid}/{name}" for name in names)
        return namespaces, folder, filters.system_calls(), _OPEN_FILES, None

    @property
    def is_kept(self) -> bool:
        return self._keeper.poll() is None

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        made = socket.socket(family, kind, protocol, self._ask("socket", int(family), int(kind), protocol))
        made.setblocking(False)
        return made

    def seen_inside(self, path: str | Path) -> Path:
        """The path by which we reach what is at `path` inside. It must hold no symlink."""
        return Path(f"/proc/{self.pid}/root{path}" if os.path.isabs(path) else f"/proc/{self.pid}/cwd/{path}")

    def work_in(self, folder: Path) -> None:
        """Relative paths start there from now on, even once it is covered."""
        self._ask("chdir", str(folder))

    def mount_memory(self, target: str | Path, mode: int) -> None:
        self._ask("mount", "interlock", str(target), "tmpfs", 0, f"mode={mode:o}")

    def bind(self, source: str | Path, target: str | Path, *, writable: bool = False) -> None:
        self._ask("mount", str(source), str(target), "", _BIND | _RECURSIVE, "")
        if not writable:
            kept = os.statvfs(self.seen_inside(target)).f_flag & _KEPT_FLAGS
            self._ask("mount", "", str(target), "", _REMOUNT | _BIND | _READ_ONLY | kept, "")

    def set_bindable(self, target: Path, bindable: bool) -> None:
        """A mount that is not is left out of a copy of the tree above it."""
        self._ask("mount", "", str(target), "", _PRIVATE if bindable else _UNBINDABLE, "")

    def unmount(self, target: str) -> None:
        self._ask("unmount", target)

    def share_mounts(self) -> None:
        """From now on a new cover also reaches the sandboxes inside, unless one declines it."""
        self._ask("mount", "", "/", "", _SHARED | _RECURSIVE, "")
        self._ask("mount", "", ".", "", _PRIVATE | _RECURSIVE, "")

    def processes(self) -> list[int]:
        return keeper.processes_in(self._inner)

    def kill_all(self) -> None:
        keeper.kill_all(self._inner)

    def close(self) -> None:
        if self._inner >= 0:
            self.kill_all()
            os.close(self._inner)
            self._inner = -1
        self._keeper.kill()
        self._keeper.wait()
        self._lifeline.close()

    def _ask(self, request: str, *arguments: str | int) -> int:
        """The descriptor that came with the answer, or -1."""
        try:
            self._lifeline.send(marshal.dumps((request, arguments)))
            answer, descriptors, _, _ = socket.recv_fds(self._lifeline, 1, 1)
        except TimeoutError:
            # Its late answer would be taken for the next one's.
            self._keeper.kill()
            self._lifeline.shutdown(socket.SHUT_RDWR)
            raise
        if number := answer[0] if answer else errno.EPIPE:
            raise OSError(number, os.strerror(number))
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return descriptors[0] if descriptors else -1


def check_platform() -> None:
    if sys.platform != "linux":
        raise UnavailableError("An enclosure needs Linux.")
    if platform.machine() not in filters.MACHINES:
        raise UnavailableError(f"An enclosure needs one of these processors: {', '.join(filters.MACHINES)}.")


def unavailable(step: str, error: OSError) -> UnavailableError:
    """With the fix that suits this machine."""
    if _setting("kernel/apparmor_restrict_unprivileged_userns") == "1" and isinstance(error, PermissionError):
        fix = (
            "AppArmor restricts user namespaces here. Allow them to Interlock: `sed "
            f"'s|^@{{INTERLOCK}} = .*|@{{INTERLOCK}} = \"{os.path.realpath(sys.argv[0])}\"|' "
            f"{bundled('deploy', 'apparmor', 'interlock')} | sudo tee /etc/apparmor.d/interlock && "
            "sudo apparmor_parser -r /etc/apparmor.d/interlock`."
        )
    elif _setting("kernel/unprivileged_userns_clone") == "0":
        fix = "Allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`."
    elif error.errno == errno.ENOSPC:
        fix = "Allow more user namespaces: `sudo sysctl user.max_user_namespaces=15000`."
    elif isinstance(error, PermissionError):
        fix = (
            "A container or sandbox forbids user namespaces. Give Docker `--security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined`, or run Interlock outside it."
        )
    else:
        fix = (
            "It needs Linux 5.5 or later with nftables: "
            "`sudo modprobe -a nf_tables nft_socket nft_tproxy tcp_diag`."
        )
    return UnavailableError(f"An enclosure cannot {step} ({error.strerror or 'no answer'}).", fix)


def _setting(name: str) -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys", name).read_text().strip()
    return ""
