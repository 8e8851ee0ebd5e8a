"""What one server says, sorted to whoever it is for."""

from collections.abc import Callable
from functools import partial

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, Peer
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.messages import is_id, object_at

_UNRELATED = frozenset({*eras.LIST_CHANGES, messages.RESOURCE_UPDATED})


class Inbox:
    def __init__(
        self,
        client: Client,
        peer: Peer,
        reply: Callable[[JsonObject, Call | None], None],
        intercept: Callable[[JsonObject, Call | None], bool],
    ) -> None:
        self.rename: Callable[[JsonObject], JsonObject] = lambda message: message
        """Puts the names that the client knows into a server's request or notification."""
        self._client = client
        self._peer = peer
        self._reply = reply
        self._intercept = intercept
        self._asked: dict[Json, Call] = {}

    def receive(self, message: JsonObject, request_id: int | None = None) -> None:
        """`request_id` is the request on whose response stream it came, where the transport has those."""
        if "method" not in message:
            self._peer.settle(message)
        elif "id" in message:
            question = Call(message, partial(self._pass_back, message["id"]), self._related(request_id))
            self._asked[message["id"]] = question
            self._client.request(question.derive(self.rename(message), question.relay))
        elif message["method"] == messages.CANCELLED:
            self._cancel(message)
        elif not self._peer.claim(message):
            unrelated = request_id is None and message["method"] in _UNRELATED
            self.tell(message, None if unrelated else self._related(request_id))

    def tell(self, notification: JsonObject, related: Call | None = None) -> None:
        if not self._intercept(notification, related):
            self._client.tell(self.rename(notification), related)

    def announce(self, feature: str) -> None:
        self.tell(messages.notification(f"notifications/{feature}/list_changed"))

    def abandon(self) -> None:
        """The server is gone, so withdraw its questions."""
        while self._asked:
            self._asked.popitem()[1].cancel(messages.notification(messages.CANCELLED))

    def _pass_back(self, request_id: Json, message: JsonObject) -> None:
        if "method" not in message:
            self._asked.pop(request_id, None)
        self._reply(message, None)

    def _cancel(self, notice: JsonObject) -> None:
        request_id: Json = object_at(notice, "params").get("requestId")
        if not is_id(request_id):
            return
        if question := self._asked.pop(request_id, None):
            question.cancel(notice)
        elif (call := self._peer.calls.get(request_id)) and call.message["method"] == messages.LISTEN:
            result = {"resultType": "complete", "_meta": {eras.SUBSCRIPTION: request_id}}
            self._peer.settle(messages.success(result, request_id))

    def _related(self, request_id: int | None) -> Call | None:
        """On stdio nothing says which call a message belongs with. Guess only where a wrong guess is safe."""
        if request_id is not None:
            return self._peer.calls.get(request_id)
        candidates = (
            call
            for call in reversed(self._peer.calls.values())
            if call.origin and call.message["method"] != messages.LISTEN
        )
        newest = next(candidates, None)
        return None if self._client.shared and next(candidates, None) else newest
