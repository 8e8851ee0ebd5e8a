"""Turn a hook event into the engine's events, and its decision into the client's answer.

A built-in tool is judged as a tool of an MCP server that is named after its client. The hook before the tool
gives the request, and the hook after it the response.
"""

import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.audit.allowing import (
    HOW_TO_ALLOW,
    can_be_allowed,
    how_to_allow,
    name_of,
    size_of,
    written_since,
)
from interlock.audit.log import log_path
from interlock.audit.records import Trip
from interlock.calls.paths import resolve_path
from interlock.clients.entries import is_loopback, read_launch, remote_url
from interlock.clients.known import entries_of
from interlock.hooks.dialects import Dialect, HookEvent, Phase, as_text, decode, digest
from interlock.hooks.editors import DIALECTS, dialect_of
from interlock.hooks.relay import printable
from interlock.model.capped import CappedMap
from interlock.model.decision import STOPPING_ACTIONS, Action, Decision, Finding, Notice
from interlock.model.events import Approval, Fault, KnownFile, McpMessage, Prompt, ServerStart
from interlock.model.values import JsonObject, utf8
from interlock.session.credentials import CredentialFinder, Discovery, read_file
from interlock.session.refusal import refusal_text
from interlock.session.session import Session
from interlock.wire.mcp import codec
from interlock.wire.mcp.messages import object_at

MAX_OPEN_CALLS = 1024
MAX_OPEN_QUESTIONS = 128
_NO_STAND_INS = (
    "Blocked by Interlock: this call holds a stand-in for a secret, and this client cannot have the "
    "secret put back. Make the change without touching that line."
)

MAX_SHOWN_LINES = 8
"""Of what the person is told with one answer."""
MAX_MENTIONS = 256
MAX_MENTIONED_BYTES = 16 * 1024 * 1024
"""Of one file. The clients attach far less."""

_MENTION = re.compile(r"(?<![A-Za-z0-9\\])@(?:\"([^\"\n]+)\"|((?:\\.|\S)+))")
# Where one client or another takes a mention to end: a range of lines, or punctuation.
_ENDINGS = (re.compile(r"#.*"), re.compile(r"\W+\Z"), re.compile(r"[,;!?()\[\]{}\"'`].*"))
_GEMINIS_ATTACHMENTS = "--- Content from referenced files ---"
_GEMINIS_HEADING = re.compile(r"\nContent from @([^\n]+):\n")
# Claude Code also submits what a background task or another agent reports, wrapped in a tag.
_NOT_TYPED = re.compile(r"\s*<(?:[a-z]+[-_])*(?:notification|message|channel|event)\b")

_NO_EVENT = "", "", None
_CallKey: TypeAlias = tuple[str, str, str, str]


class NotJudgedError(Exception):
    """The hook's input could not be read. The text says why, and quotes none of it."""


class _Question(Struct, frozen=True):
    number: int
    agent: str
    turn: str


class _ToolCall:
    """One tool call, as the MCP messages that the engine judges."""

    def __init__(self, dialect: Dialect, event: HookEvent, environment: Mapping[str, str]) -> None:
        self.event = event
        self._environment = environment
        self.mcp_tool = dialect.mcp_tool(event)
        self.key = _key(dialect, event)
        if self.mcp_tool is None:
            self._server, self._tool = dialect.name, event.tool
            self._arguments, self._cwd = dialect.arguments(event), dialect.cwd(event)
        else:
            server, self._tool = self.mcp_tool
            # An MCP server must not get a client's profile by taking its name.
            self._server = f"{server}-mcp" if server in DIALECTS else server
            self._arguments, self._cwd = event.arguments, event.cwd

    def request(self, *, held: bool, enclosed: bool) -> McpMessage:
        params = {"name": self._tool, "arguments": self._arguments}
        message = self._message("server", {"method": "tools/call", "params": params}, held)
        # The session keeps only the variables that the call sends.
        return replace(message, variables=dict(self._environment), enclosed=enclosed)

    def response(self, result: JsonObject, *, held: bool) -> McpMessage:
        return self._message("client", {"result": result}, held)

    def _message(self, to: Literal["server", "client"], body: JsonObject, held: bool) -> McpMessage:
        # The client chose the tool-use id and it goes nowhere, so it stays out of what is searched.
        message = {"jsonrpc": "2.0", "id": 1, **body}
        channel = f"{self.event.call_id}/{self.event.session}"
        return McpMessage(
            server=self._server,
            to=to,
            message=message,
            channel=channel,
            conversation=self.event.session,
            cwd=self._cwd,
            held=held,
        )


