"""A chat with a model. A request is gathered whole, since the engine rewrites it. In the reply, each stand-in
for what the inside holds for real is swapped back.

A stand-in may be split over events. So the end of a text that could begin one is taken out of its event, and
goes with the next. Every event still leaves as it arrives. Thoughts are left alone, since they are signed.
"""

import json
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from interlock.engine.gateway.hiding import digest_of_thought
from interlock.gateway.judge import Edge, Filter
from interlock.model.decision import Decision
from interlock.model.secret import Swap
from interlock.model.values import Json, JsonObject, utf8
from interlock.taint.stand_ins import Swapper
from interlock.wire.chat import replies
from interlock.wire.chat.replies import Delta, Frame, Framing
from interlock.wire.codings import MAX_BODY_BYTES, BodyDecoder, encoded


class Asking:
    """The filter for a request, or for those on a WebSocket. What is no chat goes through `plain`."""

    edits = True

    def __init__(
        self, ask: Callable[[bytes], Awaitable[Decision]], codings: Sequence[str], plain: Filter
    ) -> None:
        self._ask, self._codings, self._plain = ask, codings, plain
        self._pieces: list[bytes] = []
        self._size = 0
        self._is_plain = False

    @property
    def patience(self) -> float | None:
        return self._plain.patience if self._is_plain else None

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        if not self._is_plain:
            self._pieces += filter(None, [data])
            self._size += len(data)
            is_json = not self._pieces or self._codings or self._pieces[0][:64].lstrip()[:1] in b"{"
            self._is_plain = self._size > MAX_BODY_BYTES or not is_json
            if edge is Edge.MORE and not self._is_plain:
                return None
            data, self._pieces, self._size = b"".join(self._pieces), [], 0
        if self._is_plain or not data:
            self._is_plain = edge is not Edge.MESSAGE
            return await self._plain.feed(data, edge)
        decision = await self._ask(data)
        if decision.chat is None:
            put_back = decision.put_back and decision.put_back.payload
            return put_back or data
        if (body := decision.chat.body) is None and self._codings:
            # What was judged is what goes, without the comments that gzip and zstd have room for.
            body = BodyDecoder(self._codings).feed(data)
        return data if body is None else encoded(body, self._codings)

    async def aside(self, data: bytes) -> None:
        await self._plain.aside(data)

    def close(self) -> None:
        self._plain.close()


class _Swaps:
    """For one way of spelling text: as it is, or inside a JSON string."""

    def __init__(self, replacements: dict[bytes, bytes]) -> None:
        self._swapper = Swapper(replacements)
        self._sorted = sorted(each.decode("utf-8", "replace") for each in replacements)
        self._initials = {each[0] for each in self._sorted}
        self._longest = max(map(len, self._sorted))

    def swap(self, text: str) -> str:
        swapped = self._swapper.swap(data := utf8(text))
        return text if swapped is data else swapped.decode("utf-8", "surrogatepass")

    def unfinished(self, text: str) -> int:
        """Where the end of `text` may be the start of a stand-in."""
        for at in range(max(0, len(text) - self._longest + 1), len(text)):
            if text[at] in self._initials:
                following = bisect_left(self._sorted, end := text[at:])
                if following < len(self._sorted) and self._sorted[following].startswith(end):
                    return at
        return len(text)


class Restorable:
    """What one enclosure's requests have had hidden, and the thoughts that the engine has yet to hear of."""

    def __init__(self) -> None:
        self.thoughts: list[bytes] = []
        self.swaps: tuple[_Swaps, _Swaps] | None = None
        self._real: dict[bytes, bytes] = {}

    def add(self, swaps: Iterable[Swap]) -> None:
        self._real |= {swap.stand_in: swap.real for swap in swaps}
        plain = {text: real for text, real in self._real.items() if text != real}
        in_json = {_escaped(text): _escaped(real) for text, real in plain.items()}
        self.swaps = (_Swaps(plain), _Swaps(in_json)) if plain else None


def _escaped(data: bytes) -> bytes:
    return json.dumps(data.decode("utf-8", "surrogatepass"))[1:-1].encode()


class _Held(Struct, frozen=True):
    text: str
    frame: Frame
    delta: Delta
    block: str


