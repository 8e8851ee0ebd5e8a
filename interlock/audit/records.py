"""What an audit record says. Every text in one is scrubbed."""

from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from interlock.model.decision import Action, Activity, Finding, SecretInCall
from interlock.model.secret import Origin, SecretRef

Plane: TypeAlias = Literal["mcp", "kernel", "gateway"]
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
    scope: str = ""
    """Sessions with the same one share their taint."""


class Reloaded(BaseRecord, frozen=True, kw_only=True, tag="reload"):
    policy: str
    enforcement: str


class Ended(BaseRecord, frozen=True, kw_only=True, tag="end"):
    pass


class Allowed(BaseRecord, frozen=True, kw_only=True, tag="allowed"):
    activity: Activity
    rewritten: bool = False


class NamedSecret(Struct, frozen=True, omit_defaults=True):
    kind: str
    fingerprint: str
    name: str = ""


class Learnt(BaseRecord, frozen=True, kw_only=True, tag="taint"):
    """Secrets that this session has not seen in this place before."""

    server: str
    kinds: dict[str, int]
    """How many of each kind."""
    rewritten: bool = False
    origin: Origin | None = None
    secrets: tuple[NamedSecret, ...] = ()
    """Version 0.1 wrote neither of these two."""


class Moment(Struct, frozen=True, omit_defaults=True):
    """One step on the way to a trip."""

    event: int
    """0 if it happened in another session."""
    t: float
    """Seconds since this session started, and negative before that."""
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
    policy_file: str = ""
    """Where a fix belongs: a path or a preset's name. Empty stands for the user's own policy."""


class MoreSecrets(BaseRecord, frozen=True, kw_only=True, tag="secrets"):
    """Continues the trips of its event, since a line has only so much room."""

    t: float
    """The event's time, on the clock of the secrets' origins."""
    others: tuple[SecretInCall, ...] = ()
    """Those that the finding's own `others` had no room for."""
    held: tuple[SecretRef, ...] = ()
    """What the session held when something left unread, but for those that it has listed so before."""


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
    fix: str = ""
    """The policy YAML that would end the trouble, which belongs in `policy_file`."""
    policy_file: str = ""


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
    | MoreSecrets
    | Answered
    | Enforced
    | Noticed
    | Continued
    | Recovered
)
