"""Stand-ins in MCP messages and hooks' calls: into results, and back out of calls that want the secret.

Under `rules.redact` every credential in a result is hidden. A client inside an enclosure is spared those that
the gateway can put back. A client outside one must not get a stand-in that it would save over a real key.
"""

import base64
import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache

from msgspec.structs import replace

from interlock.calls.reach import is_local
from interlock.engine.destinations import runs_here
from interlock.engine.learning import is_on_the_machine
from interlock.engine.parts import MessageCall
from interlock.engine.reading import read_call
from interlock.engine.requests import PendingRequest
from interlock.engine.stand_ins import (
    give,
    keep,
    secrets_in,
    stand_ins_in,
    why_real,
    withheld_from,
    withholds,
)
from interlock.engine.state import SessionState, StandIn
from interlock.model.decision import Finding, Verdict
from interlock.model.events import McpMessage
from interlock.model.values import Json, JsonObject, strings_in, utf8
from interlock.rules.call import ToolCall, with_arguments
from interlock.rules.findings import draft, waiver
from interlock.rules.injection import blob_text, is_blob, is_media
from interlock.taint.stand_ins import Swapper, marks_in

RULE = "placeholder-write"
MAX_PROVEN_AGAIN = 100
_WORD = re.compile(r"[A-Za-z0-9+/_%-]{8,}=*")
_SOUGHT = re.compile(r"(?i)old|search|find")
"""How the name of an argument starts that says what an edit is to replace."""
_PICTURE_URI = re.compile(r"(data:(?:image|audio|video)/[\w.+-]{1,40};base64,[A-Za-z0-9+/=]*)")


def for_the_client(
    state: SessionState, event: McpMessage, request: PendingRequest, message: JsonObject
) -> JsonObject | None:
    """None if nothing changes. A wholly tainted text is left, as the agent was asked to read it."""
    body = {key: value for key, value in message.items() if key not in ("jsonrpc", "id", "method")}
    if state.policy.rules.redact:
        changed = _redacted(state, event, body)
    elif event.enclosed:
        changed = body if request.read_paths or request.runs_commands else _withheld(state, event, body)
    else:
        changed = _without_stand_ins(state, body)
    return None if changed == body else message | changed


def changes_results(state: SessionState, event: McpMessage) -> bool:
    if state.stops_nothing(held=event.held):
        return False
    if state.policy.rules.redact or not event.enclosed:
        return state.policy.rules.redact or (bool(state.stand_ins) and event.server in state.enclosed)
    # A hook is only told what the client has already.
    start = state.servers.get(event.server)
    return withholds(state) and start is not None and not start.profile


def _withheld(state: SessionState, event: McpMessage, body: JsonObject) -> Json:
    """Not for a file's text: if the inside can read the real key there, it must be able to save it again."""
    text = utf8("\n".join(strings_in(body)))
    swaps = withheld_from(state, text, _credentials(state, set(state.sighted)) | secrets_in(state, text))
    if runs_here(state, event.server):
        state.stand_ins.shown_inside.update(swap.stand_in for swap in swaps)
    return rewrite_texts(body, _swapping({swap.real: swap.stand_in for swap in swaps})) if swaps else body


def _without_stand_ins(state: SessionState, body: JsonObject) -> Json:
    swaps = {
        text: one.real
        for text, one in stand_ins_in(state, utf8("\n".join(_texts_of(body))))
        if not _stays_hidden(state, text)
    }
    return rewrite_texts(body, _swapping(swaps)) if swaps else body


def _stays_hidden(state: SessionState, text: bytes) -> bool:
    """What is only in a server's environment has no file that it could be saved over."""
    origins = state.store.get(state.stand_ins[text].id).origins
    return (
        text in state.stand_ins.withheld
        and not any(origin.path for origin in origins)
        and not origins[0].issuer
    )


def _texts_of(value: Json) -> list[str]:
    """Those that `rewrite_texts` would change, blobs included."""
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    rewrite_texts(value, note)
    return texts


