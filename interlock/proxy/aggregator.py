"""Several servers, shown to the client as one.

A request that names something goes to the server that owns the name. Any other is put to all of them, and a
slow server holds up the merged answer for only a few seconds. The merging itself is in `interlock.wire.mcp`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeAlias

from interlock.model.decision import Notice
from interlock.model.values import JsonObject
from interlock.proxy.tasks import TaskSet, exchange, wait_for_most
from interlock.proxy.upstream import Report, Supervisor
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import RpcCall
from interlock.wire.mcp.listing import Listings, list_all, merged_greeting
from interlock.wire.mcp.messages import error_code, failure, list_at, object_at, replaced, success
from interlock.wire.mcp.names import KINDS, RESOURCES, TASKS, TEMPLATES, Directory, ListKind, subject_of

Scrub: TypeAlias = Callable[[str], Awaitable[str]]

STRAGGLER_SECONDS = 4.0
MAX_EARLY_NOTIFICATIONS = 1000
_RELISTEN_SECONDS = 1.0
_NAMED = {"resourceSubscriptions": RESOURCES, "taskIds": TASKS}
_NOT_FOUND = messages.method_not_found()


def _succeeded(response: "asyncio.Future[JsonObject]") -> bool:
    return response.done() and "result" in response.result()


def _declined(response: "asyncio.Future[JsonObject]") -> bool:
    return response.done() and error_code(response.result()) == messages.METHOD_NOT_FOUND


class Aggregator:
    def __init__(self, supervisors: Sequence[Supervisor], report: Report, scrub: Scrub) -> None:
        self._report = report
        self._scrub = scrub
        self._supervisors = {supervisor.id: supervisor for supervisor in supervisors}
        self._tasks = TaskSet()
        self._directory = Directory(list(self._supervisors), report)
        self._listings = Listings(self._directory)
        self._overdue: dict[tuple[ListKind, str], asyncio.Future[JsonObject]] = {}
        self._slow: set[str] = set()
        self._refreshing: dict[ListKind, asyncio.Task[JsonObject]] = {}
        for supervisor in supervisors:
            supervisor.upstream.rename = partial(self._directory.outward, supervisor.id)

    async def close(self) -> None:
        await self._tasks.finish()

    def notify(self, notification: JsonObject) -> None:
        for supervisor in self._supervisors.values():
            supervisor.notify(notification)

    def submit(self, call: RpcCall) -> None:
        message = call.message
        method, modern = message["method"], eras.is_modern(message)
        if modern and (fault := eras.version_fault(message)):
            call.answer(fault)
        elif modern and method in eras.LEGACY_ONLY:
            call.answer(_NOT_FOUND)
        elif subject := subject_of(message):
            if not self._forward(call, *subject):
                self._tasks.serve(call, self._look_up(call, *subject))
        elif method in KINDS:
            if object_at(message, "params").get("cursor"):
                call.answer(failure(messages.INVALID_PARAMS, "Invalid cursor"))
            else:
                self._tasks.serve(call, self._list(KINDS[method], message, call))
        elif method == "ping":
            call.answer(success({}))
        elif method == (messages.DISCOVER if modern else "initialize"):
            self._tasks.serve(call, self._greet(call, self._ask_all(call)))
        elif method == "logging/setLevel":
            self._tasks.serve(call, self._first_good(self._ask_all(call, "logging")))
        elif method == messages.LISTEN:
            self._tasks.serve(call, self._listen(call))
        else:
            self._tasks.serve(call, self._try_each(call))

    def _ask_all(self, call: RpcCall, feature: str = "") -> "list[asyncio.Future[JsonObject]]":
        """Sends at once, so that what the client says next cannot overtake."""
        asked = [
            supervisor
            for supervisor in self._supervisors.values()
            if not feature or supervisor.upstream.offers(feature)
        ]
        return [exchange(supervisor.submit, call.message, call) for supervisor in asked]

    async def _first_good(self, pending: "list[asyncio.Future[JsonObject]]") -> JsonObject:
        await wait_for_most(pending, 0)
        responses = [response.result() for response in pending if response.done()]
        return next((response for response in responses if "result" in response), [*responses, _NOT_FOUND][0])

    async def _greet(self, call: RpcCall, pending: "list[asyncio.Future[JsonObject]]") -> JsonObject:
        await wait_for_most(pending, STRAGGLER_SECONDS)
        if call.message["method"] == messages.DISCOVER and any(map(_succeeded, pending)):
            # The client cannot fall back for only some servers. Asked in Interlock's own name, all answer.
            pending = [
                exchange(supervisor.submit, call.message) if _declined(first) else first
                for supervisor, first in zip(self._supervisors.values(), pending, strict=True)
            ]
            await wait_for_most(pending, STRAGGLER_SECONDS)
        responses = [response.result() for response in pending if response.done()]
        return merged_greeting(call.message, responses, len(pending), self._troubles())

    async def _list(self, kind: ListKind, request: JsonObject, parent: RpcCall | None = None) -> JsonObject:
        """A server that was too slow last time is not waited for again, and is announced when it answers."""
        fetches = {
            server: self._overdue.get((kind, server))
            or exchange(partial(list_all, server, supervisor.submit, kind), request, parent)
            for server, supervisor in self._supervisors.items()
            if supervisor.upstream.offers(kind.feature)
        }
        prompt = [fetch for server, fetch in fetches.items() if server not in self._slow]
        try:
            if prompt:
                await wait_for_most(prompt, STRAGGLER_SECONDS)
            elif fetches:
                await asyncio.wait(fetches.values(), timeout=STRAGGLER_SECONDS)
        finally:
            for server, fetch in fetches.items():
                self._collect(kind, server, fetch)
        responses = [fetch.result() for fetch in fetches.values() if fetch.done()]
        return self._listings.merged(kind, request, fetches, responses)

    def _collect(self, kind: ListKind, server: str, fetch: "asyncio.Future[JsonObject]") -> bool:
        """Returns whether the server's list has changed."""
        if not fetch.done():
            self._slow.add(server)
            if (kind, server) not in self._overdue:
                self._overdue[kind, server] = fetch
                fetch.add_done_callback(partial(self._collect_late, kind, server))
        elif not messages.is_unavailable(fetch.result()):
            self._slow.discard(server)
            return self._listings.record(kind, server, fetch.result())
        return False

    def _collect_late(self, kind: ListKind, server: str, fetch: "asyncio.Future[JsonObject]") -> None:
        del self._overdue[kind, server]
        if self._collect(kind, server, fetch) and kind is not TASKS:
            self._supervisors[server].upstream.announce(kind.feature)

    async def _wait_for_overdue(self, kind: ListKind) -> None:
        if fetches := [fetch for (listed, _), fetch in self._overdue.items() if listed is kind]:
            await asyncio.wait(fetches, timeout=STRAGGLER_SECONDS)

    def _forward(self, call: RpcCall, kind: ListKind, path: tuple[str, ...], name: str) -> bool:
        if owner := self._directory.find(kind, name):
            self._send(
                call, owner[0], call.message if owner[1] == name else replaced(call.message, path, owner[1])
            )
        return owner is not None

    def _send(self, call: RpcCall, server: str, message: JsonObject) -> None:
        outward = self._directory.outward
        self._supervisors[server].submit(
            call.derive(message, lambda reply: call.relay(outward(server, reply)))
        )

    async def _refresh(self, call: RpcCall, kind: ListKind) -> None:
        """List afresh. Calls that need the same list share one, and so keep their order."""
        for listed in (kind, TEMPLATES) if kind is RESOURCES else (kind,):
            refresh = self._refreshing.get(listed)
            if refresh is None or refresh.done():
                params = {"_meta": eras.modern_meta(call.message)} if eras.is_modern(call.message) else {}
                request = messages.request(listed.method, params)
                refresh = self._refreshing[listed] = self._tasks.start(self._list(listed, request))
            await asyncio.shield(refresh)

    async def _look_up(
        self, call: RpcCall, kind: ListKind, path: tuple[str, ...], name: str
    ) -> JsonObject | None:
        await self._refresh(call, kind)
        if not self._directory.find(kind, name):
            await self._wait_for_overdue(kind)
        if self._forward(call, kind, path, name):
            return None
        able = [
            server
            for server, supervisor in self._supervisors.items()
            if supervisor.upstream.offers(kind.feature)
        ]
        if kind is RESOURCES:
            users = self._directory.users_of_scheme(name)
            likely = [server for server in able if server in users] or able
        else:
            likely = [server for server in able if self._listings.cannot_list(kind, server)]
        if len(likely) == 1:
            self._send(call, likely[0], call.message)
            return None
        # A resource may be sought at several servers, but a tool must not run at a guess.
        found = await self._seek(call, likely) if kind is RESOURCES else None
        return found or await self._unknown(call, kind, name)

    async def _seek(self, call: RpcCall, servers: Sequence[str]) -> JsonObject | None:
        """The first answer from a server that has the resource, or the engine's refusal."""
        for server in servers:
            if not (supervisor := self._supervisors[server]).trouble:
                response = await exchange(supervisor.submit, call.message, call, call.relay)
                if "result" in response or error_code(response) == messages.REFUSED:
                    return self._directory.outward(server, response)
        return None

    def _troubles(self) -> list[str]:
        down = [supervisor for supervisor in self._supervisors.values() if supervisor.trouble]
        return [f"Interlock: the server {supervisor.id!r} {supervisor.trouble}" for supervisor in down]

    async def _unknown(self, call: RpcCall, kind: ListKind, asked_for: str) -> JsonObject:
        """The engine judges only what is bound for a server, so a secret in this name is reported here."""
        name = await self._scrub(asked_for)
        if name != asked_for:
            attempt = f"A call put a secret in the name of a {kind.noun} that no server offers"
            self._report(Notice("secret-in-name", f"{attempt}: {name[:200]}. The error does not repeat it."))
        text = "\n".join([f"Unknown {kind.noun}: {name[:200]}", *self._troubles()])
        if kind is not RESOURCES:
            return failure(messages.INVALID_PARAMS, text)
        code = messages.INVALID_PARAMS if eras.is_modern(call.message) else messages.LEGACY_RESOURCE_NOT_FOUND
        return failure(code, text, data={"uri": name})

    async def _listen(self, call: RpcCall) -> JsonObject | None:
        if list_at(object_at(call.message, "params", "notifications"), "resourceSubscriptions"):
            await self._refresh(call, RESOURCES)
        return await Subscription(call, self._directory).run(list(self._supervisors.values()))

    async def _try_each(self, call: RpcCall) -> JsonObject:
        """A method that Interlock does not know goes to the first server that does."""
        for supervisor in self._supervisors.values():
            if not supervisor.trouble:
                response = await exchange(supervisor.submit, call.message, call, call.relay)
                if error_code(response) != messages.METHOD_NOT_FOUND:
                    return response
        return _NOT_FOUND