def _key(dialect: Dialect, event: HookEvent) -> _CallKey:
    return dialect.name, event.session, event.call_id, event.tool


class HookHandler:
    """Keeps the calls that are between their two hooks, and the questions that are open.

    A client never reports the person's answer to a question. A call that ran was approved. One that has not
    run by the end of its turn, or of this process, was not.
    """

    def __init__(
        self,
        session: Session,
        scope: str,
        running: Callable[[], Collection[str]],
        unseen: deque[Finding | Notice],
        *,
        enclosed: bool = False,
    ) -> None:
        """`enclosed` is for a handler that only an enclosure's inside can reach. No hook can claim it."""
        self._enclosed = enclosed
        self._unseen = unseen
        self._session = session
        self._scope = scope
        self._running = running
        self._credentials = CredentialFinder()
        self._announced: set[str] = set()
        self._calls: CappedMap[_CallKey, tuple[str, ...]] = CappedMap(MAX_OPEN_CALLS)
        """Digests of the inputs with which each judged call may run."""
        self._left_to_members: CappedMap[_CallKey, int] = CappedMap(MAX_OPEN_CALLS)
        """How long the audit log was before each."""
        self._mcp_servers: CappedMap[_CallKey, JsonObject] = CappedMap(MAX_OPEN_CALLS)
        self._last: tuple[str, str, JsonObject | None] = _NO_EVENT
        """A digest of the last input, the client that its hook named, and the answer."""
        self._questions: dict[_CallKey, _Question] = {}

    async def answer(self, client: str, data: bytes, environment: Mapping[str, str]) -> bytes:
        """`environment` is the hook's own, and so its client's. It must never be logged or written."""
        try:
            dialect = dialect_of(client, payload := decode(data))
            event = dialect.read(payload)
        except codec.UnreadableError as error:
            cause = f"the input is no {client} hook event, as {error}"
            await self._session.decide(Fault(cause=cause, server=client))
            raise NotJudgedError(f"Nothing was judged: {cause}.") from None
        # An editor runs Claude Code's hooks beside its own, and one call must not count twice.
        twin = digest(payload) if dialect.runs_claude_codes_hooks else ""
        if twin and twin == self._last[0] and client != self._last[1]:
            said, self._last = self._last[2], _NO_EVENT
        else:
            said = await self._judge(dialect, event, environment) if event else None
            self._last = twin, client, said
        if event and (text := _for_the_person(self._unseen)) and (told := dialect.tell_person(said, text)):
            said = told
            self._unseen.clear()
        said = said or dialect.no_objection(event)
        return b"" if said is None else codec.encode(said)[0] + b"\n"

    async def close(self) -> None:
        for key in list(self._questions):
            await self._settle(key, granted=False)

    async def _judge(
        self, dialect: Dialect, event: HookEvent, environment: Mapping[str, str]
    ) -> JsonObject | None:
        home = environment.get("HOME") or os.path.expanduser("~")
        if discovery := self._credentials.look([event.cwd, dialect.cwd(event)], environment, home):
            await discovery.tell(self._session)
        if event.phase is Phase.PROMPT:
            typed = read_prompt(dialect.name, event.prompt, event.cwd, home, event.session, event.attached)
            assert isinstance(typed.event, Prompt)
            await replace(typed, event=replace(typed.event, enclosed=self._enclosed)).tell(self._session)
            return None
        if event.phase in (Phase.AFTER, Phase.FAILED):
            await self._settle(_key(dialect, event), granted=True)
        await self._settle_unanswered(dialect, event)
        if event.phase in (Phase.DENIED, Phase.TURN_OVER):
            return None
        if event.mcp and event.phase is Phase.BEFORE:
            self._mcp_servers.put(_key(dialect, event), event.mcp)
        elif not event.mcp and (named := self._mcp_servers.pop(_key(dialect, event), None)):
            # Cursor says which server a tool is of only before the call.
            event = replace(event, mcp=named)
        call = _ToolCall(dialect, event, environment)
        if self._is_left_to_a_member(dialect, call):
            return None
        if dialect.name not in self._announced:
            self._announced.add(dialect.name)
            await self._session.decide(ServerStart(server=dialect.name, profile=dialect.name))
        if event.phase is Phase.READING:
            return await self._before(dialect, call) or await self._after(dialect, call)
        return await (self._before if event.phase is Phase.BEFORE else self._after)(dialect, call)

    def _is_left_to_a_member(self, dialect: Dialect, call: _ToolCall) -> bool:
        if call.mcp_tool is None:
            return False
        event = call.event
        if event.phase is not Phase.BEFORE and call.key in self._left_to_members:
            self._hear_of_refusals(call.mcp_tool[1], self._left_to_members.pop(call.key))
            return True
        if event.phase is not Phase.BEFORE and call.key in self._calls:
            return False
        wrapped = _is_wrapped(event, dialect.name, call.mcp_tool[0], self._scope, self._running())
        if wrapped and event.phase is Phase.BEFORE:
            self._left_to_members.put(call.key, size_of(log_path(self._session.policy)))
        return wrapped

    def _hear_of_refusals(self, tool: str, log_size: int) -> None:
        """A proxy's stderr goes where nobody reads it. In an enclosure, its findings are here already."""
        for trip in () if self._enclosed else written_since(log_path(self._session.policy), log_size):
            if isinstance(trip, Trip) and _spelling(trip.finding.tool) == _spelling(tool):
                self._unseen.append(trip.finding)
                if can_be_allowed(trip.finding) and not trip.finding.asked:
                    self._unseen.append(how_to_allow(name_of(trip), self._session.allow_options or ()))

    async def _before(self, dialect: Dialect, call: _ToolCall) -> JsonObject | None:
        event = call.event
        self._left_to_members.pop(call.key, None)
        decision = await self._session.decide(call.request(held=True, enclosed=self._enclosed))
        arguments = object_at(decision.rewritten, "params", "arguments") if decision.rewritten else None
        if decision.question:
            said = dialect.ask(event, f"Interlock: {decision.question}", arguments)
            if said is None:
                refused = await self._session.decide(Approval(event=decision.event, granted=False))
                return dialect.deny(refusal_text(refused.findings if refused.blocked else decision.findings))
            self._questions[call.key] = _Question(decision.event, event.agent, event.turn)
        elif decision.blocked:
            return dialect.deny(refusal_text(decision.findings))
        elif arguments is None:
            said = None
        elif (said := dialect.rewrite_input(event, arguments)) is None:
            await self._session.notify(Notice("hook", f"A {event.tool} call was refused. {_NO_STAND_INS}"))
            return dialect.deny(_NO_STAND_INS)
        self._calls.put(call.key, tuple(map(digest, (event.arguments, arguments))))
        return said

    async def _after(self, dialect: Dialect, call: _ToolCall) -> JsonObject | None:
        event = call.event
        if digest(event.arguments) not in self._calls.pop(call.key, ()):
            await self._session.decide(call.request(held=False, enclosed=self._enclosed))
        result, held = dialect.result(event), dialect.can_replace(event)
        result = result | {"isError": True} if event.phase is Phase.FAILED else result
        decision = await self._session.decide(call.response(result, held=held))
        return _replacement(dialect, event, decision) if held else None

    async def _settle_unanswered(self, dialect: Dialect, event: HookEvent) -> None:
        this_call = _key(dialect, event)
        for key, question in list(self._questions.items()):
            moved_on = event.phase is Phase.TURN_OVER or question.turn != event.turn
            same_agent = key[:2] == this_call[:2] and question.agent == event.agent
            if key == this_call or (same_agent and moved_on) or len(self._questions) >= MAX_OPEN_QUESTIONS:
                await self._settle(key, granted=False)

    async def _settle(self, key: _CallKey, *, granted: bool) -> None:
        if question := self._questions.pop(key, None):
            await self._session.decide(Approval(event=question.number, granted=granted))
            if not granted:
                self._calls.pop(key, None)


