"""A server that is reached over Streamable HTTP, in either era."""

import asyncio
import contextlib
import os
import shlex
import socket
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import ClassVar

import aiohttp
from yarl import URL

from interlock.model.errors import InterlockError
from interlock.model.policy import Server
from interlock.model.values import JsonObject
from interlock.oauth.authorization import challenge_in, scopes_in
from interlock.oauth.grants import Tokens
from interlock.proxy.tasks import TaskSet, exchange
from interlock.proxy.upstream import Interceptor
from interlock.system.addresses import client_tls, proxy_for
from interlock.system.launch import ServerDownError
from interlock.wire.lines import Events, Oversize
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp import headers as mirrored
from interlock.wire.mcp.calls import Headers
from interlock.wire.mcp.downstream import RETRIED_METHODS
from interlock.wire.mcp.framing import too_large
from interlock.wire.mcp.listing import list_all
from interlock.wire.mcp.messages import text_at
from interlock.wire.mcp.names import TOOLS

MAX_REDIRECTS = 3
MAX_CONCURRENT_CALLS = 512
MAX_NEW_TOKENS = 2
"""For one request. The first may be stale already, if another process has refreshed it meanwhile."""
_CONNECT_SECONDS = 10.0
_CLOSE_SECONDS = 1.0
_RECONNECT_SECONDS = 1.0
_MAX_RECONNECT_SECONDS = 30.0
_EVENT_STREAM = "text/event-stream"
_NOT_LET_IN = (401, 403, 407)
_FAULTS = (aiohttp.ClientError, OSError, ValueError, ServerDownError, InterlockError)


_CREDENTIALS = "Check the credential in the server's `headers`, and what it is allowed."
_WRONG_ENDPOINT = (
    "Check that its url is a Streamable HTTP endpoint; the older HTTP+SSE transport needs a bridge."
)
_ADVICE = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: _WRONG_ENDPOINT, 405: _WRONG_ENDPOINT}


