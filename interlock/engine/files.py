"""What earlier calls have left behind: files that hold a secret, and a shell's variables and folder.

Of a shell, the commands themselves are kept, and followed again before a later one that depends on them.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

from interlock.calls.paths import is_within, touches
from interlock.calls.reach import Command, Copy, PathUse
from interlock.model.capped import CappedMap
from interlock.model.secret import Origin
from interlock.model.shared import Marked, Tell, tell_nobody

MAX_FILES = 10_000


class TaintedFiles:
    def __init__(self, tell: Tell = tell_nobody) -> None:
        self._tell = tell
        self._files: CappedMap[str, Origin] = CappedMap(MAX_FILES)
        self._lookup: _Lookup | None = None
        self.enciphered: CappedMap[str, str] = CappedMap(MAX_FILES)
        """The files whose bytes do not show their secret, each with the file that it was made from."""

    def __bool__(self) -> bool:
        return bool(self._files)

    def mark(self, path: str, origin: Origin) -> None:
        """An origin that names another file says that this one is that file, enciphered."""
        if origin.path and origin.path != path:
            self.enciphered.put(path, origin.path)
        else:
            self.enciphered.pop(path, None)
        if path not in self._files:
            self._lookup = None
        self._files.put(path, origin)
        self._tell(Marked(origin, path))

    def holding(self, use: PathUse) -> Origin | None:
        """How a file that `use` covers came to hold a secret."""
        if use.path in self._files:
            return self._files[use.path]
        if self._lookup is None:
            self._lookup = _Lookup(self._files)
        covered = next(self._lookup.related(use), None)
        return None if covered is None else self._files[covered]


class _Lookup:
    """A call may name thousands of paths, and each must not be compared with every file."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        self._sorted = sorted(paths)
        self._anchored_backwards = sorted(path[::-1] for path in paths if _is_anchored(path))
        self._loose_backwards = sorted(path[::-1] for path in paths if not _is_anchored(path))
        self._lengths = sorted(set(map(len, paths)))

    def related(self, use: PathUse) -> Iterator[str]:
        path = use.path
        if use.pattern:
            yield from (marked for marked in self._paths if touches(use, marked))
        elif use.recursive:
            yield from _starting_with(path.rstrip("/") + "/", self._sorted)
        for length in self._lengths[: bisect_left(self._lengths, len(path))]:
            # A marked folder stands for whatever was copied into it.
            if (start := path[:length]) in self._paths and is_within(path, start):
                yield start
            # A path stays relative when the working folder is unknown, and then any folder may be meant.
            end = path[len(path) - length :]
            if path[-length - 1] == "/" and end in self._paths and _is_anchored(end) != _is_anchored(path):
                yield end
        others = self._loose_backwards if _is_anchored(path) else self._anchored_backwards
        yield from (found[::-1] for found in _starting_with(path[::-1] + "/", others))


def _is_anchored(path: str) -> bool:
    return path.startswith(("/", "~"))


def _starting_with(prefix: str, in_order: list[str]) -> list[str]:
    """The first such text, if there is one."""
    at = bisect_left(in_order, prefix)
    return [text for text in in_order[at : at + 1] if text.startswith(prefix)]


MAX_COMMANDS = 1024
_ALL = "*"


class Shell:
    def __init__(self) -> None:
        self.cwd = ""
        self._commands: CappedMap[tuple[str, str], Command] = CappedMap(MAX_COMMANDS)
        self._enciphered: CappedMap[str, None] = CappedMap(MAX_COMMANDS)

    def ran(self, command: Command, copies: Sequence[Copy]) -> None:
        use = command.shell
        self.cwd = use.ends_in or self.cwd
        made = [copy.target for copy in use.enciphers]
        made += [copy.target for copy in copies if self._is_enciphered(copy.source)]
        if use.sets or made or not use.replaces.isdisjoint(self._enciphered):
            self._commands.pop((command.line, use.cwd), None)
            self._commands.put((command.line, use.cwd), command)
        for path in made:
            self._enciphered.put(path, None)

    def before(self, variables: frozenset[str]) -> list[Command]:
        """In order, the commands that set these variables or had to do with an enciphered file."""
        needed, found = set(variables), []
        for command in reversed(self._commands.values()):
            use = command.shell
            sets_one = needed and use.sets and (_ALL in needed | use.sets or not needed.isdisjoint(use.sets))
            if sets_one or (self._enciphered and (use.enciphers or use.replaces or not use.sets)):
                found.append(command)
                needed |= use.reads
        return found[::-1]

    def _is_enciphered(self, path: str) -> bool:
        return any(one == path or one.startswith(path + "/") for one in self._enciphered)
