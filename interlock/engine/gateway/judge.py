"""Route each of the gateway's events, and take what is outbound through the four steps of a call."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from interlock.calls.hosts import is_loopback
from interlock.engine.call import content_bind
from interlock.engine.findings import EventContext, Plane, finalize, is_waived, kind_and_name
from interlock.engine.gateway.call import BodyCall, GatewayCall, HeadCall, SendCall
from interlock.engine.gateway.hosts import (
    Inside,
    broken_host_rules,
    inside_of,
    peer_of,
    refusal_of_unread,
)
from interlock.engine.gateway.models import EnclosedModels
from interlock.engine.gateway.putting_back import put_back
from interlock.engine.gateway.replies import learn_reply, withheld_from_reply
from interlock.engine.gateway.streams import Beginnings, Stream, fields_of_body, fields_of_head
from interlock.engine.learning import is_refusable
from interlock.engine.reading import MAX_TEXT
from interlock.engine.routes import Route
from interlock.engine.sockets.call import SOCKET_TOOL, WireCall
from interlock.engine.sockets.connections import TRAIL_BYTES, Peer
from interlock.engine.sockets.fragments import Spellings, bytes_ahead
from interlock.engine.sockets.send import MAX_BOUND_BYTES, IsNew, WireInspection, lights_all_legs
from interlock.engine.stand_ins import withholds
from interlock.engine.state import MAX_SERVERS, SessionState
from interlock.matching.result import Hit, Scan
from interlock.matching.stream import Fields, StreamScanner, added_up, joined
from interlock.model.capped import CappedMap
from interlock.model.decision import Activity, Decision, Finding, Notice
from interlock.model.events import Enclosed, Outbound, Reply
from interlock.model.values import utf8
from interlock.rules.findings import only_flagged, would_stop
from interlock.wire.chat.requests import NotAChatError
from interlock.wire.codings import BodyDecoder, UndecodableError
from interlock.wire.dns import Labels, labels_of
from interlock.wire.http import Head, opening_request, read_head

MAX_STREAMS = 16_384
MAX_REPORTED = 16_384
_LOST = f"more than {MAX_STREAMS:,} streams are open at once"
_NOT_PUT_BACK = (
    "The stand-in for {} went to {} as it is. A secret is put back only in a login, over verified TLS, and "
    "never for this machine. If that service needs the real one, list it under secrets.keep_real."
)
_OPENINGS = ("lookup", "connect")
_ACTIVITIES = {"http": "request", "websocket": "websocket", "tcp": "connect"}


class GatewayJudge:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._insides: CappedMap[str, Inside] = CappedMap(MAX_SERVERS)
        self._models: CappedMap[str, EnclosedModels] = CappedMap(MAX_SERVERS)
        self._streams: CappedMap[tuple[str, int], Stream] = CappedMap(MAX_STREAMS)
        self._reported: CappedMap[Hashable, None] = CappedMap(MAX_REPORTED)
        self._unread: CappedMap[tuple[str, str], None] = CappedMap(MAX_REPORTED)
        """The peers that each server sends ciphertext to."""
        self._spellings = Spellings()
        self._beginnings = Beginnings(state.store)

    def judge(self, event: Enclosed | Outbound | Reply) -> Decision:
        state = self._state
        if isinstance(event, Enclosed):
            state.is_starting = False
            state.enclosed.update([event.server] if event.stand_ins else ())
            self._insides.put(event.server, inside_of(state, event))
            self._models.put(event.server, EnclosedModels(state, event))
            return Decision(state.event)
        inside = self._insides.get(event.server) or Inside(Enclosed(server=event.server))
        peer = peer_of(event)
        if isinstance(event, Outbound):
            for number in event.closed:
                self._streams.pop((event.server, number), None)
            models = self._models.get(event.server)
            if models and models.is_a_model(event, peer):
                return self._for_a_model(inside, models, event, peer)
            return self._outbound(inside, event, peer)
        context = EventContext(event.t, event.server, SOCKET_TOOL, Plane.HELD_SOCKET)
        learnt = learn_reply(state, event, refusable=is_refusable(state, context))
        decision = learnt.decision(state, finalize(state, context, learnt.drafts(state)))
        is_withheld = inside.start.stand_ins and withholds(state)
        return replace(decision, swaps=withheld_from_reply(state, event, learnt)) if is_withheld else decision

    def is_a_chat(self, event: Outbound, request: Head) -> bool:
        models = self._models.get(event.server)
        return models is not None and models.is_a_chat(event, request)

    def _for_a_model(self, inside: Inside, models: EnclosedModels, event: Outbound, peer: Peer) -> Decision:
        """A chat's body is rewritten. Its head, and all else that goes there, is judged as at any host."""
        state = self._state
        if not (request := opening_request(event.head or event.handshake)):
            return self._outbound(inside, event, peer, is_own_model=event.kind == "connect" or event.aside)
        is_a_chat = models.is_a_chat(event, request)
        is_own = models.is_own_account(peer, request, is_a_chat=is_a_chat)
        if not (is_a_chat and event.whole):
            return self._outbound(inside, event, peer, is_own_model=is_own)
        try:
            body = BodyDecoder(request.codings() if event.head else ()).feed(event.payload)
            host = state.matcher.scrub(peer.shown)
            chat, learnt, notices = models.chats.judge(event, body, host, is_own_account=is_own)
        except (NotAChatError, UndecodableError):
            return self._outbound(inside, event, peer, is_own_model=is_own)
        if event.head:
            decision = self._outbound(inside, replace(event, payload=b""), peer, is_own_model=is_own)
        else:
            decision = Decision(state.event, activity=self._activity(event, peer, always=True))
        context = EventContext(event.t, event.server, SOCKET_TOOL, Plane.HELD_SOCKET)
        flags = finalize(state, context, [only_flagged(one) for one in learnt.drafts(state)])
        return replace(
            decision,
            findings=decision.findings + flags,
            new_secrets=learnt.decision(state, ()).new_secrets,
            notices=(*decision.notices, *notices),
            chat=chat,
        )

    def _outbound(
        self, inside: Inside, event: Outbound, peer: Peer, *, is_own_model: bool = False
    ) -> Decision:
        state, key = self._state, (event.server, event.stream)
        stream = self._streams.pop(key, None) if event.stream else None
        if stream is None:
            stream = Stream(state.matcher, event, read_head(event.head) if event.kind == "http" else None)
            stream.caps += [_LOST] if event.offset else []
        is_new = partial(self._is_new, event.server)
        is_ciphertext = event.kind in ("tcp", "datagram") and (event.server, peer.shown) in self._unread
        inspection = _OutboundInspection(
            state, inside, event, peer, stream, self._spellings, is_new, is_ciphertext=is_ciphertext
        )
        inspection.is_own_model = is_own_model
        drafts = inspection.run()
        route = Route(event.server, SOCKET_TOOL, (peer.shown,))
        context = EventContext(event.t, event.server, SOCKET_TOOL, Plane.HELD_SOCKET, route=route)
        # The totals move as they would in block mode, so that monitor mode reaches the same verdicts.
        inspection.settle(
            passes=not any(would_stop(one) and not is_waived(state, context, one) for one in drafts)
        )
        decision = Decision(
            state.event, finalize(state, context, drafts), bound_length=inspection.bound_length
        )
        activity = self._activity(event, peer, always=bool(decision.findings))
        if decision.blocked:
            return replace(decision, activity=activity)
        if event.kind == "unread":
            self._unread.put((event.server, peer.shown), None)
        if event.stream and event.follows != "nothing":
            self._streams.put(key, stream)
        hold = stream.hold(event, self._beginnings) if len(state.store) else None
        decision = replace(decision, activity=activity, hold=None if state.stops_nothing() else hold)
        return self._put_back(inside, event, peer, stream.head, decision, inspection.logins)

    def _put_back(
        self,
        inside: Inside,
        event: Outbound,
        peer: Peer,
        request: Head | None,
        decision: Decision,
        logins: Collection[int] = (),
    ) -> Decision:
        """For what passes. `logins` are the secrets and stand-ins that it was seen to carry."""
        state, store = self._state, self._state.store
        is_whole = not event.offset and event.follows == "nothing" if event.kind == "http" else True
        body = is_whole and not (event.held_before or decision.hold)
        done = put_back(state, inside, event, peer, request, body=body)
        if not (done or logins):
            return decision
        restored = {swap.fingerprint for swap in (done.swaps if done else ())}
        notices = tuple(
            Notice(
                "stand-in", _NOT_PUT_BACK.format(kind_and_name(state, ref), state.matcher.scrub(peer.shown))
            )
            for one in sorted(logins)
            if one not in store.ids()
            and (ref := store.ref(one)).fingerprint not in restored
            and self._is_new(event.server, None, (ref.fingerprint, peer.shown))
        )
        carried = tuple(
            sorted(restored.union(store.ref(one).fingerprint for one in logins if one in store.ids()))
        )
        activity = decision.activity or (self._activity(event, peer, always=True) if carried else None)
        activity = activity and replace(activity, logins=carried)
        return replace(decision, put_back=done, notices=decision.notices + notices, activity=activity)

    def _activity(self, event: Outbound, peer: Peer, *, always: bool = False) -> Activity | None:
        """One for each request and connection, and for the first lookup or datagram of a kind."""
        tool = "serve" if event.inbound else _ACTIVITIES.get(event.kind, event.kind)
        if event.kind in ("lookup", "datagram"):
            is_news = self._is_new(event.server, None, (tool, peer.shown))
        elif event.kind in ("http", "unread"):
            is_news = bool(event.head)
        else:
            is_news = not (event.kind == "connect" or event.offset or event.aside)
        if not (is_news or always):
            return None
        return Activity(event.server, tool, hosts=(self._state.matcher.scrub(peer.shown)[:MAX_TEXT],))

    def _is_new(self, server: str, stream: int | None, subject: Hashable) -> bool:
        is_new = (server, stream, subject) not in self._reported
        self._reported.put((server, stream, subject), None)
        return is_new


