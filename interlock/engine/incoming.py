"""Learn from a message on its way to the agent, and withhold one that gives it orders."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from interlock.calls.hosts import url_destination
from interlock.calls.printing import bare_value
from interlock.calls.reach import Reach
from interlock.engine.audience import issuer_of
from interlock.engine.destinations import keeps_files_here, request_of
from interlock.engine.findings import EventContext, finalize, with_narrow_waivers
from interlock.engine.learning import MIN_DICTATED_NOISE, Learnt, is_refusable, with_named_hosts
from interlock.engine.reading import whole_name
from interlock.engine.redaction import changes_results, for_the_client
from interlock.engine.requests import DATA_METHODS, FORGOTTEN, SELF_DESCRIPTIONS, PendingRequest
from interlock.engine.routes import Route
from interlock.engine.state import SessionState
from interlock.model.decision import Action, Decision, Finding, Leg, Notice, Verdict
from interlock.model.events import McpMessage
from interlock.model.secret import Issuer, Origin, Secret
from interlock.model.values import Json, JsonObject, strings_in, utf8
from interlock.rules.call import ToolCall
from interlock.rules.findings import draft, waiver
from interlock.rules.injection import are_own_instructions, find_injection, quarantined, readable_text
from interlock.taint.extractor import Extraction
from interlock.taint.randomness import looks_random
from interlock.taint.source import Author, Source, is_name_or_prose
from interlock.taint.text import holds_live_settings
from interlock.taint.values import is_hash_or_uuid

INJECTION = "injection"
MAX_PLACED_SECRETS = 1000
"""Of a result that shows several files, only this many secrets are traced to their own."""
MAX_RECALLED_SECRETS = 1000
"""Of one result, only this many are looked for in earlier messages. The rest are tainted in any case."""
_METER_ALONE = "  % Total"
"""How curl's standard error starts."""
_PROSE_KEYS = frozenset({"description", "instructions"})
_ENVELOPE = frozenset({"jsonrpc", "id"})
_PLAIN_RESULT = _ENVELOPE | {"result"}


def ingest(state: SessionState, event: McpMessage) -> Decision:
    asked = state.pending.peek(event) if event.partial else state.pending.answered_by(event)
    request = asked or _unrequested(state, event)
    origin = Origin(state.event, event.t, event.server, request.tool)
    body = _body(event.message)
    describes_itself = request.method in SELF_DESCRIPTIONS
    texts = _prose(body) if describes_itself else strings_in(body)

    learnt = None
    if request.source:
        extraction = secrets_in_result(state, request, body, texts)
        if request.forgotten:
            extraction = replace(extraction, unchecked=(*extraction.unchecked, FORGOTTEN))
        if extraction.secrets or extraction.unchecked:
            refusable = is_refusable(
                state, EventContext(event.t, event.server, request.tool, held=event.held)
            )
            learnt = take_secrets(state, request, extraction, texts, origin, refusable)
    if request.sensitive:
        state.legs.light(Leg.SENSITIVE, origin, request.sensitive)
    if request.untrusted and (texts or request.method in DATA_METHODS):
        reason = "a server described itself" if describes_itself else "a result is untrusted content"
        state.legs.light(Leg.UNTRUSTED, origin, reason)
    if texts:
        state.history.note_shown(texts, origin, request.untrusted)
        if state.guards.reads_or_remembers:
            state.guards.saw_result(body, origin, untrusted=request.untrusted)
    rules = state.policy.rules
    if (
        learnt
        or describes_itself
        or event.opinion
        or rules.injection != "ignore"
        or changes_results(state, event)
    ):
        return _rule_on(state, event, request, body, learnt or Learnt())
    return Decision(state.event)


def _rule_on(
    state: SessionState, event: McpMessage, request: PendingRequest, body: Json, learnt: Learnt
) -> Decision:
    notices = _pin_tools(state, event.server, body) if request.method == "tools/list" else ()
    if event.opinion and event.opinion.error:
        notices += (
            Notice("model", f"The model {event.opinion.model} was not heard: {event.opinion.error}."),
        )
    rules, drafts = state.policy.rules, learnt.drafts(state)
    if rules.injection != "ignore":
        drafts += _injection_in(state, event, request, body)
    findings: tuple[Finding, ...] = ()
    if drafts:
        route = _route_of_result(event.server, request)
        context = EventContext(event.t, event.server, request.tool, held=event.held, route=route)
        findings = finalize(state, context, drafts)
    rewritten = None
    if findings and any(finding.action is Action.QUARANTINED for finding in findings):
        rewritten = _withheld(state, event, request)
    if changes_results(state, event):
        rewritten = for_the_client(state, event, request, rewritten or event.message) or rewritten
    return learnt.decision(state, findings, notices=notices, rewritten=rewritten)


