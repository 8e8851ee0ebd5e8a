"""Keep secrets out of the agent's context, and put them back where they are wanted."""

import json
import re
from collections.abc import Callable, Collection
from functools import cache

from msgspec.structs import replace

from interlock.calls.reach import is_local
from interlock.engine.parts import MessageCall
from interlock.engine.reading import read_call
from interlock.engine.state import SessionState, StandIn
from interlock.matching.literals import literals
from interlock.model.decision import Finding, Verdict
from interlock.model.shared import Placeholder, digest_of
from interlock.model.values import JsonObject, strings_in, utf8
from interlock.rules.call import ToolCall, with_arguments
from interlock.rules.findings import draft, waiver
from interlock.rules.placeholders import PLACEHOLDER, PREFIX, placeholder_for, rewrite_texts

RULE = "placeholder-write"
MAX_PROVEN_AGAIN = 100
_WORD = re.compile(r"[A-Za-z0-9+/_%-]{8,}=*")


def redacted(state: SessionState, message: JsonObject) -> JsonObject | None:
    """None if there is nothing to hide. A wholly tainted text is left, as the agent was asked to read it."""
    body = {key: value for key, value in message.items() if key not in ("jsonrpc", "id", "method")}
    present = _credentials(state, set(state.sighted))
    # Proving each secret of a flood anew is slow, and they are about to be hidden anyway.
    flooded = len(present) > MAX_PROVEN_AGAIN
    scan = state.matcher.scan(rewrite_texts(body, _hider(state, present)) if flooded else body)
    present |= _credentials(state, {hit.secret_id for hit in scan.hits})
    if not present:
        return None
    hide_spellings = _hider(state, present)

    @cache
    def hide_word(word: str) -> str:
        if PREFIX in word or state.matcher.scrub(word) == word:
            return word
        secret_ids = state.matcher.scan(word).touched & present
        return _stand_in(state, word, secret_ids) if secret_ids else word

    def hide(text: str) -> str:
        text = hide_spellings(text)
        # What is left is encoded, or cut up by line numbers. Past a cap, each word could cost as much again.
        if len(text) < 8 or not scan.hits or scan.unchecked:
            return text
        if not _credentials(state, {hit.secret_id for hit in state.matcher.scan(text).hits}):
            return text
        return _WORD.sub(lambda word: hide_word(word[0]), text)

    hidden = rewrite_texts(body, hide)
    return None if hidden == body else message | hidden


def _hider(state: SessionState, secret_ids: Collection[int]) -> Callable[[str], str]:
    """Swaps the plain spellings of these secrets for placeholders, in one pass over a text."""
    owners = {
        spelling: secret_id
        for secret_id in sorted(secret_ids, reverse=True)
        for spelling in _spellings(state.store.get(secret_id).secret.value)
    }
    spellings = sorted(owners)
    finder = literals(list(map(utf8, spellings)), longest=True)

    def hide(text: str) -> str:
        data, position = utf8(text), 0
        parts: list[bytes] = []
        for index, start, end in finder.find_matches_as_indexes(data):
            placeholder = _stand_in(state, spellings[index], [owners[spellings[index]]])
            parts += (data[position:start], placeholder.encode())
            position = end
        return b"".join([*parts, data[position:]]).decode("utf-8", "surrogatepass") if parts else text

    return hide


def _stand_in(state: SessionState, text: str, secret_ids: Collection[int]) -> str:
    placeholder = placeholder_for(text, state.store.fingerprint_key)
    state.stand_ins.put(placeholder, StandIn(text, frozenset(secret_ids)))
    digests = sorted(digest_of(state.store.get(each).secret.value) for each in secret_ids)
    state.news.append(Placeholder(placeholder, text, tuple(digests)))
    return placeholder


def _credentials(state: SessionState, secret_ids: set[int]) -> set[int]:
    held = state.store.ids()
    return {each for each in secret_ids if each in held and not state.store.get(each).secret.whole_text}


def _spellings(value: bytes) -> set[str]:
    text = value.decode("utf-8", "replace")
    # Lines are hidden one by one, or a tool's line numbers would be saved with the secret.
    return set() if "\n" in text else {text, json.dumps(text)[1:-1]}


def restored(state: SessionState, call: ToolCall) -> tuple[ToolCall, list[Finding]]:
    """The call with the placeholders swapped back that are going home or along an allowed flow."""
    named = {
        name for text in strings_in(call.arguments) if PREFIX in text for name in PLACEHOLDER.findall(text)
    }
    if not named:
        return call, []
    known = {
        name: stand_in
        for name in named
        if (stand_in := state.stand_ins.get(name))
        and all(each in state.store.ids() for each in stand_in.secrets)
    }

    def swapped(names: Collection[str]) -> ToolCall:
        def swap(text: str) -> str:
            return PLACEHOLDER.sub(lambda name: known[name[0]].text if name[0] in names else name[0], text)

        message = with_arguments(call.event.message, rewrite_texts(call.arguments, swap))
        return read_call(state, replace(call.event, message=message)) if names else call

    whole = swapped(known)
    wanted = MessageCall(state, whole)
    welcome = {
        name
        for name in known
        if is_local(whole.tags, whole.reach) or all(map(wanted.restores, known[name].secrets))
    }
    written = {call.real(use.path) for use in call.reach.paths if use.writes}
    homes = {
        origin.path
        for name in known.keys() - welcome
        for secret_id in known[name].secrets
        for origin in state.store.get(secret_id).origins
    }
    destroys_a_secret = written and (written & homes or named - known.keys())
    drafts = [_refusal(call)] if destroys_a_secret else []
    return whole if welcome == known.keys() else swapped(welcome), drafts


def _refusal(call: ToolCall) -> Finding:
    return draft(
        Verdict.VIOLATION,
        RULE,
        "This would save a placeholder where the real secret belongs. Read the file again, and save it "
        "through the server that you read it with.",
        stops=True,
        policy_key="rules.redact",
        fix=waiver(RULE, call.event.server, call.tool),
    )
