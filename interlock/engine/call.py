"""A call, and the one path by which every call is judged.

A `Call` is anything that is about to leave: an MCP message or a hook's command (parts.py), or a send on a
connection (sockets/call.py). It is a list of parts, each with a slot and its destinations. All the rest is
data for whoever receives it. `Inspection.run` then takes four steps:

1. Scan the bytes for secrets.
2. Look each secret up in the table in audience.py. One that is not wanted there is proof of a leak: EXFIL.
3. With all three legs lit, compare the bytes with untrusted content. A match is SUSPICIOUS.
4. Ask the operator's rules: VIOLATION.

A new way in subclasses both classes, and says only how its bytes are cut up and scanned.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Mapping, Sequence
from types import MappingProxyType
from typing import Generic, TypeAlias, TypeVar

from msgspec.structs import replace

from interlock.calls.parts import Part, Slot
from interlock.engine.audience import LOGIN_SLOTS, Audience, Membership, Ruling, ruling_for
from interlock.engine.findings import BIND_RULE, cap_reached, is_fit_to_show, kind_and_name
from interlock.engine.routes import Route, narrowest
from interlock.engine.state import SessionState
from interlock.matching.binding import MAX_WORK, bind
from interlock.matching.result import Hit, Scan
from interlock.model.decision import Finding, SecretInCall, Verdict
from interlock.model.values import JsonObject, utf8
from interlock.native import squeeze
from interlock.rules.findings import draft, fix_yaml

MAX_SUGGESTED_SECRETS = 1000
MAX_SUGGESTION_LENGTH = 200_000
"""What a line of the audit log has room for."""
MAX_NAMED_SECRETS = 3
"""In a finding's message. The finding itself lists them all."""
_OPAQUE = (
    " Only running this could tell where the secret would go. Let the program read it from its own variable "
    "or file, or use a plain client such as curl in a command of its own. Or the user can start the agent "
    "under `interlock exec`, which judges a program by what it really sends."
)
_NO_ENTRY = (
    " No allow_flows entry would allow this alone. If the user wants it, send the secret as it is, to one "
    "named host and port at a time, and the refusal will offer one."
)
_TOO_MANY = " They are too many to suggest an allow_flows entry for each."


class Call(ABC):
    """A secret is wanted in a call if no trace of it is left without the parts that may hold it."""

    _state: SessionState

    @property
    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """Those in which some secret could be wanted."""

    @property
    @abstractmethod
    def route(self) -> Route:
        """Where it goes, in the terms of `allow_flows` and `waivers`."""

    @abstractmethod
    def _memberships(self, secret_id: int) -> Collection[Membership]:
        """The ways in which the whole call is in the secret's audience, such as by an entry of the policy."""

    @abstractmethod
    def _is_only_in(self, secret_id: int, parts: tuple[Part, ...]) -> bool: ...

    def allows(self, secret_id: int) -> bool:
        return self._is_wanted(secret_id, Ruling.ALLOWED)

    def restores(self, secret_id: int) -> bool:
        """Whether a stand-in for it is swapped back."""
        return self._is_wanted(secret_id, Ruling.RESTORED)

    def is_only_a_login(self, secret_id: int) -> bool:
        return self._is_only_in(secret_id, tuple(part for part in self.parts if part.slot in LOGIN_SLOTS))

    def _is_wanted(self, secret_id: int, least: Ruling) -> bool:
        whole = self._memberships(secret_id)
        # Whoever may have it as data may have it anywhere, also outside the parts.
        if any(ruling_for(member, Slot.DATA) >= least for member in whole):
            return True
        return self._is_only_in(secret_id, self._wanted_parts(secret_id, whole, least))

    def _wanted_parts(self, secret_id: int, whole: Collection[Membership], least: Ruling) -> tuple[Part, ...]:
        audience = self._audience(secret_id)
        return tuple(
            part
            for part in self.parts
            if max([audience.ruling(part), *(ruling_for(member, part.slot) for member in whole)]) >= least
        )

    def _audience(self, secret_id: int) -> Audience:
        return Audience(self._state.store.get(secret_id), self._state.policy, self._state.catalog)


_Call = TypeVar("_Call", bound=Call)
Carriers: TypeAlias = Mapping[int, Sequence[Call]]
"""By secret, the calls that hold it. One command can make several, as when it uploads a file."""