class Restoring:
    """The filter for one reply, or for all that come on a WebSocket. Their bytes pass `first` before it."""

    edits = True

    def __init__(
        self, restorable: Restorable, framing: Framing, codings: Sequence[str], first: Filter | None
    ) -> None:
        self._restorable, self._framing, self._first = restorable, framing, first
        self._decoder = BodyDecoder(codings)
        self._is_whole = isinstance(framing, replies.Whole)
        self._held: dict[Hashable, _Held] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._is_too_large = False
        self.added: list[bytes] = []
        """On a WebSocket, the messages that go before the one that was last given back."""

    @property
    def patience(self) -> float | None:
        return self._first.patience if self._first else None

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        framing, data, goes_on = self._framing, self._decoder.feed(data), edge in (Edge.MORE, Edge.IDLE)
        if (passed := await self._first.feed(data, edge) if self._first else data) is None:
            return None
        if self._is_too_large:
            self._is_too_large = goes_on
            return passed
        frames = framing.feed(passed)
        released = [part for frame in frames for part in self._restored(frame, is_streamed=True)]
        if goes_on and len(framing.unfinished) <= MAX_BODY_BYTES:
            return None if self._is_whole else b"".join(released)
        rest, framing.unfinished, self._is_too_large = bytes(framing.unfinished), bytearray(), goes_on
        if self._is_whole and not self._is_too_large:
            *self.added, last = self._restored(framing.read(rest), is_streamed=edge is Edge.MESSAGE)
            return last
        return b"".join([*released, *self._end(""), rest])

    async def aside(self, data: bytes) -> None:
        if self._first:
            await self._first.aside(data)

    def close(self) -> None:
        if self._first:
            self._first.close()

    def _restored(self, frame: Frame, *, is_streamed: bool) -> list[bytes]:
        if (event := frame.event) is None:
            return [*(self._end("") if frame.is_last else ()), frame.raw]
        block, is_last = replies.block_of(event), frame.is_last or replies.ends_a_text(event)
        for thought in replies.signed_thoughts(event):
            self._thoughts.setdefault(block, []).append(thought)
            if not is_streamed:
                self._end("")
        changed = None
        if swaps := self._restorable.swaps:
            with suppress(RecursionError):
                changed = self._changed(frame, event, swaps, goes_on=is_streamed and not is_last)
        written = frame.raw if changed is None else self._framing.write(frame, changed)
        return [*(self._end(block) if is_last else ()), written]

    def _changed(
        self, frame: Frame, event: JsonObject, swaps: tuple[_Swaps, _Swaps], *, goes_on: bool
    ) -> JsonObject | None:
        is_changed = False
        for delta in replies.deltas_in(event):
            spelling, own = swaps[delta.is_json], delta.holder[delta.key]
            held = self._held.pop(delta.text_id, None)
            text = spelling.swap((held.text if held else "") + own)
            if goes_on and (cut := spelling.unfinished(text)) < len(text):
                self._held[delta.text_id] = _Held(text[cut:], frame, delta, replies.block_of(event))
                text = text[:cut]
            delta.holder[delta.key] = text
            is_changed |= text != own
        whole = _swapped(event, "", swaps)
        return whole if is_changed or whole != event else None

    def _end(self, block: str) -> list[bytes]:
        """Of this block, or of all. Gives events for the text that turned out to begin no stand-in."""
        for ended in [each for each in self._thoughts if block in ("", each)]:
            self._restorable.thoughts.append(digest_of_thought("".join(self._thoughts.pop(ended))))
        ending = [self._held.pop(key) for key, held in list(self._held.items()) if block in ("", held.block)]
        return [
            self._framing.write(
                held.frame,
                replies.continuation(held.frame.event or {}, held.delta.path, held.text),
                added=True,
            )
            for held in ending
        ]


def _swapped(value: Json, key: str, swaps: tuple[_Swaps, _Swaps], *, in_a_call: bool = False) -> Json:
    """Inside a call's arguments, names are the tool's and mean nothing here."""
    if not in_a_call and replies.is_a_thought(key, value):
        return value
    if isinstance(value, str):
        return swaps[key == "arguments" and not in_a_call].swap(value)
    in_a_call |= key in ("input", "args", "arguments")
    if isinstance(value, list):
        return [_swapped(item, "", swaps, in_a_call=in_a_call) for item in value]
    if isinstance(value, dict):
        return {
            swaps[0].swap(name): _swapped(item, name, swaps, in_a_call=in_a_call)
            for name, item in value.items()
        }
    return value
