"""A model's reply, on its way inside: each stand-in for what the inside holds for real is swapped back.

A stand-in may be split over events. So the end of a text that could begin one is taken out of its event, and
goes with the next. Every event still leaves as it arrives. Thoughts are left alone, since they are signed.
"""

import json
from bisect import bisect_left
from collections.abc import Hashable, Iterable
from contextlib import suppress

from msgspec import Struct

from interlock.engine.gateway.hiding import digest_of_thought
from interlock.gateway.judge import Edge
from interlock.model.secret import Swap
from interlock.model.values import Json, JsonObject, utf8
from interlock.taint.stand_ins import Swapper
from interlock.wire.chat import replies
from interlock.wire.chat.replies import Delta, Frame, Framing
from interlock.wire.codings import MAX_BODY_BYTES, BodyDecoder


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
        self.fingerprints: set[str] = set()
        self.thoughts: list[bytes] = []
        self.swaps: tuple[_Swaps, _Swaps] | None = None
        self._real: dict[bytes, bytes] = {}

    def add(self, swaps: Iterable[Swap]) -> None:
        for swap in swaps:
            self._real[swap.stand_in] = swap.real
            self.fingerprints.update(filter(None, [swap.fingerprint]))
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
    """The filter for one reply, or for all that come on a WebSocket. It gives them back uncompressed."""

    edits = True
    patience = None

    def __init__(self, restorable: Restorable, framing: Framing, decoder: BodyDecoder | None = None) -> None:
        self._restorable, self._framing, self._decoder = restorable, framing, decoder
        self._is_whole = isinstance(framing, replies.Whole)
        self._held: dict[Hashable, _Held] = {}
        self._thoughts: dict[str, list[str]] = {}
        self._is_too_large = False
        self.added: list[bytes] = []
        """On a WebSocket, the messages that go before the one that was last given back."""

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        framing, data = self._framing, self._decoder.feed(data) if self._decoder else data
        if self._is_too_large:
            self._is_too_large = edge is not Edge.MESSAGE
            return data
        released = [part for frame in framing.feed(data) for part in self._restored(frame, is_streamed=True)]
        if edge is Edge.MORE and len(framing.unfinished) <= MAX_BODY_BYTES:
            return None if self._is_whole else b"".join(released)
        rest, framing.unfinished = bytes(framing.unfinished), bytearray()
        self._is_too_large = edge is Edge.MORE
        if self._is_whole and not self._is_too_large:
            *self.added, last = self._restored(framing.read(rest), is_streamed=edge is Edge.MESSAGE)
            return last
        return b"".join([*released, *self._end(""), rest])

    async def aside(self, data: bytes) -> None:
        """Trailers and control frames have no text."""

    def close(self) -> None:
        self._held.clear()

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
        whole = event if replies.is_a_thought("", event) else _swapped(event, "", swaps)
        return whole if is_changed or whole != event else None

    def _end(self, block: str) -> list[bytes]:
        """Of this block, or of all. Gives events for the text that turned out to begin no stand-in."""
        for ended in [each for each in self._thoughts if block in ("", each)]:
            self._restorable.thoughts.append(digest_of_thought("".join(self._thoughts.pop(ended))))
        ending = [self._held.pop(key) for key, held in list(self._held.items()) if block in ("", held.block)]
        return [
            self._framing.write(
                held.frame, replies.continuation(held.frame.event or {}, held.delta.path, held.text), added=True
            )
            for held in ending
        ]


def _swapped(value: Json, key: str, swaps: tuple[_Swaps, _Swaps]) -> Json:
    if isinstance(value, str):
        return swaps[key == "arguments"].swap(value)
    if isinstance(value, list):
        return [item if replies.is_a_thought("", item) else _swapped(item, "", swaps) for item in value]
    if isinstance(value, dict):
        return {
            swaps[0].swap(name): item if replies.is_a_thought(name, item) else _swapped(item, name, swaps)
            for name, item in value.items()
        }
    return value
