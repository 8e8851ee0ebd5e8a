"""Put secrets back in place of their stand-ins, in what the gateway is about to send.

That happens only in a part whose ruling is RESTORED, and only over TLS that was verified, to a host that is
not this machine: whatever listens on loopback could hand the secret to the inside.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from urllib.parse import quote

from interlock.calls.hosts import canonical_host, is_loopback
from interlock.engine.gateway.call import BodyCall, GatewayCall, HeadCall, SendCall
from interlock.engine.gateway.hosts import Inside
from interlock.engine.sockets.call import Span
from interlock.engine.sockets.connections import Peer
from interlock.engine.stand_ins import swap_of
from interlock.engine.state import SessionState
from interlock.matching.escapes import from_base64
from interlock.model.decision import PutBack
from interlock.model.events import Outbound
from interlock.model.secret import Swap
from interlock.taint.stand_ins import differing, marks_in
from interlock.wire.http import Head

SIGNING_KIND = "aws-secret-key"
_BASIC = re.compile(rb"(?i)\b(basic +)([A-Za-z0-9+/]+=*)")

_Escape = Callable[[bytes], bytes]


def may_put_back(event: Outbound) -> bool:
    is_local = any(is_loopback(canonical_host(name)) for name in (event.host, event.address) if name)
    return event.tls == "verified" and not (is_local or event.inbound or event.aside)


def put_back(
    state: SessionState, inside: Inside, event: Outbound, peer: Peer, request: Head | None, *, body: bool
) -> PutBack | None:
    """With `body`, the payload is a whole body or message, and nothing of it has gone or is held."""
    if not (state.stand_ins and may_put_back(event)):
        return None
    swaps: dict[bytes, Swap] = {}
    head = payload = None
    signers: tuple[Swap, ...] = ()
    if event.kind == "http" and event.head and request:
        call = HeadCall(state, inside, event, peer, event.head, request)
        line_end = event.head.index(b"\n")
        head = _restored(state, call, event.head, lambda at: _in_url if at < line_end else bytes, swaps)
        signers = tuple(_signers(state, call)) if call.is_signed else ()
    if body and event.payload:
        kind = BodyCall if event.kind == "http" else SendCall
        is_form = request and "x-www-form-urlencoded" in request.headers.get("content-type", "")
        escape = _in_json if event.payload.lstrip()[:1] in (b"{", b"[") else _in_url if is_form else bytes
        call_of_body = kind(state, inside, event, peer, event.payload, request)
        payload = _restored(state, call_of_body, event.payload, lambda at: escape, swaps)
    # A login in base64 and the password in it are two secrets, and went as one.
    swaps |= {text: swap_of(state, text) for text in state.stand_ins.with_marks(marks_in(b"\n".join(swaps)))}
    return PutBack(head, payload, tuple(swaps.values()), signers) if swaps or signers else None


def _restored(
    state: SessionState,
    call: GatewayCall,
    data: bytes,
    escape_at: Callable[[int], _Escape],
    swaps: dict[bytes, Swap],
) -> bytes | None:
    """None if nothing changes. Adds to `swaps` those that it made."""
    wanted: dict[Span, list[bytes]] = {}
    for text in state.stand_ins.with_marks(marks_in(data)):
        for span in call.places_to_restore(state.stand_ins[text].id):
            wanted.setdefault(span, []).append(text)
    # Line by line, so that one span may lie inside another, and a head's first line is escaped as a URL.
    ends = [data.index(b"\n")] if isinstance(call, HeadCall) else []
    edges = sorted({0, *ends, *(edge for span in wanted for edge in span), len(data)})
    pieces = []
    for start, end in pairwise(edges):
        piece = data[start:end]
        for text in (text for span, texts in wanted.items() if span[0] <= start < span[1] for text in texts):
            stand_in = state.stand_ins[text]
            if (changed := _swapped(piece, text, stand_in.real, escape_at(start))) != piece:
                piece, swaps[text] = changed, swap_of(state, text)
        pieces.append(piece)
    restored = b"".join(pieces)
    return None if restored == data else restored


def _swapped(piece: bytes, stand_in: bytes, real: bytes, escape: _Escape) -> bytes:
    """Only the stretch in which the two differ, since the sender has escaped the rest in its own way."""
    old, new = differing(stand_in, real)

    def in_basic(login: re.Match[bytes]) -> bytes:
        plain = from_base64(login[2])
        return login[1] + base64.b64encode(plain.replace(old, new)) if old in plain else login[0]

    piece = _BASIC.sub(in_basic, piece).replace(old, escape(new))
    # Where a format has several secret fields, the text between them may be escaped too.
    return piece.replace(_in_url(old), _in_url(new))


def _in_url(text: bytes) -> bytes:
    return quote(text, "").encode()


def _in_json(text: bytes) -> bytes:
    return json.dumps(text.decode("utf-8", "replace"))[1:-1].encode()


def _signers(state: SessionState, call: HeadCall) -> Iterator[Swap]:
    """The keys that may sign for this host. The gateway finds out which of them did."""
    for secret_id in state.store.ids_of_kind(SIGNING_KIND):
        if call.may_sign(secret_id):
            value, ref = state.store.get(secret_id).secret.value, state.store.ref(secret_id)
            yield Swap(state.stand_ins.text_for(value) or value, value, ref.name, ref.fingerprint)
