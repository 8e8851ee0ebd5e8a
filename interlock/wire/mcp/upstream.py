"""One server's side of a connection, made to speak the client's era.

This is the conversation alone. Starting the server, and holding messages back until it is up, is the work of
`interlock.proxy.upstream`.
"""

from collections.abc import Callable
from functools import partial

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Later, RequestTable, RpcCall
from interlock.wire.mcp.downstream import Downstream
from interlock.wire.mcp.handshake import Handshake
from interlock.wire.mcp.messages import is_id, object_at, text_at
from interlock.wire.mcp.translation import ToLegacy, ToModern

MAX_SETTINGS = 10_000
_SETTINGS = frozenset(
    {messages.INITIALIZED, "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
)
"""Messages whose effect must outlive a restart of the server."""
_UNRELATED = frozenset({*eras.LIST_CHANGES, messages.RESOURCE_UPDATED})


class Upstream:
    def __init__(
        self,
        server_id: str,
        client: Downstream,
        write: Callable[[JsonObject, RpcCall | None], None],
        enqueue: Callable[[RpcCall], None],
        later: Later,
    ) -> None:
        """`write` sends to the server now. `enqueue` takes a call for `submit`, once the server is up."""
        self.id = server_id
        self.client = client
        self.requests = RequestTable(write)
        self.handshake = Handshake(self.requests, later)
        self.called_tool = False
        self.rename: Callable[[JsonObject], JsonObject] = lambda message: message
        """Puts the names that the client knows into a server's request or notification."""
        self._write = write
        self._to_legacy = ToLegacy(
            self.requests,
            self.handshake,
            lambda setting: enqueue(RpcCall(setting, lambda _: None)),
            client.request,
            client.shared,
        )
        self._to_modern = ToModern(self.requests, self.handshake, later, client.request, self._tell)
        self._settings: dict[tuple[str, str], JsonObject] = {}
        self._asked: dict[Json, RpcCall] = {}

    def offers(self, feature: str) -> bool:
        """A server that has not said what it offers may offer anything."""
        capabilities = self.handshake.capabilities
        return not capabilities or feature in capabilities

    # To the server

    def greet(self, call: RpcCall) -> None:
        """Open the conversation for the client whose first request `call` holds."""
        modern = eras.is_modern(call.message)

        def finish(response: JsonObject) -> None:
            if "result" in response:
                if modern and self.handshake.era == "legacy":
                    self._write(messages.notification(messages.INITIALIZED), None)
                elif not modern and self.handshake.era == "modern":
                    self._to_modern.begin(call.message)
            call.answer(response)

        if modern and self.handshake.greeting is not None:
            finish(messages.success({}))
        else:
            self.handshake.open(call.derive(call.message, finish))

    def submit(self, call: RpcCall) -> None:
        method, era = call.message["method"], self.handshake.era
        if method == "tools/call":
            self.called_tool = True
        elif method in _SETTINGS:
            self.remember(call.message)
        if era == "unknown" or (eras.VERSION in call.meta) == (era == "modern"):
            self.requests.send(call)
        elif era == "legacy":
            self._to_legacy.submit(call)
        elif self.client.modern:
            self.requests.send(call)
        else:
            self._to_modern.submit(call)

    def notify(self, notification: JsonObject) -> None:
        self.remember(notification)
        obsolete = notification["method"] in (messages.INITIALIZED, "notifications/roots/list_changed")
        if not (obsolete and self.handshake.era == "modern"):
            self._write(notification, None)

    def remember(self, message: JsonObject) -> None:
        """Keep a setting for `restore`."""
        method, uri = message["method"], text_at(message.get("params"), "uri")
        if method == "resources/unsubscribe":
            self._settings.pop(("resources/subscribe", uri), None)
        elif method in _SETTINGS and len(self._settings) < MAX_SETTINGS:
            self._settings[method, uri] = message

    def restore(self) -> None:
        """Repeat the settings to a server that has started afresh, whose lists may have changed too."""
        for setting in list(self._settings.values()):
            if "id" in setting:
                self.submit(RpcCall(setting, lambda _: None))
            else:
                self.notify(setting)
        for feature in eras.LISTED:
            if feature in self.handshake.capabilities:
                self.announce(feature)

    # From the server

    def receive(self, message: JsonObject, request_id: int | None = None) -> None:
        """`request_id` is the request on whose response stream it came, where the transport has those."""
        if "method" not in message:
            self.requests.settle(message)
        elif "id" in message:
            question = RpcCall(message, partial(self._pass_back, message["id"]), self._related(request_id))
            self._asked[message["id"]] = question
            self.client.request(question.derive(self.rename(message), question.relay))
        elif message["method"] == messages.CANCELLED:
            self._cancel(message)
        elif not self.requests.claim(message):
            unrelated = request_id is None and message["method"] in _UNRELATED
            self._tell(message, None if unrelated else self._related(request_id))

    def announce(self, feature: str) -> None:
        self._tell(messages.notification(f"notifications/{feature}/list_changed"))

    def fail(self, request_id: int, reason: str) -> None:
        """Answer a request in the server's place. `reason` finishes the sentence "The server ..."."""
        self.requests.settle(messages.server_failure(self.id, reason, request_id))

    def fail_all(self, reason: str) -> None:
        for request_id in list(self.requests.calls):
            self.fail(request_id, reason)

    def abandon(self) -> None:
        """The server is gone, so withdraw its questions."""
        while self._asked:
            self._asked.popitem()[1].cancel(messages.notification(messages.CANCELLED))

    def _tell(self, notification: JsonObject, related: RpcCall | None = None) -> None:
        translating = self.client.modern and self.handshake.era == "legacy"
        if not (translating and self._to_legacy.intercept(notification, related)):
            self.client.tell(self.rename(notification), related)

    def _pass_back(self, request_id: Json, message: JsonObject) -> None:
        if "method" not in message:
            self._asked.pop(request_id, None)
        self._write(message, None)

    def _cancel(self, notice: JsonObject) -> None:
        request_id: Json = object_at(notice, "params").get("requestId")
        if not is_id(request_id):
            return
        if question := self._asked.pop(request_id, None):
            question.cancel(notice)
        elif (call := self.requests.calls.get(request_id)) and call.message["method"] == messages.LISTEN:
            result = {"resultType": "complete", "_meta": {eras.SUBSCRIPTION: request_id}}
            self.requests.settle(messages.success(result, request_id))

    def _related(self, request_id: int | None) -> RpcCall | None:
        """On stdio nothing says which call a message belongs with. Guess only where a wrong guess is safe."""
        if request_id is not None:
            return self.requests.calls.get(request_id)
        candidates = (
            call
            for call in reversed(self.requests.calls.values())
            if call.origin and call.message["method"] != messages.LISTEN
        )
        newest = next(candidates, None)
        return None if self.client.shared and next(candidates, None) else newest