def _redacted(state: SessionState, event: McpMessage, body: JsonObject) -> Json:
    present = _credentials(state, set(state.sighted))
    # Proving each secret of a flood anew is slow, and they are about to be hidden anyway.
    flooded = len(present) > MAX_PROVEN_AGAIN
    scan = state.matcher.scan(rewrite_texts(body, _hider(state, event, present)) if flooded else body)
    present |= _credentials(state, {hit.secret_id for hit in scan.hits})
    if not present:
        return body
    hide_spellings = _hider(state, event, present)

    @cache
    def hide_word(word: str) -> str:
        if marks_in(utf8(word)) or state.matcher.scrub(word) == word:
            return word
        secret_ids = state.matcher.scan(word).touched & present
        return _stand_in(state, event, utf8(word), secret_ids).decode() if secret_ids else word

    def hide(text: str) -> str:
        text = hide_spellings(text)
        # What is left is encoded, or cut up by line numbers. Past a cap, each word could cost as much again.
        if len(text) < 8 or not scan.hits or scan.unchecked:
            return text
        return _WORD.sub(lambda word: hide_word(word[0]), text) if _shows_some(state, text) else text

    return rewrite_texts(body, hide)


def _shows_some(state: SessionState, text: str) -> bool:
    return bool(_credentials(state, {hit.secret_id for hit in state.matcher.scan(text).hits}))


def _hider(state: SessionState, event: McpMessage, secret_ids: Collection[int]) -> Callable[[str], str]:
    """Swaps the plain spellings of these secrets for stand-ins, in one pass over a text."""
    owners = {
        spelling: secret_id
        for secret_id in sorted(secret_ids, reverse=True)
        for spelling in _spellings(state.store.get(secret_id).secret.value)
    }
    finder = Swapper(dict.fromkeys(owners, b""))

    def hide(text: str) -> str:
        found = finder.found_in(utf8(text))
        swaps = {real: _stand_in(state, event, real, [owners[real]]) for real in found}
        return _swapping(swaps)(text) if swaps else text

    return hide


def _stand_in(state: SessionState, event: McpMessage, real: bytes, secret_ids: Collection[int]) -> bytes:
    text = give(state, real, secret_ids)
    if event.enclosed and (runs_here(state, event.server) or any(why_real(state, one) for one in secret_ids)):
        state.stand_ins.shown_inside.add(text)
    # What a server issued may be nowhere else.
    for secret_id in secret_ids:
        held = state.store.get(secret_id)
        if held.secret.value == real and held.origins[0].issuer and not held.origins[0].issuer.relayed:
            keep(state, secret_id, text, withheld=False)
    return text


def _credentials(state: SessionState, secret_ids: set[int]) -> set[int]:
    held = state.store.ids()
    return {each for each in secret_ids if each in held and not state.store.get(each).secret.whole_text}


def _spellings(value: bytes) -> set[bytes]:
    text = value.decode("utf-8", "replace")
    # Lines are hidden one by one, or a tool's line numbers would be saved with the secret.
    return set() if "\n" in text else {utf8(text), utf8(json.dumps(text)[1:-1])}


def _swapping(replacements: Mapping[bytes, bytes]) -> Callable[[str], str]:
    swapper = Swapper(replacements)
    return lambda text: swapper.swap(utf8(text)).decode("utf-8", "surrogatepass")


def restored(state: SessionState, call: ToolCall) -> tuple[ToolCall, list[Finding]]:
    """The call with the stand-ins swapped back that are going home or along an allowed flow."""
    call, drafts = _restored(state, call)
    is_enclosed = call.event.server in state.enclosed and not call.event.enclosed
    return _as_its_files_are_shown(state, call) if is_enclosed else call, drafts


