"""Read a message on its way to a server into a `ToolCall`, and work out what records may say of it.

An agent repeats itself: the same tool, file or channel, with new text. So all that follows from a call's tool
and from the places that it names, whatever its prose says, is cached as its summary.

Hosts, paths and commands are lower-cased, unquoted and split on their way into a record. An encoded secret
survives that well enough for a person, but not for the detector. So what is shown of a call that spells a
secret is worked out again, from a copy that was masked first.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.describe import describe, is_prose
from interlock.calls.hosts import Destination
from interlock.calls.names import vocabulary
from interlock.calls.paths import base_folder, is_patch
from interlock.calls.reach import Reach, is_local
from interlock.engine.destinations import request_of, why_a_sink
from interlock.engine.guards import may_break_a_rule
from interlock.engine.requests import PendingRequest
from interlock.engine.state import SessionState
from interlock.matching.scrub import MASK
from interlock.model.capped import CappedMap
from interlock.model.decision import Activity, Finding
from interlock.model.events import McpMessage
from interlock.model.policy import Tag
from interlock.model.values import Json, JsonObject, strings_in
from interlock.rules.call import MAX_NAME_LENGTH, ToolCall, name_and_arguments, with_arguments
from interlock.rules.findings import violation
from interlock.text.words import words_of

MAX_LISTED_LENGTH = 256 * 1024
"""Of all the names in one activity: some thousands of paths, which a line of the audit log has room for."""
MAX_TEXT = 512
_MAX_SCRUBBED = 8 * MAX_TEXT
"""Far more is scrubbed than is kept, so that the first cut leaves no piece in what is shown."""


class Touched(Struct, frozen=True):
    """An activity before it is scrubbed."""

    raw: Activity
    text: str
    """All its texts as one, which settles the usual case in one look. Empty if it has to be cut."""

    def scrubbed(self, scrub: Callable[[str], str]) -> Activity:
        raw, text = self.raw, self.text
        if text and scrub(text) is text:
            return raw
        lists = raw.paths, raw.hosts, raw.programs, raw.unclassified
        paths, hosts, programs, unclassified = (
            tuple(scrub(text)[:MAX_TEXT] for text in texts) for texts in lists
        )
        return Activity(raw.server, scrub(raw.tool), paths, hosts, programs, unclassified, raw.unlisted)

    def __repr__(self) -> str:
        return "Touched(...)"


def touched_by(call: ToolCall) -> Touched:
    reach = call.reach
    lists = (
        [destination.host for destination in reach.destinations],
        [name for command in reach.commands for name in command.programs],
        reach.unclassified,
        [use.path for use in reach.paths if not use.guessed],
    )
    kept: list[list[str]] = [[], [], [], []]
    room, unlisted = MAX_LISTED_LENGTH, 0
    for names, listed in zip(lists, kept, strict=True):
        for name in dict.fromkeys(filter(None, names)) if names else ():
            room -= len(ascii(name[:MAX_TEXT]))
            if room < 0:
                unlisted += 1
            else:
                listed.append(name[:_MAX_SCRUBBED])
    hosts, programs, unclassified, paths = map(tuple, kept)
    text = "\n".join((call.tool, *paths, *hosts, *programs, *unclassified))
    raw = Activity(call.event.server, call.tool, paths, hosts, programs, unclassified, unlisted)
    return Touched(raw, text if len(text) <= MAX_TEXT else "")


MAX_REMEMBERED = 128
MAX_REMEMBERED_LENGTH = 1024
"""Of a call's argument names, and of the values that are not prose."""
_NOWHERE = Reach()
_FLAT = frozenset({str, int, float, bool, type(None)})


class CallSummary(Struct, frozen=True):
    """`request` and `needs_rules` hold only where none of the paths is behind a symlink."""

    tool: str
    tags: frozenset[Tag]
    reach: Reach
    schema: Json
    paths: tuple[str, ...]
    """Every spelling of its paths, for the caller to resolve."""
    local: bool
    sink: str
    """Why it lights the sink leg, or nothing."""
    request: PendingRequest
    needs_rules: bool
    """Some rule could refuse it, or has to hear of it."""
    touched: Touched
    refers: bool
    """It may send files, variables or commits that it only names."""


def read_call(state: SessionState, event: McpMessage) -> ToolCall:
    method, tool, arguments = name_and_arguments(event.message)
    reach, schema = _NOWHERE, state.tools.schema(event.server, tool)
    if arguments:
        start = state.servers.get(event.server)
        reach = describe(
            arguments,
            state.catalog,
            tool=tool,
            schema=schema,
            cwd=event.cwd or (base_folder(start.command, start.cwd, state.user_home) if start else ""),
            user_home=state.user_home,
            kinds=state.guards.argument_kinds(event.server, tool),
        )
    return ToolCall(
        event, method, whole_name(tool), state.tags.of(event.server, tool), arguments, reach, schema
    )


def summarize(state: SessionState, call: ToolCall) -> CallSummary:
    if call.event.real_paths:
        call = replace(call, event=replace(call.event, real_paths={}))
    reach, local = call.reach, is_local(call.tags, call.reach)
    refers = any(command.shell.refers for command in reach.commands) or any(
        use.attached for use in reach.paths
    )
    return CallSummary(
        call.tool,
        call.tags,
        call.reach,
        call.schema,
        tuple([path for use in call.reach.paths for path in (use.path, use.unfolded) if path]),
        local,
        why_a_sink(call, state.policy, state.catalog),
        request_of(state, call),
        may_break_a_rule(state, call),
        touched_by(call),
        refers and not local,
    )


