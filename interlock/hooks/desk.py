"""Judge hook events: a built-in tool is a tool of a server named after its client."""

import os
from collections.abc import Callable, Collection, Mapping
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.hooks.dialects import DIALECTS, Dialect
from interlock.hooks.event import HookEvent, Phase, digest, read_event
from interlock.hooks.output import as_text
from interlock.hooks.prompt import read_prompt
from interlock.hooks.wrapped import is_wrapped
from interlock.model.capped import CappedMap
from interlock.model.decision import Action, Decision, Notice
from interlock.model.events import Approval, Fault, McpMessage, ServerStart
from interlock.model.values import JsonObject
from interlock.session.credentials import CredentialFinder
from interlock.session.gate import Gate
from interlock.session.refusal import refusal_text
from interlock.wire.mcp import codec
from interlock.wire.mcp.messages import object_at

MAX_OPEN_CALLS = 1024
MAX_OPEN_QUESTIONS = 128
_NO_PLACEHOLDERS = (
    "Blocked by Interlock: this call holds a placeholder for a secret, and this client cannot have the "
    "secret put back. Make the change without touching that line."
)

_CallKey: TypeAlias = tuple[str, str, str, str]


class Answer(Struct, frozen=True):
    output: bytes = b""
    failure: str = ""


class _Question(Struct, frozen=True):
    number: int
    agent: str
    turn: str


class _Call:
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

    def request(self, *, held: bool) -> McpMessage:
        params = {"name": self._tool, "arguments": self._arguments}
        message = self._message("server", {"method": "tools/call", "params": params}, held)
        # The gate keeps only the variables that the call sends.
        return replace(message, variables=dict(self._environment))

    def response(self, result: JsonObject, *, held: bool) -> McpMessage:
        return self._message("client", {"result": result}, held)

    def _message(self, to: Literal["server", "client"], body: JsonObject, held: bool) -> McpMessage:
        # The client chose the tool-use id and it goes nowhere, so it stays out of what is searched.
        message = {"jsonrpc": "2.0", "id": 1, **body}
        channel = f"{self.event.call_id}/{self.event.session}"
        return McpMessage(
            server=self._server, to=to, message=message, channel=channel, cwd=self._cwd, held=held
        )


def _key(dialect: Dialect, event: HookEvent) -> _CallKey:
    return dialect.name, event.session, event.call_id, event.tool


