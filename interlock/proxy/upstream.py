"""The way to one server: it is kept running, and every message to or from it waits for the engine.

    a call      Supervisor.submit     holds it until the server is up and greeted
                Upstream.submit       translates it, and gives it an id (`interlock.wire.mcp`)
                Interceptor.send      asks the engine, in `_judge`, and writes it or refuses it
    its answer  Interceptor.receive   asks the engine, in `_judge`
                Upstream.receive      finds the call, and answers it

The interceptor is the only way to a transport, so even Interlock's own requests are judged.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from functools import cached_property, partial
from typing import ClassVar, Literal, Protocol, TypeAlias

from interlock.model.decision import Decision, Notice
from interlock.model.events import Approval, McpMessage
from interlock.model.values import Json, JsonObject
from interlock.proxy.pins import PinStore
from interlock.proxy.tasks import Backpressure, SerialQueue, TaskSet, exchange
from interlock.session.refusal import refusal_text
from interlock.session.session import Session
from interlock.system.launch import ServerDownError
from interlock.wire.mcp import codec, eras, messages
from interlock.wire.mcp.calls import MAX_OPEN_CALLS, ClientCall, Headers, RpcCall
from interlock.wire.mcp.downstream import Downstream
from interlock.wire.mcp.framing import identify
from interlock.wire.mcp.headers import Mirrors
from interlock.wire.mcp.listing import list_all
from interlock.wire.mcp.messages import is_id, is_unavailable, object_at, shape_fault, text_at
from interlock.wire.mcp.names import TOOLS
from interlock.wire.mcp.upstream import Upstream

FIRST_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 30.0
_BRIEF_BACKOFF_SECONDS = 1.0
"""Calls wait through a pause this short. In a longer one they fail at once."""
_FLUSH_SECONDS = 1.0
_NO_SERVER = (
    "It never answered as an MCP server, so it is not started again. If it is one, mend the cause and "
    "restart Interlock. To guard any other program, use `interlock exec -- COMMAND`."
)

Report: TypeAlias = Callable[[Notice], None]
Outcome: TypeAlias = Callable[[Decision | str], None]
"""Gets the decision for a message that may go on, or else the words of its refusal."""


class ServerLink(Protocol):
    """The way to a server. It reports back through `Upstream.receive` and `Supervisor.lost`."""

    async def open(self) -> None:
        """Raises ServerDownError."""

    def send(self, message: JsonObject, call: RpcCall | None) -> None: ...

    async def close(self) -> None: ...


class ServerTransport(Protocol):
    """A server's pipes or URL."""

    forwards_headers: ClassVar[bool]

    async def open(self) -> None: ...
    def write(self, message: JsonObject, data: bytes, headers: Headers) -> None: ...
    async def close(self) -> None: ...