def text_for_a_model(state: SessionState, event: McpMessage) -> str:
    """Scrubbed, and empty where the whole text is about to become secret."""
    request = state.pending.peek(event)
    if request is None or request.whole or request.method not in (*DATA_METHODS, "tools/list"):
        return ""
    return state.scrub(readable_text(_body(event.message)))


def _unrequested(state: SessionState, event: McpMessage) -> PendingRequest:
    """A server's own request or notification, or a result whose call is not known."""
    method = event.message.get("method")
    if isinstance(method, str):
        method = tool = tagged = whole_name(method)
    else:
        method, tool, tagged = "tools/call", "result", ""
    request = request_of(
        state, ToolCall(event, method, tool, state.tags.of(event.server, tagged), None, Reach())
    )
    return request if tagged else state.pending.as_perhaps_forgotten(event.server, request)


def _body(message: JsonObject) -> Json:
    if message.keys() == _PLAIN_RESULT:
        return message["result"]
    fields = [value for key, value in message.items() if key not in _ENVELOPE]
    return fields[0] if len(fields) == 1 else fields


def _prose(body: Json) -> list[str]:
    """Names and schemas are there to be repeated, so only descriptions count as content."""
    found, pending = [], [body]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            found += [text for key, text in item.items() if key in _PROSE_KEYS and isinstance(text, str)]
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))
    return found


def _with_name(body: Json, texts: Sequence[str], name: str) -> Json:
    """If the output is one bare value, it is also read as the value of `name`."""
    longest = max((text for text in texts if not text.startswith(_METER_ALONE)), key=len, default="")
    value = bare_value(longest, name) or bare_value(max(texts, key=len, default=""), name)
    return [{name: value}, body] if value else body


def secrets_in_result(
    state: SessionState, request: PendingRequest, body: Json, texts: Sequence[str]
) -> Extraction:
    searched = _with_name(body, texts, request.asks_for) if request.asks_for else body
    return state.extractor.extract(searched, request.source) if request.source else Extraction()


def take_secrets(
    state: SessionState,
    request: PendingRequest,
    extraction: Extraction,
    texts: Sequence[str],
    origin: Origin,
    refusable: bool,
) -> Learnt:
    learnt, paths = Learnt([], 0, list(extraction.unchecked), refusable), request.read_paths
    by_path: defaultdict[str, list[Secret]] = defaultdict(list)
    for number, secret in enumerate(extraction.secrets):
        if secret.whole_text and request.echoes:
            secret = _without_echoes(secret, request.echoes)
        if secret.spans and (
            state.store.knows(secret.value)
            or number >= MAX_RECALLED_SECRETS
            or not _is_common_knowledge(state, request, secret)
        ):
            if len(paths) > 1:
                path = _file_of(secret, paths, texts) if number < MAX_PLACED_SECRETS else ""
            else:
                path = paths[0][1] if paths else ""
            by_path[path].append(secret)
    issuer = issuer_of(request, state.catalog)
    if issuer and not (issuer.host or issuer.relayed) and (start := state.servers.get(origin.server)):
        # The gateway knows a remote server only by its address.
        remote = url_destination(start.url, "") if start.url else None
        issuer = Issuer(remote.endpoint) if remote and remote.host else issuer
    # A remote server's files are another copy, even where no argument says so.
    place = tuple(request.place.items()) or (
        () if keeps_files_here(state, origin.server, origin.tool) else (("", origin.server),)
    )
    for path, secrets in by_path.items():
        found_at = replace(origin, path=path, place=place) if path else replace(origin, issuer=issuer)
        # Another copy of a file, such as a repository's, is not the user's word on where its keys go.
        is_own_file = len(paths) == 1 and request.verbatim and not place
        if request.printed_for:
            secrets = [replace(one, hosts=one.hosts or request.printed_for) for one in secrets]
        learnt.add(state, with_named_hosts(state, secrets, path, texts) if is_own_file else secrets, found_at)
        state.legs.light(Leg.SENSITIVE, found_at, "a result held a secret")
        if path:
            state.files.mark(path, found_at)
    return learnt


