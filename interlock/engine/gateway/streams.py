"""A body or a connection that comes in pieces: what it is packed in, and how much of it must wait.

A secret is proved only once 16 bytes of it have been seen, and in a compressed stream only once their block
is whole. So the end of a stream is held until the next piece has been judged. A sender that waits for an
answer would then wait for ever, so each hold also ends after a silence. That is short or nothing where the
bytes look finished, and long where they end in part of a secret, or of a message.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec

from interlock.engine.sockets.connections import Trail
from interlock.matching.budget import MIB, may_unpack_to
from interlock.matching.matcher import Matcher
from interlock.matching.stream import MAX_DRIP, Fields, StreamScanner
from interlock.model.decision import Hold
from interlock.model.events import Outbound
from interlock.native import flatten
from interlock.native.windows import encoded_forms
from interlock.taint.store import TaintStore
from interlock.wire.codings import BodyDecoder, UndecodableError
from interlock.wire.git import PushReader, starts_a_push
from interlock.wire.http import Head

WINDOW = 64 * 1024
"""What is held of a stream that is in full flow."""
PACKED_WINDOW = 5 * MIB
"""And of a compressed one. The largest block is LZ4's, of 4 MiB."""
UNFINISHED_SECONDS = 10.0
PERHAPS_SECONDS = 1.0
"""For an end that four or five bytes make like a secret's start."""
KEYSTROKE_SECONDS = 0.25
"""For a send that is nothing but a secret's first bytes."""
PAUSE_SECONDS = 0.005
BULK_BYTES = 4096
"""A shorter send is taken to be all that the sender has to say for now."""
MAX_FIELD_BYTES = 64 * 1024
"""The values in a larger body are searched side by side, but not as a series from request to request."""

_LONGEST_START, _SURE_START, _LIKELY_START = 32, 6, 4
_SLICE = 4 * MIB
_FOUND_BY_MAGIC = (["gzip"], ["x-gzip"], ["zstd"])
_CODINGS = frozenset({"gzip", "x-gzip", "zstd", "br", "deflate"})
_UNREADABLE_CODINGS = frozenset({"snappy", "x-snappy-framed", "compress", "x-compress", "dcb", "dcz"})
_GRPC_PREFIX = 5


class Beginnings:
    """How each secret starts: as it is, and in hex, base64 and base32."""

    def __init__(self, store: TaintStore) -> None:
        self._store = store
        self._sorted: list[bytes] = []
        self._last_id = 0

    def at_the_end_of(self, data: bytes) -> int:
        """The length of the longest one."""
        self._catch_up()
        for size in range(min(len(data), _LONGEST_START), 0, -1):
            at = bisect_left(self._sorted, data[-size:])
            if at < len(self._sorted) and self._sorted[at].startswith(data[-size:]):
                return size
        return 0

    def _catch_up(self) -> None:
        if not (fresh := self._store.ids_after(self._last_id)):
            return
        self._last_id = fresh[-1]
        for secret in (self._store.get(secret_id).secret for secret_id in fresh):
            for start in () if secret.whole_text else {0, *(start for start, _ in secret.spans[:1])}:
                value = secret.value[start : start + _LONGEST_START]
                self._sorted += (value, *(form.text[:_LONGEST_START] for form in encoded_forms(value)))
        self._sorted.sort()


