"""One server, as the router sees it: always there, and always in the client's era."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Protocol, TypeAlias

from interlock.model.decision import Notice
from interlock.model.values import JsonObject
from interlock.system.launch import ServerDownError
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.calls import MAX_OPEN_CALLS, Call, Peer
from interlock.wire.mcp.client import Client
from interlock.wire.mcp.handshake import Handshake
from interlock.wire.mcp.inbox import Inbox
from interlock.wire.mcp.jobs import Jobs
from interlock.wire.mcp.messages import is_unavailable, object_at, text_at
from interlock.wire.mcp.to_legacy import ToLegacy
from interlock.wire.mcp.to_modern import ToModern
from interlock.wire.mcp.trial import Trial

FIRST_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 30.0
MAX_SETTINGS = 10_000
_BRIEF_BACKOFF_SECONDS = 1.0
"""Calls wait through a pause this short. In a longer one they fail at once."""
_SETTINGS = frozenset(
    {messages.INITIALIZED, "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
)

Report: TypeAlias = Callable[[Notice], None]


class Link(Protocol):
    """The way to a server. It reports back through `Upstream.inbox` and `Upstream.lost`."""

    async def open(self) -> None:
        """Raises ServerDownError."""

    def send(self, message: JsonObject, call: Call | None) -> None: ...

    async def close(self) -> None: ...


class Upstream:
    def __init__(
        self,
        server_id: str,
        client: Client,
        make_link: "Callable[[Upstream], Link]",
        report: Report,
        startup_timeout: float,
        trial: Trial | None = None,
    ) -> None:
        """A server that is a command has a `trial`. Trying a URL again does no harm."""
        self._trial = trial
        self.id = server_id
        self.client = client
        self.trouble = ""
        """Why it is down, if it is."""
        self.ready = False
        """Whether messages go straight out, with none waiting ahead of them."""
        self.report = report
        self._startup_timeout = startup_timeout
        self._link = make_link(self)
        self._jobs = Jobs()
        self.peer = Peer(self._link.send)
        self.handshake = Handshake(self.peer)
        self._to_legacy = ToLegacy(self.peer, self.handshake, self._set_up, client.shared)
        self.inbox = Inbox(client, self.peer, self._link.send, self._intercept)
        self._to_modern = ToModern(self.peer, self.handshake, self._jobs, client.request, self.inbox.tell)
        self._hello: JsonObject | None = None
        self._settings: dict[tuple[str, str], JsonObject] = {}
        self._backlog: deque[Call | JsonObject] = deque()
        self._wake = asyncio.Event()
        self._loss = ""
        self._opened = self._resting = self._used = self._closed = False
        self._launched = self._read_input = False

    def start(self) -> None:
        self._jobs.start(self._supervise())

    async def close(self) -> None:
        self._closed = self._resting = True
        self.ready = False
        await self._jobs.finish()
        if self._trial:
            self._trial.leave(self)
        await self._link.close()
        reason = self.trouble or "was stopped before it answered."
        self.peer.fail_all(self.failure(reason))
        self._turn_all_away(reason)

    def submit(self, call: Call) -> None:
        if self.ready and self._opened and call.message["method"] != "initialize":
            self._dispatch(call)
        else:
            self._hold(call)

    def notify(self, notification: JsonObject) -> None:
        if self.ready:
            self._send_notification(notification)
        else:
            self._hold(notification)

    def answered(self) -> None:
        """The server has answered a request, if only with an error."""
        if self._trial:
            self._trial.succeed()
            self._trial = None

    def lost(self, reason: str, *, read_input: bool = True) -> None:
        """The connection ended. `reason` finishes the sentence "The server ..."."""
        self._loss, self._read_input, self.ready = reason, read_input, False
        self._wake.set()
        if not self._closed:
            self.peer.fail_all(self.failure(reason if self._trial else f"{reason} It is being restarted."))

    def failure(self, reason: str, request_id: int | None = None) -> JsonObject:
        return messages.unavailable(f"the server {self.id!r} {reason}", request_id)

    async def reopen(self) -> None:
        """Bring a new connection or session to where the last one was."""
        self.handshake.greeting = None
        if self._hello is None:
            return
        if "result" not in await self._greet(self._hello):
            raise ServerDownError("refused the handshake.")
        for setting in list(self._settings.values()):
            if "id" in setting:
                self._dispatch(Call(setting, lambda _: None))
            else:
                self._send_notification(setting)
        for feature in eras.LISTED:
            if feature in self.handshake.capabilities:
                self.inbox.announce(feature)

    def _hold(self, item: Call | JsonObject) -> None:
        if self._resting or len(self._backlog) >= MAX_OPEN_CALLS:
            self._turn_away(item, self.trouble or f"has {MAX_OPEN_CALLS} messages waiting for it.")
        else:
            self._backlog.append(item)
            self.ready = False
            self._wake.set()

    def _turn_away(self, item: Call | JsonObject, reason: str) -> None:
        message = item.message if isinstance(item, Call) else item
        if message["method"] == "initialize" or (self._hello is None and eras.is_modern(message)):
            self._hello = message
        self._remember(message)
        if isinstance(item, Call):
            item.answer(self.failure(reason))

    def _turn_all_away(self, reason: str) -> None:
        while self._backlog:
            self._turn_away(self._backlog.popleft(), reason)

    def _remember(self, message: JsonObject) -> None:
        method, uri = message["method"], text_at(message.get("params"), "uri")
        if method == "resources/unsubscribe":
            self._settings.pop(("resources/subscribe", uri), None)
        elif method in _SETTINGS and len(self._settings) < MAX_SETTINGS:
            self._settings[method, uri] = message

    def _set_up(self, request: JsonObject) -> None:
        self.submit(Call(request, lambda _: None))

    def _dispatch(self, call: Call) -> None:
        method, era = call.message["method"], self.handshake.era
        if method == "tools/call":
            self._used = True
        elif method in _SETTINGS:
            self._remember(call.message)
        if era == "unknown" or (eras.VERSION in call.meta) == (era == "modern"):
            self.peer.send(call)
        elif era == "legacy":
            self._to_legacy.submit(call)
        elif self.client.modern:
            self.peer.send(call)
        else:
            self._to_modern.submit(call)

    def _send_notification(self, notification: JsonObject) -> None:
        self._remember(notification)
        obsolete = notification["method"] in (messages.INITIALIZED, "notifications/roots/list_changed")
        if not (obsolete and self.handshake.era == "modern"):
            self._link.send(notification, None)

    def _intercept(self, notification: JsonObject, related: Call | None) -> bool:
        translating = self.client.modern and self.handshake.era == "legacy"
        return translating and self._to_legacy.intercept(notification, related)

    async def _supervise(self) -> None:
        backoff, clock = FIRST_BACKOFF_SECONDS, asyncio.get_running_loop().time
        while True:
            if self._trial:
                await self._trial.enter(self, 2 * self._startup_timeout)  # a probe, then a handshake
            if self._trial and self._trial.failure:
                self._give_up(self._trial.failure)
                return
            started, self._loss, self._used, self._launched = clock(), "", False, False
            try:
                await self._serve()
                reason = ""
            except ServerDownError as error:
                reason = str(error)
            except TimeoutError:
                reason = f"did not answer within {self._startup_timeout:g} s (its startup_timeout)."
            except Exception as error:
                reason = f"was dropped, because Interlock failed ({type(error).__name__})."
            was_open = self._opened and bool(self._loss)
            self.ready = self._opened = False
            self.handshake.greeting = None
            if self._used:
                backoff = FIRST_BACKOFF_SECONDS
            elif clock() - started > MAX_BACKOFF_SECONDS + self._startup_timeout:
                backoff = _BRIEF_BACKOFF_SECONDS
            if reason and self._launched and self._trial and not self._trial.passed:
                self._trial.fail(reason)
                self.report(Notice("server-down", f"The server {self.id!r} {self._trial.failure}"))
                self._give_up(self._trial.failure)
                await self._link.close()
                return
            if reason:
                self._go_down(reason, backoff, was_open)
            await self._link.close()
            if self._trial:
                self._trial.leave(self)
            await asyncio.sleep(backoff if reason else 0)
            self._resting, backoff = False, min(2 * backoff, MAX_BACKOFF_SECONDS)

    def _give_up(self, reason: str) -> None:
        self.trouble, self._resting = reason, True
        self.peer.fail_all(self.failure(reason))
        self.inbox.abandon()
        self._turn_all_away(reason)

    def _go_down(self, reason: str, backoff: float, was_open: bool) -> None:
        if reason != self.trouble:
            self.report(
                Notice("server-down", f"The server {self.id!r} {reason} Interlock will keep trying it.")
            )
        self.trouble, self._resting = reason, backoff > _BRIEF_BACKOFF_SECONDS
        self.peer.fail_all(self.failure(reason))
        self.inbox.abandon()
        # What came just after a working server died was never sent, so it can wait for the next.
        if self._resting or not was_open:
            self._turn_all_away(reason)

    async def _serve(self) -> None:
        """Run one connection. Returns, rather than raises, if the server only took offence at the probe."""
        await self._link.open()
        self._launched = True
        await self.reopen()
        while not self._loss:
            if not self._backlog:
                self.ready = True
                self._wake.clear()
                await self._wake.wait()
            elif await self._admit(self._backlog[0]):
                self._backlog.popleft()
            elif self._read_input:  # a program that never read the probe did not exit because of it
                return
        raise ServerDownError(self._loss)

    async def _admit(self, item: Call | JsonObject) -> bool:
        """Send the oldest waiting message, after any handshake that it takes. False asks for a restart."""
        if not isinstance(item, Call):
            self._send_notification(item)
            return True
        message, modern = item.message, eras.is_modern(item.message)
        if message["method"] == "initialize" and not modern:
            self._hello = message
            item.answer(await self._greet(message))
            return True
        if modern and not self._opened:
            if self.handshake.era == "unknown":
                async with asyncio.timeout(self._startup_timeout):
                    await self.handshake.probe(message)
                if self._loss:
                    return False
            if self.handshake.era == "legacy" and item.origin and eras.prefers_legacy(message):
                item.answer(messages.failure(messages.METHOD_NOT_FOUND, "Method not found"))
                return True
            self._hello = message
            if "result" not in (response := await self._greet(message)):
                self._hello = None
                item.answer(response)
        if not item.done:
            self._dispatch(item)
        return True

    async def _greet(self, hello: JsonObject) -> JsonObject:
        modern = eras.is_modern(hello)
        if modern and self.handshake.greeting is not None:
            response = messages.success({})
        else:
            async with asyncio.timeout(self._startup_timeout):
                response = await self.handshake.open(hello)
        if is_unavailable(response):
            text = text_at(object_at(response, "error"), "message")
            raise ServerDownError(self._loss or text.partition(f"{self.id!r} ")[2])
        if "result" in response:
            self.trouble, self._opened = "", True
            if modern and self.handshake.era == "legacy":
                self._link.send(messages.notification(messages.INITIALIZED), None)
            elif not modern and self.handshake.era == "modern":
                self._to_modern.begin(hello)
        return response
