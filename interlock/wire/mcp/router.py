"""One client connection and its servers. With a single server, nothing is renamed or merged."""

import asyncio
from collections.abc import Sequence

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import ClientCall, Headers, Stream
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.codec import OverLimitError, UnreadableError
from interlock.wire.mcp.framing import identify
from interlock.wire.mcp.jobs import internal_error
from interlock.wire.mcp.messages import failure, is_id, object_at, shape_fault
from interlock.wire.mcp.switchboard import Scrub, Switchboard
from interlock.wire.mcp.upstream import Report, Upstream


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


class Router:
    def __init__(self, client: Client, upstreams: Sequence[Upstream], report: Report, scrub: Scrub) -> None:
        self.open_calls: dict[Json, ClientCall] = {}
        self.upstreams = upstreams
        self._client = client
        self._servers = upstreams[0] if len(upstreams) == 1 else Switchboard(upstreams, report, scrub)

    def start(self) -> None:
        for upstream in self.upstreams:
            upstream.start()

    async def close(self) -> None:
        self._client.rounds.close()
        await asyncio.gather(*(part.close() for part in {self._servers, *self.upstreams}))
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
            self._client.peer.settle(value)
        elif "id" in value:
            return self._request(value, stream, headers)
        elif value["method"] == messages.CANCELLED:
            self._cancel(value)
        elif not self._client.peer.claim(value):
            self._servers.notify(value)
        stream.end()
        return None

    def reject(self, data: bytes, error: UnreadableError) -> JsonObject | None:
        """The answer to bytes that could not be read. If they were a reply, its server is told instead."""
        request_id, is_response = identify(data)
        response = unreadable(error, request_id)
        if not is_response:
            return response
        self._client.peer.settle(response)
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
            call.answer(internal_error(error))
        return call

    def _cancel(self, notice: JsonObject) -> None:
        # Stateless callers reuse each other's ids. They cancel by hanging up.
        request_id = object_at(notice, "params").get("requestId")
        if is_id(request_id) and not self._client.shared and (call := self.open_calls.get(request_id)):
            call.cancel(notice)


def unreadable(error: UnreadableError, request_id: Json) -> JsonObject:
    code = messages.INVALID_REQUEST if isinstance(error, OverLimitError) else messages.PARSE_ERROR
    return failure(code, f"Interlock refused this message: {error}.", request_id)
