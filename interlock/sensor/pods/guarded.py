"""One pod's taint scope, and the watch on its cgroup.

A pod differs from a server that Interlock started in its files' names, its loopback and its life. The kubelet
puts its cgroup here:

    cgroupfs driver:  kubepods/burstable/podUID
    systemd driver:   kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podUID.slice

A Guaranteed pod has no QoS level. The runtime's cgroups (`ID`, `cri-containerd-ID.scope`, `crio-ID.scope`)
are all below the pod's, so one watch covers every container, also one that starts or restarts later.
"""

import asyncio
import contextlib
import ipaddress
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.paths import path_matches
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Event, Loss, Seed, ServerStart, SocketEvent
from interlock.model.secret import Secret
from interlock.scope.journal import OLD_TAINT, Journal, RecordKind
from interlock.scope.members import Member
from interlock.scope.store import DamagedError, FileStore
from interlock.sensor.guard import KernelGuard, Watch
from interlock.sensor.loader.cgroups import Hierarchy
from interlock.sensor.pods.watcher import Pod
from interlock.sensor.sensor import KernelSensor
from interlock.session.runtime import Runtime
from interlock.session.session import Session

MAX_SEARCH_DEPTH = 4
_LOWER_CLASSES = ("burstable", "besteffort")
_DATED_FOLDER = re.compile(r"/\.\.[0-9]{4}(?:_[0-9]{2}){5}\.[0-9]+(?=/)")


class PodCgroup(Struct, frozen=True):
    path: Path
    inode: int
    """Tells it from a later one of the same name."""

    def exists(self) -> bool:
        return _at(self.path) == self


class PodCgroups:
    def __init__(self, root: Path | None) -> None:
        self._hierarchy = Hierarchy()
        self.root = (root or self._hierarchy.mount).resolve()
        if not self.root.is_relative_to(self._hierarchy.mount) or not self.root.is_dir():
            raise InterlockError(
                f"{self.root} is not a cgroup.", f"Give --cgroup-root a folder under {self._hierarchy.mount}."
            )
        try:
            self._hierarchy.of_process(os.getpid()).stat()
            self._hierarchy.of_process(1)
        except OSError:
            raise InterlockError(
                "The sensor is in a cgroup namespace of its own, from which it cannot tell pods apart.",
                "Start it through `nsenter --cgroup=/proc/1/ns/cgroup`, as the DaemonSet does.",
            ) from None

    def find(self, uids: Iterable[str]) -> dict[str, PodCgroup]:
        trees = self._trees()
        places = ((uid, _at(path)) for uid in uids for tree in trees for path in _possible_paths(tree, uid))
        return {uid: place for uid, place in places if place}

    def of_process(self, pid: int) -> Path:
        """Raises OSError when the process is gone."""
        return self._hierarchy.of_process(pid)

    def _trees(self) -> list[Path]:
        """Only the outermost count: a container can make cgroups of any name below its own."""
        level = [self.root]
        for _ in range(MAX_SEARCH_DEPTH + 1):
            if trees := [path for path in level if _is_tree(path.name)]:
                return trees
            level = [child for path in level for child in _children_of_root(path)]
        return []


def _is_tree(name: str) -> bool:
    return name in ("kubepods", "kubepods.slice") or name.endswith("-kubepods.slice")


