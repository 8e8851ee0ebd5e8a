"""What a member and its scope say to each other after the greeting.

A change that an older peer would misread needs a new `dial.PROTOCOL`.
"""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from interlock.model.decision import Decision, Finding, Notice
from interlock.model.events import Event
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.trace.packing import unpacker

NO_REPLY = 0


class _Message(Struct, frozen=True, tag=True, array_like=True):
    pass


class Decide(_Message, frozen=True):
    event: Event


class Scrub(_Message, frozen=True):
    text: str


class Notify(_Message, frozen=True):
    notice: Notice


class Watch(_Message, frozen=True):
    """Send the secrets held now, and new ones as they come."""


class Reload(_Message, frozen=True):
    pass


class Taken(_Message, frozen=True):
    """The member's watchers have had the `Taint` of the same number."""


class Reply(_Message, frozen=True):
    decision: Decision | None = None
    text: str = ""
    failure: str = ""


class News(_Message, frozen=True):
    finding: Finding | None = None
    notice: Notice | None = None


class InForce(_Message, frozen=True):
    policy: Policy


class Taint(_Message, frozen=True):
    secrets: tuple[Secret, ...]


class Status(Struct, frozen=True):
    """What `scope list` shows."""

    pid: int
    policy: str
    secrets: int
    members: int
    servers: tuple[str, ...]
    record_dir: str


Request: TypeAlias = Decide | Scrub | Notify | Watch | Reload | Taken
Answer: TypeAlias = Reply | News | InForce | Taint

read_request: Callable[[bytes], tuple[int, Request]] = unpacker(tuple[int, Request])
read_answer: Callable[[bytes], tuple[int, Answer]] = unpacker(tuple[int, Answer])
