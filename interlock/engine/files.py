"""Which files are known to hold a secret."""

from collections.abc import Mapping

from interlock.calls.paths import is_within, touches
from interlock.calls.reach import PathUse
from interlock.engine.capped import CappedMap
from interlock.model.secret import Origin

MAX_FILES = 10_000


class TaintedFiles:
    def __init__(self) -> None:
        self._files: CappedMap[str, Origin] = CappedMap(MAX_FILES)
        self._places: CappedMap[tuple[str, str], Mapping[str, str]] = CappedMap(MAX_FILES)

    def __bool__(self) -> bool:
        return bool(self._files)

    def mark(self, path: str, origin: Origin) -> None:
        self._files.put(path, origin)

    def mark_read(self, origin: Origin, place: Mapping[str, str]) -> None:
        self.mark(origin.path, origin)
        self._places.put((origin.server, origin.path), place)

    def place_of(self, origin: Origin) -> Mapping[str, str]:
        """The arguments beside the path with which this file was last read."""
        return self._places.get((origin.server, origin.path), {})

    def holding(self, use: PathUse) -> Origin | None:
        """How a file that `use` covers came to hold a secret."""
        if use.path in self._files:
            return self._files[use.path]
        # A marked folder stands for whatever was copied into it.
        covers = (
            origin
            for path, origin in self._files.items()
            if touches(use, path) or is_within(use.path, path) or _may_be_the_same(use.path, path)
        )
        return next(covers, None)


def _may_be_the_same(first: str, second: str) -> bool:
    """A path stays relative when the working folder is unknown, and then any folder may be meant."""
    if first.startswith(("/", "~")) == second.startswith(("/", "~")):
        return False
    return first.endswith("/" + second) or second.endswith("/" + first)