class Supervisor:
    """Keeps one server up, and holds its messages in order while it is not."""

    def __init__(
        self,
        server_id: str,
        client: Downstream,
        make_link: "Callable[[Supervisor], ServerLink]",
        report: Report,
        startup_timeout: float,
        startup_check: "StartupCheck | None" = None,
    ) -> None:
        """A server that is a command has a `startup_check`. Trying a URL again does no harm."""
        self._startup_check = startup_check
        self.id = server_id
        self.trouble = ""
        """Why it is down, if it is."""
        self.ready = False
        """Whether messages go straight out, with none waiting ahead of them."""
        self.report = report
        self._startup_timeout = startup_timeout
        self._link = make_link(self)
        self.upstream = Upstream(
            server_id, client, self._link.send, self.submit, asyncio.get_running_loop().call_later
        )
        self._handshake = self.upstream.handshake
        self._tasks = TaskSet()
        self._hello: JsonObject | None = None
        self._backlog: deque[RpcCall | JsonObject] = deque()
        self._wake = asyncio.Event()
        self._loss = ""
        self._opened = self._failing_fast = self._closed = False
        self._launched = self._read_input = False

    def start(self) -> None:
        self._tasks.start(self._supervise())

    async def close(self) -> None:
        self._closed = self._failing_fast = True
        self.ready = False
        await self._tasks.finish()
        if self._startup_check:
            self._startup_check.leave(self)
        await self._link.close()
        self._handshake.greeting = None
        reason = self.trouble or "was stopped before it answered."
        self.upstream.fail_all(reason)
        self._turn_all_away(reason)

    def submit(self, call: RpcCall) -> None:
        if self.ready and self._opened and call.message["method"] != "initialize":
            self.upstream.submit(call)
        else:
            self._hold(call)

    def notify(self, notification: JsonObject) -> None:
        if self.ready:
            self.upstream.notify(notification)
        else:
            self._hold(notification)

    def answered(self) -> None:
        """The server has answered a request, if only with an error."""
        if self._startup_check:
            self._startup_check.succeed()
            self._startup_check = None

    def lost(self, reason: str, *, read_input: bool = True) -> None:
        """The connection ended. `reason` finishes the sentence "The server ..."."""
        self._loss, self._read_input, self.ready = reason, read_input, False
        self._wake.set()
        if not self._closed:
            self.upstream.fail_all(reason if self._startup_check else f"{reason} It is being restarted.")

    async def reopen(self) -> None:
        """Bring a new connection or session to where the last one was."""
        self._handshake.greeting = None
        if self._hello is None:
            return
        if "result" not in await self._greet(self._hello):
            raise ServerDownError("refused the handshake.")
        self.upstream.restore()

    def _hold(self, item: RpcCall | JsonObject) -> None:
        if self._failing_fast or len(self._backlog) >= MAX_OPEN_CALLS:
            self._turn_away(item, self.trouble or f"has {MAX_OPEN_CALLS} messages waiting for it.")
        else:
            self._backlog.append(item)
            self.ready = False
            self._wake.set()

    def _turn_away(self, item: RpcCall | JsonObject, reason: str) -> None:
        message = item.message if isinstance(item, RpcCall) else item
        if message["method"] == "initialize" or (self._hello is None and eras.is_modern(message)):
            self._hello = message
        self.upstream.remember(message)
        if isinstance(item, RpcCall):
            item.answer(messages.server_failure(self.id, reason))

    def _turn_all_away(self, reason: str) -> None:
        while self._backlog:
            self._turn_away(self._backlog.popleft(), reason)

    async def _supervise(self) -> None:
        """Run the server, and start it again whenever it goes down.

        The pause between tries doubles, so a server that crashes at once costs little. It starts small again
        after a server that took a tool call or stayed up long. A command that has never answered is given up.
        """
        backoff, clock = FIRST_BACKOFF_SECONDS, asyncio.get_running_loop().time
        while True:
            if self._startup_check:
                await self._startup_check.enter(self, 2 * self._startup_timeout)  # a probe, then a handshake
            if self._startup_check and self._startup_check.failure:
                self._give_up(self._startup_check.failure)
                return
            started, self._loss = clock(), ""
            self._launched = self.upstream.called_tool = False
            try:
                await self._serve()
                reason = ""
            except ServerDownError as error:
                reason = str(error)
            except TimeoutError:
                reason = f"did not answer within {self._startup_timeout:g} s (its startup_timeout)."
            except Exception as error:
                reason = f"was dropped, because Interlock failed ({type(error).__name__})."
            was_open = self._opened and bool(self._loss)
            self.ready = self._opened = False
            self._handshake.greeting = None
            if self.upstream.called_tool:
                backoff = FIRST_BACKOFF_SECONDS
            elif clock() - started > MAX_BACKOFF_SECONDS + self._startup_timeout:
                backoff = _BRIEF_BACKOFF_SECONDS
            if reason and self._launched and self._startup_check and not self._startup_check.passed:
                self._startup_check.fail(reason)
                self.report(Notice("server-down", f"The server {self.id!r} {self._startup_check.failure}"))
                self._give_up(self._startup_check.failure)
                await self._link.close()
                return
            if reason:
                self._go_down(reason, backoff, was_open)
            await self._link.close()
            if self._startup_check:
                self._startup_check.leave(self)
            await asyncio.sleep(backoff if reason else 0)
            self._failing_fast, backoff = False, min(2 * backoff, MAX_BACKOFF_SECONDS)

    def _give_up(self, reason: str) -> None:
        self.trouble, self._failing_fast = reason, True
        self.upstream.fail_all(reason)
        self.upstream.abandon()
        self._turn_all_away(reason)

    def _go_down(self, reason: str, backoff: float, was_open: bool) -> None:
        if reason != self.trouble:
            self.report(
                Notice("server-down", f"The server {self.id!r} {reason} Interlock will keep trying it.")
            )
        self.trouble, self._failing_fast = reason, backoff > _BRIEF_BACKOFF_SECONDS
        self.upstream.fail_all(reason)
        self.upstream.abandon()
        # What came just after a working server died was never sent, so it can wait for the next.
        if self._failing_fast or not was_open:
            self._turn_all_away(reason)

    async def _serve(self) -> None:
        """Run one connection. Returns, rather than raises, if the server only took offence at the probe."""
        await self._link.open()
        self._launched = True
        await self.reopen()
        while not self._loss:
            if not self._backlog:
                self.ready = True
                self._wake.clear()
                await self._wake.wait()
            elif await self._admit(self._backlog[0]):
                self._backlog.popleft()
            elif self._read_input:  # a program that never read the probe did not exit because of it
                return
        raise ServerDownError(self._loss)

    async def _admit(self, item: RpcCall | JsonObject) -> bool:
        """Send the oldest waiting message, after any handshake that it takes. False asks for a restart."""
        if not isinstance(item, RpcCall):
            self.upstream.notify(item)
            return True
        message, modern = item.message, eras.is_modern(item.message)
        if message["method"] == "initialize" and not modern:
            self._hello = message
            item.answer(await self._greet(message))
            return True
        if modern and not self._opened:
            if self._handshake.era == "unknown":
                await self._shake_hands(self._handshake.probe, message)
                if self._loss:
                    return False
            if self._handshake.era == "legacy" and item.origin and eras.prefers_legacy(message):
                item.answer(messages.method_not_found())
                return True
            self._hello = message
            if "result" not in (response := await self._greet(message)):
                self._hello = None
                item.answer(response)
        if not item.done:
            self.upstream.submit(item)
        return True

    async def _greet(self, hello: JsonObject) -> JsonObject:
        response = await self._shake_hands(self.upstream.greet, hello)
        if is_unavailable(response):
            text = text_at(object_at(response, "error"), "message")
            raise ServerDownError(self._loss or text.partition(f"{self.id!r} ")[2])
        if "result" in response:
            self.trouble, self._opened = "", True
        elif self._startup_check:
            # The server never heard it, as when a fleet's store is down. Other clients must not wait on that.
            self._startup_check.leave(self)
        return response

    async def _shake_hands(self, step: Callable[[RpcCall], None], hello: JsonObject) -> JsonObject:
        async with asyncio.timeout(self._startup_timeout):
            # A modern client's first message may be a notification.
            return await exchange(step, hello | {"id": hello.get("id", 0)})