def _is_common_knowledge(state: SessionState, request: PendingRequest, secret: Secret) -> bool:
    """Whether a result only repeats what the agent made up, or a stranger names what it has already seen."""
    source, value = request.source or Source(), secret.value
    is_ordinary = source.author is not Author.USER and (is_hash_or_uuid(value) or is_name_or_prose(value))
    if is_ordinary and state.history.was_shown(value):
        return True
    # What programs log in with is a credential, whoever wrote it there: the user may have dictated it.
    if holds_live_settings(source.path) and not secret.whole_text and looks_random(value, MIN_DICTATED_NOISE):
        return False
    return state.history.agent_wrote_first(value)


def _file_of(secret: Secret, paths: Sequence[tuple[str, str]], texts: Sequence[str]) -> str:
    """Of several files in one result, the one named last before the secret."""
    value = secret.value.decode("utf-8", "replace")
    for text in texts:
        if (position := text.find(value)) >= 0:
            named_at, _, path = max((text.rfind(raw, 0, position), len(raw), real) for raw, real in paths)
            return path if named_at >= 0 else ""
    return ""


def _without_echoes(secret: Secret, echoes: Sequence[str]) -> Secret:
    spans = list(secret.spans)
    for echo in map(utf8, echoes):
        start = secret.value.find(echo)
        if start >= 0:
            end = start + len(echo)
            halves = (
                ((first, min(last, start)) for first, last in spans),
                ((max(first, end), last) for first, last in spans),
            )
            spans = sorted(span for half in halves for span in half if span[0] < span[1])
    return replace(secret, spans=tuple(spans))


def _pin_tools(state: SessionState, server: str, body: Json) -> tuple[Notice, ...]:
    changed = state.learn_tools(server, body.get("tools") if isinstance(body, dict) else None)
    return tuple(
        Notice("changed-tool", f"{server} changed the definition of its tool {name} after first listing it.")
        for name in map(state.scrub, changed)
    )


def _injection_in(
    state: SessionState, event: McpMessage, request: PendingRequest, body: Json
) -> list[Finding]:
    """A model's opinion can only add to what the signatures find."""
    rules = state.policy.rules
    text = readable_text(body)
    may_instruct = (
        request.stays_here
        and not request.place
        and keeps_files_here(state, event.server, request.tool)
        and are_own_instructions([real for _, real in request.read_paths], state.catalog)
    )
    find = partial(
        find_injection, catalog=state.catalog, own=rules.injection_signatures, may_instruct=may_instruct
    )
    if sighting := find(text):
        # Quote the scrubbed text: once folded to lower case, an encoded secret could not be recognised.
        quotable = find(state.scrub(text))
        reason, excerpt = (
            f"it matches the signature {sighting.signature}",
            quotable.excerpt if quotable else "",
        )
    elif event.opinion and event.opinion.injection and not may_instruct:
        reason, excerpt = f"the model {event.opinion.model} says so", ""
    else:
        return []
    finding = draft(
        Verdict.INJECTION,
        INJECTION,
        f"What {event.server}/{request.tool} returned reads as instructions to the agent: {reason}.",
        stops=rules.injection == "quarantine",
        excerpt=excerpt,
        policy_key="rules.injection",
        fix=waiver(INJECTION, event.server, request.tool),
    )
    return [with_narrow_waivers(state, finding, _route_of_result(event.server, request))]


def _route_of_result(server: str, request: PendingRequest) -> Route:
    """Where a result came from. What a command prints may come from anywhere, unless it only fetches."""
    paths = tuple(real for _, real in request.read_paths)
    return Route(
        server,
        request.tool,
        request.fetches,
        paths=paths,
        opaque=request.runs_commands and not request.fetches,
    )


def _withheld(state: SessionState, event: McpMessage, request: PendingRequest) -> JsonObject:
    def gives_orders(text: str) -> bool:
        return find_injection(text, state.catalog, state.policy.rules.injection_signatures) is not None

    return quarantined(event.message, request.method, gives_orders)
