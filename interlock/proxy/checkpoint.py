"""Where every message to or from a server waits for the engine. Nothing goes around it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Literal, Protocol, TypeAlias

from interlock.model.decision import Decision, Notice
from interlock.model.events import Approval, McpMessage
from interlock.model.values import Json, JsonObject
from interlock.proxy.flow import Brake, Lane
from interlock.proxy.pin_store import PinStore
from interlock.session.gate import Gate
from interlock.session.refusal import refusal_text
from interlock.wire.mcp import codec, eras, messages
from interlock.wire.mcp.calls import Call, Headers
from interlock.wire.mcp.framing import identify
from interlock.wire.mcp.headers import Mirrors
from interlock.wire.mcp.jobs import Jobs
from interlock.wire.mcp.messages import is_id, object_at, shape_fault, text_at
from interlock.wire.mcp.upstream import Upstream

_FLUSH_SECONDS = 1.0

Outcome: TypeAlias = Callable[[Decision | str], None]
"""Gets the decision for a message that may go on, or else the words of its refusal."""


class Transport(Protocol):
    """A server's pipes or URL."""

    forwards_headers: bool

    async def open(self) -> None: ...
    def write(self, message: JsonObject, data: bytes, headers: Headers) -> None: ...
    async def close(self) -> None: ...


