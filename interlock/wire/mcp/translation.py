"""Serve a client of one era from a server of the other.

`eras` rewords single messages. What is here needs memory: subscriptions, log levels, and a modern server's
rounds of input.
"""

import itertools
from collections.abc import Callable
from functools import partial

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Later, Outlet, RequestTable, RpcCall
from interlock.wire.mcp.downstream import RETRIED_METHODS
from interlock.wire.mcp.handshake import Handshake
from interlock.wire.mcp.messages import failure, list_at, object_at, replaced, success, text_at, without

MAX_LISTENERS = 1024
MAX_ROUNDS = 100
_POLL_SECONDS = 0.1
_RELISTEN_SECONDS = 2.0


_CHANGE_KEYS = dict(zip(eras.LISTED, eras.LIST_CHANGES.values(), strict=True))
_RANKS = {level: rank for rank, level in enumerate(eras.LOG_LEVELS)}


def _wanted_rank(call: RpcCall) -> int:
    return _RANKS.get(text_at(call.meta, eras.LOG_LEVEL), len(eras.LOG_LEVELS))


class ToLegacy:
    """Serves a modern client from a legacy server."""

    def __init__(
        self,
        requests: RequestTable,
        handshake: Handshake,
        set_up: Callable[[JsonObject], None],
        ask_client: Callable[[RpcCall], None],
        shared: bool,
    ) -> None:
        """`set_up` sends a request whose effect must outlive a restart of the server."""
        self._requests = requests
        self._handshake = handshake
        self._set_up = set_up
        self._ask_client = ask_client
        self._shared = shared
        self._listeners: dict[RpcCall, JsonObject] = {}
        self._rank = len(eras.LOG_LEVELS)

    def submit(self, call: RpcCall) -> None:
        method = call.message["method"]
        if fault := eras.version_fault(call.message):
            call.answer(fault)
        elif method == messages.DISCOVER:
            call.answer(messages.success(eras.discover_result(self._handshake.greeting or {})))
        elif method == messages.LISTEN:
            self._listen(call)
        elif method == "initialize":
            call.answer(messages.method_not_found())
        else:
            if (rank := _wanted_rank(call)) < self._rank and "logging" in self._handshake.capabilities:
                self._rank = rank
                self._set_up(messages.request("logging/setLevel", {"level": eras.LOG_LEVELS[rank]}))
            self._send(call)

    def intercept(self, notification: JsonObject, related: RpcCall | None) -> bool:
        """Hand a notification to those who subscribed. False leaves it to be passed on as it is.

        A client that has the connection to itself also gets what it did not ask for, as it would directly.
        """
        method, params = notification["method"], object_at(notification, "params")
        if method == messages.LOG:
            origin = related.origin if related else None
            if origin is None or eras.LOG_LEVEL not in origin.meta:
                return self._shared
            return _RANKS.get(text_at(params, "level"), len(eras.LOG_LEVELS)) < _wanted_rank(origin)
        if method != messages.RESOURCE_UPDATED and method not in eras.LIST_CHANGES:
            return bool(method == "notifications/elicitation/complete")
        for listener, wanted in list(self._listeners.items()):
            if method in eras.LIST_CHANGES:
                matches = eras.LIST_CHANGES[method] in wanted
            else:
                matches = any(map(text_at(params, "uri").startswith, _watched(wanted)))
            if matches:
                listener.relay(notification)
        return self._shared or bool(self._listeners)

    def _send(self, call: RpcCall) -> None:
        self._requests.send(call.derive(eras.legacy_request(call.message), partial(self._relay, call)))

    def _relay(self, call: RpcCall, message: JsonObject) -> None:
        if isinstance(result := message.get("result"), dict):
            call.relay(message | {"result": eras.modern_result(result, call.message["method"])})
        elif messages.error_code(message) == messages.LEGACY_URL_REQUIRED:
            self._have_visited(call, message)
        else:
            call.relay(eras.modern_error(message))

    def _have_visited(self, call: RpcCall, refusal: JsonObject) -> None:
        """The server wants the person to open some pages first. Ask for each, and then repeat the call."""
        wanted = list_at(object_at(refusal, "error", "data"), "elicitations")
        pages = [without(page, "elicitationId") for page in wanted if text_at(page, "url")]
        waiting, text = iter(pages), text_at(refusal["error"], "message")
        text = " ".join([text, *(f"{text_at(page, 'message')} {page['url']}".strip() for page in pages)])

        def go_on(response: JsonObject) -> None:
            if text_at(response.get("result"), "action") != "accept":
                call.answer(eras.modern_error(replaced(refusal, ("error", "message"), text)))
            elif page := next(waiting, None):
                self._ask_client(call.follow_up(messages.request("elicitation/create", page), go_on))
            else:
                self._send(call)

        if not pages or call.message["method"] not in RETRIED_METHODS:
            go_on({})
        elif "url" in object_at(call.meta, eras.CAPABILITIES, "elicitation"):
            go_on(success({"action": "accept"}))
        else:
            needed: JsonObject = {"requiredCapabilities": {"elicitation": {"url": {}}}}
            call.answer(failure(messages.MISSING_CAPABILITY, text, data=needed))

    def _listen(self, call: RpcCall) -> None:
        if len(self._listeners) >= MAX_LISTENERS:
            call.answer(messages.unavailable(f"the limit of {MAX_LISTENERS} subscriptions was reached."))
            return
        asked, capabilities = object_at(call.message, "params", "notifications"), self._handshake.capabilities
        wanted: JsonObject = {
            key: True for feature, key in _CHANGE_KEYS.items() if asked.get(key) and feature in capabilities
        }
        if _watched(asked) and object_at(capabilities, "resources").get("subscribe"):
            wanted["resourceSubscriptions"] = _watched(asked)
        call.relay(messages.notification(messages.ACKNOWLEDGED, {"notifications": wanted}))
        self._change("resources/subscribe", wanted)
        self._listeners[call] = wanted
        call.on_cancel = lambda _: self._change("resources/unsubscribe", self._listeners.pop(call))

    def _change(self, method: str, wanted: JsonObject) -> None:
        others = {uri for other in self._listeners.values() for uri in _watched(other)}
        for uri in _watched(wanted):
            if uri not in others:
                self._set_up(messages.request(method, {"uri": uri}))


