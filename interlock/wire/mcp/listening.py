"""One `subscriptions/listen`, spread over several servers."""

import asyncio
from collections.abc import Sequence

from interlock.model.values import JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, exchange
from interlock.wire.mcp.directory import RESOURCES, TASKS, Directory
from interlock.wire.mcp.jobs import wait_for_most
from interlock.wire.mcp.listing import STRAGGLER_SECONDS
from interlock.wire.mcp.messages import list_at, object_at, replaced
from interlock.wire.mcp.upstream import Upstream

MAX_EARLY_NOTIFICATIONS = 1000
_RELISTEN_SECONDS = 1.0
_NAMED = {"resourceSubscriptions": RESOURCES, "taskIds": TASKS}


class Subscription:
    def __init__(self, call: Call, directory: Directory) -> None:
        self._call = call
        self._directory = directory
        self._wanted = object_at(call.message, "params", "notifications")
        self._granted: JsonObject = {key: True for key in eras.LIST_CHANGES.values() if self._wanted.get(key)}
        self._early: list[JsonObject] | None = []
        """News that came before the acknowledgement, which must be first."""

    async def run(self, upstreams: Sequence[Upstream]) -> JsonObject | None:
        """Ends only when cancelled, or refused by the engine."""
        first_words = [asyncio.get_running_loop().create_future() for _ in upstreams]
        followers = list(map(asyncio.create_task, map(self._follow, upstreams, first_words)))
        try:
            await wait_for_most(first_words, STRAGGLER_SECONDS)
            for first_word in first_words:
                if first_word.done() and messages.error_code(first_word.result()) == messages.REFUSED:
                    return dict(first_word.result())
            early, self._early = self._early or [], None
            acknowledgement = messages.notification(messages.ACKNOWLEDGED, {"notifications": self._granted})
            for notification in (acknowledgement, *early):
                self._call.relay(notification)
            return await asyncio.Future()
        finally:
            for follower in followers:
                follower.cancel()

    def _share_of(self, server: str) -> JsonObject:
        share = dict(self._wanted)
        for key in _NAMED.keys() & share.keys():
            owners = (self._directory.find(_NAMED[key], str(name)) for name in list_at(share, key))
            share[key] = [owner[1] for owner in owners if owner and owner[0] == server]
        return share

    async def _follow(self, upstream: Upstream, first_word: "asyncio.Future[JsonObject]") -> None:
        request = replaced(self._call.message, ("params", "notifications"), self._share_of(upstream.id))

        def receive(notification: JsonObject) -> None:
            if notification["method"] != messages.ACKNOWLEDGED:
                self._pass_on(self._directory.outward(upstream.id, notification))
            elif self._early is None:
                # It has come back, or come late, so its lists may differ from what the client has.
                for method, key in eras.LIST_CHANGES.items():
                    if key in self._granted:
                        self._pass_on(messages.notification(method))
            elif not first_word.done():
                self._note_granted(upstream.id, object_at(notification, "params", "notifications"))
                first_word.set_result(messages.success({}))

        while True:
            response = await exchange(upstream.submit, request, self._call, receive)
            if not first_word.done():
                first_word.set_result(response)
            if "error" in response and not messages.is_unavailable(response):
                return
            await asyncio.sleep(_RELISTEN_SECONDS)

    def _note_granted(self, server: str, granted: JsonObject) -> None:
        for key, kind in _NAMED.items():
            for name in list_at(self._wanted, key):
                owner = self._directory.find(kind, str(name))
                if owner and owner[0] == server and owner[1] in list_at(granted, key):
                    self._granted.setdefault(key, []).append(name)

    def _pass_on(self, notification: JsonObject) -> None:
        if self._early is None:
            self._call.relay(notification)
        elif len(self._early) < MAX_EARLY_NOTIFICATIONS:
            self._early.append(notification)
