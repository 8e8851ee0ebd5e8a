"""What an audit record says. Every text in one is scrubbed."""

from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from interlock.model.decision import Action, Activity, Finding

Plane: TypeAlias = Literal["mcp", "kernel"]
Role: TypeAlias = Literal["untrusted", "injection", "sensitive", "activity", "attempt"]


class BaseRecord(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    time: datetime
    session: str = ""
    event: int = 0
    """The event's number in its session, as in the session's trace."""
    caller: str = ""
    """The HTTP caller: its token's name, or `token-` and a keyed hash of its credential."""
    conversation: str = ""
    """The id that the client itself gives the conversation. Nothing vouches for it."""


class Started(BaseRecord, frozen=True, kw_only=True, tag="start"):
    policy: str
    enforcement: str
    version: str


class Reloaded(BaseRecord, frozen=True, kw_only=True, tag="reload"):
    policy: str
    enforcement: str


class Ended(BaseRecord, frozen=True, kw_only=True, tag="end"):
    pass


class Allowed(BaseRecord, frozen=True, kw_only=True, tag="allowed"):
    activity: Activity
    rewritten: bool = False


class Learnt(BaseRecord, frozen=True, kw_only=True, tag="taint"):
    server: str
    kinds: dict[str, int]
    """How many new secrets of each kind."""
    rewritten: bool = False


class Moment(Struct, frozen=True, omit_defaults=True):
    """One step on the way to a trip."""

    event: int
    t: float
    plane: Plane
    role: Role
    server: str
    tool: str = ""
    detail: str = ""


class Syscall(Struct, frozen=True):
    name: str
    pid: int
    program: str
    address: str
    port: int


class Trip(BaseRecord, frozen=True, kw_only=True, tag="trip"):
    finding: Finding
    policy: str
    timeline: tuple[Moment, ...]
    confidence: float | None = None
    activity: Activity | None = None
    syscall: Syscall | None = None


class Answered(BaseRecord, frozen=True, kw_only=True, tag="approval"):
    about: int
    """The event that raised the question."""
    granted: bool


class Enforced(BaseRecord, frozen=True, kw_only=True, tag="outcome"):
    about: int
    """The event whose decision was carried out."""
    server: str
    killed: bool
    bytes_left: int
    action: Action | None = None
    """Set where the trip's action turned out to claim too much."""


class Noticed(BaseRecord, frozen=True, kw_only=True, tag="notice"):
    kind: str
    message: str


class Continued(BaseRecord, frozen=True, kw_only=True, tag="continued"):
    """Opens a file whose earlier records were rotated away."""

    trips: str = ""
    """The head of the chain of kept trips, so that this chain vouches for that one."""


class Recovered(BaseRecord, frozen=True, kw_only=True, tag="recovered"):
    """Takes the place of a line that a crash cut off."""

    fragment: str


Record: TypeAlias = (
    Started
    | Reloaded
    | Ended
    | Allowed
    | Learnt
    | Trip
    | Answered
    | Enforced
    | Noticed
    | Continued
    | Recovered
)
