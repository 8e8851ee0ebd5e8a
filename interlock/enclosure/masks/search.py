"""Look round a file: its other paths, who can see it uncovered, whether git tracks it, and what is new."""

import ctypes
import os
import re
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from interlock.calls.paths import is_within
from interlock.enclosure.namespaces import Namespaces
from interlock.session.credentials import run_git

MAX_ENTRIES = 100_000
"""How many names are looked at, to find a file's other hard links or a token's new file."""
_OCTAL = re.compile(rb"\\([0-7]{3})")


def other_paths(path: str, roots: Sequence[str], tell: Callable[[str], None]) -> list[str]:
    """Hard links under the roots, and the same names in other mounts of the file system."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    links = [path]
    if status.st_nlink > 1:
        same = (each.path for each in files_under(roots) if each.inode() == status.st_ino)
        links = list(islice(dict.fromkeys(each for each in same if _is(each, status)), status.st_nlink))
        if len({path, *links}) < status.st_nlink:
            tell(f"{path} has a hard link that was not found, through which its real keys can be read.")
    found = {*links, *(other for link in {path, *links} for other in _in_other_mounts(link))}
    return sorted(each for each in found - {path} if _is(each, status))


def files_under(
    roots: Iterable[str], depth: int = 64, skipped: Container[str] = ()
) -> Iterator[os.DirEntry[str]]:
    """Nearest first."""
    waiting, room = deque((root, depth) for root in roots), MAX_ENTRIES
    seen = {root for root, _ in waiting}
    while waiting and room > 0:
        folder, depth = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, room):
                room -= 1
                if entry.is_file(follow_symlinks=False):
                    yield entry
                elif depth and entry.is_dir(follow_symlinks=False) and entry.name not in skipped:
                    waiting += [] if entry.path in seen else [(entry.path, depth - 1)]


def mounts_of(process: int | str) -> list[list[str]]:
    """The id, parent's id, device, root and mount point of each."""
    with open(f"/proc/{process}/mountinfo", "rb") as table:
        rows = [line.split(b" ", 5)[:5] for line in table]
    return [
        [os.fsdecode(_OCTAL.sub(lambda code: bytes([int(code[1], 8)]), each)) for each in row] for row in rows
    ]


def _in_other_mounts(path: str) -> Iterator[str]:
    mounts = mounts_of("self")
    above = [each for each in reversed(mounts) if is_within(path, each[4])]
    if above:
        _, _, own_device, own_root, own_point = max(above, key=lambda each: len(each[4]))
        in_device = _moved(path, own_point, own_root)
        for _, _, device, root, point in mounts:
            if device == own_device and is_within(in_device, root):
                yield _moved(in_device, root, point)


def _moved(path: str, old: str, new: str) -> str:
    return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))


def _is(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)
    except OSError:
        return False


def is_seen_uncovered(handle: int, namespaces: Namespaces) -> bool:
    """Whether a program inside may have a way to the file that is older than its mask."""
    status, own_mounts = os.fstat(handle), os.readlink(f"/proc/{namespaces.pid}/ns/mnt")
    for pid in namespaces.processes():
        with suppress(OSError):
            if status.st_nlink > 1 or os.readlink(f"/proc/{pid}/ns/mnt") != own_mounts:
                return True
            if any(_is(f"/proc/{pid}/fd/{each}", status) for each in os.listdir(f"/proc/{pid}/fd")):
                return True
    return False


def repository_of(path: str) -> str:
    """The root of its working tree, if it is in one."""
    while (parent := os.path.dirname(path)) != path and os.path.basename(path) != ".git":
        if os.path.lexists(os.path.join(path := parent, ".git")):
            return path
    return ""


def index_of(repository: str) -> str:
    folder = os.path.join(repository, ".git")
    if os.path.isfile(folder):
        with suppress(OSError), open(folder, "rb") as link:
            folder = os.path.join(repository, os.fsdecode(link.read(4096).removeprefix(b"gitdir:").strip()))
    return os.path.join(folder, "index")


def tracked(paths: Iterable[str]) -> dict[str, bytes]:
    """Those that git tracks, each with what its index has."""
    names: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        if repository := repository_of(path):
            names[repository][os.path.relpath(path, repository)] = path
    return {
        own[name]: run_git(repository, "cat-file", "blob", f":0:{name}")
        for repository, own in names.items()
        for name in os.fsdecode(run_git(repository, "ls-files", "-z", "--", *own)).split("\0")
        if name in own
    }


_ATTRIBUTES, _CLOSED_AFTER_WRITING, _MOVED_AWAY, _MOVED_HERE, _CREATED, _DELETED = 4, 8, 64, 128, 256, 512
_EVENTS = _ATTRIBUTES | _CLOSED_AFTER_WRITING | _MOVED_AWAY | _MOVED_HERE | _CREATED | _DELETED
_WATCH_ENDED = 0x8000
_EVENT = struct.Struct("iIII")


class Changes:
    """inotify. A user has few of these, so it may be absent, and then its owner only polls."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._paths: dict[int, str] = {}

    def watch(self, path: str) -> None:
        if (number := self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), _EVENTS)) >= 0:
            self._paths[number] = path

    def take(self) -> Iterator[tuple[str, str]]:
        """What was watched, and the name in it that changed."""
        with suppress(BlockingIOError):
            events, at = os.read(self.descriptor, 1 << 16), 0
            while at < len(events):
                number, kind, _, length = _EVENT.unpack_from(events, at)
                at += _EVENT.size + length
                path = self._paths.pop(number, "") if kind & _WATCH_ENDED else self._paths.get(number, "")
                yield path, os.fsdecode(events[at - length : at].rstrip(b"\0"))

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
