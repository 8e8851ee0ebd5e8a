"""Take the secrets out of one entry of a chat.

A secret that is spelt out becomes its stand-in. In any other form it is cut out, and a note takes its place.
Both follow from the hidden text alone, so each turn repeats the last one's bytes, and both can be undone.
"""

import hashlib
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Container, Iterator

from msgspec import Struct

from interlock.engine.stand_ins import spellings_of
from interlock.engine.state import SessionState
from interlock.matching.result import Scan
from interlock.matching.stream import Fields
from interlock.matching.unwrap import TOO_MUCH_WORK
from interlock.model.values import Json, strings_in, utf8
from interlock.native import flatten
from interlock.taint.stand_ins import Swapper
from interlock.wire.chat.requests import STRING, text_in_place_of, to_json

MAX_PROBED_BYTES = 32 * 1024 * 1024
"""What finding the places to cut in one entry may search. Past it, the rest of a text is cut out."""
_COST_OF_A_PROBE = 1024
_NOTE = "[secret cut out by Interlock: {}]"
_LEFT_OUT = "[Interlock left this out, because it holds a secret or cannot be checked.]"
_STRUCTURE = frozenset({"type", "role", "id", "name", "call_id", "tool_use_id", "tool_call_id", "toolUseId"})
_RUN = re.compile(r"[\w+/%-]+=*")
_WORD = re.compile(r"[A-Z]?[a-z]+")
_MIN_WRAPPED_LINE = 16
_LONGEST_CELL = 2
"""Of a dump, where `ab` is no word."""


def digest_of_thought(text: str) -> bytes:
    return hashlib.sha256(utf8(text)).digest()


class Hidden(Struct):
    stand_ins: dict[bytes, int] = {}
    """The spellings that were swapped, each with its secret."""
    notes: dict[bytes, bytes] = {}
    """What each took the place of."""
    cut: set[int] = set()
    """The secrets that were there in another form."""
    caps: list[str] = []