class Interceptor:
    """The `ServerLink` that puts each message to the engine. Each direction keeps its order."""

    def __init__(
        self,
        supervisor: Supervisor,
        session: Session,
        channel: str,
        pins: PinStore,
        client_backpressure: Backpressure,
        make_transport: "Callable[[Interceptor], ServerTransport]",
        conversation: str = "",
    ) -> None:
        """`conversation` is for the messages that name none of their own."""
        self.supervisor = supervisor
        self.client_backpressure, self.server_backpressure = client_backpressure, Backpressure()
        self.mirrors = Mirrors()
        self._session = session
        self._channel, self._conversation = channel, conversation
        self._pins = pins
        self._tasks, self._questions = TaskSet(), TaskSet()
        self._outward = SerialQueue(self._tasks, self.client_backpressure)
        self._inward = SerialQueue(self._tasks, self.server_backpressure)
        self._transport = make_transport(self)

    @cached_property
    def upstream(self) -> Upstream:
        return self.supervisor.upstream

    async def open(self) -> None:
        await self._transport.open()

    async def close(self) -> None:
        await self._questions.finish()
        await self._tasks.finish(_FLUSH_SECONDS)
        await self._transport.close()
        await self._tasks.finish(_FLUSH_SECONDS)

    def send(self, message: JsonObject, call: RpcCall | None) -> None:
        origin = call.origin if call and "id" in message else None
        if not (call and origin and origin.headers is not None and message.get("method") == "tools/call"):
            self._send(message, call, origin)
        elif origin.headers and not self.mirrors.knows_all:
            self._questions.start(self._list_and_send(message, call, origin))
        else:
            self._send_if_headers_agree(message, call, origin)

    async def _list_and_send(self, message: JsonObject, call: RpcCall, origin: ClientCall) -> None:
        """A stateless caller may know the tools from an earlier run, or from another replica."""
        listing = messages.request(TOOLS.method, {"_meta": eras.modern_meta(origin.message)})
        await exchange(partial(list_all, self.upstream.id, self.supervisor.submit, TOOLS), listing)
        if not call.done:
            self._send_if_headers_agree(message, call, origin)

    def _send_if_headers_agree(self, message: JsonObject, call: RpcCall, origin: ClientCall) -> None:
        """Whatever routed the call by its headers must have seen what the server will act on."""
        if fault := self.mirrors.fault(message, origin.headers or {}):
            call.cancel(None)
            origin.answer(fault)
        else:
            self._send(message, call, origin)

    def _send(self, message: JsonObject, call: RpcCall | None, origin: ClientCall | None) -> None:
        data, plain = codec.encode(message)
        headers = origin.headers if origin and self._transport.forwards_headers else None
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
        if is_response and request_id in self.upstream.requests.calls:
            self.fail(request_id, f"sent an answer that was refused: {error}.")
            return True
        if not is_response and is_id(request_id) and isinstance(error, codec.OverLimitError):
            self.send(messages.failure(messages.INVALID_REQUEST, f"Refused: {error}.", request_id), None)
        return False

    def fail(self, request_id: int, reason: str) -> None:
        """Answer in the server's place, unless a real answer is already on its way in."""
        self.after_received(partial(self.upstream.fail, request_id, reason))

    async def is_open(self, request_id: int) -> bool:
        """Whether the request is still unanswered, once all that has come in has been judged."""
        if self._inward.busy:
            judged = asyncio.Event()
            self.after_received(judged.set)
            await judged.wait()
        return request_id in self.upstream.requests.calls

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
        call: RpcCall | None,
        outcome: Outcome,
    ) -> None:
        try:
            if to == "client" and "method" not in message:
                call = self.upstream.requests.calls.get(message.get("id", 0))
            event = McpMessage(
                server=self.upstream.id,
                to=to,
                message=message if plain else codec.for_inspection(message),
                channel=self._channel,
                conversation=(call and call.meta and messages.conversation_of(call.meta))
                or self._conversation,
                headers=dict(headers) if headers else {},
                tool_changed=message.get("method") == "tools/call"
                and self._pins.has_changed(text_at(message.get("params"), "name")),
            )
            decision = await self._session.decide(event)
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
            self.supervisor.report(Notice("fault", cause))
            outcome(cause)

    async def _ask(self, held: Decision, call: RpcCall | None, outcome: Outcome) -> None:
        granted = await self._confirm(held.question, call)
        try:
            decision = await self._session.decide(Approval(event=held.event, granted=granted))
        except Exception:
            decision = held
        if decision.blocked or not granted:
            outcome(refusal_text(decision.findings if decision.blocked else held.findings))
        elif not (call and call.done):
            outcome(decision)

    async def _confirm(self, text: str, call: RpcCall | None) -> bool:
        """Ask the person. Anything but an explicit yes, in time, is a no."""
        client, origin = self.upstream.client, call.origin if call else None
        if not (question := client.confirmation(text, origin)):
            return False
        response = exchange(client.request, question, origin)
        if call and not call.done:
            call.on_cancel = partial(_also_cancel, call.on_cancel, response)
        try:
            await asyncio.wait([response], timeout=self._session.policy.rules.ask_timeout)
        finally:
            response.cancel()
        return not response.cancelled() and text_at(response.result().get("result"), "action") == "accept"

    def _despite(self, error: Exception) -> Decision | str:
        """The session turns its own failures into findings, so this is for one that is itself broken."""
        policy, cause = self._session.policy, f"Interlock could not check a message ({type(error).__name__})."
        refused = policy.fails_closed
        self.supervisor.report(
            Notice("fault", f"{cause} It was {'refused' if refused else 'forwarded UNCHECKED'}.")
        )
        return f"{cause} It was not forwarded." if refused else Decision(event=0)

    def _refusal(self, request: JsonObject, text: str) -> JsonObject:
        return eras.refusal(request, text, as_tool_error=self._session.policy.block_response == "tool_error")

    def _send_on(self, message: JsonObject, data: bytes, headers: Headers, ruling: Decision | str) -> None:
        if not isinstance(ruling, str):
            if ruling.rewritten is not None:
                message, headers = codec.with_numerals(ruling.rewritten, message), None
                data = codec.encode(message)[0]
            self._transport.write(message, data, headers)
        elif "method" not in message:
            self._refuse_server(message.get("id"))
        elif "id" in message:
            self.upstream.requests.settle(self._refusal(message, ruling))
        elif message["method"] == messages.CANCELLED:
            bare = messages.notification(messages.CANCELLED, {"requestId": message["params"]["requestId"]})
            self._transport.write(bare, codec.encode(bare)[0], None)

    def _refuse_server(self, request_id: Json) -> None:
        """The server is not told why: the reason describes what it was not to get."""
        response = messages.failure(messages.REFUSED, "Blocked by Interlock.", request_id)
        self._transport.write(response, codec.encode(response)[0], None)

    def _pass_in(self, message: JsonObject, request_id: int | None, ruling: Decision | str) -> None:
        call = None if "method" in message else self.upstream.requests.calls.get(message.get("id", 0))
        if call:
            self.supervisor.answered()
        if not isinstance(ruling, str):
            if call and call.message["method"] == "tools/list":
                self._study_tools(object_at(message, "result"))
            if ruling.rewritten is not None:
                message = codec.with_numerals(ruling.rewritten, message)
            self.upstream.receive(message, request_id)
        elif call:
            self.upstream.requests.settle(self._refusal(call.message | {"id": message["id"]}, ruling))
        elif "method" in message and "id" in message:
            self._refuse_server(message["id"])

    def _study_tools(self, listed: JsonObject) -> None:
        self.mirrors.learn(listed)
        policy = self._session.policy
        refusing = policy.rules.changed_tools == "block" and policy.enforcement == "block"
        if notice := self._pins.check(codec.for_inspection(listed), refusing=refusing):
            self.supervisor.report(notice)