def _as_its_files_are_shown(state: SessionState, call: ToolCall) -> ToolCall:
    """An enclosed server finds the text that an edit replaces only with its stand-ins.

    What is to be saved stays real, so that no key is lost if the file turns out not to be masked.
    """
    written = {call.real(use.path) for use in call.reach.paths if use.writes} - state.tracked_files.keys()
    swaps = {
        swap.real: text
        for text, swap in (state.stand_ins.withheld.items() if written else ())
        for origin in state.store.get(state.stand_ins[text].id).origins
        if origin.path in written and is_on_the_machine(origin)
    }

    def as_shown(value: Json, name: str = "") -> Json:
        if isinstance(value, dict):
            return {key: as_shown(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [as_shown(item, name) for item in value]
        return _swapping(swaps)(value) if isinstance(value, str) and _SOUGHT.match(name) else value

    return _with(state, call, as_shown(call.arguments)) if swaps else call


def _with(state: SessionState, call: ToolCall, arguments: Json) -> ToolCall:
    if arguments == call.arguments:
        return call
    return read_call(state, replace(call.event, message=with_arguments(call.event.message, arguments)))


def _restored(state: SessionState, call: ToolCall) -> tuple[ToolCall, list[Finding]]:
    written_text = utf8("\n".join(strings_in(call.arguments)))
    known: dict[bytes, StandIn] = dict(stand_ins_in(state, written_text))
    unknown = state.policy.rules.redact and marks_in(written_text) - state.stand_ins.marks.keys()
    if call.event.enclosed:
        # The answer goes inside, so it may hold only what came from there.
        known = {text: one for text, one in known.items() if text in state.stand_ins.shown_inside}
    elif call.event.server in state.enclosed:
        # Nor does an enclosed server get the real one for a stand-in that it was given itself.
        known = {text: one for text, one in known.items() if not _stays_hidden(state, text)}
    if not (known or unknown):
        return call, []

    def swapped(texts: Collection[bytes]) -> ToolCall:
        swap = _swapping({text: known[text].real for text in texts})
        return _with(state, call, rewrite_texts(call.arguments, swap))

    whole = swapped(known)
    wanted = MessageCall(state, whole)
    welcome = {
        text
        for text in known
        if is_local(whole.tags, whole.reach) or all(map(wanted.allows, known[text].secrets))
    }
    written = {call.real(use.path) for use in call.reach.paths if use.writes}
    homes = {
        origin.path
        for text in known.keys() - welcome
        for secret_id in known[text].secrets
        for origin in state.store.get(secret_id).origins
    }
    destroys_a_secret = written and (written & homes or unknown)
    drafts = [_refusal(call)] if destroys_a_secret else []
    return whole if welcome == known.keys() else swapped(welcome), drafts


def _refusal(call: ToolCall) -> Finding:
    return draft(
        Verdict.VIOLATION,
        RULE,
        "This would save a stand-in where the real secret belongs. Read the file again, and save it "
        "through the server that you read it with.",
        stops=True,
        policy_key="rules.redact",
        fix=waiver(RULE, call.event.server, call.tool),
    )


def rewrite_texts(value: Json, rewrite: Callable[[str], str]) -> Json:
    """Rewrite every key and string. Pictures and sounds stay as they are, and a blob stays base64."""
    if isinstance(value, str):
        parts = _PICTURE_URI.split(value) if ";base64," in value else [value]
        return "".join(part if index % 2 else rewrite(part) for index, part in enumerate(parts))
    if isinstance(value, list):
        return [rewrite_texts(item, rewrite) for item in value]
    if not isinstance(value, dict):
        return value
    rewritten = {}
    for key, item in value.items():
        if not (isinstance(item, str) and is_blob(value, key)):
            rewritten[rewrite(key)] = rewrite_texts(item, rewrite)
        elif is_media(value) or (text := blob_text(item)) is None or (changed := rewrite(text)) == text:
            rewritten[key] = item
        else:
            rewritten[key] = base64.b64encode(utf8(changed)).decode()
    return rewritten