def _children_of_root(folder: Path) -> Iterator[Path]:
    """Those that the user root made, and not some user to whom a cgroup was delegated."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if entry.is_dir() and entry.stat().st_uid == 0:
                    yield Path(entry.path)


def _possible_paths(tree: Path, uid: str) -> list[Path]:
    if tree.suffix != ".slice":
        return [tree / qos / f"pod{uid}" for qos in ("", *_LOWER_CLASSES)]
    parents = [tree, *(tree / f"{tree.stem}-{qos}.slice" for qos in _LOWER_CLASSES)]
    return [parent / f"{parent.stem}-pod{uid.replace('-', '_')}.slice" for parent in parents]


def _at(path: Path) -> PodCgroup | None:
    try:
        return PodCgroup(path, path.stat().st_ino)
    except OSError:
        return None


def as_mounted(real_path: str, patterns: Sequence[str]) -> str:
    """The name that a pod's spec gives to a file.

    The kubelet keeps a volume's files in a dated folder behind links, and most images link /var/run to /run.
    """
    path = _DATED_FOLDER.sub("", real_path)
    if path.startswith("/run/") and any(path_matches(pattern, f"/var{path}") for pattern in patterns):
        return f"/var{path}"
    return path


class _PodFilter:
    """Keeps from the session what a pod says to itself on its inner ports, or to the sensor."""

    def __init__(self, inner_ports: Callable[[], frozenset[int]], seed_socket: Path) -> None:
        self._seed_socket = str(seed_socket)
        self._inner_ports = inner_ports

    def __call__(self, event: Event) -> Event | None:
        if isinstance(event, SocketEvent) and self._is_inner(event):
            return None
        if isinstance(event, Loss) and event.where == "sensor":
            # A pod outlives the loader, and the programs do not.
            return replace(event, egress_stopped=False)
        return event

    def _is_inner(self, event: SocketEvent) -> bool:
        if event.protocol == "unix":
            return event.address == self._seed_socket
        if event.protocol != "tcp" or self._inner_ports().isdisjoint((event.port, event.local_port)):
            return False
        return bool(event.address) and ipaddress.ip_address(event.address).is_loopback


class GuardedPod:
    _session: Session
    _guard: KernelGuard
    _watch: Watch
    _stack: contextlib.AsyncExitStack

    def __init__(self, pod: Pod, saved_taint: Path) -> None:
        self.pod = pod
        self.cgroup: PodCgroup | None = None
        """The one that is being watched."""
        self.seeding = asyncio.Lock()
        self._saved_taint = saved_taint
        self._closing: set[asyncio.Task[None]] = set()

    async def open(self, runtime: Runtime, sensor: KernelSensor, seed_socket: Path) -> None:
        label = f"pod-{self.pod.metadata.namespace}-{self.pod.metadata.name}"
        self._session = session = await runtime.open_lone_session(label)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(session.close)
            try:
                self._restore()
            except DamagedError as error:
                runtime.operator(
                    Notice("pod-taint-lost", f"{error.cause} {self.pod.name} starts without it.")
                )
                (self._saved_taint / OLD_TAINT).unlink(missing_ok=True)
                FileStore(self._saved_taint, "").forget()
                self._restore()
            await session.decide(ServerStart(server=self.pod.name))
            to_judge = _PodFilter(lambda: self.pod.inner_ports, seed_socket)
            self._guard = await stack.enter_async_context(
                KernelGuard(sensor, session, runtime.options.record_dir, to_judge)
            )
            self._stack = stack.pop_all()

    async def watch(self, cgroup: PodCgroup) -> None:
        self._watch = await self._guard.watch(self.pod.name, cgroup.path)
        self._watch.spell = lambda path: as_mounted(path, self._session.policy.sensitive_paths)
        self.cgroup = cgroup
        await self._session.notify(Notice("pods", f"Watching the pod {self.pod.name}."))

    def unwatch(self) -> None:
        """Its last sockets may take seconds to finish, and other pods must not wait for that."""
        closing = asyncio.create_task(self._watch.close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        self.cgroup = None

    async def seed(self, secrets: tuple[Secret, ...]) -> None:
        await self._session.decide(Seed(server=self.pod.name, secrets=secrets))

    async def close(self) -> None:
        """The taint stays saved, for the sensor's next start."""
        await asyncio.gather(*self._closing)
        await self._stack.aclose()

    async def end(self) -> None:
        await self.close()
        shutil.rmtree(self._saved_taint, ignore_errors=True)

    def _restore(self) -> None:
        journal = Journal(self._saved_taint, "", Member(os.getpid()), kinds=[RecordKind.TAINT])
        try:
            self._session.join(journal)
        except OSError as error:
            journal.close()
            raise InterlockError(f"Cannot keep taint in {self._saved_taint}: {error.strerror}.") from None
        except InterlockError:
            journal.close()
            raise
