"""Serve one read-only page and its feed on loopback, to whoever holds the token.

A feed is numbered batches, and named states, of which only the latest is kept. Any thread may write to it.
All clients read the same copy, each at its own pace, so a slow one costs no memory.
"""

import asyncio
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec
from aiohttp import web
from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.report.page import Page


class Message(Struct, frozen=True):
    event: str
    data: bytes
    id: str = ""


class PageFeed:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.restart()

    def restart(self) -> None:
        """Forget everything, and have every page do the same."""
        with self._lock:
            self._epoch = secrets.token_hex(4)
            self._batches: dict[int, bytes] = {}
            self._last = 0
            self._states: dict[str, bytes] = {}

    def add(self, batch: bytes) -> int:
        with self._lock:
            self._last += 1
            self._batches[self._last] = batch
            return self._last

    def drop(self, number: int) -> None:
        with self._lock:
            del self._batches[number]

    def set_state(self, state: object, name: str = "state") -> None:
        encoded = msgspec.json.encode(state)
        with self._lock:
            self._states[name] = encoded

    def read(self, last_id: str = "") -> Iterator[Message | None]:
        """All that came after the message `last_id`, and None whenever there is no more for now."""
        epoch, _, digits = last_id.partition("-")
        position = int(digits) if digits.isdecimal() and len(digits) < 19 else 0
        told: dict[str, bytes] = {}
        while True:
            message = None
            with self._lock:
                if epoch != self._epoch or position > self._last:
                    epoch, position, told = self._epoch, 0, {}
                    message = Message("reset", b"{}", f"{epoch}-0")
                while message is None and position < self._last:
                    position += 1
                    if batch := self._batches.get(position):
                        message = Message("batch", batch, f"{epoch}-{position}")
                for name, state in self._states.items():
                    if message is None and told.get(name) != state:
                        told[name] = state
                        message = Message(name, state)
            yield message


LOOPBACK = "127.0.0.1"
MAX_CLIENTS = 16
POLL_SECONDS = 0.1
STALLED_SECONDS = 60


class _Site:
    def __init__(self, document: Page, body: str, feed: PageFeed, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self._page = document.opening + body + document.closing
        self._feed = feed
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}
        self._clients = 0
        self._headers = {
            "Content-Security-Policy": f"{document.policy}; frame-ancestors 'none'",
            "Cache-Control": "no-store",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # Another name that leads here is a web page rebinding its own DNS.
        if request.headers.get("Host") not in self._hosts:
            return self._refuse(403, "This page answers only at the address that Interlock printed.")
        # Not a cookie: browsers send those to every port of a host.
        offered = request.query.get("token", "")
        if not (offered.isascii() and secrets.compare_digest(offered, self.token)):
            return self._refuse(403, "Open the whole address that Interlock printed, with its token.")
        if request.method != "GET":
            return self._refuse(405, "This page is read-only.", Allow="GET")
        if request.path == "/":
            return web.Response(text=self._page, content_type="text/html", headers=self._headers)
        if request.path != "/events":
            return self._refuse(404, "There is no such page.")
        if self._clients >= MAX_CLIENTS:
            return self._refuse(503, f"{MAX_CLIENTS} pages are open already. Close one.")
        self._clients += 1
        try:
            return await self._stream(request)
        finally:
            self._clients -= 1

    def _refuse(self, status: int, reason: str, **headers: str) -> web.Response:
        return web.Response(status=status, text=f"{reason}\n", headers={**self._headers, **headers})

    async def _stream(self, request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse(headers={**self._headers, "Content-Type": "text/event-stream"})
        with suppress(ConnectionError, TimeoutError):
            await response.prepare(request)
            await response.write(b"retry: 1000\n\n")
            for message in self._feed.read(request.headers.get("Last-Event-ID", "")):
                if message is None:
                    await asyncio.sleep(POLL_SECONDS)
                    continue
                fields = f"event: {message.event}\n" + (f"id: {message.id}\n" if message.id else "")
                async with asyncio.timeout(STALLED_SECONDS):
                    await response.write(b"%bdata: %b\n\n" % (fields.encode(), message.data))
        if request.transport:
            request.transport.abort()
        return response


def serve(
    document: Page,
    body: str,
    feed: PageFeed,
    work: Callable[[threading.Event], None],
    *,
    port: int,
    announce: Callable[[str], None],
) -> None:
    """Until a signal ends it. `work` fills the feed in a thread, and should return once its event is set."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = f"Cannot listen on {LOOPBACK}:{port}: {os.strerror(error.errno or 0)}."
        raise InterlockError(cause, "Choose another --port, or leave it out.") from None
    with listener:
        port = listener.getsockname()[1]
        site = _Site(document, body, feed, port)
        asyncio.run(
            _run(site, listener, work, lambda: announce(f"http://{LOOPBACK}:{port}/?token={site.token}"))
        )


async def _run(
    site: _Site, listener: socket.socket, work: Callable[[threading.Event], None], ready: Callable[[], None]
) -> None:
    loop, signalled, stop = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, signalled.set)
    # aiohttp logs a malformed request with a traceback, and with its first line, which may hold the token.
    silent = logging.Logger("viewer", logging.CRITICAL)
    server = web.Server(site.handle, handler_cancellation=True, access_log=None, logger=silent)
    runner = web.ServerRunner(server, shutdown_timeout=POLL_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        ready()
        # If the work fails, so does the command: a page that no longer follows must not look live.
        working, waiting = (
            asyncio.create_task(asyncio.to_thread(work, stop)),
            asyncio.create_task(signalled.wait()),
        )
        await asyncio.wait([working, waiting], return_when=asyncio.FIRST_COMPLETED)
        if working.done() and not signalled.is_set():
            working.result()
        await waiting
    finally:
        stop.set()
        await runner.cleanup()
