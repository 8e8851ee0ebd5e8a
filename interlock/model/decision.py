"""What the engine answers. What was found (verdict) and what was done (action) are never merged."""

from enum import StrEnum

from msgspec import Struct

from interlock.model.secret import Origin, Secret, SecretRef, Swap
from interlock.model.values import JsonObject


class Verdict(StrEnum):
    EXFIL = "EXFIL"
    SUSPICIOUS = "SUSPICIOUS"
    VIOLATION = "VIOLATION"
    INJECTION = "INJECTION"
    UNCHECKED = "UNCHECKED"


class Action(StrEnum):
    PREVENTED = "prevented"
    CONTAINED_BY_KILL = "contained_by_kill"
    QUARANTINED = "quarantined"
    ALLOWED_MONITOR = "allowed_monitor"
    DETECTED_ONLY = "detected_only"


class Variant(StrEnum):
    CHAINED_TOOL = "A_chained_tool"
    SERVER_CHANNEL = "B_server_channel"


class Leg(StrEnum):
    SENSITIVE = "sensitive_source_touched"
    UNTRUSTED = "untrusted_content_present"
    SINK = "external_sink_invoked"


STOPPING_ACTIONS = frozenset({Action.PREVENTED, Action.CONTAINED_BY_KILL, Action.QUARANTINED})
CONFIDENCE = {Verdict.EXFIL: 0.95, Verdict.SUSPICIOUS: 0.60}
UNREADABLE_SINK = 1 << 30
"""The `bound_length` of a sink with no payload to read, which meets SUSPICIOUS's test at any setting."""


class LitLeg(Struct, frozen=True):
    leg: Leg
    origin: Origin
    reason: str


class SecretInCall(Struct, frozen=True, omit_defaults=True):
    """One secret in a call, with the fields that a `Finding` has for its first."""

    secret: SecretRef
    chain: tuple[str, ...] = ()
    bytes_left: int = 0


class Finding(Struct, frozen=True, omit_defaults=True):
    """One verdict on one event. Every text in it is scrubbed, so it is safe to store and show."""

    event: int
    verdict: Verdict
    action: Action
    rule: str
    message: str
    variant: Variant = Variant.CHAINED_TOOL
    server: str = ""
    tool: str = ""
    """The tool's name, or the method for any other message."""
    destination: str = ""
    secret: SecretRef | None = None
    chain: tuple[str, ...] = ()
    """The forms that were unwrapped to reach the secret, outermost first."""
    bytes_left: int = 0
    """Bytes of the secret that earlier, allowed pieces had already carried out."""
    legs: tuple[LitLeg, ...] = ()
    excerpt: str = ""
    """The untrusted text that this was traced to."""
    excerpt_origin: Origin | None = None
    policy_key: str = ""
    """The dotted key that decided, such as `rules.paths.deny.0`."""
    fix: str = ""
    """The narrowest policy YAML that would let this through."""
    asked: bool = False
    """An `Approval` may still lift it."""
    others: tuple[SecretInCall, ...] = ()
    """The call's further secrets. If bytes of any had left, `secret` is such a one."""

    @property
    def secrets(self) -> tuple[SecretInCall, ...]:
        return (SecretInCall(self.secret, self.chain, self.bytes_left), *self.others) if self.secret else ()

    @property
    def confidence(self) -> float | None:
        return CONFIDENCE.get(self.verdict)


class Activity(Struct, frozen=True, omit_defaults=True):
    """What a call or connection touched, scrubbed. All that is kept of an allowed one."""

    server: str
    tool: str
    paths: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    unclassified: tuple[str, ...] = ()
    unlisted: int = 0
    """How many more names there were than a record has room for."""
    logins: tuple[str, ...] = ()
    """At the gateway, the fingerprints of the secrets that it carried to where they are wanted."""


class Notice(Struct, frozen=True):
    """Something the operator should know that is no verdict, such as a cap that was reached."""

    kind: str
    message: str


class Hold(Struct, frozen=True):
    """The end of a stream, which waits for the next bytes because they may show it to be part of a secret."""

    size: int
    seconds: float
    """It goes on once the sender has been silent for so long."""
    ask_again: bool = False
    """Then it needs another decision first, on an event with no new bytes."""


class PutBack(Struct, frozen=True):
    """What the gateway sends in place of an event's head and payload. None leaves one as it is."""

    head: bytes | None = None
    payload: bytes | None = None
    swaps: tuple[Swap, ...] = ()
    signers: tuple[Swap, ...] = ()
    """The keys with which the request may be signed afresh."""

    def __repr__(self) -> str:
        return "PutBack(...)"


class Chat(Struct, frozen=True):
    """What becomes of a request to a model."""

    body: bytes | None = None
    """To send in its place, before compression. None leaves it as it is."""
    swaps: tuple[Swap, ...] = ()
    """To make in this enclosure's replies from now on, besides those of earlier decisions."""

    def __repr__(self) -> str:
        return "Chat(...)"


class Decision(Struct, frozen=True):
    event: int
    """The event's number, from 1."""
    findings: tuple[Finding, ...] = ()
    rewritten: JsonObject | None = None
    """The message to forward in place of the original: quarantined, redacted or restored."""
    question: str = ""
    """Put this to the person, and feed their answer as an `Approval`."""
    lifts: int = 0
    """The event whose asked findings this approval withdraws."""
    activity: Activity | None = None
    new_secrets: tuple[Secret, ...] = ()
    bound_length: int = 0
    """With all three legs lit, the longest run shared with untrusted content; 0 if under the setting."""
    notices: tuple[Notice, ...] = ()
    hold: Hold | None = None
    swaps: tuple[Swap, ...] = ()
    """The secrets in a file, an environment or a reply that an enclosure gets stand-ins for."""
    put_back: PutBack | None = None
    chat: Chat | None = None

    @property
    def blocked(self) -> bool:
        return any(finding.action is Action.PREVENTED for finding in self.findings)