class Inspection(Generic[_Call]):
    """One call's way through the four steps. Most calls hold no secret, and are never cut into parts."""

    _state: SessionState
    _wanted: frozenset[int] = frozenset()
    """The secrets that the scan touched, and that are wanted in every call that holds them."""
    bound_length = 0
    """The longest run that it shares with untrusted content."""

    def run(self) -> list[Finding]:
        """Returns drafts, for `finalize`."""
        drafts: list[Finding] = []
        if scan := self._scan():
            if scan.unchecked:
                drafts += self._unread(scan.unchecked)
            if scan.touched:
                carriers = self._carriers(scan)
                self._wanted = frozenset(
                    secret for secret, calls in carriers.items() if all(call.allows(secret) for call in calls)
                )
                drafts += self._proof(
                    [hit for hit in scan.hits if hit.secret_id not in self._wanted], carriers
                )
        return drafts + self._suspicion() + self._broken_rules()

    @abstractmethod
    def _scan(self) -> Scan | None:
        """None if no secret can leave by it."""

    def _unread(self, caps: Sequence[str]) -> list[Finding]:
        return [cap_reached(self._state, caps)]

    @abstractmethod
    def _carriers(self, scan: Scan) -> Mapping[int, Sequence[_Call]]: ...

    @abstractmethod
    def _proof(self, unwanted: Sequence[Hit], carriers: Mapping[int, Sequence[_Call]]) -> list[Finding]: ...

    @abstractmethod
    def _suspicion(self) -> list[Finding]: ...

    def _without_wanted(self, text: bytes) -> bytes:
        """A login repeats the file that held it, which is no cause for suspicion."""
        for secret_id in self._wanted:
            text = text.replace(self._state.store.get(secret_id).secret.value, b"\0")
        return text

    def _broken_rules(self) -> list[Finding]:
        """The rules speak of tools and their arguments, which not every call has."""
        return []


def suggest_flows(state: SessionState, carriers: Carriers) -> str:
    """Policy YAML that lets just these secrets go just where they were going, or nothing."""
    if len(carriers) > MAX_SUGGESTED_SECRETS:
        return ""
    entries: dict[str, JsonObject] = {}
    room = MAX_SUGGESTION_LENGTH
    for secret_id, each in carriers.items():
        value = state.store.get(secret_id).secret.value
        for carrier in (one for one in each if not one.allows(secret_id)):
            # Outside a login, only the command itself can say where in the request the secret stands.
            is_login = carrier.is_only_a_login(secret_id)
            bounds = narrowest(carrier.route.hiding(value), exact_command=not is_login)
            if bounds is None or not is_fit_to_show(state, bounds):
                return ""
            slot = {"slot": "credential"} if is_login and "command" not in bounds else {}
            entry = {"secret": state.store.ref(secret_id).fingerprint, **bounds, **slot}
            entries[spelt := ascii(entry)] = entry
            if (room := room - len(spelt)) < 0:
                return ""
    return fix_yaml({"allow_flows": list(entries.values())}) if entries else ""


def proven_leak(
    state: SessionState, hits: Sequence[Hit], *, destination: str, carriers: Carriers = MappingProxyType({})
) -> Finding:
    """`carriers` are by secret, and empty where no entry may be suggested."""
    # One that has partly left comes first. A key says more to the operator than the document that held it.
    worst: dict[int, SecretInCall] = {}
    for hit in sorted(
        hits,
        key=lambda hit: (not hit.bytes_left, state.store.get(hit.secret_id).secret.whole_text, hit.secret_id),
    ):
        worst.setdefault(
            hit.secret_id, SecretInCall(state.store.ref(hit.secret_id), hit.chain, hit.bytes_left)
        )
    first, *others = worst.values()
    fix = suggest_flows(state, carriers)
    routes = [one.route for each in carriers.values() for one in each]
    is_opaque = any(route.runs_commands and (route.opaque or not route.hosts) for route in routes)
    why_none = _TOO_MANY if len(worst) > MAX_SUGGESTED_SECRETS else _NO_ENTRY
    advice = _OPAQUE if is_opaque else "" if fix else why_none
    subject = ", ".join(kind_and_name(state, one.secret) for one in (first, *others)[:MAX_NAMED_SECRETS])
    if len(worst) > MAX_NAMED_SECRETS:
        subject += f", and {len(worst) - MAX_NAMED_SECRETS} more,"
    finding = draft(
        Verdict.EXFIL,
        "secret-overlap",
        f"Bytes of the secret{'s' * bool(others)} {subject} are in data bound for {destination}.{advice}",
        stops=True,
        destination=destination,
        secret=first.secret,
        chain=first.chain,
        bytes_left=first.bytes_left,
        policy_key="allow_flows",
        fix=fix,
    )
    return replace(finding, others=tuple(others))


def content_bind(
    state: SessionState, outgoing: bytes, destination: str, trusted_events: Container[int] = ()
) -> tuple[int, list[Finding]]:
    """The longest run that a sink shares with untrusted content, and what follows from it."""
    binding = bind(
        outgoing, state.history, state.catalog, state.policy.trifecta.content_bind_min_len, trusted_events
    )
    if binding.text:
        # A run may start inside an encoded secret, where scrubbing the run alone would not see it.
        scrubbed = squeeze(utf8(state.matcher.scrub(outgoing.decode("utf-8", "replace"))))
        finding = draft(
            Verdict.SUSPICIOUS,
            BIND_RULE,
            f"All three legs are lit, and data bound for {destination} repeats "
            f"{len(binding.text)} bytes of untrusted content.",
            stops=False,
            destination=destination,
            excerpt=binding.text.decode("utf-8", "replace") if binding.text in scrubbed else "[withheld]",
            excerpt_origin=binding.origin,
            policy_key="trifecta.content_bind_min_len",
        )
        return len(binding.text), [finding]
    if binding.capped:
        # It could only have led to SUSPICIOUS, so it stops nothing either.
        message = f"The comparison with untrusted content stopped at its cap of {MAX_WORK} steps."
        return 0, [draft(Verdict.UNCHECKED, "content-bind-cap", message, stops=False)]
    return 0, []