class Stream:
    def __init__(self, matcher: Matcher, event: Outbound, head: Head | None) -> None:
        self.head = head
        self.trail = Trail()
        self.wanted: set[int] = set()
        """The secrets that it has logged in with. They stay in view among its last bytes."""
        self.touched: set[int] = set()
        self.caps: list[str] = []
        self.bound_bytes = 0
        headers, listed = (head.headers, head.codings()) if head else ({}, [])
        self._unpacked = 0
        self._decoder: BodyDecoder | None = None
        self._push: PushReader | None = None
        self._is_grpc = headers.get("content-type", "").startswith("application/grpc")
        self._grpc_prefix, self._grpc_owed = b"", 0
        self._is_sized = "content-length" in headers and not event.inbound
        # Anything else, such as `aws-chunked`, leaves the bytes as they are.
        if unreadable := _UNREADABLE_CODINGS.intersection((*listed, headers.get("grpc-encoding", ""))):
            self.caps.append(f"a body is compressed with {min(unreadable)}, which cannot be read")
        codings = [name for name in listed if name in _CODINGS]
        is_push = headers.get("content-type") == "application/x-git-receive-pack-request"
        if is_push or starts_a_push(event.payload):
            self._push, is_push = PushReader(), True
        if codings and (is_push or codings not in _FOUND_BY_MAGIC):
            try:
                self._decoder = BodyDecoder(codings)
            except UndecodableError:
                self.caps.append("a body is compressed too many times over")
        self.wire = StreamScanner(matcher, in_gateway=True)
        self.content: StreamScanner | None = None
        """For what has to be unpacked first."""
        if self._push or self._decoder:
            chain = ("git_pack",) if self._push else ("http_body",)
            self.content = StreamScanner(matcher, chain, in_gateway=True)

    @property
    def is_a_sound_push(self) -> bool:
        """Then `unpack` has given all that it carries, and its objects need not be inflated again."""
        return self._push is not None and self._decoder is None and not self._push.is_damaged

    def unpack(self, event: Outbound) -> Iterator[bytes]:
        """The next of the content, in slices."""
        limit, gathered = may_unpack_to(event.offset + len(event.payload)) + event.offset, bytearray()
        for part in self._parts(event):
            self._unpacked += len(part)
            if self._unpacked > limit:
                self.caps.append(f"compressed data unpacks to more than {limit // MIB} MiB")
                break
            gathered += part
            if len(gathered) >= _SLICE:
                yield bytes(gathered)
                gathered.clear()
        yield bytes(gathered)

    def _parts(self, event: Outbound) -> Iterator[bytes]:
        try:
            data = self._decoder.feed(event.payload) if self._decoder else event.payload
        except UndecodableError:
            self.caps.append("a compressed body is damaged, or unpacks to too much at once")
            return
        yield from self._push.feed(data) if self._push else [data]
        if self._push and (event.follows == "nothing" or not self._push.is_in_the_pack):
            yield self._push.rest()
        if self._push and event.follows == "nothing" and self._push.is_in_the_pack:
            self._push.is_damaged = True

    def hold(self, event: Outbound, beginnings: Beginnings) -> Hold | None:
        """Of a piece that has passed."""
        is_mid_message = self._is_mid_message(event)
        if event.follows != "more":
            return None
        held = event.held_before + len(event.payload)
        scanners = [self.wire, *filter(None, [self.content])]
        if any(scanner.unsearched for scanner in scanners):
            return Hold(held, KEYSTROKE_SECONDS, ask_again=True)
        started = beginnings.at_the_end_of(self.trail.last(_LONGEST_START))
        if is_mid_message or started >= _SURE_START or any(scanner.advanced for scanner in scanners):
            seconds = UNFINISHED_SECONDS
        elif started >= _LIKELY_START:
            seconds = PERHAPS_SECONDS
        elif started >= held:
            seconds = KEYSTROKE_SECONDS
        elif len(event.payload) >= BULK_BYTES and not self._is_grpc:
            seconds = PAUSE_SECONDS
        else:
            return None
        is_packed = self.content is not None or self.wire.is_in_a_container
        return Hold(min(held, PACKED_WINDOW if is_packed else WINDOW), seconds) if held else None

    def _is_mid_message(self, event: Outbound) -> bool:
        """Then the receiver is waiting too, and no answer can be due."""
        if not self._is_grpc:
            return (
                self._is_sized or event.kind == "websocket" or bool(self._push and self._push.is_in_the_pack)
            )
        data, at = self._grpc_prefix + event.payload, self._grpc_owed
        while at + _GRPC_PREFIX <= len(data):
            at += _GRPC_PREFIX + int.from_bytes(data[at + 1 : at + _GRPC_PREFIX])
        self._grpc_prefix, self._grpc_owed = data[at:], max(0, at - len(data))
        return at != len(data)


def fields_of_head(head: Head | None) -> Fields:
    """The values that could each be the next piece of a secret."""
    if head is None:
        return []
    path, _, query = head.target.partition("?")
    steps = ((f"/{depth}", step) for depth, step in enumerate(path.split("/")))
    return _as_fields([*steps, *(_pairs(query) if "=" in query else [("?", query)]), *head.headers.items()])


def fields_of_body(body: bytes) -> Fields:
    if len(body) <= MAX_FIELD_BYTES:
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            if body.startswith((b"{", b"[")):
                return flatten(msgspec.json.decode(body))[1]
        if b"=" in body.rstrip(b"=") and body.isascii() and b"\n" not in body:
            return _as_fields(_pairs(body.decode()))
    return [("body", body)] if 0 < len(body) <= MAX_DRIP else []


def _pairs(form: str) -> list[tuple[str, str]]:
    # A `+` may as well be base64's.
    return parse_qsl(form.replace("+", "%2B"))


def _as_fields(pairs: Iterable[tuple[str, str]]) -> Fields:
    return [(name, value.encode()) for name, value in pairs if value]