def _for_the_person(news: Sequence[Finding | Notice]) -> str:
    """What was stopped, with the command that would allow it. The client itself shows a question."""
    lines: list[str] = []
    stopped = 0
    for before, each in pairwise((None, *news)):
        if isinstance(each, Finding) and each.action in STOPPING_ACTIONS and not each.asked:
            lines.append(f"Interlock: {each.verdict} {each.action} [{each.rule}] {each.message}")
            stopped = each.event
        elif isinstance(each, Notice) and each.kind == HOW_TO_ALLOW:
            if isinstance(before, Notice):
                lines += [f"Interlock: {before.message}", each.message]
            elif before and before.event == stopped:
                lines.append(each.message)
    if len(lines) > MAX_SHOWN_LINES:
        lines = [
            "Interlock stopped more than is shown here: see `interlock view`.",
            *lines[-MAX_SHOWN_LINES:],
        ]
    return "\n".join(map(printable, lines))


def _replacement(dialect: Dialect, event: HookEvent, decision: Decision) -> JsonObject | None:
    if decision.blocked:
        return dialect.withhold_output(event, refusal_text(decision.findings))
    if decision.rewritten is None:
        return None
    result = object_at(decision.rewritten, "result")
    if any(finding.action is Action.QUARANTINED for finding in decision.findings):
        return dialect.withhold_output(event, as_text(result))
    return dialect.rewrite_output(event, result)