def _also_cancel(
    first: Callable[[JsonObject | None], object] | None,
    response: "asyncio.Future[JsonObject]",
    notice: JsonObject | None,
) -> None:
    response.cancel()
    if first:
        first(notice)


class StartupCheck:
    """Whether a command answers as an MCP server. One that does not must run only once, whatever it does.

    Every connection of a run shares this. Until there is a result, one at a time may start the command.
    """

    def __init__(self) -> None:
        self.passed = False
        self.failure = ""
        """Finishes the sentence "The server ..."."""
        self._runner: object = None
        self._vacant = asyncio.Event()

    async def enter(self, runner: object, patience: float) -> None:
        """Returns when `runner` may start the command, or when the check has failed.

        A connection whose client asks nothing brings no result, so it is waited for only `patience` seconds.
        """
        with contextlib.suppress(TimeoutError):
            while self._runner is not None:
                await asyncio.wait_for(self._vacant.wait(), patience)
        if not self.passed and not self.failure:
            self._runner = runner
            self._vacant.clear()

    def leave(self, runner: object) -> None:
        """With no result: the command could not be started, or its client left first."""
        if self._runner is runner:
            self._vacate()

    def succeed(self) -> None:
        self.passed = True
        self._vacate()

    def fail(self, reason: str) -> None:
        self.failure = f"{reason} {_NO_SERVER}"
        self._vacate()

    def _vacate(self) -> None:
        self._runner = None
        self._vacant.set()
