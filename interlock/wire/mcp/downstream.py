"""The client's side of a connection: what it sends is routed, and it is told and asked in its own era.

A modern client takes no requests. To put a question to it, the call that it is waiting for is answered
`input_required` and parked, still running. Its retry brings the answers and takes the parked call's place.
"""

import secrets
from collections.abc import Callable
from functools import partial
from typing import Protocol

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import ClientCall, Headers, Later, Outlet, RequestTable, RpcCall, Stream, Timer
from interlock.wire.mcp.codec import OverLimitError, UnreadableError
from interlock.wire.mcp.framing import identify
from interlock.wire.mcp.messages import failure, is_id, object_at, shape_fault, success, text_at, without

MAX_DEFERRED_REQUESTS = 64
MAX_PARKED_CALLS = 1024
MAX_QUEUED_QUESTIONS = 64
PARKED_SECONDS = 900.0
RETRIED_METHODS = frozenset({"tools/call", "prompts/get", "resources/read"})
_UPTAKE_SECONDS = 0.25
_UNANSWERED = messages.unavailable("the client did not answer.")


class _Round:
    """Also the parked call's stream, which keeps its answer until the retry comes."""

    def __init__(
        self,
        call: ClientCall,
        asked: list[RpcCall],
        start: Callable[[RpcCall], None] | None,
        expiry: Timer,
    ) -> None:
        self.call = call
        self.asked = {f"input-{index}": question for index, question in enumerate(asked)}
        self.start = start
        self.expiry = expiry
        self.queued: list[RpcCall] = []
        self.response: JsonObject | None = None

    def send(self, message: Json) -> None:
        if "method" not in message:
            self.response = message

    def end(self) -> None:
        pass


def _subject(request: JsonObject) -> tuple[Json, ...]:
    params = object_at(request, "params")
    return request["method"], params.get("name"), params.get("uri"), params.get("arguments") or {}


class Rounds:
    """The parked calls of a modern client, by the `requestState` that its retry will bring."""

    def __init__(self, later: Later) -> None:
        self._later = later
        self._prefix = f"interlock-{secrets.token_hex(4)}-"
        self._parked: dict[str, _Round] = {}

    def ask(
        self, call: ClientCall, questions: list[RpcCall], start: Callable[[RpcCall], None] | None = None
    ) -> None:
        """Interrupt `call` with `questions`. `start` gets the call once they are answered."""
        if state := self._state_of(call):
            queued = self._parked[state].queued
            queued += questions
            while len(queued) > MAX_QUEUED_QUESTIONS:
                queued.pop().answer(_UNANSWERED)
            return
        if len(self._parked) >= MAX_PARKED_CALLS:
            self._abandon(next(iter(self._parked)))
        state = self._prefix + secrets.token_urlsafe(24)
        expiry = self._later(PARKED_SECONDS, partial(self._abandon, state))
        self._parked[state] = parked = _Round(call, questions, start, expiry)
        requests = {key: without(question.message, "jsonrpc", "id") for key, question in parked.asked.items()}
        result = {"resultType": "input_required", "inputRequests": requests, "requestState": state}
        call.outlet(success(result, call.message["id"]))
        # While it is parked, its id is one that no client uses.
        call.move(call.message | {"id": state}, parked)

    def is_retry(self, request: JsonObject) -> bool:
        return text_at(request.get("params"), "requestState").startswith(self._prefix)

    def resume(self, retry: JsonObject, stream: Stream) -> ClientCall | None:
        state = retry["params"]["requestState"]
        parked = self._parked.get(state)
        if parked is None or _subject(retry) != _subject(parked.call.message):
            text = "Interlock: this requestState has expired or is another request's. Make the call afresh."
            stream.send(failure(messages.INVALID_PARAMS, text, retry["id"]))
            stream.end()
            return None
        del self._parked[state]
        parked.expiry.cancel()
        call = parked.call
        if call.done:
            stream.send((parked.response or _UNANSWERED) | {"id": retry["id"]})
            stream.end()
        else:
            params = call.message["params"] | {"_meta": messages.meta_of(retry)}
            call.move(call.message | {"id": retry["id"], "params": params}, stream)
        answers = object_at(retry, "params", "inputResponses")
        for key, question in parked.asked.items():
            question.answer(success(answers[key]) if key in answers else _UNANSWERED)
        self._carry_on(parked)
        return call

    def close(self) -> None:
        for state in list(self._parked):
            self._abandon(state)

    def _carry_on(self, parked: _Round) -> None:
        queued = [question for question in parked.queued if not question.done]
        if parked.call.done:
            for question in queued:
                question.answer(_UNANSWERED)
        elif queued:
            self.ask(parked.call, queued, parked.start)
        elif parked.start:
            # Nothing says when a server has taken in its roots, and the call may depend on them.
            timer = self._later(_UPTAKE_SECONDS, partial(parked.start, parked.call))
            parked.call.on_cancel = lambda _: timer.cancel()

    def _state_of(self, call: ClientCall) -> str:
        state = call.message["id"]
        return state if state in self._parked else ""

    def _abandon(self, state: str) -> None:
        parked = self._parked.pop(state)
        parked.expiry.cancel()
        parked.call.cancel(messages.notification(messages.CANCELLED))
        for question in (*parked.asked.values(), *parked.queued):
            question.answer(_UNANSWERED)


