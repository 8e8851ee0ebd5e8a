"""What comes back to an enclosure: a reply's secrets are learnt, and those that are withheld stay outside.

A small reply waits until it is whole, so that a token which it issues is sealed and swapped before any of it
goes on. Any other flows, and only the start of a withheld secret waits for the bytes after it.
"""

import base64
import re
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from interlock.engine.stand_ins import spellings_of
from interlock.gateway.judge import Edge, Fields, RefusedError, Response
from interlock.gateway.relay import header, with_length, without
from interlock.model.secret import Swap
from interlock.taint.stand_ins import Swapper, differing
from interlock.wire.codings import BodyDecoder, UndecodableError

WHOLE_REPLY_BYTES = 256 * 1024
PAUSE_SECONDS = 0.02
"""A reply of no stated length is taken for a stream once it has been silent for so long."""
CHANCE_SECONDS = 0.25
_HEAD = 4
"""Fewer bytes than this look like a secret's start by chance, and wait only that long for the rest."""
_SHORTEST_QUOTE, _LONGEST_QUOTE = 10, 128
_DIGESTS = re.compile(rb"(?i)content-md5|(?:content-|repr-)?digest|x-amz-(?:checksum-.*|crc32)|x-goog-hash")

Learn: TypeAlias = Callable[[bytes], Awaitable[Sequence[Swap]]]


class Echoes:
    """The forms in which a host may hand secrets back. Each is swapped for a text of the same length."""

    def __init__(self, swaps: Sequence[Swap], others: Mapping[bytes, bytes]) -> None:
        pairs = [*(pair for swap in swaps for pair in _forms(swap)), *others.items()]
        fitted = {real: text[: len(real)].ljust(len(real), b"0") for real, text in pairs if real != text}
        self.swap = Swapper(fitted).swap
        self._sorted = sorted(fitted)
        self._longest = max(map(len, fitted), default=0)
        heads = sorted({re.escape(real[:_HEAD]) for real in fitted})
        self._heads = re.compile(b"(?=%s)" % b"|".join(heads or [b"(?!)"]))

    def started(self, data: bytes) -> int:
        """How many of the last bytes could be the start of a longer one."""
        first = max(0, len(data) - self._longest)
        starts = [found.start() for found in self._heads.finditer(data, first)]
        for start in (*starts, *range(max(first, len(data) - _HEAD + 1), len(data))):
            at = bisect_right(self._sorted, data[start:])
            if at < len(self._sorted) and self._sorted[at].startswith(data[start:]):
                return len(data) - start
        return 0


def cut_short(swap: Swap) -> dict[bytes, bytes]:
    """An error may quote only the start or the end of a login."""
    text, real = differing(swap.stand_in, swap.real)
    lengths = range(_SHORTEST_QUOTE, min(len(real), _LONGEST_QUOTE))
    return {real[:n]: text[:n] for n in lengths} | {real[-n:]: text[-n:] for n in lengths}


def _forms(swap: Swap) -> Iterator[tuple[bytes, bytes]]:
    real, text = swap.real, swap.stand_in
    yield from ((spelling, text) for spelling in spellings_of(real))
    yield real.hex().encode(), text.hex().encode()
    for skip in range(3):
        size = (len(real) - skip) // 3 * 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(real[skip : skip + size]), encode(text[skip : skip + size])


class Masking:
    """Swaps the echoes in a stream, which keeps its length."""

    edits = False

    def __init__(self, echoes: Callable[[], Echoes]) -> None:
        self.patience: float | None = None
        self.has_swapped = False
        self._echoes = echoes
        self._tail = self._masked_tail = b""
        """The last bytes, which may start one echo and also end another."""
        self._gone = 0
        """So many bytes of the tail went on during a silence."""

    async def feed(self, data: bytes, edge: Edge) -> bytes:
        echoes = self._echoes()
        masked = echoes.swap(text := self._tail + data)
        self.has_swapped |= masked != text
        if masked.startswith(self._tail):
            masked = self._masked_tail + masked[len(self._tail) :]
        started = echoes.started(text) if edge in (Edge.MORE, Edge.IDLE) else 0
        held = 0 if edge is Edge.IDLE else started
        released = masked[self._gone : len(masked) - held]
        self._gone = max(0, self._gone + len(released) - (len(masked) - started))
        self._tail, self._masked_tail = text[len(text) - started :], masked[len(text) - started :]
        self.patience = CHANCE_SECONDS if self._gone < started < _HEAD else None
        return released

    async def aside(self, data: bytes) -> None:
        if self._echoes().swap(data) != data:
            raise RefusedError("The host sent a secret back, outside the body.")

    def close(self) -> None:
        self._tail = b""


