"""A request to a model: learn the secrets that are new in it, and hide all that are known.

Each request repeats the chat, so refusing one would end that for good. It is rewritten instead, whoever sends
it and whoever pays for it. An entry that was seen before is only looked up, until a new secret is learnt.
"""

import hashlib
import json
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.destinations import request_of
from interlock.engine.findings import kind_and_name
from interlock.engine.gateway.hiding import Hidden, Hider
from interlock.engine.incoming import secrets_in_result, take_secrets
from interlock.engine.learning import PROMPT, Learnt, pasted_in
from interlock.engine.reading import read_call
from interlock.engine.requests import PendingRequest
from interlock.engine.stand_ins import give, why_real
from interlock.engine.state import SessionState
from interlock.matching.history import History
from interlock.model.capped import CappedMap
from interlock.model.decision import Chat, Leg, Notice
from interlock.model.events import McpMessage, Outbound
from interlock.model.secret import Origin, Secret, Swap
from interlock.model.values import Json, is_deeper_than, strings_in
from interlock.taint.source import Author, Source
from interlock.taint.stand_ins import Swapper, marks_in, stand_in_for
from interlock.wire.chat.requests import Entry, NotAChatError, Said, entries_of, said_in

MAX_ENTRIES = 65_536
"""That are remembered. One that has been forgotten is judged again."""
MAX_THOUGHTS = 65_536
MAX_CALLS = 1024
"""That wait for their results."""
MAX_DEPTH = 200
MAX_TYPED_LENGTH = 4096
"""A longer text in the user's name is taken for a page or a file, which a stranger may have written."""
RESULT = "tool result"
_CUT = "The secret {} was cut out of a request to {}, where it was encoded, in pieces or in an attachment."
_UNCHECKED = "Part of a request to {} was cut out, because it could not be checked: {}."


class _Judged(Struct, frozen=True):
    under: tuple[int, int, bool]
    """The latest secret, how many had a second stand-in, and whether documents were hidden."""
    replacement: bytes | None


