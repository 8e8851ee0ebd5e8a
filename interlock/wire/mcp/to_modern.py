"""Serve a legacy client from a modern server."""

import asyncio
from collections.abc import Callable
from functools import partial

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, Outlet, Peer, exchange
from interlock.wire.mcp.handshake import Handshake
from interlock.wire.mcp.jobs import Jobs
from interlock.wire.mcp.messages import failure, object_at, success, text_at

MAX_ROUNDS = 100
_POLL_SECONDS = 0.1
_RELISTEN_SECONDS = 2.0


class ToModern:
    def __init__(
        self,
        peer: Peer,
        handshake: Handshake,
        jobs: Jobs,
        ask_client: Callable[[Call], None],
        tell_client: Outlet,
    ) -> None:
        self._peer = peer
        self._handshake = handshake
        self._jobs = jobs
        self._ask_client = ask_client
        self._tell_client = tell_client
        self._meta: JsonObject = {}
        self._watched: set[str] = set()
        self._listener: Call | None = None

    def begin(self, hello: JsonObject) -> None:
        """A legacy server logs and announces changes unasked, so ask for both."""
        self._meta = {eras.LOG_LEVEL: "debug"} | self._meta | eras.modern_meta(hello)
        self._listen()

    def submit(self, call: Call) -> None:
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

    def _send(self, call: Call, answers: JsonObject, round_number: int) -> None:
        params = object_at(call.message, "params") | answers | {"_meta": call.meta | self._meta}
        self._peer.send(
            call.derive(call.message | {"params": params}, partial(self._relay, call, round_number))
        )

    def _relay(self, call: Call, round_number: int, message: JsonObject) -> None:
        result = message.get("result")
        if not isinstance(result, dict):
            call.relay(message)
        elif result.get("resultType") != "input_required":
            call.answer(message | {"result": eras.legacy_result(result)})
        elif round_number < MAX_ROUNDS:
            self._jobs.serve(call, self._gather_input(call, result, round_number))
        else:
            call.answer(messages.unavailable(f"the server asked for input more than {MAX_ROUNDS} times."))

    async def _gather_input(self, call: Call, result: JsonObject, round_number: int) -> JsonObject | None:
        responses: dict[str, Json] = {}
        for key, question in object_at(result, "inputRequests").items():
            if text_at(question, "method") not in eras.CLIENT_FEATURES:
                return failure(
                    messages.INTERNAL_ERROR, "Interlock: the server asked for an unknown kind of input."
                )
            response = await exchange(self._ask_client, messages.request("") | question, call)
            if "result" not in response:
                return response
            responses[key] = response["result"]
        answers: JsonObject = {"inputResponses": responses} if responses else {}
        if "requestState" in result:
            answers["requestState"] = result["requestState"]
        if not responses:
            await asyncio.sleep(_POLL_SECONDS)
        self._send(call, answers, round_number + 1)
        return None

    def _listen(self, waiting: Call | None = None) -> None:
        """Replace the one subscription. `waiting` is answered when the server has taken the new one."""
        capabilities = self._handshake.capabilities
        wanted: JsonObject = {
            key: True
            for feature, key in zip(eras.LISTED, eras.LIST_CHANGES.values(), strict=True)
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
                self._jobs.start(self._listen_again(listener))

        self._listener = listener = Call(
            messages.request(messages.LISTEN, {"_meta": dict(self._meta), "notifications": wanted}), receive
        )
        if wanted:
            self._peer.send(listener)
        else:
            receive(messages.notification(messages.ACKNOWLEDGED))

    async def _listen_again(self, ended: Call) -> None:
        await asyncio.sleep(_RELISTEN_SECONDS)
        if self._listener is ended and self._handshake.greeting is not None:
            self._listen()