class RemoteTransport:
    forwards_headers: ClassVar[bool] = True

    def __init__(self, server: Server, limit: int, interceptor: Interceptor, tokens: Tokens) -> None:
        self._server = server
        self._url = URL(server.url)
        has_credential = self._url.user or "authorization" in map(str.lower, server.headers)
        self._tokens = None if has_credential else tokens
        self._limit = limit
        self._interceptor = interceptor
        self._supervisor = interceptor.supervisor
        self._tasks = TaskSet()
        self._posts: dict[int, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_CALLS)
        self._session_id = ""
        self._announced: asyncio.Task[None] | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._http: aiohttp.ClientSession | None = None

    async def open(self) -> None:
        self._http = aiohttp.ClientSession(
            headers={"User-Agent": "interlock"} | self._server.headers,
            connector=aiohttp.TCPConnector(
                limit=0, ssl=client_tls() if self._url.scheme == "https" else True
            ),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            proxy=proxy_for(self._server.url),
        )

    def write(self, message: JsonObject, data: bytes, headers: Headers) -> None:
        method = message.get("method")
        if method == messages.CANCELLED and (post := self._posts.get(message["params"]["requestId"])):
            post.cancel()
        if method == messages.CANCELLED and self._interceptor.upstream.handshake.era == "modern":
            return
        post = self._tasks.start(self._deliver(message, data, headers))
        if method == messages.INITIALIZED:
            self._announced = post
        elif method and "id" in message:
            self._posts[message["id"]] = post
            post.add_done_callback(lambda _: self._posts.pop(message["id"]))

    async def close(self) -> None:
        await self._tasks.finish()
        if self._session_id:
            with contextlib.suppress(*_FAULTS):
                async with asyncio.timeout(_CLOSE_SECONDS), self._request("DELETE", self._session_headers()):
                    pass
        if self._tokens:
            await self._tokens.close()
        if self._http:
            await self._http.close()
        self._http, self._session_id = None, ""

    async def _deliver(self, message: JsonObject, data: bytes, headers: Headers) -> None:
        request_id = message.get("id") if "method" in message else None
        try:
            # Only calls take a slot, since those that hold one may be waiting for anything else.
            async with self._slots if message.get("method") in RETRIED_METHODS else contextlib.nullcontext():
                await self._post(message, data, headers, request_id)
            reason = "ended its response without an answer."
        except _FAULTS as error:
            reason = _describe_error(error)
        if request_id is not None:
            self._interceptor.fail(request_id, reason)
        elif message.get("method") == messages.INITIALIZED:
            if self._listening:
                self._listening.cancel()
            self._listening = self._tasks.start(self._listen())

    async def _post(
        self, message: JsonObject, data: bytes, forwarded: Headers, request_id: int | None
    ) -> None:
        for first_try in (True, False):
            if request_id is not None and message["method"] not in ("initialize", messages.DISCOVER):
                await self._session_ready()
            headers = self._headers_for(message, forwarded)
            async with self._request("POST", headers, data) as response:
                if message.get("method") == "initialize" and response.ok:
                    self._session_id = response.headers.get(mirrored.SESSION, "")
                if response.ok and response.content_type == _EVENT_STREAM:
                    await self._read_events(response, events := Events(self._limit), request_id)
                    break
                status, body = response.status, await self._read_body(response)
            if self._tokens and status in (401, 403):
                await self._ask_for_login(self._tokens, response)
            if (
                first_try
                and request_id is not None
                and await self._mend(message, forwarded, headers, status, body)
            ):
                continue
            if body and status not in _NOT_LET_IN:
                self._interceptor.receive(body, request_id)
            if request_id is not None:
                # This fails the request only if the body did not answer it.
                self._interceptor.fail(request_id, _describe_status(status))
            return
        # A legacy server may close a stream early, and go on with it when asked.
        while events.last_id and request_id is not None and await self._interceptor.is_open(request_id):
            await asyncio.sleep(_RECONNECT_SECONDS if events.retry is None else events.retry)
            if (status := await self._get(events := events.continued(), request_id)) != 200:
                raise ServerDownError(_describe_status(status))

    async def _ask_for_login(self, tokens: Tokens, refusal: aiohttp.ClientResponse) -> None:
        """Only the person opens a browser, and so grants a scope. Returns if signing in would not help."""
        challenge = challenge_in(refusal.headers.getall("WWW-Authenticate", ()))
        if refusal.status == 401 or challenge.get("error") == "insufficient_scope":
            await tokens.note_lacking(scopes_in(challenge.get("scope")) if refusal.status == 403 else ())
            need = (
                "asks for a sign-in"
                if refusal.status == 401
                else "needs more access for this than was granted"
            )
            raise ServerDownError(
                f"answered HTTP {refusal.status}: it {need}. The user must run "
                f"`interlock login {shlex.quote(self._server.id)}` in a terminal, "
                "or put a token in its `headers`."
            )

    async def _session_ready(self) -> None:
        """Separate POSTs can overtake each other, and some servers refuse all until they are initialized."""
        if self._renewal:
            await asyncio.wait([self._renewal])
        if self._announced and not self._announced.done():
            await asyncio.wait([self._announced], timeout=_CONNECT_SECONDS)

    async def _mend(
        self, request: JsonObject, forwarded: Headers, sent: Mapping[str, str], status: int, body: bytes
    ) -> bool:
        """Put right what a refusal complains of. The server has not acted on such a request."""
        complaint = body.lower().replace(b"-", b" ") if status == 400 else b""
        if mirrored.SESSION in sent and (status == 404 or b"session id" in complaint):
            self._renew(sent[mirrored.SESSION])
            return True
        if (
            request["method"] == "tools/call"
            and b"%d" % abs(messages.HEADER_MISMATCH) in complaint
            and forwarded is None
        ):
            listing = messages.request(TOOLS.method, {"_meta": eras.modern_meta(request)})
            await exchange(partial(list_all, self._server.id, self._supervisor.submit, TOOLS), listing)
            return self._headers_for(request, None) != sent
        return False

    def _renew(self, dead_session: str) -> None:
        if self._session_id == dead_session:
            self._session_id = ""
            self._renewal = self._tasks.start(self._open_new_session())

    async def _open_new_session(self) -> None:
        try:
            await self._supervisor.reopen()
        except (ServerDownError, TimeoutError):
            self._supervisor.lost("ended its session, and did not open a new one.")
        finally:
            self._renewal = None

    async def _listen(self) -> None:
        """Keep open the stream on which a legacy server speaks unasked, if it has one."""
        events, pause, worked = Events(self._limit), _RECONNECT_SECONDS, False
        while True:
            session_id = self._session_id
            with contextlib.suppress(*_FAULTS):
                status = await self._get(events := events.continued(), None)
                if status == 200:
                    pause, worked = _RECONNECT_SECONDS, True
                elif status < 500 and status not in (409, 429):
                    if status == 404 and worked and session_id:
                        self._renew(session_id)
                    return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_RECONNECT_SECONDS)

    async def _get(self, events: Events, request_id: int | None) -> int:
        headers = self._session_headers() | {"Accept": _EVENT_STREAM}
        async with self._request(
            "GET", headers | ({"Last-Event-ID": events.last_id} if events.last_id else {})
        ) as response:
            if response.status != 200 or response.content_type != _EVENT_STREAM:
                return 405 if response.ok else response.status
            await self._read_events(response, events, request_id)
        return 200

    async def _read_events(
        self, response: aiohttp.ClientResponse, events: Events, request_id: int | None
    ) -> None:
        # A stream that breaks is treated as one that ended.
        with contextlib.suppress(aiohttp.ClientPayloadError, TimeoutError):
            async for chunk in response.content.iter_any():
                for data in [data for name, data in events.feed(chunk) if name == b"message"]:
                    if isinstance(data, Oversize):
                        self._interceptor.reject(data.edges, too_large(self._limit))
                    else:
                        self._interceptor.receive(data, request_id)
                if request_id is not None and not await self._interceptor.is_open(request_id):
                    # Reading to the end lets the connection be used again, but some servers never end it.
                    await asyncio.wait_for(response.content.wait_eof(), _CLOSE_SECONDS)
                    return
                await self._interceptor.server_backpressure.released.wait()

    async def _read_body(self, response: aiohttp.ClientResponse) -> bytes:
        await self._interceptor.server_backpressure.released.wait()
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > self._limit:
                raise ServerDownError(f"sent an answer that was refused: {too_large(self._limit)}.")
        return bytes(body)

    @contextlib.asynccontextmanager
    async def _request(
        self, verb: str, headers: Mapping[str, str], data: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Follows redirects within the origin only: the headers and the message are for this server alone."""
        if self._http is None:
            raise ServerDownError("is not connected.")
        url, redirects, new_tokens = self._url, 0, 0
        token = await self._tokens.current() if self._tokens else ""
        while redirects <= MAX_REDIRECTS:
            signed = {**headers, "Authorization": f"Bearer {token}"} if token else headers
            async with self._http.request(
                verb, url, headers=signed, data=data, allow_redirects=False
            ) as response:
                # The server has not acted on such a request, so it can be repeated.
                if response.status == 401 and self._tokens and new_tokens < MAX_NEW_TOKENS:
                    refused, token = token, await self._tokens.current(token)
                    if token not in ("", refused):
                        new_tokens += 1
                        continue
                redirects += 1
                moved = response.status in (307, 308)
                url = url.join(URL(response.headers.get("Location", ""))) if moved else url
                if not moved or url.origin() != self._url.origin():
                    yield response
                    return
        raise ServerDownError(f"redirected more than {MAX_REDIRECTS} times.")

    def _session_headers(self) -> dict[str, str]:
        version = text_at(self._interceptor.upstream.handshake.greeting, "protocolVersion")
        pairs = ((mirrored.SESSION, self._session_id), (mirrored.VERSION, version))
        return {name: value for name, value in pairs if value}

    def _headers_for(self, message: JsonObject, forwarded: Headers) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Accept": f"application/json, {_EVENT_STREAM}"}
        method = message.get("method")
        if method and (eras.is_modern(message) or self._interceptor.upstream.handshake.era == "modern"):
            parameters = self._interceptor.mirrors.headers_for(message) if forwarded is None else forwarded
            return headers | dict(parameters) | mirrored.standard_headers(message)
        return headers if method == "initialize" else headers | self._session_headers()


def _describe_status(status: int) -> str:
    if status < 300:
        return f"answered HTTP {status} with no MCP message. {_WRONG_ENDPOINT}"
    if status < 400:
        return f"answered HTTP {status}, a redirect that is not followed. Set its url to the final address."
    return f"answered HTTP {status}. {_ADVICE.get(status, '')}".rstrip()


def _describe_error(error: Exception) -> str:
    """Why a server gave no answer, in words that quote nothing of its URL, headers or response."""
    if isinstance(error, ServerDownError):
        return str(error)
    if isinstance(error, InterlockError):
        return f"could not be signed in to. {error}"
    if isinstance(error, TimeoutError):
        return "could not be reached in time."
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "has a certificate that could not be verified. SSL_CERT_FILE names a private authority."
    if isinstance(error, aiohttp.ClientSSLError):
        return "could not be reached: the TLS handshake failed."
    if isinstance(error, aiohttp.ClientConnectorError):
        if isinstance(error.os_error, socket.gaierror):
            return "could not be reached: its host name was not found."
        return f"could not be reached ({os.strerror(error.errno) if error.errno else 'no connection'})."
    return f"gave no usable response ({type(error).__name__})."
