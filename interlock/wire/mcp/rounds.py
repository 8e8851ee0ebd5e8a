"""Put a question to a modern client, which takes no requests.

The call that it is waiting for is answered `input_required` and parked, still running. The client's retry
brings the answers and takes the parked call's place.
"""

import asyncio
import secrets
from collections.abc import Callable

from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import messages
from interlock.wire.mcp.calls import Call, ClientCall, Stream
from interlock.wire.mcp.messages import failure, object_at, success, text_at, without

MAX_PARKED_CALLS = 1024
MAX_LATER_QUESTIONS = 64
PARKED_SECONDS = 900.0
RETRIED_METHODS = frozenset({"tools/call", "prompts/get", "resources/read"})
_UPTAKE_SECONDS = 0.25
_UNANSWERED = messages.unavailable("the client did not answer.")


class _Round:
    """Also the parked call's stream, which keeps its answer until the retry comes."""

    def __init__(
        self,
        call: ClientCall,
        asked: list[Call],
        start: Callable[[Call], None] | None,
        expiry: asyncio.TimerHandle,
    ) -> None:
        self.call = call
        self.asked = {f"input-{index}": question for index, question in enumerate(asked)}
        self.start = start
        self.expiry = expiry
        self.later: list[Call] = []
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
    def __init__(self) -> None:
        self._prefix = f"interlock-{secrets.token_hex(4)}-"
        self._parked: dict[str, _Round] = {}

    def ask(
        self, call: ClientCall, questions: list[Call], start: Callable[[Call], None] | None = None
    ) -> None:
        """Interrupt `call` with `questions`. `start` gets the call once they are answered."""
        if state := self._state_of(call):
            later = self._parked[state].later
            later += questions
            while len(later) > MAX_LATER_QUESTIONS:
                later.pop().answer(_UNANSWERED)
            return
        if len(self._parked) >= MAX_PARKED_CALLS:
            self._abandon(next(iter(self._parked)))
        state = self._prefix + secrets.token_urlsafe(24)
        expiry = asyncio.get_running_loop().call_later(PARKED_SECONDS, self._abandon, state)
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
        later = [question for question in parked.later if not question.done]
        if parked.call.done:
            for question in later:
                question.answer(_UNANSWERED)
        elif later:
            self.ask(parked.call, later, parked.start)
        elif parked.start:
            # Nothing says when a server has taken in its roots, and the call may depend on them.
            timer = asyncio.get_running_loop().call_later(_UPTAKE_SECONDS, parked.start, parked.call)
            parked.call.on_cancel = lambda _: timer.cancel()

    def _state_of(self, call: ClientCall) -> str:
        state = call.message["id"]
        return state if state in self._parked else ""

    def _abandon(self, state: str) -> None:
        parked = self._parked.pop(state)
        parked.expiry.cancel()
        parked.call.cancel(messages.notification(messages.CANCELLED))
        for question in (*parked.asked.values(), *parked.later):
            question.answer(_UNANSWERED)
