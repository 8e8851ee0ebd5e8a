"""Find out which era a server speaks, and open the conversation in it."""

import asyncio
from typing import Literal

from interlock.model.values import JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Peer, exchange
from interlock.wire.mcp.messages import is_unavailable, list_at, object_at

PROBE_SECONDS = 3.0


class Handshake:
    """The client's own era is always tried first, so that a server which knows it needs no translation."""

    def __init__(self, peer: Peer) -> None:
        self.era: Literal["unknown", "legacy", "modern"] = "unknown"
        self.greeting: JsonObject | None = None
        """The result of `initialize` or `server/discover` on the present connection."""
        self._peer = peer

    @property
    def capabilities(self) -> JsonObject:
        return object_at(self.greeting, "capabilities")

    async def probe(self, hello: JsonObject) -> None:
        """Settle the era for a modern client. A server that errs, exits or says nothing is legacy."""
        discovery = self._discover(hello)
        attempts = [discovery]
        try:
            await asyncio.wait(attempts, timeout=PROBE_SECONDS)
            if not discovery.done():
                # It may only be slow to start. If so, it answers the earlier request first.
                attempts.append(opening := exchange(self._peer.send, eras.initialize_request(hello)))
                await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
                if discovery.done() and self._adopt_modern(discovery.result()):
                    return
                if self._adopt_legacy(await opening):
                    return
            if not self._adopt_modern(await discovery):
                self.era = "legacy"
        finally:
            for attempt in attempts:
                attempt.cancel()

    async def open(self, hello: JsonObject) -> JsonObject:
        """Returns the answer for a legacy client's `initialize`, which is an error if no era worked."""
        if self.era != "modern":
            response = await exchange(self._peer.send, eras.initialize_request(hello))
            if self._adopt_legacy(response):
                return response
            if self.greeting is not None and not is_unavailable(response):
                return messages.success(self.greeting)
            if _is_final(response) or not self._adopt_modern(await self._discover(hello)):
                return response
        elif self.greeting is None and not self._adopt_modern(response := await self._discover(hello)):
            self.era = "unknown"
            return response if is_unavailable(response) else await self.open(hello)
        return messages.success(eras.initialize_result(self.greeting or {}, hello))

    def _discover(self, hello: JsonObject) -> "asyncio.Future[JsonObject]":
        return exchange(
            self._peer.send, messages.request(messages.DISCOVER, {"_meta": eras.modern_meta(hello)})
        )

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


def _is_final(response: JsonObject) -> bool:
    """Whether trying the other era would be in vain."""
    return is_unavailable(response) or messages.error_code(response) == messages.REFUSED
