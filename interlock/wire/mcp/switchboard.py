"""Several servers, shown to the client as one."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias

from interlock.model.decision import Notice
from interlock.model.values import Json, JsonObject
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import Call, exchange
from interlock.wire.mcp.directory import KINDS, RESOURCES, TEMPLATES, Directory, Kind, subject_of
from interlock.wire.mcp.jobs import Jobs, wait_for_most
from interlock.wire.mcp.listening import Subscription
from interlock.wire.mcp.listing import STRAGGLER_SECONDS, Listing, offers
from interlock.wire.mcp.messages import error_code, failure, list_at, object_at, replaced, success, text_at
from interlock.wire.mcp.upstream import Report, Upstream

Scrub: TypeAlias = Callable[[str], Awaitable[str]]

_NOT_FOUND = failure(messages.METHOD_NOT_FOUND, "Method not found")


def _union(first: Json, second: Json) -> Json:
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _union(first.get(key), second.get(key)) for key in first | second}
    return first if second is None else first or second


def _succeeded(response: "asyncio.Future[JsonObject]") -> bool:
    return response.done() and "result" in response.result()


def _declined(response: "asyncio.Future[JsonObject]") -> bool:
    return response.done() and error_code(response.result()) == messages.METHOD_NOT_FOUND


class Switchboard:
    def __init__(self, upstreams: Sequence[Upstream], report: Report, scrub: Scrub) -> None:
        self._report = report
        self._scrub = scrub
        self._upstreams = {upstream.id: upstream for upstream in upstreams}
        self._jobs = Jobs()
        self._directory = Directory(list(self._upstreams), report)
        self._listing = Listing(upstreams, self._directory, self._jobs)
        self._refreshing: dict[Kind, asyncio.Task[JsonObject]] = {}
        for upstream in upstreams:
            upstream.inbox.rename = partial(self._directory.outward, upstream.id)

    async def close(self) -> None:
        await self._jobs.finish()

    def notify(self, notification: JsonObject) -> None:
        for upstream in self._upstreams.values():
            upstream.notify(notification)

    def submit(self, call: Call) -> None:
        message = call.message
        method, modern = message["method"], eras.is_modern(message)
        if modern and (fault := eras.version_fault(message)):
            call.answer(fault)
        elif modern and method in eras.LEGACY_ONLY:
            call.answer(_NOT_FOUND)
        elif subject := subject_of(message):
            if not self._forward(call, *subject):
                self._jobs.serve(call, self._look_up(call, *subject))
        elif method in KINDS:
            if object_at(message, "params").get("cursor"):
                call.answer(failure(messages.INVALID_PARAMS, "Invalid cursor"))
            else:
                self._jobs.serve(call, self._listing.merged(KINDS[method], message, call))
        elif method == "ping":
            call.answer(success({}))
        elif method == (messages.DISCOVER if modern else "initialize"):
            self._jobs.serve(call, self._greet(call, self._ask_all(call)))
        elif method == "logging/setLevel":
            self._jobs.serve(call, self._first_good(self._ask_all(call, "logging")))
        elif method == messages.LISTEN:
            self._jobs.serve(call, self._listen(call))
        else:
            self._jobs.serve(call, self._try_each(call))

    def _ask_all(self, call: Call, feature: str = "") -> "list[asyncio.Future[JsonObject]]":
        """Sends at once, so that what the client says next cannot overtake."""
        asked = [
            upstream for upstream in self._upstreams.values() if not feature or offers(upstream, feature)
        ]
        return [exchange(upstream.submit, call.message, call) for upstream in asked]

    async def _first_good(self, pending: "list[asyncio.Future[JsonObject]]") -> JsonObject:
        await wait_for_most(pending, 0)
        responses = [response.result() for response in pending if response.done()]
        return next((response for response in responses if "result" in response), [*responses, _NOT_FOUND][0])

    async def _greet(self, call: Call, pending: "list[asyncio.Future[JsonObject]]") -> JsonObject:
        await wait_for_most(pending, STRAGGLER_SECONDS)
        if call.message["method"] == messages.DISCOVER and any(map(_succeeded, pending)):
            # The client cannot fall back for only some servers. Asked in Interlock's own name, all answer.
            pending = [
                exchange(upstream.submit, call.message) if _declined(first) else first
                for upstream, first in zip(self._upstreams.values(), pending, strict=True)
            ]
            await wait_for_most(pending, STRAGGLER_SECONDS)
        responses = [response.result() for response in pending if response.done()]
        results = [object_at(response, "result") for response in responses if "result" in response]
        if not results:
            return responses[0]
        capabilities = reduce(_union, (object_at(result, "capabilities") for result in results))
        declared = [result for result in results if object_at(result, "capabilities")]
        for feature in eras.LISTED:
            # Any server may restart with other lists, and one that has declared nothing may bring anything.
            if feature in capabilities or len(declared) < len(pending):
                capabilities = replaced(capabilities, (feature, "listChanged"), True)
        merged: JsonObject = {"capabilities": capabilities}
        # A server that is down must not look like one that has nothing to offer.
        notes = [text_at(result, "instructions") for result in results] + self._troubles()
        if any(notes):
            merged["instructions"] = "\n\n".join(dict.fromkeys(filter(None, notes)))
        if call.message["method"] == messages.DISCOVER:
            return success(eras.discover_result(merged) | {"capabilities": capabilities})
        return success(
            {"protocolVersion": eras.agreed_version(call.message), "serverInfo": eras.OWN_INFO} | merged
        )

    def _forward(self, call: Call, kind: Kind, path: tuple[str, ...], name: str) -> bool:
        if owner := self._directory.find(kind, name):
            self._send(
                call, owner[0], call.message if owner[1] == name else replaced(call.message, path, owner[1])
            )
        return owner is not None

    def _send(self, call: Call, server: str, message: JsonObject) -> None:
        outward = self._directory.outward
        self._upstreams[server].submit(call.derive(message, lambda reply: call.relay(outward(server, reply))))

    async def _refresh(self, call: Call, kind: Kind) -> None:
        """List afresh. Calls that need the same list share one, and so keep their order."""
        for listed in (kind, TEMPLATES) if kind is RESOURCES else (kind,):
            refresh = self._refreshing.get(listed)
            if refresh is None or refresh.done():
                params = {"_meta": eras.modern_meta(call.message)} if eras.is_modern(call.message) else {}
                request = messages.request(listed.method, params)
                refresh = self._refreshing[listed] = self._jobs.start(self._listing.merged(listed, request))
            await asyncio.shield(refresh)

    async def _look_up(self, call: Call, kind: Kind, path: tuple[str, ...], name: str) -> JsonObject | None:
        await self._refresh(call, kind)
        if not self._directory.find(kind, name):
            await self._listing.wait_for_overdue(kind)
        if self._forward(call, kind, path, name):
            return None
        able = [server for server, upstream in self._upstreams.items() if offers(upstream, kind.feature)]
        if kind is RESOURCES:
            users = self._directory.users_of_scheme(name)
            likely = [server for server in able if server in users] or able
        else:
            likely = [server for server in able if self._listing.cannot_list(kind, server)]
        if len(likely) == 1:
            self._send(call, likely[0], call.message)
            return None
        # A resource may be sought at several servers, but a tool must not run at a guess.
        found = await self._seek(call, likely) if kind is RESOURCES else None
        return found or await self._unknown(call, kind, name)

    async def _seek(self, call: Call, servers: Sequence[str]) -> JsonObject | None:
        """The first answer from a server that has the resource, or the engine's refusal."""
        for server in servers:
            if not (upstream := self._upstreams[server]).trouble:
                response = await exchange(upstream.submit, call.message, call, call.relay)
                if "result" in response or error_code(response) == messages.REFUSED:
                    return self._directory.outward(server, response)
        return None

    def _troubles(self) -> list[str]:
        down = [upstream for upstream in self._upstreams.values() if upstream.trouble]
        return [f"Interlock: the server {upstream.id!r} {upstream.trouble}" for upstream in down]

    async def _unknown(self, call: Call, kind: Kind, asked_for: str) -> JsonObject:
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

    async def _listen(self, call: Call) -> JsonObject | None:
        if list_at(object_at(call.message, "params", "notifications"), "resourceSubscriptions"):
            await self._refresh(call, RESOURCES)
        return await Subscription(call, self._directory).run(list(self._upstreams.values()))

    async def _try_each(self, call: Call) -> JsonObject:
        """A method that Interlock does not know goes to the first server that does."""
        for upstream in self._upstreams.values():
            if not upstream.trouble:
                response = await exchange(upstream.submit, call.message, call, call.relay)
                if error_code(response) != messages.METHOD_NOT_FOUND:
                    return response
        return _NOT_FOUND