class Desk:
    """A client never reports the person's answer to a question.

    A call that ran was approved. One that has not run by the end of its turn, or of this process, was not.
    """

    def __init__(self, gate: Gate, scope: str, running: Callable[[], Collection[str]]) -> None:
        self._gate = gate
        self._scope = scope
        self._running = running
        self._credentials = CredentialFinder()
        self._announced: set[str] = set()
        self._calls: CappedMap[_CallKey, tuple[str, ...]] = CappedMap(MAX_OPEN_CALLS)
        """Digests of the inputs with which each judged call may run."""
        self._left_to_members: CappedMap[_CallKey, None] = CappedMap(MAX_OPEN_CALLS)
        self._questions: dict[_CallKey, _Question] = {}

    async def answer(self, client: str, data: bytes, environment: Mapping[str, str]) -> Answer:
        """`environment` is the hook's own, and so its client's. It must never be logged or written."""
        dialect = DIALECTS[client]
        try:
            event = read_event(data, dialect.phases)
        except codec.UnreadableError as error:
            cause = f"the input is no {client} hook event, as {error}"
            await self._gate.decide(Fault(cause=cause, server=client))
            return Answer(failure=f"Nothing was judged: {cause}.")
        said = event and await self._judge(dialect, event, environment)
        return Answer(codec.encode(said)[0] + b"\n") if said else Answer()

    async def close(self) -> None:
        for key in list(self._questions):
            await self._settle(key, granted=False)

    async def _judge(
        self, dialect: Dialect, event: HookEvent, environment: Mapping[str, str]
    ) -> JsonObject | None:
        home = environment.get("HOME") or os.path.expanduser("~")
        if sighting := self._credentials.look([event.cwd, dialect.cwd(event)], environment, home):
            await sighting.tell(self._gate)
        if event.phase is Phase.PROMPT:
            await read_prompt(dialect.name, event.prompt, event.cwd, home).tell(self._gate)
            return None
        if event.phase in (Phase.AFTER, Phase.FAILED):
            await self._settle(_key(dialect, event), granted=True)
        await self._settle_unanswered(dialect, event)
        if event.phase in (Phase.DENIED, Phase.TURN_OVER):
            return None
        call = _Call(dialect, event, environment)
        if self._is_left_to_a_member(dialect, call):
            return None
        if dialect.name not in self._announced:
            self._announced.add(dialect.name)
            await self._gate.decide(ServerStart(server=dialect.name, profile=dialect.name))
        return await (self._before if event.phase is Phase.BEFORE else self._after)(dialect, call)

    def _is_left_to_a_member(self, dialect: Dialect, call: _Call) -> bool:
        if call.mcp_tool is None:
            return False
        event = call.event
        if event.phase is not Phase.BEFORE and call.key in self._left_to_members:
            del self._left_to_members[call.key]
            return True
        if event.phase is not Phase.BEFORE and call.key in self._calls:
            return False
        wrapped = is_wrapped(event, dialect.name, call.mcp_tool[0], self._scope, self._running())
        if wrapped and event.phase is Phase.BEFORE:
            self._left_to_members.put(call.key, None)
        return wrapped

    async def _before(self, dialect: Dialect, call: _Call) -> JsonObject | None:
        event = call.event
        self._left_to_members.pop(call.key, None)
        decision = await self._gate.decide(call.request(held=True))
        arguments = object_at(decision.rewritten, "params", "arguments") if decision.rewritten else None
        if decision.question:
            said = dialect.ask(event, f"Interlock: {decision.question}", arguments)
            if said is None:
                refused = await self._gate.decide(Approval(event=decision.event, granted=False))
                return dialect.deny(refusal_text(refused.findings if refused.blocked else decision.findings))
            self._questions[call.key] = _Question(decision.event, event.agent, event.turn)
        elif decision.blocked:
            return dialect.deny(refusal_text(decision.findings))
        elif arguments is None:
            said = None
        elif (said := dialect.rewrite_input(event, arguments)) is None:
            await self._gate.notify(Notice("hook", f"A {event.tool} call was refused. {_NO_PLACEHOLDERS}"))
            return dialect.deny(_NO_PLACEHOLDERS)
        self._calls.put(call.key, tuple(map(digest, (event.arguments, arguments))))
        return said

    async def _after(self, dialect: Dialect, call: _Call) -> JsonObject | None:
        event = call.event
        if digest(event.arguments) not in self._calls.pop(call.key, ()):
            await self._gate.decide(call.request(held=False))
        failed = event.phase is Phase.FAILED
        result = dialect.result(event)
        # The text of a failed call cannot be replaced.
        response = call.response(result | {"isError": True} if failed else result, held=not failed)
        decision = await self._gate.decide(response)
        return None if failed else _replacement(dialect, event, decision)

    async def _settle_unanswered(self, dialect: Dialect, event: HookEvent) -> None:
        this_call = _key(dialect, event)
        for key, question in list(self._questions.items()):
            moved_on = event.phase is Phase.TURN_OVER or question.turn != event.turn
            same_agent = key[:2] == this_call[:2] and question.agent == event.agent
            if key == this_call or (same_agent and moved_on) or len(self._questions) >= MAX_OPEN_QUESTIONS:
                await self._settle(key, granted=False)

    async def _settle(self, key: _CallKey, *, granted: bool) -> None:
        if question := self._questions.pop(key, None):
            await self._gate.decide(Approval(event=question.number, granted=granted))
            if not granted:
                self._calls.pop(key, None)


def _replacement(dialect: Dialect, event: HookEvent, decision: Decision) -> JsonObject | None:
    if decision.blocked:
        return dialect.withhold_output(event, refusal_text(decision.findings))
    if decision.rewritten is None:
        return None
    result = object_at(decision.rewritten, "result")
    if any(finding.action is Action.QUARANTINED for finding in decision.findings):
        return dialect.withhold_output(event, as_text(result))
    return dialect.rewrite_output(event, result)
