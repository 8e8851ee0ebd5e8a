"""Everything that one session remembers.

Of its three legs, each is dark until something lights it, and lighting it again renews it. It goes dark
`leg_ttl` seconds later, or once `decay_after_calls` further calls have been made, whichever comes first.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence

from msgspec import Struct

from interlock.calls.paths import path_matches
from interlock.engine.files import Shell, TaintedFiles
from interlock.engine.requests import PendingRequests
from interlock.engine.tags import Tags
from interlock.matching.history import History
from interlock.matching.matcher import Matcher
from interlock.model.capped import CappedMap
from interlock.model.catalog import Catalog
from interlock.model.decision import Leg, LitLeg
from interlock.model.events import ServerStart
from interlock.model.policy import Policy, Trifecta
from interlock.model.secret import Kept, Origin, Swap
from interlock.model.shared import Entry, Lit, Tell
from interlock.model.values import Json
from interlock.rules.outbound import OutboundGuards
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from interlock.taint.stand_ins import Swapper, marks_in
from interlock.taint.store import TaintStore

_LEGS = tuple(Leg)


class Legs:
    def __init__(self, tell: Tell) -> None:
        self.calls = 0
        self._tell = tell
        self._lit: dict[Leg, tuple[Origin, str, int]] = {}

    def light(self, leg: Leg, origin: Origin, reason: str) -> None:
        self._lit[leg] = (origin, reason, self.calls)
        # The sink leg is lit by the very call that is judged, so no other member needs it.
        if leg is not Leg.SINK:
            self._tell(Lit(origin, leg, reason))

    def lit(self, t: float, trifecta: Trifecta) -> tuple[LitLeg, ...]:
        return tuple(LitLeg(leg, *self._lit[leg][:2]) for leg in _LEGS if self._is_lit(leg, t, trifecta))

    def all_lit(self, t: float, trifecta: Trifecta) -> bool:
        return (
            self._is_lit(Leg.SENSITIVE, t, trifecta)
            and self._is_lit(Leg.UNTRUSTED, t, trifecta)
            and self._is_lit(Leg.SINK, t, trifecta)
        )

    def _is_lit(self, leg: Leg, t: float, trifecta: Trifecta) -> bool:
        if leg not in self._lit:
            return False
        origin, _, calls_then = self._lit[leg]
        return t - origin.t < trifecta.leg_ttl and self.calls - calls_then <= trifecta.decay_after_calls


MAX_TOOLS = 10_000
PINNED_FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")


def _digest(definition: dict[str, Json]) -> bytes:
    pinned = [definition.get(field) for field in PINNED_FIELDS]
    return hashlib.sha256(json.dumps(pinned, sort_keys=True, default=str).encode()).digest()


class ToolDefinitions:
    """Those that servers have listed, pinned as first seen."""

    def __init__(self) -> None:
        self._pins: CappedMap[tuple[str, str], bytes] = CappedMap(MAX_TOOLS)
        self._latest: CappedMap[tuple[str, str], tuple[bytes, Json]] = CappedMap(MAX_TOOLS)

    def learn(self, server: str, definitions: Json) -> list[str]:
        """Returns the names whose definition has just changed to something other than its pin."""
        changed = []
        for definition in definitions if isinstance(definitions, list) else ():
            if not isinstance(definition, dict) or not isinstance(name := definition.get("name"), str):
                continue
            key, digest = (server, name), _digest(definition)
            if key not in self._pins:
                self._pins.put(key, digest)
            elif digest not in (self._pins[key], self._latest.get(key, (b"", None))[0]):
                changed.append(name)
            self._latest.put(key, (digest, definition.get("inputSchema")))
        return changed

    def schema(self, server: str, tool: str) -> Json:
        latest = self._latest.get((server, tool))
        return latest and latest[1]

    def has_changed(self, server: str, tool: str) -> bool:
        latest = self._latest.get((server, tool))
        return latest is not None and self._pins.get((server, tool), latest[0]) != latest[0]


MAX_SERVERS = 1024
MAX_NAMES = 10_000
MAX_STAND_INS = 250_000


class StandIn(Struct, frozen=True):
    real: bytes
    secrets: frozenset[int]
    """Those that `real` is, or holds."""
    id: int
    """Under which the matcher finds the stand-in itself."""


class StandIns(dict[bytes, StandIn]):
    """Those that have been given out, by their text."""

    def __init__(self) -> None:
        self.marks: dict[bytes, list[bytes]] = {}
        """By mark, a stand-in and those that hold it in base64."""
        self.withheld: dict[bytes, Swap] = {}
        """Those that an enclosure has in place of their secrets."""
        self.shown_inside: set[bytes] = set()
        """Those for which a result from inside an enclosure had the real text."""
        self._by_real: dict[bytes, bytes] = {}
        self._finder: Swapper | None = None

    @property
    def has_room(self) -> bool:
        return len(self) < MAX_STAND_INS

    def add(self, text: bytes, stand_in: StandIn) -> None:
        self[text], self._by_real[stand_in.real], self._finder = stand_in, text, None
        for mark in marks_in(text):
            self.marks.setdefault(mark, []).append(text)

    def with_marks(self, marks: Iterable[bytes]) -> list[bytes]:
        return [text for mark in sorted(marks) for text in self.marks.get(mark, ())]

    def text_for(self, real: bytes) -> bytes | None:
        return self._by_real.get(real)

    def found_in(self, data: bytes) -> list[bytes]:
        if not self:
            return []
        self._finder = self._finder or Swapper(dict.fromkeys(self, b""))
        return self._finder.found_in(data)


class SessionState:
    def __init__(self, policy: Policy, catalog: Catalog, fingerprint_key: bytes) -> None:
        self.catalog = catalog
        self.event = 0
        """The number of the event being judged."""
        self.setting = 0
        """Goes up whenever the same call could come to mean something else."""
        self.user_home = ""
        self.news: list[Entry] = []
        """What the event being judged has changed, for the other members of a scope."""
        self.matcher = Matcher(policy.trifecta.max_decode_depth, self.news.append)
        self.store = TaintStore(policy.secrets, self.matcher, fingerprint_key)
        self.guards = OutboundGuards(policy, catalog, self.news.append)
        self.legs = Legs(self.news.append)
        self.history = History(self.news.append)
        self.files = TaintedFiles(self.news.append)
        self.tools = ToolDefinitions()
        self.pending = PendingRequests()
        self.servers: CappedMap[str, ServerStart] = CappedMap(MAX_SERVERS)
        self.enclosed_models: CappedMap[str, tuple[str, ...]] = CappedMap(MAX_SERVERS)
        """For each server in an enclosure, the addresses that it was given for models."""
        self.stand_ins = StandIns()
        self.to_keep: list[Kept] = []
        """What must be in the vault before the last event's stand-ins are released."""
        self.settled: dict[str, tuple[str, ...]] | None = None
        """With an enclosure, the hosts that each credential was first found with, by fingerprint."""
        self.to_settle: dict[str, tuple[str, ...]] = {}
        """What the last event added to that."""
        self.named_late: dict[str, list[str]] = {}
        """The hosts that a credential's file has named for it since, which do not count."""
        self.once_withheld: set[str] = set()
        """The fingerprints of the secrets that an enclosure has had a stand-in for, in any run."""
        self.enclosed: set[str] = set()
        """The servers and commands that have stand-ins."""
        self.is_starting = False
        """An enclosure is about to start, so the environment is the user's."""
        self.let_through: CappedMap[str, dict[int, tuple[str, ...]]] = CappedMap(MAX_SERVERS)
        """By server, the secrets that it was allowed to get, with the hosts that a command named for them."""
        self.users_hosts: CappedMap[str, None] = CappedMap(MAX_NAMES)
        """Hosts that the user's files or prompts named before the agent wrote of them."""
        self.permitted_hosts: CappedMap[str, None] = CappedMap(MAX_NAMES)
        """Each `HOST:PORT` that a call named and `rules.hosts` let through, perhaps by a person's answer."""
        self.tracked_files: CappedMap[str, None] = CappedMap(MAX_NAMES)
        """Files of credentials that git tracks, and that so name no host for them."""
        self.changed_files: CappedMap[str, bool] = CappedMap(MAX_NAMES)
        """Those that the agent has written to, and whether they have yet to be searched again."""
        self.login_files: CappedMap[str, str] = CappedMap(MAX_NAMES)
        """By path, whose login file it is."""
        self.https_hosts: CappedMap[str, None] = CappedMap(MAX_NAMES)
        """Those that the user's settings give an `https` URL, or that have issued a secret over TLS."""
        self._shells: CappedMap[str, Shell] = CappedMap(MAX_SERVERS)
        self.sighted: list[int] = []
        """The secrets that the event being judged showed, new or not."""
        self.sightings: list[tuple[Origin, tuple[int, ...]]] = []
        """The same, by where it showed them."""
        self._adopt(policy)

    def configure(self, policy: Policy) -> None:
        """Change the rules, and keep all that was learnt."""
        self.matcher.max_decode_depth = policy.trifecta.max_decode_depth
        self.store.limits = policy.secrets
        self.guards.configure(policy)
        self.permitted_hosts.clear()
        self._adopt(policy)

    def forget(self) -> None:
        """All taint, and all that was read and sent. Servers and open calls stay."""
        tell = self.news.append
        self.legs, self.history, self.files = Legs(tell), History(tell), TaintedFiles(tell)
        self.store.forget()
        self.matcher.forget_traffic()
        self.guards.forget()
        self.stand_ins = StandIns()

    def add_server(self, start: ServerStart) -> None:
        self.servers.put(start.server, start)
        self._resolve_tags()

    def shell_of(self, server: str) -> Shell:
        if server not in self._shells:
            self._shells.put(server, Shell())
        return self._shells[server]

    def protect(self, user_home: str, own_keys: Sequence[str], own_files: Sequence[str]) -> None:
        self.user_home = user_home
        self.guards.protect(user_home, own_keys, own_files)
        self.setting += 1

    def learn_tools(self, server: str, definitions: Json) -> list[str]:
        """Returns the names whose definition has just changed to something other than its pin."""
        self.setting += 1
        return self.tools.learn(server, definitions)

    def is_sensitive_path(self, *spellings: str) -> bool:
        return any(
            path_matches(pattern, path, self.user_home)
            for pattern in self.policy.sensitive_paths
            for path in spellings
        )

    def scrub(self, text: str) -> str:
        """Mask the secrets that are held, and also those that only this text shows."""
        found = self.extractor.extract(text, Source()).secrets
        if unknown := [secret for secret in found if not self.store.knows(secret.value)]:
            matcher = Matcher(self.matcher.max_decode_depth)
            for number, secret in enumerate(unknown, 1):
                matcher.add(number, secret)
            text = matcher.scrub(text)
        return self.matcher.scrub(text)

    def stops_nothing(self, *, held: bool = True) -> bool:
        return not held or self.policy.enforcement == "monitor"

    def _adopt(self, policy: Policy) -> None:
        self.policy = policy
        self.extractor = Extractor(self.catalog, policy.secrets)
        self._resolve_tags()

    def _resolve_tags(self) -> None:
        self.setting += 1
        profiles = {name: start.profile for name, start in self.servers.items() if start.profile}
        self.tags = Tags(self.policy, self.catalog, profiles)