class Downstream:
    """What is known of the client, and the way to it."""

    def __init__(self, outlet: Outlet, later: Later, *, shared: bool = False) -> None:
        """`outlet` takes what belongs to no open call. `shared` stands for many stateless callers."""
        self.shared = shared
        self.modern = shared
        self.capabilities: JsonObject = {}
        self.requests = RequestTable(self.tell)
        self.rounds = Rounds(later)
        self.deferred: list[RpcCall] = []
        """Requests for a modern client that came while it had no call to interrupt."""
        self._outlet = outlet

    def tell(self, message: JsonObject, related: RpcCall | None = None) -> None:
        origin = related.origin if related else None
        (origin.outlet if origin and not origin.done else self._outlet)(message)

    def request(self, question: RpcCall) -> None:
        """The client's call that `question` belongs with, if any, is its origin."""
        if not self.modern:
            self.requests.send(question)
            return
        origin, method = question.origin, question.message["method"]
        if method == "ping":
            question.answer(messages.success({}))
        elif origin and self._can_interrupt(origin, method):
            self.rounds.ask(origin, [question])
        elif self._may_defer(method):
            self.deferred.append(question)
        else:
            question.answer(
                failure(messages.METHOD_NOT_FOUND, "Interlock: the client cannot take this request.")
            )

    def ask_deferred(self, call: ClientCall, start: Callable[[RpcCall], None]) -> None:
        """Have the waiting requests answered, if `call` can carry them, and then start it."""
        waiting = [question for question in self.deferred if not question.done]
        ready = [question for question in waiting if self._can_interrupt(call, question.message["method"])]
        self.deferred = [question for question in waiting if question not in ready]
        if ready:
            self.rounds.ask(call, ready, start)
        else:
            start(call)

    def confirmation(self, text: str, origin: ClientCall | None) -> JsonObject | None:
        """The request that asks the person for a yes or a no. None if this client cannot ask."""
        if self.modern and not (origin and self._can_interrupt(origin, "elicitation/create")):
            return None
        modes = self._capabilities_in(origin).get("elicitation")
        if not isinstance(modes, dict) or ("url" in modes and "form" not in modes):
            return None
        params = {"message": text, "requestedSchema": {"type": "object", "properties": {}}}
        return messages.request("elicitation/create", params)

    def _capabilities_in(self, call: ClientCall | None) -> JsonObject:
        return object_at(call.meta, eras.CAPABILITIES) if call and self.modern else self.capabilities

    def _can_interrupt(self, call: ClientCall, method: str) -> bool:
        return (
            not call.done
            and call.message["method"] in RETRIED_METHODS
            and eras.CLIENT_FEATURES.get(method) in self._capabilities_in(call)
        )

    def _may_defer(self, method: str) -> bool:
        # A question meant for one stateless caller must not reach another.
        suitable = method == "roots/list" or not self.shared
        return (
            suitable
            and eras.CLIENT_FEATURES.get(method) in self.capabilities
            and len(self.deferred) < MAX_DEFERRED_REQUESTS
        )