class Checkpoint:
    """The `Link` of an `Upstream`."""

    def __init__(
        self,
        upstream: Upstream,
        gate: Gate,
        channel: str,
        pins: PinStore,
        brakes: tuple[Brake, Brake],
        make_transport: "Callable[[Checkpoint], Transport]",
    ) -> None:
        """`brakes` stop the client, and this server."""
        self.upstream = upstream
        self.client_brake, self.server_brake = brakes
        self.mirrors = Mirrors()
        self._gate = gate
        self._channel = channel
        self._pins = pins
        self._jobs, self._questions = Jobs(), Jobs()
        self._outward = Lane(self._jobs, self.client_brake)
        self._inward = Lane(self._jobs, self.server_brake)
        self._transport = make_transport(self)

    async def open(self) -> None:
        await self._transport.open()

    async def close(self) -> None:
        await self._questions.finish()
        await self._jobs.finish(_FLUSH_SECONDS)
        await self._transport.close()
        await self._jobs.finish(_FLUSH_SECONDS)

    def send(self, message: JsonObject, call: Call | None) -> None:
        data, plain = codec.encode(message)
        headers: Headers = None
        if self._transport.forwards_headers and call and "id" in message and (origin := call.origin):
            headers = origin.headers
        outcome = partial(self._send_on, message, data, headers)
        self._outward.run(self._judge("server", message, plain, headers, call, outcome))

    def receive(self, data: bytes, request_id: int | None = None) -> bool:
        """Take bytes from the server. False if they are no message, and not a broken answer either."""
        try:
            value, plain = codec.decode(data, errors="replace")
        except codec.UnreadableError as error:
            return self.reject(data, error)
        # A line of a JSON log may have a `method` or an `error` too.
        if not shape_fault(value) and ("jsonrpc" in value or "id" in value):
            batch = [value]
        elif isinstance(value, list) and value and not any(map(shape_fault, value)):
            batch = value
        else:
            return self.reject(data, codec.UnreadableError("it is not a JSON-RPC message"))
        for message in batch:
            if request_id is not None and "error" in message and message.get("id") != request_id:
                # An HTTP server may refuse a request before it has read the id.
                message = message | {"id": request_id}
            elif (
                type(number := message.get("id")) is float and "method" not in message and number.is_integer()
            ):
                # Some languages have only floats. The engine must see which request this answers.
                message = message | {"id": int(number)}
            outcome = partial(self._pass_in, message, request_id)
            self._inward.run(self._judge("client", message, plain, None, None, outcome))
        return True

    def reject(self, data: bytes, error: codec.UnreadableError) -> bool:
        """Fail whoever waits on a message that cannot be read. Returns whether anybody did."""
        request_id, is_response = identify(data)
        if is_response and request_id in self.upstream.peer.calls:
            self.fail(request_id, f"sent an answer that was refused: {error}.")
            return True
        if not is_response and is_id(request_id) and isinstance(error, codec.OverLimitError):
            self.send(messages.failure(messages.INVALID_REQUEST, f"Refused: {error}.", request_id), None)
        return False

    def fail(self, request_id: int, reason: str) -> None:
        """Answer in the server's place, unless a real answer is already on its way in."""
        self.after_received(lambda: self.upstream.peer.settle(self.upstream.failure(reason, request_id)))

    async def is_open(self, request_id: int) -> bool:
        """Whether the request is still unanswered, once all that has come in has been judged."""
        if self._inward.busy:
            judged = asyncio.Event()
            self.after_received(judged.set)
            await judged.wait()
        return request_id in self.upstream.peer.calls

    def after_received(self, action: Callable[[], None]) -> None:
        async def step() -> None:
            action()

        self._inward.run(step())

    async def _judge(
        self,
        to: Literal["server", "client"],
        message: JsonObject,
        plain: bool,
        headers: Headers,
        call: Call | None,
        outcome: Outcome,
    ) -> None:
        try:
            event = McpMessage(
                server=self.upstream.id,
                to=to,
                message=message if plain else codec.for_inspection(message),
                channel=self._channel,
                headers=dict(headers) if headers else {},
                tool_changed=message.get("method") == "tools/call"
                and self._pins.has_changed(text_at(message.get("params"), "name")),
            )
            decision = await self._gate.decide(event)
        except Exception as error:
            ruling = self._despite(error)
        else:
            if decision.question:
                self._questions.start(self._ask(decision, call, outcome))
                return
            ruling = refusal_text(decision.findings) if decision.findings and decision.blocked else decision
        try:
            outcome(ruling)
        except Exception as error:
            cause = f"Interlock failed while passing on a message ({type(error).__name__})."
            self.upstream.report(Notice("fault", cause))
            outcome(cause)

    async def _ask(self, held: Decision, call: Call | None, outcome: Outcome) -> None:
        granted = await self.upstream.client.confirm(held.question, call, self._gate.policy.rules.ask_timeout)
        try:
            decision = await self._gate.decide(Approval(event=held.event, granted=granted))
        except Exception:
            decision = held
        if decision.blocked or not granted:
            outcome(refusal_text(decision.findings if decision.blocked else held.findings))
        elif not (call and call.done):
            outcome(decision)

    def _despite(self, error: Exception) -> Decision | str:
        """The gate turns its own failures into findings, so this is for a gate that is itself broken."""
        policy, cause = self._gate.policy, f"Interlock could not check a message ({type(error).__name__})."
        refused = policy.fail_closed and policy.enforcement == "block"
        self.upstream.report(
            Notice("fault", f"{cause} It was {'refused' if refused else 'forwarded UNCHECKED'}.")
        )
        return f"{cause} It was not forwarded." if refused else Decision(event=0)

    def _refusal(self, request: JsonObject, text: str) -> JsonObject:
        return eras.refusal(request, text, as_tool_error=self._gate.policy.block_response == "tool_error")

    def _send_on(self, message: JsonObject, data: bytes, headers: Headers, ruling: Decision | str) -> None:
        if not isinstance(ruling, str):
            if ruling.rewritten is not None:
                message, headers = codec.with_numerals(ruling.rewritten, message), None
                data = codec.encode(message)[0]
            self._transport.write(message, data, headers)
        elif "method" not in message:
            self._refuse_server(message.get("id"))
        elif "id" in message:
            self.upstream.peer.settle(self._refusal(message, ruling))
        elif message["method"] == messages.CANCELLED:
            bare = messages.notification(messages.CANCELLED, {"requestId": message["params"]["requestId"]})
            self._transport.write(bare, codec.encode(bare)[0], None)

    def _refuse_server(self, request_id: Json) -> None:
        """The server is not told why: the reason describes what it was not to get."""
        response = messages.failure(messages.REFUSED, "Blocked by Interlock.", request_id)
        self._transport.write(response, codec.encode(response)[0], None)

    def _pass_in(self, message: JsonObject, request_id: int | None, ruling: Decision | str) -> None:
        call = None if "method" in message else self.upstream.peer.calls.get(message.get("id", 0))
        if call:
            self.upstream.answered()
        if not isinstance(ruling, str):
            if call and call.message["method"] == "tools/list":
                self._study_tools(object_at(message, "result"))
            if ruling.rewritten is not None:
                message = codec.with_numerals(ruling.rewritten, message)
            self.upstream.inbox.receive(message, request_id)
        elif call:
            self.upstream.peer.settle(self._refusal(call.message | {"id": message["id"]}, ruling))
        elif "method" in message and "id" in message:
            self._refuse_server(message["id"])

    def _study_tools(self, listed: JsonObject) -> None:
        self.mirrors.learn(listed)
        policy = self._gate.policy
        refusing = policy.rules.changed_tools == "block" and policy.enforcement == "block"
        if notice := self._pins.check(codec.for_inspection(listed), refusing=refusing):
            self.upstream.report(notice)