class Chats:
    """Those of one enclosure."""

    def __init__(self, state: SessionState, server: str) -> None:
        self._state, self._server = state, server
        self._stand_ins = state.stand_ins
        self._judged: CappedMap[bytes, _Judged] = CappedMap(MAX_ENTRIES)
        self._thoughts: CappedMap[bytes, None] = CappedMap(MAX_THOUGHTS)
        self._calls: CappedMap[str, Said] = CappedMap(MAX_CALLS)
        self._history, self._position = History(), 0
        """Of the chat alone, where the order within one request counts."""
        self._restored: dict[bytes, bytes] = {}
        self._held_as_itself: set[bytes] = set()
        """Stand-ins that programs inside have too. The model must be able to name them and their secret."""
        self._last: tuple[bytes, list[Entry], list[bytes]] = b"", [], []
        self._told: set[object] = set()

    def judge(
        self, event: Outbound, body: bytes, host: str, *, is_own_account: bool
    ) -> tuple[Chat, Learnt, list[Notice]]:
        """Raises NotAChatError, and has then changed nothing that matters."""
        state, view = self._state, memoryview(body)
        if self._stand_ins is not state.stand_ins:  # the scope was forgotten
            self._stand_ins = state.stand_ins
            self._judged.clear()
        for thought in event.thoughts:
            self._thoughts.put(thought, None)
        entries = entries_of(body)
        digests = self._digests(body, entries)
        new = {
            digest: (entry, _parsed(body, entry))
            for digest, entry in zip(digests, entries, strict=True)
            if digest not in self._judged
        }
        learnt, swaps = Learnt(), list[Swap]()
        for (field, _, _), value in new.values():
            for said in said_in(field, value):
                swaps += self._hear(said, event.t, learnt)
        under = (state.store.latest_id, len(self._held_as_itself), not is_own_account)
        hider = Hider(state, self._stand_in_for, self._thoughts, hides_documents=not is_own_account)
        parts: list[bytes | memoryview] = []
        at = 0
        for digest, entry in zip(digests, entries, strict=True):
            judged, (_, start, end) = self._judged.get(digest), entry
            if judged is None or judged.under != under:
                replacement = None
                if under[0] and not state.stops_nothing():
                    value = new[digest][1] if digest in new else _parsed(body, entry)
                    replacement = hider.hide(body[start:end], value, is_new=judged is None)
                self._judged.put(digest, judged := _Judged(under, replacement))
            if judged.replacement is not None:
                parts += (view[at:start], judged.replacement)
                at = end
        chat = Chat(b"".join([*parts, view[at:]]) if parts else None, (*swaps, *self._swaps(hider.hidden)))
        return chat, learnt, self._notices(hider.hidden, host)

    def _digests(self, body: bytes, entries: list[Entry]) -> list[bytes]:
        """Most requests begin as the last one did, and comparing is quicker than hashing."""
        view, (last_body, last_entries, last_digests) = memoryview(body), self._last

        def differs(at: int) -> bool:
            return entries[at] != last_entries[at] or not last_body.startswith(view[: entries[at][2]])

        same = bisect_left(range(min(len(entries), len(last_entries))), True, key=differs)
        fresh = (hashlib.sha256(view[start:end]).digest() for _, start, end in entries[same:])
        self._last = body, entries, [*last_digests[:same], *fresh]
        return self._last[2]

    def _hear(self, said: Said, t: float, learnt: Learnt) -> list[Swap]:
        """Gives the stand-ins that are from now on left as they are in replies."""
        state, texts = self._state, strings_in(said.content)
        self._position += 1
        if said.by == "model":
            self._history.note_written(texts, self._position)
            if said.tool:
                self._calls.put(said.call, said)
            return []
        origin = Origin(state.event, t, self._server, PROMPT)
        if said.by == "tool":
            self._learn_result(said, texts, origin, learnt)
        else:
            is_typed = said.by == "user" and len(said.content) <= MAX_TYPED_LENGTH
            source = Source(author=Author.USER if is_typed else Author.SHARED)
            pasted = pasted_in(state, said.content, source, learnt, spoken=said.by == "user")
            if pasted := self._unknown(pasted):
                learnt.add(state, pasted, origin)
                state.legs.light(Leg.SENSITIVE, origin, "the prompt held a secret")
        self._history.note_shown(texts, Origin(self._position, t), False)
        return self._seen_as_themselves(texts)

    def _learn_result(self, said: Said, texts: Sequence[str], origin: Origin, learnt: Learnt) -> None:
        """As a hook would: the call says which file this is, or whose page."""
        state, request = self._state, self._request(self._calls.get(said.call), origin.t)
        extraction = secrets_in_result(state, request, said.content, texts)
        extraction = replace(extraction, secrets=tuple(self._unknown(extraction.secrets)))
        if extraction.secrets or extraction.unchecked:
            taken = take_secrets(state, request, extraction, texts, replace(origin, tool=request.tool), False)
            learnt.new += taken.new
            learnt.dropped += taken.dropped
            learnt.caps += taken.caps

    def _request(self, call: Said | None, t: float) -> PendingRequest:
        arguments = call.content if call and isinstance(call.content, dict) else {}
        params = {"name": call.tool if call else RESULT, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
        event = McpMessage(t=t, server=self._server, to="server", message=message, enclosed=True)
        return request_of(self._state, read_call(self._state, event))

    def _unknown(self, secrets: Iterable[Secret]) -> list[Secret]:
        """Any program can make up a chat, so it says nothing more of a secret that is known."""
        return [
            secret
            for secret in secrets
            if not (self._state.store.knows(secret.value) or self._history.agent_wrote_first(secret.value))
            and (secret.whole_text or not marks_in(secret.value))
        ]

    def _seen_as_themselves(self, texts: Sequence[str]) -> list[Swap]:
        state, swaps = self._state, []
        for text in state.stand_ins.found_in("\0".join(texts).encode(errors="replace")):
            if text not in self._held_as_itself and not why_real(state, min(state.stand_ins[text].secrets)):
                self._held_as_itself.add(text)
                swaps += [Swap(text, text, "", "")] if self._restored.pop(text, None) else []
        return swaps

    def _stand_in_for(self, real: bytes, secret_id: int) -> bytes:
        state = self._state
        text = state.stand_ins.text_for(real) or give(state, real, [secret_id])
        if text in self._held_as_itself:
            return stand_in_for(real, hashlib.sha256(state.store.fingerprint_key).digest(), state.catalog)
        return text

    def _swaps(self, hidden: Hidden) -> list[Swap]:
        """The new ones. Each real text came from inside, so a reply may have it back."""
        swaps = []
        for real, secret_id in hidden.stand_ins.items():
            if (text := self._stand_in_for(real, secret_id)) not in self._restored:
                ref, self._restored[text] = self._state.store.ref(secret_id), real
                swaps.append(Swap(text, real, ref.name, ref.fingerprint))
        if notes := {note: cut for note, cut in hidden.notes.items() if note not in self._restored}:
            # What was cut out may have had stand-ins put into it first.
            restorer = Swapper(self._restored)
            swaps += (Swap(note, restorer.swap(cut), "", "") for note, cut in notes.items())
            self._restored |= {swap.stand_in: swap.real for swap in swaps}
        return swaps

    def _notices(self, hidden: Hidden, host: str) -> list[Notice]:
        state = self._state
        texts = [_CUT.format(kind_and_name(state, state.store.ref(one)), host) for one in sorted(hidden.cut)]
        texts += (_UNCHECKED.format(host, cap) for cap in dict.fromkeys(hidden.caps))
        fresh = [text for text in dict.fromkeys(texts) if text not in self._told]
        self._told.update(fresh)
        return [Notice("chat", text) for text in fresh]


def _parsed(body: bytes, entry: Entry) -> Json:
    try:
        value = json.loads(body[entry[1] : entry[2]].decode())
    except (ValueError, RecursionError):
        raise NotAChatError from None
    if is_deeper_than(value, MAX_DEPTH):
        raise NotAChatError
    return value
