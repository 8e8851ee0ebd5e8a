"""One socket's outgoing bytes, searched across the borders of its writes in bounded memory."""

from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from typing import TypeAlias

from msgspec.structs import replace

from interlock.matching.budget import FREE_UNPACKED_BYTES, MAX_CONTAINER_DEPTH, MIB, Budget
from interlock.matching.containers import MAGIC_KINDS, deflated_member
from interlock.matching.inflate import DAMAGE, DECOMPRESSORS, Decompressor
from interlock.matching.layers import find_signs, open_attachment
from interlock.matching.matcher import Matcher
from interlock.matching.result import Hit, Scan, Traffic
from interlock.matching.unwrap import TOO_MUCH_WORK
from interlock.wire.http import Bodies

TAIL = 1024
"""What is searched again with the next write: enough for 16 bytes under five layers of hex."""
MAX_OPEN, MAX_HELD_OPEN = MIB, 32 * MIB
"""An encoded container is kept whole until it ends or reaches this size: at the sensor or the gateway."""
MAX_PEELED_OF_AN_UPLOAD = 2 * MIB
ALWAYS_PEELED = 64 * 1024
"""At the gateway, so much of a stream is decoded in every way, as is any piece this small."""
MAX_OPEN_ARCHIVE = 128 * 1024
"""Past this size an archive is no longer held, and its members are followed as they come."""
EAGER_OPEN = 16 * 1024
"""Up to here an open container is read again on every write; beyond, when it has grown by a quarter."""
MAX_SPREAD = 8
"""An open container grows by at least one byte for this many on the wire."""
MAX_STALL = 256
MAX_DRIP = 512
_HEAD = 8
_HTTP_ENCODINGS = {"br": "brotli", "deflate": "deflate"}

Fields: TypeAlias = list[tuple[str, bytes]]


def too_long_open(limit: int = MAX_OPEN) -> str:
    return f"an encoded container on a socket is larger than {limit // MIB} MiB"


def _never(_secret_id: int) -> bool:
    return False


class _Scans:
    """The matcher, and the scans of the write in hand, which count once its fate is known."""

    def __init__(self, matcher: Matcher, *, in_gateway: bool) -> None:
        self._matcher = matcher
        self._peelable = MAX_PEELED_OF_AN_UPLOAD
        self.in_gateway = in_gateway
        self.max_open = MAX_HELD_OPEN if in_gateway else MAX_OPEN
        self.must_search = False
        self.pending: list[Scan] = []

    def scan_bytes(self, data: bytes, fields: Fields, seen: int = 0) -> tuple[Scan, int]:
        if not self.in_gateway or len(data) <= ALWAYS_PEELED:
            return self._matcher.scan_bytes(data, fields, seen)
        self._peelable = max(0, self._peelable - len(data))
        scan, open_size = self._matcher.scan_bytes(data, fields, seen, peelable=self._peelable)
        if self._peelable and TOO_MUCH_WORK in scan.unchecked:
            # Source code can do that, and would have been skimmed if it had come later.
            skimmed, open_size = self._matcher.scan_bytes(data, fields, seen, peelable=0)
            scan = replace(scan if scan.touched else skimmed, unchecked=skimmed.unchecked)
        return scan, open_size


class StreamScanner:
    """The gateway takes HTTP's framing off, and keeps back what is `unsearched`."""

    def __init__(self, matcher: Matcher, chain: tuple[str, ...] = (), *, in_gateway: bool = False) -> None:
        self._matcher = matcher
        self._scans = _Scans(matcher, in_gateway=in_gateway)
        self.pending = self._scans.pending
        self._wire = _ByteStream(self._scans, chain)
        self._bodies = None if in_gateway else Bodies()
        self._body: _ByteStream | None = None
        self._pieces: set[tuple[int, int, int]] = set()
        self.advanced = False
        """The last write that left brought a piece of a secret that was neither excused nor seen before."""

    @property
    def is_in_a_container(self) -> bool:
        """Whether the last bytes may mean something only with those that follow."""
        return self._wire.is_in_a_container

    @property
    def unsearched(self) -> bool:
        """Whether an encoded container has grown since it was last opened."""
        return self._wire.unsearched

    def scan(self, chunk: bytes, excused: Callable[[int], bool] = _never) -> Scan:
        """The bytes are taken to have left. Pieces not `excused` add to the same totals as calls do."""
        scan = self.look(chunk)
        self.commit(set(filter(excused, scan.touched)))
        return scan

    def look(
        self, chunk: bytes, fields: Fields | None = None, *, last: bool = False, whole: bool = False
    ) -> Scan:
        """Follow it with `commit` or `refuse`. `fields` are the values that may be one of a series.

        With `whole`, or for the `last` bytes, nothing is left unsearched.
        """
        self._scans.must_search = whole or last
        if fields is None:
            fields = [("socket", chunk)] if len(chunk) <= MAX_DRIP else []
        scans = self._wire.feed(chunk, fields, last=last)
        for encoding, part in self._bodies.feed(chunk) if self._bodies else ():
            if encoding is not None or self._body is None:
                self._body = _ByteStream(self._scans, ("http_body",), _HTTP_ENCODINGS.get(encoding or "", ""))
            scans += self._body.feed(part, [])
        return joined([*scans, added_up(self._matcher, [self])])

    def commit(self, excused: Collection[int]) -> None:
        pieces = set()
        for scan in self.pending:
            # A hit may yet be judged a wanted flow, so it must not count against later calls either.
            skipped = {*excused, *(hit.secret_id for hit in scan.hits)}
            self._matcher.commit(scan, skipped)
            for secret_id, found in scan.carried.pieces.items() if scan.carried else ():
                pieces |= {(secret_id, one.start, one.end) for one in found if secret_id not in skipped}
        self.pending.clear()
        self.advanced, self._pieces = not pieces <= self._pieces, pieces

    def refuse(self) -> None:
        for scan in self.pending:
            self._matcher.refuse(scan)
        self.pending.clear()