class Arriving:
    """One HTTP response. `learn` is for a body of up to `most` bytes, and `echoes` for a host with keys."""

    def __init__(
        self,
        response: Response,
        asked: Fields,
        codings: list[str],
        learn: Learn | None,
        most: int,
        echoes: Callable[[], Echoes] | None,
    ) -> None:
        self.patience: float | None = None
        self._response, self._learn, self._most, self._echoes = response, learn, most, echoes
        self._masking = Masking(echoes) if echoes else None
        self._decoder: BodyDecoder | None = None
        with suppress(UndecodableError):
            self._decoder = BodyDecoder(codings)
        self._is_packed = bool(codings)
        # A store serves a compressed object as it is, to a client that did not ask for that.
        offered = header(asked, b"accept-encoding").decode("latin-1")
        self._unpacks = bool(codings and self._decoder) and all(name in offered for name in codings)
        self._unpacks &= response.status != 206
        length = header(response.headers, b"content-length")
        self._is_sized = length.isdigit()
        self._gathers = bool(learn) or (self._is_sized and int(length) <= WHOLE_REPLY_BYTES)
        self._raw, self._content = bytearray(), bytearray()
        self._has_started = False
        if echoes:
            swap = echoes().swap
            response.reason = swap(response.reason)
            response.headers = [(name, swap(value)) for name, value in response.headers]

    @property
    def edits(self) -> bool:
        return self._unpacks

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        content = self._decoded(data)
        if self._learn or self._gathers:
            self._content += content
            if len(self._content) > (self._most if self._learn else WHOLE_REPLY_BYTES):
                self._learn = None
        if self._gathers:
            self._raw += data
            if self._waits(edge):
                self.patience = PAUSE_SECONDS if edge is Edge.MORE and not self._is_sized else None
                return self._start(b"") if edge is Edge.IDLE else None
            data, content, self._gathers = bytes(self._raw), bytes(self._content), False
            issued = await self._learn(content) if self._learn and content else ()
            content = Swapper({swap.real: swap.stand_in for swap in issued}).swap(content)
            if edge is Edge.END and not self._has_started:
                return self._whole(data, content)
            if issued and self._is_packed and not self._unpacks:
                raise RefusedError("The host issued a secret in a stream that cannot be rewritten.")
            if self._is_packed and not (issued or self._masking or self._learn or self._has_started):
                self._decoder, self._unpacks = None, False
        elif self._learn and edge is not Edge.MORE:
            await self._learn(bytes(self._content))
        return self._start(await self._flowing(data, content, edge))

    async def aside(self, data: bytes) -> None:
        if self._masking:
            await self._masking.aside(data)

    def close(self) -> None:
        self._raw, self._content = bytearray(), bytearray()

    def _decoded(self, data: bytes) -> bytes:
        try:
            return self._decoder.feed(data) if self._decoder else b""
        except UndecodableError:
            if self._unpacks and self._has_started:
                raise RefusedError("The host's compressed reply is damaged.") from None
            self._decoder, self._unpacks = None, False
            return b""

    def _waits(self, edge: Edge) -> bool:
        is_large = max(len(self._raw), len(self._content)) > (self._most or WHOLE_REPLY_BYTES)
        if edge is Edge.END or is_large:
            return False
        # In the middle of a JSON object or of XML, the rest is on its way.
        last_line = self._content.rstrip().rpartition(b"\n")[2]
        is_between_objects = last_line.startswith((b"{", b"}")) and last_line.endswith(b"}")
        return edge is Edge.MORE or (self._content.lstrip()[:1] in b"{<" and not is_between_objects)

    def _whole(self, raw: bytes, content: bytes) -> bytes:
        response = self._response
        content = self._echoes().swap(content) if self._echoes else content
        if content == self._content:
            return raw
        kept = without(response.headers, b"content-encoding")
        response.headers = with_length([one for one in kept if not _DIGESTS.fullmatch(one[0])], len(content))
        return content

    async def _flowing(self, raw: bytes, content: bytes, edge: Edge) -> bytes:
        is_plain = self._unpacks or not self._is_packed
        self.patience = None
        if not self._masking:
            return content if is_plain else raw
        masked = await self._masking.feed(content, edge)
        self.patience = self._masking.patience
        if not is_plain and self._masking.has_swapped:
            raise RefusedError("The host sent a secret back, in a stream that cannot be rewritten.")
        return masked if is_plain else raw

    def _start(self, data: bytes) -> bytes:
        if self._unpacks and not self._has_started:
            self._response.headers = without(self._response.headers, b"content-encoding")
        self._has_started = True
        return data
