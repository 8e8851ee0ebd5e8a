"""One outgoing tool call, with all that the rules may know of it."""

from collections.abc import Mapping

from msgspec import Struct

from interlock.calls.reach import Reach
from interlock.model.policy import Tag
from interlock.model.values import Json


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

    def __repr__(self) -> str:
        # The arguments hold raw secrets, and a repr ends up in logs.
        return f"Call(event={self.event})"
