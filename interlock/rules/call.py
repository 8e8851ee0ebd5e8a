"""One outgoing tool call, with all that the rules may know of it."""

from collections.abc import Mapping

from msgspec import Struct

from interlock.calls.reach import PathUse, Reach
from interlock.model.policy import Tag
from interlock.model.values import Json

_MAX_COPIES = 1000


class Call(Struct, frozen=True):
    event: int
    t: float
    server: str
    tool: str
    arguments: Json
    tags: frozenset[Tag]
    reach: Reach
    real_paths: Mapping[str, str]
    """Where the call's paths really lead, for those behind a symlink."""
    schema: Json
    size: int
    """Of the arguments, in bytes."""

    def spellings(self, use: PathUse) -> tuple[str, ...]:
        """The path as named, and then wherever a symlink leads it."""
        if not self.real_paths:
            return (use.path,)
        real = (self.real_paths.get(use.path), self.real_paths.get(use.unfolded))
        return tuple(dict.fromkeys((use.path, *filter(None, real))))

    def takes_whole(self, use: PathUse) -> bool:
        """A folder that is sent, copied or removed with all in it. A search through one is not."""
        return use.recursive and (
            use.uploaded
            or use.writes
            or any(copy.source == use.path for copy in self.reach.copies[:_MAX_COPIES])
        )

    def __repr__(self) -> str:
        # The arguments hold raw secrets, and a repr ends up in logs.
        return f"Call(event={self.event})"
