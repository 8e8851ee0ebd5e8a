"""Requests in flight, and the table that gives them ids on one connection.

A call is a request together with its way back. Whoever changes a request on its way to a server derives a new
call from it, so the answer passes back through each change in turn, and a cancellation follows it down.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol, TypeAlias

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import messages
from interlock.wire.mcp.eras import SUBSCRIPTION
from interlock.wire.mcp.messages import is_id, meta_of, object_at, replaced

MAX_OPEN_CALLS = 65_536

Outlet: TypeAlias = Callable[[JsonObject], None]
Headers: TypeAlias = Mapping[str, str] | None
"""A client's `Mcp-Param-*` headers. None when its transport or era has no such thing."""


class Timer(Protocol):
    def cancel(self) -> None: ...


Later: TypeAlias = Callable[[float, Callable[[], object]], Timer]
"""Has a function called after so many seconds, as an event loop's `call_later` does."""


class Stream(Protocol):
    """Where the answer to one client message goes, after anything that belongs with it."""

    def send(self, message: Json) -> None: ...

    def end(self) -> None:
        """Nothing more will come for that message."""


class RpcCall:
    """A request with its way back. It ends exactly once: answered or cancelled."""

    __slots__ = ("done", "message", "meta", "on_cancel", "outlet", "parent")

    def __init__(self, message: JsonObject, outlet: Outlet, parent: "RpcCall | None" = None) -> None:
        self.message = message
        self.meta = meta_of(message)
        self.outlet = outlet
        self.parent = parent
        self.done = False
        self.on_cancel: Callable[[JsonObject | None], object] | None = None

    @property
    def origin(self) -> "ClientCall | None":
        """The client's request that led to this one."""
        return self.parent.origin if self.parent else None

    def answer(self, response: JsonObject) -> None:
        if not self.done:
            self.done, self.on_cancel = True, None
            self.outlet({**response, "id": self.message["id"]})
            self._ended()

    def cancel(self, notice: JsonObject | None) -> None:
        """Give up. `notice` is the notification that tells the other side, if it is to be told."""
        if not self.done:
            on_cancel = self.on_cancel
            self.done, self.on_cancel = True, None
            if on_cancel:
                on_cancel(notice)
            self._ended()

    def relay(self, message: JsonObject) -> None:
        """Pass back the answer or a notification, under the caller's own id and progress token."""
        if "method" not in message:
            if SUBSCRIPTION in object_at(message, "result", "_meta"):
                message = replaced(message, ("result", "_meta", SUBSCRIPTION), self.message["id"])
            self.answer(message)
        elif self.done:
            return
        elif message["method"] != messages.PROGRESS:
            self.outlet(replaced(message, ("params", "_meta", SUBSCRIPTION), self.message["id"]))
        elif is_id(token := self.meta.get("progressToken")):
            self.outlet(replaced(message, ("params", "progressToken"), token))

    def derive(self, message: JsonObject, outlet: Outlet) -> "RpcCall":
        """A call that does this one's work, and is cancelled with it."""
        child = RpcCall(message, outlet, self)
        self.on_cancel = child.cancel
        return child

    def follow_up(self, request: JsonObject, on_response: Outlet) -> "RpcCall":
        """A request of Interlock's own that this call waits for. Only its response is of use."""
        return self.derive(request, lambda reply: None if "method" in reply else on_response(reply))

    def _ended(self) -> None:
        pass


class ClientCall(RpcCall):
    """A request as the client made it."""

    __slots__ = ("_open", "_stream", "headers")

    def __init__(
        self,
        message: JsonObject,
        stream: Stream,
        open_calls: dict[Json, "ClientCall"],
        headers: Headers,
    ) -> None:
        RpcCall.__init__(self, message, stream.send)
        self.headers = headers
        self._stream = stream
        self._open = open_calls
        open_calls[message["id"]] = self

    @property
    def origin(self) -> "ClientCall":
        return self

    def move(self, message: JsonObject, stream: Stream) -> None:
        """End the client's present request, and go on as the answer to another."""
        self._ended()
        self.message, self._stream, self.outlet = message, stream, stream.send
        self.meta = meta_of(message)
        self._open[message["id"]] = self

    def _ended(self) -> None:
        if self._open.get(self.message["id"]) is self:
            del self._open[self.message["id"]]
        self._stream.end()


class RequestTable:
    """The requests sent on one connection. Each gets a number that the connection has never seen."""

    def __init__(self, write: Callable[[JsonObject, RpcCall], None]) -> None:
        self.calls: dict[int, RpcCall] = {}
        self.last_id = 0
        self._write = write
        self._by_token: dict[Json, RpcCall] = {}
        self._tokens: dict[int, Json] = {}

    def send(self, call: RpcCall) -> None:
        if len(self.calls) >= MAX_OPEN_CALLS:
            call.answer(
                messages.unavailable(f"the limit of {MAX_OPEN_CALLS} unanswered requests was reached.")
            )
            return
        self.last_id = number = self.last_id + 1
        message = {**call.message, "id": number}
        if (token := call.meta.get("progressToken")) is not None and is_id(token):
            if token in self._by_token:
                token = f"interlock-{number}"
                message = replaced(message, ("params", "_meta", "progressToken"), token)
            self._by_token[token], self._tokens[number] = call, token
        self.calls[number] = call
        call.on_cancel = partial(self._cancel, number)
        self._write(message, call)

    def settle(self, response: JsonObject) -> None:
        """An answer that nobody waits for any more is dropped."""
        if call := self._take(response.get("id")):
            if call.message["method"] == messages.LISTEN:
                call.relay(response)
            else:
                call.answer(response)

    def claim(self, notification: JsonObject) -> bool:
        """Relay progress, or a subscription's news, to the call that it names."""
        if notification["method"] == messages.PROGRESS:
            token = object_at(notification, "params").get("progressToken")
            call = self._by_token.get(token) if is_id(token) else None
            if call:
                call.relay(notification)
            return call is not None
        number: Json = meta_of(notification).get(SUBSCRIPTION)
        if is_id(number) and number in self.calls:
            self.calls[number].relay(notification)
        return number is not None

    def _take(self, number: Json) -> RpcCall | None:
        if number in self._tokens:
            del self._by_token[self._tokens.pop(number)]
        return self.calls.pop(number, None)

    def _cancel(self, number: int, notice: JsonObject | None) -> None:
        if (call := self._take(number)) and notice:
            self._write(replaced(notice, ("params", "requestId"), number), call)