class Subscription:
    """One `subscriptions/listen`, spread over the servers."""

    def __init__(self, call: RpcCall, directory: Directory) -> None:
        self._call = call
        self._directory = directory
        self._wanted = object_at(call.message, "params", "notifications")
        self._granted: JsonObject = {key: True for key in eras.LIST_CHANGES.values() if self._wanted.get(key)}
        self._early: list[JsonObject] | None = []
        """News that came before the acknowledgement, which must be first."""

    async def run(self, supervisors: Sequence[Supervisor]) -> JsonObject | None:
        """Ends only when cancelled, or refused by the engine."""
        first_replies = [asyncio.get_running_loop().create_future() for _ in supervisors]
        followers = list(map(asyncio.create_task, map(self._follow, supervisors, first_replies)))
        try:
            await wait_for_most(first_replies, STRAGGLER_SECONDS)
            for first_reply in first_replies:
                if first_reply.done() and messages.error_code(first_reply.result()) == messages.REFUSED:
                    return dict(first_reply.result())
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

    async def _follow(self, supervisor: Supervisor, first_reply: "asyncio.Future[JsonObject]") -> None:
        request = replaced(self._call.message, ("params", "notifications"), self._share_of(supervisor.id))

        def receive(notification: JsonObject) -> None:
            if notification["method"] != messages.ACKNOWLEDGED:
                self._pass_on(self._directory.outward(supervisor.id, notification))
            elif self._early is None:
                # It has come back, or come late, so its lists may differ from what the client has.
                for method, key in eras.LIST_CHANGES.items():
                    if key in self._granted:
                        self._pass_on(messages.notification(method))
            elif not first_reply.done():
                self._note_granted(supervisor.id, object_at(notification, "params", "notifications"))
                first_reply.set_result(messages.success({}))

        while True:
            response = await exchange(supervisor.submit, request, self._call, receive)
            if not first_reply.done():
                first_reply.set_result(response)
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