class _Batch:
    """Gathers the answers to a JSON-RPC batch, which revision 2025-03-26 allows."""

    def __init__(self, stream: Stream, size: int) -> None:
        self._stream = stream
        self._left = size
        self._responses: list[JsonObject] = []

    def send(self, message: Json) -> None:
        if "method" in message:
            self._stream.send(message)
        else:
            self._responses.append(message)

    def end(self) -> None:
        self._left -= 1
        if not self._left:
            if self._responses:
                self._stream.send(self._responses)
            self._stream.end()


class Servers(Protocol):
    """Where a client's messages go: one server, or several that are shown as one."""

    def submit(self, call: RpcCall) -> None: ...

    def notify(self, notification: JsonObject) -> None: ...


class Router:
    """Sorts what a client sends into calls for the servers, answers to their questions, and cancellations."""

    def __init__(self, client: Downstream, servers: Servers) -> None:
        self.open_calls: dict[Json, ClientCall] = {}
        self._client = client
        self._servers = servers

    def close(self) -> None:
        for call in list(self.open_calls.values()):
            call.answer(messages.unavailable("the connection was closed before a server answered."))

    def receive(self, value: Json, stream: Stream, headers: Headers = None) -> ClientCall | None:
        """Take anything that the client sent. Returns the call, if it was a single request."""
        if fault := shape_fault(value):
            if isinstance(value, list) and value and not isinstance(stream, _Batch):
                batch = _Batch(stream, len(value))
                for message in value:
                    self.receive(message, batch, headers)
                return None
            request_id, text = object_at(value).get("id"), f"Invalid request: {fault}."
            stream.send(failure(messages.INVALID_REQUEST, text, request_id if is_id(request_id) else None))
        elif "method" not in value:
            self._client.requests.settle(value)
        elif "id" in value:
            return self._request(value, stream, headers)
        elif value["method"] == messages.CANCELLED:
            self._cancel(value)
        elif not self._client.requests.claim(value):
            self._servers.notify(value)
        stream.end()
        return None

    def reject(self, data: bytes, error: UnreadableError) -> JsonObject | None:
        """The answer to bytes that could not be read. If they were a reply, its server is told instead."""
        request_id, is_response = identify(data)
        response = unreadable(error, request_id)
        if not is_response:
            return response
        self._client.requests.settle(response)
        return None

    def _request(self, message: JsonObject, stream: Stream, headers: Headers) -> ClientCall | None:
        client = self._client
        if client.modern and client.rounds.is_retry(message):
            return client.rounds.resume(message, stream)
        call = ClientCall(message, stream, self.open_calls, headers)
        if eras.VERSION in call.meta:
            client.modern, client.capabilities = True, object_at(call.meta, eras.CAPABILITIES)
        elif message["method"] == "initialize":
            client.modern, client.capabilities = False, object_at(message, "params", "capabilities")
        try:
            if client.deferred:
                client.ask_deferred(call, self._servers.submit)
            else:
                self._servers.submit(call)
        except Exception as error:
            call.answer(messages.internal_error(error))
        return call

    def _cancel(self, notice: JsonObject) -> None:
        # Stateless callers reuse each other's ids. They cancel by hanging up.
        request_id = object_at(notice, "params").get("requestId")
        if is_id(request_id) and not self._client.shared and (call := self.open_calls.get(request_id)):
            call.cancel(notice)


def unreadable(error: UnreadableError, request_id: Json) -> JsonObject:
    code = messages.INVALID_REQUEST if isinstance(error, OverLimitError) else messages.PARSE_ERROR
    return failure(code, f"Interlock refused this message: {error}.", request_id)
