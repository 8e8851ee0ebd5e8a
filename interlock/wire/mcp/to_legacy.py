"""Serve a modern client from a legacy server."""

from collections.abc import Callable
from functools import partial

from interlock.model.values import JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, Peer
from interlock.wire.mcp.handshake import Handshake
from interlock.wire.mcp.messages import list_at, object_at, replaced, text_at

MAX_LISTENERS = 1024

_RANKS = {level: rank for rank, level in enumerate(eras.LOG_LEVELS)}


def _wanted_rank(call: Call) -> int:
    return _RANKS.get(text_at(call.meta, eras.LOG_LEVEL), len(eras.LOG_LEVELS))


class ToLegacy:
    def __init__(
        self, peer: Peer, handshake: Handshake, set_up: Callable[[JsonObject], None], shared: bool
    ) -> None:
        """`set_up` sends a request whose effect must outlive a restart of the server."""
        self._peer = peer
        self._handshake = handshake
        self._set_up = set_up
        self._shared = shared
        self._listeners: dict[Call, JsonObject] = {}
        self._rank = len(eras.LOG_LEVELS)

    def submit(self, call: Call) -> None:
        method = call.message["method"]
        if fault := eras.version_fault(call.message):
            call.answer(fault)
        elif method == messages.DISCOVER:
            call.answer(messages.success(eras.discover_result(self._handshake.greeting or {})))
        elif method == messages.LISTEN:
            self._listen(call)
        elif method == "initialize":
            call.answer(messages.failure(messages.METHOD_NOT_FOUND, "Method not found"))
        else:
            if (rank := _wanted_rank(call)) < self._rank and "logging" in self._handshake.capabilities:
                self._rank = rank
                self._set_up(messages.request("logging/setLevel", {"level": eras.LOG_LEVELS[rank]}))
            self._peer.send(call.derive(eras.legacy_request(call.message), partial(self._relay, call)))

    def intercept(self, notification: JsonObject, related: Call | None) -> bool:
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
            return False
        for listener, wanted in list(self._listeners.items()):
            if method in eras.LIST_CHANGES:
                matches = eras.LIST_CHANGES[method] in wanted
            else:
                matches = any(map(text_at(params, "uri").startswith, _watched(wanted)))
            if matches:
                listener.relay(notification)
        return self._shared or bool(self._listeners)

    def _relay(self, call: Call, message: JsonObject) -> None:
        if isinstance(result := message.get("result"), dict):
            message = message | {"result": eras.modern_result(result, call.message["method"])}
        elif messages.error_code(message) == messages.LEGACY_RESOURCE_NOT_FOUND:
            message = replaced(message, ("error", "code"), messages.INVALID_PARAMS)
        call.relay(message)

    def _listen(self, call: Call) -> None:
        if len(self._listeners) >= MAX_LISTENERS:
            call.answer(messages.unavailable(f"the limit of {MAX_LISTENERS} subscriptions was reached."))
            return
        asked, capabilities = object_at(call.message, "params", "notifications"), self._handshake.capabilities
        wanted: JsonObject = {
            key: True
            for feature, key in zip(eras.LISTED, eras.LIST_CHANGES.values(), strict=True)
            if asked.get(key) and feature in capabilities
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