class _OutboundInspection(WireInspection):
    """The names, the head and the body are each a call. A secret must be wanted in all that hold it."""

    def __init__(
        self,
        state: SessionState,
        inside: Inside,
        event: Outbound,
        peer: Peer,
        stream: Stream,
        spellings: Spellings,
        is_new: IsNew,
        *,
        is_ciphertext: bool,
    ) -> None:
        self._state, self._server, self._peer, self._is_new = state, event.server, peer, is_new
        self._inside = inside
        self._event = event
        self._stream = stream
        self._spellings = spellings
        self._is_ciphertext = is_ciphertext
        self._is_a_query = event.kind == "lookup"
        self._scans: list[tuple[GatewayCall, Scan]] = []
        self._scanners: list[StreamScanner] = []
        self._names: list[Labels] = []
        self.is_own_model = False
        """An agent cannot work without its model, so `rules.hosts` need not list that."""
        self.logins: frozenset[int] = frozenset()
        """The secrets that are wanted here, and new to the stream."""

    def settle(self, *, passes: bool) -> None:
        event, stream = self._event, self._stream
        self.logins = self._wanted - stream.wanted
        stream.wanted |= self._wanted
        doubted = {one for call, scan in self._scans for one in scan.touched if call.doubt(one)}
        for scanner in self._scanners:
            if passes:
                scanner.commit(stream.wanted | doubted)
            else:
                scanner.refuse()
        for labels in self._names if passes else ():
            self._spellings.of(event.server, labels).add(labels, left=True)
        stream.trail.extend(event.payload)

    def _scan(self) -> Scan | None:
        state, event, stream = self._state, self._event, self._stream
        if event.kind in _OPENINGS:
            self._look_at_names()
        elif event.kind == "http" and event.head:
            self._look(self._call(HeadCall, event.head), event.head, fields_of_head(stream.head))
        if event.payload or event.offset:
            self._look_at_the_payload()
        # A login in the head must not stand for a copy in the body.
        scans = [scan for _, scan in reversed(self._scans)]
        scan = joined([*scans, added_up(state.matcher, self._scanners)])
        caps = (*scan.unchecked, *stream.caps) if event.payload or event.offset else scan.unchecked
        hits = tuple(map(self._counted, scan.hits))
        stream.touched |= scan.touched
        return Scan(hits, () if self._is_ciphertext else caps, scan.touched) if len(state.store) else None

    def _call(self, kind: type[GatewayCall], payload: bytes = b"") -> GatewayCall:
        event = self._event
        request = None if event.inbound else self._stream.head
        return (GatewayCall if event.inbound else kind)(
            self._state,
            self._inside,
            event,
            self._peer,
            payload,
            request,
            self._stream.trail.last(TRAIL_BYTES),
        )

    def _look(self, call: GatewayCall, data: bytes, fields: Fields) -> None:
        """For bytes that no others continue."""
        self._scanners.append(scanner := StreamScanner(self._state.matcher, in_gateway=True))
        self._scans.append((call, scanner.look(data, fields, last=True)))

    def _look_at_the_payload(self) -> None:
        event, stream = self._event, self._stream
        is_last, is_pause = event.follows == "nothing", event.follows != "more" or not event.payload
        if stream.content:
            self._scanners.append(stream.content)
            data = self._call(GatewayCall)
            self._scans += ((data, stream.content.look(part, [])) for part in stream.unpack(event))
            if is_pause and stream.content.unsearched:
                self._scans.append((data, stream.content.look(b"", [], whole=True)))
        # What is plainly there could be passed off as compressed data.
        if not stream.is_a_sound_push or self._state.matcher.skim(event.payload, decode=False)[0]:
            kind: type[GatewayCall] = BodyCall if event.kind == "http" else SendCall
            # A login is told from the rest by a second scan, which could not see into a packed stream.
            if stream.wire.is_in_a_container or (kind is BodyCall and event.offset):
                kind = GatewayCall
            fields = fields_of_body(event.payload)
            scan = stream.wire.look(event.payload, fields, last=is_last, whole=is_pause)
            self._scanners.append(stream.wire)
            self._scans.append((self._call(kind, event.payload), scan))

    def _look_at_names(self) -> None:
        event, matcher = self._event, self._state.matcher
        # A name is read by whoever serves it, so it is in no audience.
        call = GatewayCall(self._state, self._inside, event, Peer(self._peer.shown))
        for name in dict.fromkeys((event.host, *event.other_names, *event.proxies)):
            labels = labels_of(name)
            spelling = self._spellings.of(event.server, labels)
            fields = [] if spelling.has_left(labels) else [(f".{at}", one) for at, one in enumerate(labels)]
            self._look(call, b".".join(labels), fields)
            if fields and not is_loopback(name):
                self._names.append(labels)
                self._scans.append((call, spelling.added_by(labels, matcher)))

    def _counted(self, hit: Hit) -> Hit:
        """The matcher takes all that passed to have left, so what is still held is taken off."""
        event, stream = self._event, self._stream
        secret = self._state.store.get(hit.secret_id).secret
        left, held, _ = stream.trail.before(event.payload, event.held_before)
        unsent = event.held_before if hit.secret_id in stream.touched else 0
        return replace(hit, bytes_left=max(bytes_ahead(secret, left, held), hit.bytes_left - unsent))

    def _carriers(self, scan: Scan) -> Mapping[int, Sequence[WireCall]]:
        carriers = defaultdict(list)
        for call, own in self._scans:
            for secret_id in own.touched:
                carriers[secret_id].append(call)
        return carriers

    def _suspicion(self) -> list[Finding]:
        """An agent's tools are judged for this by its hooks, and its programs quote what they read."""
        state, event, stream = self._state, self._event, self._stream
        if self._inside.start.agent or event.inbound or self._is_ciphertext or event.kind == "connect":
            return []
        text = utf8(event.host) if self._is_a_query else event.payload[:MAX_BOUND_BYTES]
        if event.head and stream.head:
            text = utf8(stream.head.target) + b"\0" + text
        if not text or stream.bound_bytes >= MAX_BOUND_BYTES:
            return []
        if not lights_all_legs(state, event.server, event.t, (*self._peer.endpoints, event.host)):
            return []
        stream.bound_bytes += len(text)
        self.bound_length, drafts = content_bind(state, self._without_wanted(text), self._peer.shown)
        return [finding for finding in drafts if self._is_new(None, (finding.rule, self._peer.shown))]

    def _broken_rules(self) -> list[Finding]:
        state, event = self._state, self._event
        if event.kind == "unread":
            return refusal_of_unread(state, self._inside, event, event.head.decode("ascii", "replace"))
        # A lookup is answered, so that the request which follows can be told why it is refused.
        if event.offset or event.kind == "lookup" or self.is_own_model:
            return []
        broken = broken_host_rules(state, event)
        is_repeat = state.stops_nothing() and broken and not self._is_new(None, ("hosts", self._peer.shown))
        return [] if is_repeat else broken