def _watched(wanted: JsonObject) -> list[str]:
    return [uri for uri in list_at(wanted, "resourceSubscriptions") if isinstance(uri, str)]


class ToModern:
    """Serves a legacy client from a modern server."""

    def __init__(
        self,
        requests: RequestTable,
        handshake: Handshake,
        later: Later,
        ask_client: Callable[[RpcCall], None],
        tell_client: Outlet,
    ) -> None:
        self._requests = requests
        self._handshake = handshake
        self._later = later
        self._ask_client = ask_client
        self._tell_client = tell_client
        self._meta: JsonObject = {}
        self._watched: set[str] = set()
        self._listener: RpcCall | None = None
        self._visits = itertools.count(1)

    def begin(self, hello: JsonObject) -> None:
        """A legacy server logs and announces changes unasked, so ask for both."""
        self._meta = {eras.LOG_LEVEL: "debug"} | self._meta | eras.modern_meta(hello)
        self._listen()

    def submit(self, call: RpcCall) -> None:
        method, params = call.message["method"], object_at(call.message, "params")
        if method == "ping":
            call.answer(success({}))
        elif method == "logging/setLevel":
            if text_at(params, "level") not in eras.LOG_LEVELS:
                call.answer(failure(messages.INVALID_PARAMS, "Unknown log level"))
                return
            self._meta[eras.LOG_LEVEL] = params["level"]
            call.answer(success({}))
        elif method in ("resources/subscribe", "resources/unsubscribe"):
            change = self._watched.add if method == "resources/subscribe" else self._watched.discard
            change(text_at(params, "uri"))
            self._listen(call)
        else:
            self._send(call, {}, 1)

    def _send(self, call: RpcCall, answers: JsonObject, round_number: int) -> None:
        if call.done:
            return
        params = object_at(call.message, "params") | answers | {"_meta": call.meta | self._meta}
        self._requests.send(
            call.derive(call.message | {"params": params}, partial(self._relay, call, round_number))
        )

    def _relay(self, call: RpcCall, round_number: int, message: JsonObject) -> None:
        result = message.get("result")
        if not isinstance(result, dict):
            call.relay(message)
        elif result.get("resultType") != "input_required":
            call.answer(message | {"result": eras.legacy_result(result)})
        elif round_number < MAX_ROUNDS:
            self._gather_input(call, result, round_number + 1)
        else:
            call.answer(messages.unavailable(f"the server asked for input more than {MAX_ROUNDS} times."))

    def _gather_input(self, call: RpcCall, result: JsonObject, next_round: int) -> None:
        """Put the server's questions to the client one by one, and then repeat the call with the answers."""
        questions = iter(object_at(result, "inputRequests").items())
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        responses: dict[str, Json] = {}

        def take(key: str, response: JsonObject) -> None:
            if "result" in response:
                responses[key] = response["result"]
                go_on()
            else:
                call.answer(response)

        def go_on() -> None:
            if following := next(questions, None):
                key, question = following
                if text_at(question, "method") in eras.CLIENT_FEATURES:
                    if text_at(question.get("params"), "mode") == "url":
                        question = replaced(
                            question, ("params", "elicitationId"), f"{key}-{next(self._visits)}"
                        )
                    self._ask_client(call.follow_up(messages.request("") | question, partial(take, key)))
                else:
                    text = "Interlock: the server asked for an unknown kind of input."
                    call.answer(failure(messages.INTERNAL_ERROR, text))
            elif responses:
                self._send(call, {"inputResponses": responses} | state, next_round)
            else:
                # With no question, the server only wants to be polled.
                self._later(_POLL_SECONDS, partial(self._send, call, state, next_round))

        go_on()

    def _listen(self, waiting: RpcCall | None = None) -> None:
        """Replace the one subscription. `waiting` is answered when the server has taken the new one."""
        capabilities = self._handshake.capabilities
        wanted: JsonObject = {
            key: True
            for feature, key in _CHANGE_KEYS.items()
            if object_at(capabilities, feature).get("listChanged")
        }
        if self._watched:
            wanted["resourceSubscriptions"] = sorted(self._watched)
        previous = self._listener

        def receive(message: JsonObject) -> None:
            if message.get("method", messages.ACKNOWLEDGED) != messages.ACKNOWLEDGED:
                params = eras.without_meta(object_at(message, "params"), eras.SUBSCRIPTION)
                self._tell_client(message | {"params": params})
                return
            if previous and "error" not in message:
                previous.cancel(messages.notification(messages.CANCELLED))
            if waiting:
                if "error" in message:
                    self._watched.discard(text_at(waiting.message.get("params"), "uri"))
                    self._listener = previous if self._listener is listener else self._listener
                waiting.answer(message if "error" in message else success({}))
            if "result" in message or messages.is_unavailable(message):
                self._later(_RELISTEN_SECONDS, partial(self._listen_again, listener))

        self._listener = listener = RpcCall(
            messages.request(messages.LISTEN, {"_meta": dict(self._meta), "notifications": wanted}), receive
        )
        if wanted:
            self._requests.send(listener)
        else:
            receive(messages.notification(messages.ACKNOWLEDGED))

    def _listen_again(self, ended: RpcCall) -> None:
        if self._listener is ended and self._handshake.greeting is not None:
            self._listen()