class Hider:
    """`signed` has the digests of thoughts that the provider wrote, and so has seen already."""

    def __init__(
        self,
        state: SessionState,
        stand_in_for: Callable[[bytes, int], bytes],
        signed: Container[bytes],
        *,
        hides_documents: bool,
    ) -> None:
        self._state, self._stand_in_for, self._signed = state, stand_in_for, signed
        self._hides_documents = hides_documents
        self._room = 0
        self.hidden = Hidden()

    def hide(self, raw: bytes, entry: Json, *, is_new: bool) -> bytes | None:
        """None if it may go as it is. The pieces in a new one add up with those that have left."""
        self._room = MAX_PROBED_BYTES
        value, scan = entry, self._scan(entry, drips=is_new)
        if self._is_unfit(scan):
            value = self._rewritten(value, self._speller(scan), scan)
            scan = self._scan(value, drips=is_new)
        if self._is_unfit(scan):
            secrets = self._proven(scan)
            self.hidden.cut |= secrets
            self.hidden.caps += scan.unchecked
            value = self._rewritten(value, lambda text: self._cut(text, secrets), scan)
            scan = self._scan(value, drips=is_new)
        if self._is_unfit(scan):
            # The pieces are spread over its values, or over several requests.
            self._state.matcher.refuse(scan)
            value = _emptied(value)
            value = _LEFT_OUT if self._is_unfit(self._scan(value, drips=False)) else value
        elif is_new:
            self._state.matcher.commit(scan, {one for one in scan.touched if not self._is_hidden(one)})
        if value == entry and not self._holds_more(raw, entry):
            return None
        return to_json(value)

    def _holds_more(self, raw: bytes, entry: Json) -> bool:
        """Parsing drops a repeated name's first value, and a long fraction's last digits."""
        if raw == to_json(entry) or raw == json.dumps(entry).encode():
            return False
        return self._is_unfit(self._scan_bytes(raw, []))

    def _scan(self, value: Json, *, drips: bool) -> Scan:
        data, fields = flatten(self._without_signed(value) if self._signed else value)
        return self._scan_bytes(data, fields if drips else [])

    def _scan_bytes(self, data: bytes, fields: Fields) -> Scan:
        scan = self._state.matcher.scan_bytes(data, fields)[0]
        # Source code can take that much, and is then skimmed as a large upload is.
        if TOO_MUCH_WORK in scan.unchecked:
            skimmed = self._state.matcher.scan_bytes(data, fields, peelable=0)[0]
            return Scan(
                scan.hits + skimmed.hits, skimmed.unchecked, scan.touched | skimmed.touched, skimmed.carried
            )
        return scan

    def _without_signed(self, value: Json) -> Json:
        if isinstance(value, list):
            return list(map(self._without_signed, value))
        if not isinstance(value, dict):
            return value
        if _is_signed(value, self._signed):
            value = value | {"thinking" if "thinking" in value else "text": ""}
        return {key: self._without_signed(item) for key, item in value.items()}

    def _is_hidden(self, secret_id: int) -> bool:
        store = self._state.store
        return secret_id in store.ids() and (
            self._hides_documents or not store.get(secret_id).secret.whole_text
        )

    def _proven(self, scan: Scan) -> set[int]:
        return {hit.secret_id for hit in scan.hits if self._is_hidden(hit.secret_id)}

    def _is_unchecked(self, scan: Scan) -> bool:
        return bool(scan.unchecked) and self._state.policy.on_unchecked == "block"

    def _is_unfit(self, scan: Scan) -> bool:
        return self._is_unchecked(scan) or bool(self._proven(scan))

    def _rewritten(self, value: Json, rewrite: Callable[[str], str], scan: Scan) -> Json:
        if isinstance(value, str):
            return rewrite(value)
        if isinstance(value, list):
            return [self._rewritten(item, rewrite, scan) for item in value]
        if not isinstance(value, dict):
            return value
        if substitute := text_in_place_of(value, _LEFT_OUT):
            own = self._scan(value, drips=False)
            carried = self._proven(scan) & own.touched
            if not (carried or self._is_unchecked(own)):
                return value
            self.hidden.cut |= carried
            self.hidden.caps += own.unchecked
            return substitute
        return {
            rewrite(key): _inside_json(item, rewrite)
            if key == "arguments" and isinstance(item, str)
            else self._rewritten(item, rewrite, scan)
            for key, item in value.items()
        }

    def _speller(self, scan: Scan) -> Callable[[str], str]:
        store = self._state.store
        secrets = {one: store.get(one).secret for one in sorted(self._proven(scan), reverse=True)}
        owners = {
            spelling: one
            for one, secret in secrets.items()
            # A tool may number the lines of a private key, so those are cut out one by one.
            if not (secret.whole_text or b"\n" in secret.value)
            for spelling in spellings_of(secret.value)
        }
        finder = Swapper(dict.fromkeys(owners, b""))

        def spell(text: str) -> str:
            data = utf8(text)
            found = {real: owners[real] for real in finder.found_in(data)}
            self.hidden.stand_ins |= found
            swaps = {real: self._stand_in_for(real, one) for real, one in found.items()}
            return Swapper(swaps).swap(data).decode("utf-8", "surrogatepass") if swaps else text

        return spell if owners else str

    def _cut(self, text: str, secrets: Collection[int]) -> str:
        def carries(part: str) -> bool:
            self._room -= len(part) + _COST_OF_A_PROBE
            scan = self._scan_bytes(utf8(part), [])
            return self._is_unchecked(scan) or not scan.touched.isdisjoint(secrets)

        if not carries(text):
            return text
        kept, end = list[str](), 0
        for start, stop in list(self._carriers(text, carries)) or [(0, len(text))]:
            kept += (text[end:start], self._note(text[start:stop]))
            end = stop
        return "".join(kept) + text[end:]

    def _carriers(self, text: str, carries: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
        """The shortest stretches of runs, from left to right. A dump or wrapped base64 takes several."""
        runs, low = [run.span() for run in _RUN.finditer(text)], 0

        def span(first: int, last: int) -> tuple[int, int]:
            return runs[first][0], runs[last][1]

        while low < len(runs):
            if self._room <= 0:
                yield runs[low][0], len(text)
                return
            shortest = _shortest(low, len(runs), lambda *ends: carries(text[slice(*span(*ends))]))
            if shortest is None:
                return
            first, last = shortest
            is_spread = first < last
            while first > low and _continues(text, runs[first], runs[first - 1], is_spread=is_spread):
                first -= 1
            while last + 1 < len(runs) and _continues(text, runs[last], runs[last + 1], is_spread=is_spread):
                last += 1
            yield span(first, last)
            low = last + 1

    def _note(self, text: str) -> str:
        key = self._state.store.fingerprint_key[: hashlib.blake2b.MAX_KEY_SIZE]
        note = _NOTE.format(hashlib.blake2b(utf8(text), key=key, digest_size=6, person=b"cut").hexdigest())
        self.hidden.notes[note.encode()] = utf8(text)
        return note


def _shortest(low: int, end: int, carries: Callable[[int, int], bool]) -> tuple[int, int] | None:
    """The first and last of the earliest stretch. The cost grows with how far off that is."""
    reach = 1
    while not carries(low, high := min(low + reach, end) - 1):
        if high == end - 1:
            return None
        reach *= 4
    last = bisect_left(range(end), True, low + reach // 4, high, key=lambda last: carries(low, last))
    if carries(last, last):
        return last, last
    after = bisect_left(range(end), True, low + 1, last, key=lambda first: not carries(first, last))
    return after - 1, last


def _continues(text: str, run: tuple[int, int], neighbour: tuple[int, int], *, is_spread: bool) -> bool:
    """Whether it may be more of the same encoding, though too little of it to be recognised."""
    word = text[slice(*neighbour)]
    if is_spread:
        return not _WORD.fullmatch(word) or len(word) <= min(run[1] - run[0], _LONGEST_CELL)
    gap = text[min(run[1], neighbour[1]) : max(run[0], neighbour[0])]
    is_wrapped = len(word) >= _MIN_WRAPPED_LINE or (neighbour > run and word.endswith("="))
    return gap in ("\n", "\r\n") and is_wrapped and "-" not in word[:1] + word[-1:]


def _inside_json(text: str, rewrite: Callable[[str], str]) -> str:
    """OpenAI's calls are JSON in a string. A secret gets the same stand-in there as in any other text."""

    def token(found: re.Match[str]) -> str:
        changed = rewrite(string := json.loads(found[0]))
        return found[0] if changed == string else to_json(changed).decode()

    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return rewrite(text)
    return STRING.sub(token, text)


def _is_signed(block: dict[str, Json], signed: Container[bytes]) -> bool:
    text = block.get("thinking", block.get("text"))
    return "signature" in block and isinstance(text, str) and digest_of_thought(text) in signed


def _emptied(value: Json) -> Json:
    """With just what keeps the chat valid."""
    if isinstance(value, list):
        return list(map(_emptied, value)) if strings_in(value) else []
    if isinstance(value, dict):
        return text_in_place_of(value, _LEFT_OUT) or {
            key: item if key in _STRUCTURE else "{}" if key == "arguments" else _emptied(item)
            for key, item in value.items()
        }
    return _LEFT_OUT if isinstance(value, str) else 0 if type(value) in (int, float) else value
