"""The client's side of a connection: how to tell it, and ask it, in its own era."""

import asyncio
from collections.abc import Callable
from functools import partial

from interlock.model.values import JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, ClientCall, Outlet, Peer, exchange
from interlock.wire.mcp.messages import failure, object_at, text_at
from interlock.wire.mcp.rounds import RETRIED_METHODS, Rounds

MAX_DEFERRED_REQUESTS = 64


class Client:
    def __init__(self, outlet: Outlet, *, shared: bool = False) -> None:
        """`outlet` takes what belongs to no open call. `shared` stands for many stateless callers."""
        self.shared = shared
        self.modern = shared
        self.capabilities: JsonObject = {}
        self.peer = Peer(self.tell)
        self.rounds = Rounds()
        self.deferred: list[Call] = []
        """Requests for a modern client that came while it had no call to interrupt."""
        self._outlet = outlet

    def tell(self, message: JsonObject, related: Call | None = None) -> None:
        origin = related.origin if related else None
        (origin.outlet if origin and not origin.done else self._outlet)(message)

    def request(self, question: Call) -> None:
        """The client's call that `question` belongs with, if any, is its origin."""
        if not self.modern:
            self.peer.send(question)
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

    def ask_deferred(self, call: ClientCall, start: Callable[[Call], None]) -> None:
        """Have the waiting requests answered, if `call` can carry them, and then start it."""
        waiting = [question for question in self.deferred if not question.done]
        ready = [question for question in waiting if self._can_interrupt(call, question.message["method"])]
        self.deferred = [question for question in waiting if question not in ready]
        if ready:
            self.rounds.ask(call, ready, start)
        else:
            start(call)

    async def confirm(self, text: str, related: Call | None, timeout: float) -> bool:
        """Ask the person. Anything but an explicit yes, in time, is a no."""
        origin = related.origin if related else None
        if self.modern and not (origin and self._can_interrupt(origin, "elicitation/create")):
            return False
        modes = self._capabilities_in(origin).get("elicitation")
        if not isinstance(modes, dict) or ("url" in modes and "form" not in modes):
            return False
        params = {"message": text, "requestedSchema": {"type": "object", "properties": {}}}
        response = exchange(self.request, messages.request("elicitation/create", params), origin)
        if related and not related.done:
            related.on_cancel = partial(_also_cancel, related.on_cancel, response)
        try:
            await asyncio.wait([response], timeout=timeout)
        finally:
            response.cancel()
        return not response.cancelled() and text_at(response.result().get("result"), "action") == "accept"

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


def _also_cancel(
    first: Callable[[JsonObject | None], object] | None,
    response: "asyncio.Future[JsonObject]",
    notice: JsonObject | None,
) -> None:
    response.cancel()
    if first:
        first(notice)