class _Form(Struct, frozen=True, eq=False):
    """One tool with one set of argument names."""

    prose: tuple[str, ...]
    others: tuple[str, ...]

    def key_of(self, arguments: JsonObject) -> "_Key | None":
        """What two calls share if they differ only in prose. None if that cannot be told at a glance."""
        for name in self.prose:
            if type(value := arguments[name]) not in _FLAT or (type(value) is str and is_patch(value)):
                return None
        if not self.others:
            return (self,)
        values = tuple(map(arguments.__getitem__, self.others))
        # To Python, 1, 1.0 and true are equal.
        kinds = tuple(map(type, values))
        return (self, kinds, *values) if _FLAT.issuperset(kinds) else None


_Key: TypeAlias = tuple[Hashable, ...]


class CallReader:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._setting = state.setting
        self._forms: CappedMap[tuple[str, ...], _Form] = CappedMap(MAX_REMEMBERED)
        self._known: CappedMap[_Key | None, CallSummary] = CappedMap(MAX_REMEMBERED)

    def read(self, event: McpMessage) -> tuple[ToolCall, CallSummary]:
        method, tool, arguments = name_and_arguments(event.message)
        key = summary = None
        if type(arguments) is dict:
            names = (event.server, event.cwd, method, tool, *arguments)
            if self._setting != self._state.setting:
                self._forget()
            if form := self._forms.get(names) or self._new_form(names, event.server, tool, arguments):
                key = form.key_of(arguments)
                summary = self._known.get(key)
        if summary:
            return ToolCall(
                event, method, summary.tool, summary.tags, arguments, summary.reach, summary.schema
            ), summary
        call = read_call(self._state, event)
        summary = summarize(self._state, call)
        if key and _length(key[2:]) <= MAX_REMEMBERED_LENGTH:
            self._known.put(key, summary)
        return call, summary

    def _forget(self) -> None:
        self._setting = self._state.setting
        self._forms.clear()
        self._known.clear()

    def _new_form(
        self, names: tuple[str, ...], server: str, tool: str, arguments: JsonObject
    ) -> _Form | None:
        if _length(names) > MAX_REMEMBERED_LENGTH:
            return None
        state = self._state
        schema, kinds = state.tools.schema(server, tool), state.guards.argument_kinds(server, tool)
        places = vocabulary(state.catalog).place_words
        prose = [
            name
            for name in arguments
            if is_prose(name, schema, kinds, state.catalog) and places.isdisjoint(words_of(name))
        ]
        others = [name for name in arguments if name not in prose]
        self._forms.put(names, form := _Form(tuple(prose), tuple(others)))
        return form


def _length(values: Iterable[object]) -> int:
    return sum([len(str(value)) + 1 for value in values])


MAX_SCRUBBED_LENGTH = 8192
MAX_UNCHECKED_LENGTH = 100
"""Longer texts are masked unread. Once a cap is hit, each of them could cost as much as the whole call."""
MAX_HOSTS = 32


def whole_name(name: str) -> str:
    """Nothing is kept of a name that was cut short, since what is left may be too little to scrub."""
    return name if len(name) < MAX_NAME_LENGTH else "(an overlong name)"


def spells_a_secret(reach: Reach, scrub: Callable[[str], str]) -> bool:
    """For a call that was not scanned. A text that is shown as it stands is scrubbed then."""
    respelt = chain(
        (command.line for command in reach.commands),
        (use.raw for use in reach.paths if not use.path.endswith(use.raw)),
        (destination.raw for destination in reach.destinations),
    )
    text = "\0".join(respelt)
    return len(text) > MAX_SCRUBBED_LENGTH or scrub(text) != text


def masked(state: SessionState, call: ToolCall, *, capped: bool) -> ToolCall:
    scrub = state.matcher.scrub
    limit = MAX_UNCHECKED_LENGTH if capped else MAX_SCRUBBED_LENGTH
    arguments = _with_texts(call.arguments, cache(lambda text: scrub(text) if len(text) <= limit else MASK))
    if arguments == call.arguments:
        return call
    copy = read_call(state, replace(call.event, message=with_arguments(call.event.message, arguments)))
    return replace(copy, reach=replace(copy.reach, destinations=_destinations(call, copy)), unmasked=call)


def reworded(drafts: Sequence[Finding], against_masked: Sequence[Finding]) -> list[Finding]:
    """The real call's drafts, in the words that the same rules use of the masked one."""
    wordings = {finding.policy_key or finding.rule: finding for finding in against_masked}
    result = []
    for finding in drafts:
        key = finding.policy_key or finding.rule
        vague = violation(finding.rule, f"A part of the call that is not shown breaks {key}.", key)
        words = wordings.get(key, vague)
        fix = finding.fix if finding.fix == words.fix else ""
        result.append(
            replace(
                finding, message=words.message, destination=words.destination, excerpt=words.excerpt, fix=fix
            )
        )
    return result


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _destinations(call: ToolCall, copy: ToolCall) -> tuple[Destination, ...]:
    """A mask often takes a whole URL, but where the call was going is the heart of the evidence."""
    kept = {destination.host: destination for destination in copy.reach.destinations}
    written, found = "\0".join(strings_in(call.arguments)), []
    for destination in call.reach.destinations[:MAX_HOSTS]:
        if destination.host in kept:
            continue
        if host := _as_written(destination.host, written):
            raw = f"{MASK}@{host}" if destination.kind == "address" else host
            found.append(replace(destination, raw=raw, host=host))
    return (*found, *copy.reach.destinations)


def _as_written(host: str, written: str) -> str:
    """The end of a dotted name that stands in the call letter for letter, and so can still be scrubbed."""
    labels = host.split(".")
    for cut in range(len(labels) - 1):
        if (end := ".".join(labels[cut:])) in written:
            return f"{MASK}.{end}" if cut else end
    return ""