def read_prompt(
    client: str, prompt: str, cwd: str, home: str, conversation: str = "", attachments: Sequence[str] = ()
) -> Discovery:
    """What the user typed, apart from what the client added to it.

    Clients send the model a file that is mentioned as `@path` with no tool call, so no other hook sees it.
    """
    unread: list[str] = []
    typed, _, attached = (
        ("", "", prompt) if _NOT_TYPED.match(prompt) else prompt.partition(_GEMINIS_ATTACHMENTS)
    )
    paths = [resolve_path(spelling, cwd, home) for spelling in (*attachments, *_mentions(typed))]
    paths = [path for path in dict.fromkeys(paths) if os.path.isabs(path) and os.path.isfile(path)]
    if len(paths) > MAX_MENTIONS:
        unread.append(f"the files that a prompt mentions after its first {MAX_MENTIONS}")
    files = [KnownFile(path, read_file(path, unread, MAX_MENTIONED_BYTES)) for path in paths[:MAX_MENTIONS]]
    unnamed, *named = _GEMINIS_HEADING.split(attached)
    files.append(KnownFile("", utf8(unnamed)))
    for name, text in zip(named[::2], named[1::2], strict=True):
        files.append(KnownFile(resolve_path(name, cwd, home), utf8(text)))
    files = [file for file in files if file.content.strip()]
    return Discovery(Prompt(server=client, text=typed, files=tuple(files), conversation=conversation), unread)


def _mentions(text: str) -> Iterator[str]:
    for quoted, bare in _MENTION.findall(text):
        mention = quoted or re.sub(r"\\(.)", r"\1", bare)
        yield mention
        yield from (ending.sub("", mention) for ending in _ENDINGS)


def _spelling(name: str) -> str:
    """Clients replace some characters when they put a server's name into a tool's."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)


def _is_wrapped(event: HookEvent, client: str, server: str, scope: str, running: Collection[str]) -> bool:
    """Whether a member of the scope will judge this MCP call. `running` has the servers that they guard.

    A name alone does not settle it: another client may have wrapped a server of the same name. When in doubt
    the answer is no, because a call judged twice is better than one never judged.
    """
    if not running:
        return False
    by_name = _spelling(server) in map(_spelling, running)

    def guarded(entry: JsonObject) -> bool:
        if launch := read_launch(entry):
            return launch.scope == scope and (not launch.name or launch.name in running)
        # A caller with a credential has a scope to itself.
        signs_in = any(
            value and re.search("header|bearer", key, re.IGNORECASE) for key, value in entry.items()
        )
        return by_name and is_loopback(remote_url(entry)) and not signs_in

    if "command" in event.mcp or "url" in event.mcp:
        return guarded(event.mcp)
    folder = Path(event.cwd) if event.cwd else None
    entries = [entry for name, entry in entries_of(client, folder) if _spelling(name) == _spelling(server)]
    return all(map(guarded, entries)) if entries else by_name
