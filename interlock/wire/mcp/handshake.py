"""Find out which era a server speaks, and open the conversation in it.

The client's own era is always tried first, so that a server which knows it needs no translation. Each step
takes a call that holds the client's first request, its hello, and answers that call when it is over.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

from interlock.model.values import JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Later, Outlet, RequestTable, RpcCall
from interlock.wire.mcp.messages import is_unavailable, list_at, object_at

PROBE_SECONDS = 3.0


class Handshake:
    def __init__(self, requests: RequestTable, later: Later) -> None:
        self.era: Literal["unknown", "legacy", "modern"] = "unknown"
        self.greeting: JsonObject | None = None
        """The result of `initialize` or `server/discover` on the present connection."""
        self._requests = requests
        self._later = later

    @property
    def capabilities(self) -> JsonObject:
        return object_at(self.greeting, "capabilities")

    def probe(self, call: RpcCall) -> None:
        """Settle the era for a modern client. A server that errs, exits or says nothing is legacy.

        A silent server may only be slow to start, so `server/discover` stays open when `initialize` is sent
        after it. The first to succeed decides.
        """
        attempts: list[RpcCall] = []

        def stop(_: JsonObject | None = None) -> None:
            timer.cancel()
            for attempt in attempts:
                attempt.cancel(None)

        def try_era(request: JsonObject, adopt: Callable[[JsonObject], bool]) -> None:
            def receive(reply: JsonObject) -> None:
                if "method" in reply:
                    return
                if not adopt(reply):
                    if not all(attempt.done for attempt in attempts):
                        return
                    self.era = "legacy"
                stop()
                call.answer(messages.success({}))

            attempts.append(RpcCall(request, receive))
            self._requests.send(attempts[-1])

        hello, call.on_cancel = call.message, stop
        timer = self._later(
            PROBE_SECONDS, lambda: try_era(eras.initialize_request(hello), self._adopt_legacy)
        )
        try_era(eras.discover_request(hello), self._adopt_modern)

    def open(self, call: RpcCall) -> None:
        """Answers as for a legacy client's `initialize`, with an error if no era worked."""
        if self.era != "modern":
            self._ask(call, eras.initialize_request(call.message), partial(self._initialized, call))
        elif self.greeting is None:
            self._ask(call, eras.discover_request(call.message), partial(self._discovered, call, None))
        else:
            call.answer(messages.success(eras.initialize_result(self.greeting, call.message)))

    def _initialized(self, call: RpcCall, response: JsonObject) -> None:
        if self._adopt_legacy(response) or is_unavailable(response):
            call.answer(response)
        elif self.greeting is not None:
            call.answer(messages.success(self.greeting))
        elif messages.error_code(response) == messages.REFUSED:
            call.answer(response)  # The engine would refuse it in the other era too.
        else:
            self._ask(call, eras.discover_request(call.message), partial(self._discovered, call, response))

    def _discovered(self, call: RpcCall, refusal: JsonObject | None, response: JsonObject) -> None:
        """`refusal` is the server's answer to `initialize`, if that was tried first."""
        if self._adopt_modern(response):
            self.open(call)
        elif refusal:
            call.answer(refusal)
        else:
            # It was modern before it restarted.
            self.era = "unknown"
            if is_unavailable(response):
                call.answer(response)
            else:
                self.open(call)

    def _ask(self, call: RpcCall, request: JsonObject, on_response: Outlet) -> None:
        attempt = call.follow_up(request, on_response)
        # The specification forbids telling a server that its handshake is cancelled.
        call.on_cancel = lambda _: attempt.cancel(None)
        self._requests.send(attempt)

    def _adopt_modern(self, response: JsonObject) -> bool:
        result = object_at(response, "result")
        if eras.MODERN_VERSION not in list_at(result, "supportedVersions"):
            return False
        self.era, self.greeting = "modern", result
        return True

    def _adopt_legacy(self, response: JsonObject) -> bool:
        if not isinstance(response.get("result"), dict):
            return False
        self.era, self.greeting = "legacy", response["result"]
        return True
