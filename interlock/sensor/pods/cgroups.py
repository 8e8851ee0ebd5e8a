"""Where the kubelet puts a pod's cgroup.

    cgroupfs driver:  kubepods/burstable/podUID
    systemd driver:   kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podUID.slice

A Guaranteed pod has no QoS level. The runtime's cgroups (`ID`, `cri-containerd-ID.scope`, `crio-ID.scope`)
are all below the pod's, so one watch covers every container, also one that starts or restarts later.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.sensor.loader.cgroups import Hierarchy

MAX_SEARCH_DEPTH = 4
_LOWER_CLASSES = ("burstable", "besteffort")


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
