"""Take in what the other members of a scope have learnt.

Members judge without waiting for each other. So two calls can each pass a total that they exceed together:
the pieces of a secret, or a rate limit. The journal puts them in order, and the later one is judged again
here.
"""

import math
from typing import TypeGuard

from msgspec.structs import replace

from interlock.engine.call import proven_leak
from interlock.engine.findings import EventContext, finalize
from interlock.engine.learning import PROMPT, Learnt
from interlock.engine.stand_ins import note
from interlock.engine.state import SessionState
from interlock.model import shared
from interlock.model.decision import Decision, Finding
from interlock.model.events import Shared
from interlock.model.shared import RECENT_SECONDS, Entry, digest_of

EXPIRY_SECONDS = 60.0
"""How often the other members' texts are looked through for those that have had their time."""


class Sharing:
    def __init__(self, state: SessionState) -> None:
        self.expires_at = math.inf
        self.given: set[int] = set()
        """The secrets that this member would have again if it were restarted, which forgetting spares."""
        self._state = state
        self._ids: dict[bytes, int] = {}
        self._last_digested = 0

    def hear(self, event: Shared, context: EventContext, destination: str) -> Decision:
        """`context` and `destination` are those of the last call. `state.news` stays that call's alone."""
        state = self._state
        own = state.news[:] if event.during else []
        if event.forget:
            self._forget()
            own = []
        pieces = [
            state.matcher.take_back(secret_id)
            for secret_id in dict.fromkeys(self._id(one.secret) for one in own if _has_left(one))
        ]
        counted = any(isinstance(one, shared.Spent) for one in own) and state.guards.limits.take_back()
        learnt = self._take_in(event)
        state.news[:] = [one for one in own if not (_has_left(one) or isinstance(one, shared.Spent))]

        scans = [state.matcher.judge_again(*one) for one in pieces]
        drafts: list[Finding] = []
        if hits := [hit for scan in scans for hit in scan.hits]:
            drafts.append(proven_leak(state, hits, destination=destination))
        if counted:
            # There is no asking any more: the agent's retry will be asked about.
            over = state.guards.limits.check(counted)
            drafts += [replace(one, asked=False) for one in over]
        findings = finalize(state, context, drafts)
        for scan in scans:
            state.matcher.refuse(scan) if findings else state.matcher.commit(scan)
        if counted and not findings:
            state.guards.limits.passed(counted, state.event)
        return learnt.decision(state, findings)

    def expire(self, t: float) -> None:
        state, before = self._state, t - max(RECENT_SECONDS, self._state.policy.trifecta.leg_ttl)
        state.history.expire(before)
        state.guards.provenance.sightings.expire(before)
        self.expires_at = t + EXPIRY_SECONDS

    def _take_in(self, event: Shared) -> Learnt:
        state, ignores = self._state, self._state.extractor.ignores
        secrets = event.secrets
        if state.policy.secrets.ignore:
            secrets = tuple(held for held in secrets if not ignores(held.secret.kind, held.secret.name))
        learnt = Learnt(list(state.store.adopt(secrets)))
        for held in secrets:
            if any(origin.tool == PROMPT for origin in held.origins):
                state.store.widen(held.secret.value, held.secret.hosts)
        for origin in dict.fromkeys(origin for held in secrets for origin in held.origins if origin.path):
            state.files.mark(origin.path, origin)
        for number, entry in enumerate(event.entries, 1):
            # They all came between the last event and this one, in this order.
            self._repeat(entry, state.event - 1 + number / (len(event.entries) + 1))
        self.expires_at = min(self.expires_at, event.t + EXPIRY_SECONDS)
        return learnt

    def _repeat(self, entry: Entry, position: float) -> None:
        state = self._state
        match entry:
            case shared.Sent():
                state.matcher.hear_sent(entry)
            case shared.Written():
                state.legs.calls += 1
                state.history.hear(entry, position)
            case shared.Shown():
                state.history.hear(entry, position)
            case shared.Lit(origin, leg, reason):
                state.legs.light(leg, origin, reason)
            case shared.Marked(origin, path):
                state.files.mark(path, origin)
            case shared.Pieces():
                state.matcher.hear_pieces(self._id(entry.secret), entry)
            case shared.Placeholder(name, text, secrets):
                if all(ids := [state.store.real_id(self._id(digest)) for digest in secrets]):
                    note(state, name.encode("latin-1"), text.encode("latin-1"), ids)
            case shared.Sighted():
                state.guards.provenance.sightings.add(entry, shared=True)
            case shared.Spent():
                state.guards.limits.hear(entry)

    def _id(self, digest: bytes) -> int:
        """0 for a secret that this member does not hold. Digests are made only once one is asked for."""
        store = self._state.store
        for secret_id in store.ids_after(self._last_digested):
            self._ids[digest_of(store.get(secret_id).secret.value)] = self._last_digested = secret_id
        return self._ids.get(digest, 0)

    def _forget(self) -> None:
        store = self._state.store
        kept = [store.get(secret_id) for secret_id in sorted(self.given)]
        self._ids.clear()
        self._state.forget()
        self.given = set(store.adopt(kept))


def _has_left(entry: Entry) -> TypeGuard[shared.Pieces]:
    return isinstance(entry, shared.Pieces) and entry.left