def added_up(matcher: Matcher, scanners: Sequence[StreamScanner]) -> Scan:
    """What the pieces in their last writes prove together, where each was found by another scan."""
    scans = [scan for one in scanners for scan in one.pending if scan.touched]
    if len(scans) < 2:
        return Scan()
    proved = {hit.secret_id for scan in scans for hit in scan.hits}
    carried = [scan.carried for scan in scans if scan.carried]
    pieces = [piece for each in carried for one in each.pieces.keys() - proved for piece in each.pieces[one]]
    traffic = sum((each.traffic for each in carried), Traffic())
    return matcher.judge_again(list(dict.fromkeys(pieces)), traffic)


def joined(scans: Sequence[Scan]) -> Scan:
    """With the first hit on each secret."""
    hits: dict[int, Hit] = {}
    for scan in scans:
        for hit in scan.hits:
            hits.setdefault(hit.secret_id, hit)
    caps = dict.fromkeys(cap for scan in scans for cap in scan.unchecked)
    return Scan(tuple(hits.values()), tuple(caps), frozenset().union(*[scan.touched for scan in scans]))


class _ByteStream:
    """Bytes as they are, and whatever compressed stream is passing in them."""

    def __init__(self, scans: _Scans, chain: tuple[str, ...], expected: str = "") -> None:
        self._scans, self._chain, self._expected = scans, chain, expected
        self._plain = _Overlap(scans, chain)
        self._inner: tuple[Decompressor, _ByteStream] | None = None

    @property
    def is_in_a_container(self) -> bool:
        return bool(self._inner or self._plain.open_size)

    @property
    def unsearched(self) -> bool:
        return bool(self._plain.unsearched or (self._inner and self._inner[1].unsearched))

    def feed(self, chunk: bytes, fields: Fields, *, last: bool = False) -> list[Scan]:
        scans = self._decompress(chunk) if self._inner else []
        scan, cut_short = self._plain.feed(chunk, fields, may_hold=not self._inner)
        if not (self._inner or last) and (cut_short or self._expected):
            scans += self._take_over(self._plain.held)
        return [scan, *scans]

    def _take_over(self, held: bytes) -> list[Scan]:
        """A compressed stream that is still open is followed as it comes, however long it is."""
        starts = [(*MAGIC_KINDS[kind], at) for kind, at, _ in find_signs(held) if kind in MAGIC_KINDS]
        if self._expected:
            if len(held) < _HEAD:
                return []
            starts = [("zlib", False, 0)] * (self._expected == "deflate") + [(self._expected, False, 0)]
            self._expected = ""
        elif any(name in ("zip", "tar") for name, _, _ in starts):
            return self._follow_member(held, starts) if len(held) >= MAX_OPEN_ARCHIVE else []
        else:
            # Those that start before the open one have ended.
            starts = [start for start in starts if start[2] >= len(held) - self._plain.open_size]
        return self._follow(held, starts[:_HEAD])

    def _follow_member(self, held: bytes, starts: list[tuple[str, bool, int]]) -> list[Scan]:
        """Only an archive's last member is still open. One that is not compressed is searched as it is."""
        archive, _, last = max((start for start in starts if start[0] in ("zip", "tar")), key=itemgetter(2))
        body = deflated_member(held, last) if archive == "zip" else None
        inside = [start for start in starts if start[2] > last][:_HEAD]
        scans = self._follow(held, inside if body is None else [("deflate", False, body)])
        # A member that has only just begun is kept, header and all.
        self._plain.release(TAIL if self._inner else max(TAIL, min(len(held) - last, MAX_OPEN_ARCHIVE // 2)))
        return scans

    def _follow(self, held: bytes, starts: list[tuple[str, bool, int]]) -> list[Scan]:
        for name, backwards, at in starts:
            if name in DECOMPRESSORS and not backwards and len(self._chain) < MAX_CONTAINER_DEPTH:
                self._inner = DECOMPRESSORS[name](), _ByteStream(self._scans, (*self._chain, name))
                scans = self._decompress(held[at:])
                if self._inner or any(scan.hits for scan in scans):
                    self._plain.release()
                    return scans
        return []

    def _decompress(self, chunk: bytes) -> list[Scan]:
        assert self._inner
        (stream, flow), self._inner = self._inner, None
        try:
            content = stream.decompress(chunk, FREE_UNPACKED_BYTES + 1)
        except DAMAGE:
            return []
        budget = Budget()
        budget.spend(len(content))
        if not stream.eof and not budget.exceeded:
            self._inner = stream, flow
        return [
            *(flow.feed(content, []) if content or flow.unsearched else ()),
            Scan(unchecked=tuple(budget.exceeded)),
        ]


class _Overlap:
    """Searches each write together with the bytes before it."""

    def __init__(self, scans: _Scans, chain: tuple[str, ...]) -> None:
        self._scans, self._chain = scans, chain
        self.held = b""
        self.unsearched = 0
        """How many of the last bytes of an open container have been searched only by themselves."""
        self._searched = 0
        """How much of an open container has been searched whole."""
        self._last_size = self.open_size = self._grew_at = 0

    def release(self, kept: int = TAIL) -> None:
        self.held = self.held[-kept:]
        self._searched = self.open_size = self._grew_at = 0

    def feed(self, chunk: bytes, fields: Fields, *, may_hold: bool) -> tuple[Scan, bool]:
        old, self.held = self.held, self.held + chunk
        limit = self._scans.max_open
        waiting = self._may_wait(len(chunk))
        skipped, self.unsearched = (0, self.unsearched + len(chunk)) if waiting else (self.unsearched, 0)
        old, self._last_size = old[-TAIL:] if waiting else old, len(chunk)
        scan, open_size = self._scans.scan_bytes(old + chunk, fields, len(old))
        keeps_pace = MAX_SPREAD * (open_size - self.open_size) >= len(self.held) - self._grew_at
        if open_size and not waiting and (keeps_pace or not self.open_size):
            self.open_size, self._grew_at = open_size, len(self.held)
        # One that has stopped growing ended long ago, or was chance.
        cut_short = bool(open_size) and len(self.held) - self._grew_at < MAX_STALL
        hits = self._new_hits(scan.hits, old[: len(old) - skipped], chunk)
        caps = scan.unchecked
        self._scans.pending.append(scan)
        if not waiting:
            self._searched = len(self.held)
            if cut_short and may_hold and len(self.held) >= limit + len(chunk):
                caps += (too_long_open(limit),)
            if caps or not (cut_short and may_hold):
                # An attachment that has ended can hide a smaller one that is still open.
                self.release(TAIL + (open_attachment(self.held) if open_size and not caps else 0))
        return Scan(hits, caps, scan.touched), cut_short and not waiting

    def _may_wait(self, size: int) -> bool:
        scans = self._scans
        if scans.must_search or self._searched <= EAGER_OPEN or len(self.held) >= scans.max_open:
            return False
        if scans.in_gateway:
            return len(self.held) < 2 * self._searched
        # A short write is often the last.
        return len(self.held) < self._searched * 5 // 4 and size >= self._last_size

    def _new_hits(self, hits: tuple[Hit, ...], old: bytes, chunk: bytes) -> tuple[Hit, ...]:
        """Those that the bytes searched again would not give by themselves."""
        if hits and old:
            before = {hit.secret_id: hit.matched for hit in self._scans.scan_bytes(old, [])[0].hits}
            if before:
                again = {hit.secret_id for hit in self._scans.scan_bytes(chunk, [])[0].hits}
                hits = tuple(
                    h for h in hits if h.secret_id in again or h.matched > before.get(h.secret_id, 0)
                )
        if not self._chain:
            return hits
        return tuple(
            replace(hit, chain=self._chain + tuple(n for n in hit.chain if n != "literal")) for hit in hits
        )
