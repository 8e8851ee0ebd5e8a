"""What follows from a call's tool and from the places that it names, whatever its prose says.

An agent repeats itself: the same tool, file or channel, with new text. So outlines are remembered.
"""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.base_folder import base_folder
from interlock.calls.describe import describe, is_prose
from interlock.calls.kinds import words_of
from interlock.calls.locality import is_local
from interlock.calls.patches import is_patch
from interlock.calls.reach import Reach
from interlock.engine.activity import Touched, touched_by
from interlock.engine.capped import CappedMap
from interlock.engine.destinations import vocabulary, why_a_sink
from interlock.engine.discretion import whole_name
from interlock.engine.expecting import request_of
from interlock.engine.requests import Outgoing, Request, name_and_arguments
from interlock.engine.rules import never_breaks_a_rule
from interlock.engine.state import SessionState
from interlock.model.events import McpMessage
from interlock.model.policy import Tag
from interlock.model.values import JsonObject

MAX_REMEMBERED = 128
MAX_REMEMBERED_LENGTH = 1024
"""Of a call's argument names, and of the values that are not prose."""
_NOWHERE = Reach()
_FLAT = frozenset({str, int, float, bool, type(None)})


class Outline(Struct, frozen=True):
    """`request` and `blameless` hold only where none of the paths is behind a symlink."""

    tool: str
    tags: frozenset[Tag]
    reach: Reach
    paths: tuple[str, ...]
    """Every spelling of its paths, for the caller to resolve."""
    local: bool
    sink: str
    """Why it lights the sink leg, or nothing."""
    request: Request
    blameless: bool
    """No rule can object to it, or needs to hear of it."""
    touched: Touched
    refers: bool
    """It may send files, variables or commits that it only names."""


def read_outgoing(state: SessionState, event: McpMessage) -> Outgoing:
    method, tool, arguments = name_and_arguments(event.message)
    reach = _NOWHERE
    if arguments:
        start = state.servers.get(event.server)
        reach = describe(
            arguments,
            state.catalog,
            tool=tool,
            schema=state.tools.schema(event.server, tool),
            cwd=event.cwd or (base_folder(start.command, start.cwd, state.user_home) if start else ""),
            user_home=state.user_home,
            kinds=state.guards.argument_kinds(event.server, tool),
        )
    return Outgoing(event, method, whole_name(tool), state.tags.of(event.server, tool), arguments, reach)


def outline_of(state: SessionState, call: Outgoing) -> Outline:
    if call.event.real_paths:
        call = replace(call, event=replace(call.event, real_paths={}))
    reach, local = call.reach, is_local(call.tags, call.reach)
    refers = any(command.shell.refers for command in reach.commands) or any(
        use.attached for use in reach.paths
    )
    return Outline(
        call.tool,
        call.tags,
        call.reach,
        tuple([path for use in call.reach.paths for path in (use.path, use.unfolded) if path]),
        local,
        why_a_sink(call, state.policy, state.catalog),
        request_of(state, call),
        never_breaks_a_rule(state, call),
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


class Outlines:
    def __init__(self, state: SessionState) -> None:
        self._state = state
        self._setting = state.setting
        self._forms: CappedMap[tuple[str, ...], _Form] = CappedMap(MAX_REMEMBERED)
        self._known: CappedMap[_Key | None, Outline] = CappedMap(MAX_REMEMBERED)

    def read(self, event: McpMessage) -> tuple[Outgoing, Outline]:
        method, tool, arguments = name_and_arguments(event.message)
        key = outline = None
        if type(arguments) is dict:
            names = (event.server, event.cwd, method, tool, *arguments)
            if self._setting != self._state.setting:
                self._forget()
            if form := self._forms.get(names) or self._new_form(names, event.server, tool, arguments):
                key = form.key_of(arguments)
                outline = self._known.get(key)
        if outline:
            return Outgoing(event, method, outline.tool, outline.tags, arguments, outline.reach), outline
        call = read_outgoing(self._state, event)
        outline = outline_of(self._state, call)
        if key and _length(key[2:]) <= MAX_REMEMBERED_LENGTH:
            self._known.put(key, outline)
        return call, outline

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
            name for name in arguments if is_prose(name, schema, kinds) and places.isdisjoint(words_of(name))
        ]
        others = [name for name in arguments if name not in prose]
        self._forms.put(names, form := _Form(tuple(prose), tuple(others)))
        return form


def _length(values: Iterable[object]) -> int:
    return sum([len(str(value)) + 1 for value in values])
