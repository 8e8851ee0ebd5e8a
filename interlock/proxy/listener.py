"""Serve clients of both eras over Streamable HTTP: who is let in, which session they get, and the replies."""

import asyncio
import contextlib
import hashlib
import hmac
import logging
import os
import resource
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from aiohttp import web

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Token, Transport
from interlock.model.values import Json, JsonObject, utf8
from interlock.policy.environment import expand_credential
from interlock.proxy.connection import Setup
from interlock.proxy.probe import Probe
from interlock.proxy.sessions import Callers, FullError, HttpSession, ResponseStream
from interlock.session.runtime import ANONYMOUS, Caller
from interlock.system.addresses import host_and_port, is_loopback
from interlock.wire.mcp import codec, eras, messages
from interlock.wire.mcp import headers as mirrored
from interlock.wire.mcp.downstream import unreadable
from interlock.wire.mcp.framing import identify, too_large
from interlock.wire.mcp.messages import failure, object_at

PATH = "/mcp"
_WANTED_DESCRIPTORS = 65_536
_SHUTDOWN_SECONDS = 1.0
_HUGE_BYTES = 4 * 1024 * 1024
_PAUSE_SECONDS = 0.01
_CORS = {
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Expose-Headers": f"{mirrored.SESSION}, WWW-Authenticate",
    "Vary": "Origin",
}
MAX_STALL_SECONDS = 60.0
MAX_UNREAD_IN_ALL = 128 * 1024 * 1024
"""Beyond this, one sweep without progress is enough."""
SWEEP_SECONDS = 2.0
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


def _authority(host: str, port: int | None = None) -> str:
    return (f"[{host}]" if ":" in host else host) + ("" if port is None else f":{port}")


def _digest(text: str) -> bytes:
    return hashlib.sha256(utf8(text)).digest()


def _credential_of(headers: Mapping[str, str]) -> bytes:
    """A digest that is the same however the Authorization header is spaced. Empty without one."""
    words = headers.get("Authorization", "").split()
    return _digest(" ".join([words[0].lower(), *words[1:]])) if words else b""


class Admission:
    """Who may talk to the listener, and which caller a request is from."""

    def __init__(self, transport: Transport, host: str, key: bytes) -> None:
        if not transport.tokens and not is_loopback(host):
            raise InterlockError(
                "transport.listen is not a loopback address, so callers need a token.",
                'Add `transport: {tokens: ["${INTERLOCK_TOKEN}"]}`, or listen on 127.0.0.1.',
            )
        self._key = key
        self._names = {*_LOOPBACK_NAMES, _authority(host).lower()}
        self._needs_token = False
        if faults := self.follow(transport):
            raise faults[0]

    def follow(self, transport: Transport) -> list[InterlockError]:
        """Adopt these settings, but for the tokens whose faults it gives. None holds up a revocation."""
        # Or revoking the last token would let everyone in, its owner too.
        self._needs_token |= bool(transport.tokens)
        self._hosts = {name.lower() for name in transport.allowed_hosts}
        self._origins = {origin.lower().rstrip("/") for origin in transport.allowed_origins}
        self._callers: dict[bytes, Caller] = {}
        faults, ambiguous = [], set()
        for entry in (Token("", each) if isinstance(each, str) else each for each in transport.tokens):
            try:
                token = expand_credential(entry.token, os.environ, "transport.tokens")
            except InterlockError as fault:
                faults.append(fault)
                continue
            credential = _digest(f"bearer {token}")
            caller = self._caller(entry.name, credential)
            if self._callers.setdefault(credential, caller) != caller:
                ambiguous.add(credential)
        for credential in ambiguous:
            del self._callers[credential]
            faults.append(
                InterlockError(
                    "Two callers in transport.tokens have the same token.", "Give each a token of its own."
                )
            )
        return faults

    def knows(self, caller: Caller) -> bool:
        return not self._needs_token or caller in self._callers.values()

    def refusal(self, headers: Mapping[str, str], local_address: tuple[str, int]) -> tuple[int, str] | None:
        """The status and words for a request that is not let in."""
        address, port = local_address
        names = self._names | {_authority(address)}
        own = {f"{name}:{port}" for name in names} | (names if port == 80 else set())
        host = headers.get("Host", "").lower()
        if host not in own and not {host, host.removesuffix(f":{port}")} & self._hosts:
            return 403, "This Host is not allowed. Add it to transport.allowed_hosts."
        if "Origin" in headers and not self._allows_origin(headers["Origin"].lower(), own):
            return 403, "This Origin is not allowed. Add it to transport.allowed_origins."
        return None

    def caller_of(self, headers: Mapping[str, str]) -> Caller | None:
        """None if its token is not accepted."""
        credential = _credential_of(headers)
        if not self._needs_token:
            return self._caller("", credential) if credential else ANONYMOUS
        return next(
            (who for token, who in self._callers.items() if hmac.compare_digest(credential, token)), None
        )

    def _caller(self, name: str, credential: bytes) -> Caller:
        """The id names a folder, so without the key no guess at a credential can be tried against it."""
        kind, identity = (b"name", utf8(name)) if name else (b"token", credential)
        digest = hashlib.blake2b(identity, key=self._key, person=kind, digest_size=16).hexdigest()
        return Caller(digest, name or f"token-{digest[:12]}")

    def _allows_origin(self, origin: str, own: set[str]) -> bool:
        return origin in self._origins or (
            origin.startswith("http://") and origin.removeprefix("http://") in own
        )


class _HttpError(Exception):
    def __init__(self, status: int, answer: JsonObject | str, headers: dict[str, str] | None = None) -> None:
        body = (
            failure(messages.INVALID_REQUEST, f"Interlock: {answer}") if isinstance(answer, str) else answer
        )
        self.response = _json(body, status, headers)


def _json(body: Json, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(
        body=codec.encode(body)[0], status=status, headers=headers, content_type="application/json"
    )


def _takes_events(request: web.Request) -> bool:
    accept = request.headers.get("Accept", "*/*").lower()
    return any(kind in accept for kind in ("text/event-stream", "text/*", "*/*"))


async def _give_way(size: int) -> None:
    """Each step over a huge message holds the loop. Other sessions' calls can finish between two of them."""
    if size > _HUGE_BYTES:
        await asyncio.sleep(_PAUSE_SECONDS)


def _is_stateless(request: web.Request, value: Json) -> bool:
    """Either the header or the body may say so. That the two agree is checked later."""
    version = request.headers.get(mirrored.VERSION, eras.LEGACY_VERSIONS[0])
    if eras.is_modern(object_at(value)):
        return True
    opens_or_has_session = (
        mirrored.SESSION in request.headers or object_at(value).get("method") == "initialize"
    )
    return version not in eras.LEGACY_VERSIONS and not opens_or_has_session


def _check_stateless(request: web.Request, message: JsonObject) -> None:
    if messages.shape_fault(message) or "method" not in message:
        raise _HttpError(400, "a stateless POST must hold one request or notification.")
    if "id" not in message:
        return
    if fault := eras.envelope_fault(message) or mirrored.header_fault(message, request.headers):
        raise _HttpError(400, fault)
    if message["method"] in eras.LEGACY_ONLY:
        raise _HttpError(404, messages.method_not_found(message["id"]))


class _Endpoint:
    def __init__(self, setup: Setup, admission: Admission, callers: Callers) -> None:
        self._setup = setup
        self._admission = admission
        self._callers = callers
        self._transport = setup.runtime.policy.transport
        self._open: dict[int, tuple[web.Request, Caller]] = {}

    def follow_policy(self) -> str:
        """After a reload. Whoever is no longer let in loses its open responses and its sessions at once."""
        self._transport = self._setup.runtime.policy.transport
        faults = self._admission.follow(self._transport)
        for request, caller in self._open.values():
            if self._admission.caller_of(request.headers) != caller and request.transport:
                request.transport.abort()
        self._callers.end_all_but(self._admission.knows)
        return " ".join(f"A token is not accepted. {fault}" for fault in faults)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        try:
            return await self._serve(request)
        except _HttpError as refusal:
            return refusal.response
        except FullError as error:
            return _json(messages.unavailable(str(error)), 503, {"Retry-After": "5"})
        except InterlockError as error:
            self._setup.console.tell(Notice("fault", f"A session could not be opened. {error}"))
            return _json(messages.unavailable("a session could not be opened. Its log says why."), 503)

    async def allow_origin(self, request: web.Request, response: web.StreamResponse) -> None:
        if "Origin" in request.headers and not self._refusal(request):
            response.headers.update(_CORS | {"Access-Control-Allow-Origin": request.headers["Origin"]})

    def _refusal(self, request: web.Request) -> tuple[int, str] | None:
        return self._admission.refusal(request.headers, request.get_extra_info("sockname", ("", 0))[:2])

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        # A proxy inside an enclosure is handed its new policy with no reload of its own.
        if self._transport is not self._setup.runtime.policy.transport:
            self.follow_policy()
        if refusal := self._refusal(request):
            raise _HttpError(*refusal)
        if request.path.rstrip("/") not in ("", PATH):
            raise _HttpError(404, f"the MCP endpoint is {PATH}.")
        if request.method == "OPTIONS":
            asked = request.headers.get("Access-Control-Request-Headers", "")
            return web.Response(status=204, headers={"Access-Control-Allow-Headers": asked})
        if (caller := self._admission.caller_of(request.headers)) is None:
            raise _HttpError(
                401, "send one of transport.tokens as a Bearer token.", {"WWW-Authenticate": "Bearer"}
            )
        self._open[id(request)] = request, caller
        try:
            return await self._serve_caller(request, caller)
        finally:
            del self._open[id(request)]

    async def _serve_caller(self, request: web.Request, caller: Caller) -> web.StreamResponse:
        if request.method == "POST":
            return await self._post(request, caller)
        if request.method not in ("GET", "DELETE") or mirrored.SESSION not in request.headers:
            raise _HttpError(405, "without a session, only POST is served.", {"Allow": "POST"})
        session = self._session(request, caller)
        if request.method == "DELETE":
            self._callers.end(session)
            return web.Response()
        with session.in_use(), session.listening() as stream:
            return await stream.stream_to(request)

    def _session(self, request: web.Request, caller: Caller) -> HttpSession:
        if mirrored.SESSION not in request.headers:
            raise _HttpError(
                400, f"send `initialize` first, and then the {mirrored.SESSION} that it returns."
            )
        if not (session := self._callers.find(request.headers[mirrored.SESSION], caller)):
            raise _HttpError(404, "this session has ended. Send `initialize` again.")
        agreed = (*eras.LEGACY_VERSIONS, session.version)
        if request.headers.get(mirrored.VERSION, session.version) not in agreed:
            raise _HttpError(400, f"this {mirrored.VERSION} is not supported in a session.")
        return session

    async def _read(self, request: web.Request, caller: Caller) -> Json:
        if request.content_type != "application/json":
            raise _HttpError(415, "send Content-Type: application/json.")
        limit, body = self._setup.runtime.policy.transport.max_message_bytes, bytearray()
        try:
            async for chunk in request.content.iter_any():
                body += chunk
                if max(len(body), request.content_length or 0) > limit:
                    raise too_large(limit)
            await _give_way(len(body))
            value = codec.decode(bytes(body))[0]
            await _give_way(len(body))
            return value
        except codec.UnreadableError as error:
            oversize = max(len(body), request.content_length or 0) > limit
            if session := self._callers.find(request.headers.get(mirrored.SESSION, ""), caller):
                session.connection.router.reject(bytes(body), error)
            raise _HttpError(413 if oversize else 400, unreadable(error, identify(bytes(body))[0])) from None

    async def _post(self, request: web.Request, caller: Caller) -> web.StreamResponse:
        value = await self._read(request, caller)
        message = object_at(value)
        if _is_stateless(request, value):
            _check_stateless(request, message)
            return await self._relay(request, await self._callers.stateless(caller), value)
        if message.get("method") == "initialize" and "id" in message:
            return await self._initialize(request, await self._callers.open(caller), message)
        return await self._relay(request, self._session(request, caller), value)

    async def _initialize(
        self, request: web.Request, session: HttpSession, message: JsonObject
    ) -> web.StreamResponse:
        stream = ResponseStream(session.tell, streams=False)
        try:
            with session.in_use():
                session.connection.router.receive(message, stream)
                await stream.wait()
        finally:
            if "result" not in object_at(stream.answer):
                self._callers.end(session)
        if "result" not in stream.answer:
            return _json(stream.answer)
        session.version = messages.text_at(stream.answer["result"], "protocolVersion")
        return _json(stream.answer, headers={mirrored.SESSION: session.id})

    async def _relay(self, request: web.Request, session: HttpSession, value: Json) -> web.StreamResponse:
        stream = ResponseStream(session.tell, streams=_takes_events(request))
        forwarded = mirrored.parameter_headers(request.headers) if session.stateless else None
        with session.in_use(), session.responding(stream):
            await session.connection.client_backpressure.released.wait()
            call = session.connection.router.receive(value, stream, forwarded)
            try:
                await stream.wait()
                was_cancelled = call and stream.answer is None
                if stream.streams and (stream.waiting or not stream.ended or was_cancelled):
                    return await stream.stream_to(request)
            finally:
                # Hanging up is how a stateless caller cancels. In a session it means nothing.
                if call and (stream.overflowed or (session.stateless and not stream.ended)):
                    call.cancel(messages.notification(messages.CANCELLED))
                stream.end()
        if stream.answer is None:
            return web.Response(status=202)
        if session.stateless:
            return _json(stream.answer, mirrored.modern_status(stream.answer))
        return _json(
            stream.answer, 400 if not isinstance(value, list) and messages.shape_fault(value) else 200
        )


def _allow_many_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _WANTED_DESCRIPTORS)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _connections(runner: web.AppRunner) -> list[asyncio.Transport]:
    handlers = runner.server.connections if runner.server else ()
    return [handler.transport for handler in handlers if handler.transport]


async def serve_http(setup: Setup, stop: asyncio.Event) -> None:
    transport = setup.runtime.policy.transport
    host, port = host_and_port(transport.listen)
    admission = Admission(transport, host, setup.runtime.caller_key)
    _allow_many_descriptors()
    # aiohttp's log of a malformed request quotes it.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    callers = Callers(setup)
    endpoint = _Endpoint(setup, admission, callers)
    setup.runtime.on_reload.append(endpoint.follow_policy)
    probe = Probe(setup)
    application = web.Application()
    application.router.add_route("*", "/{path:.*}", endpoint.handle)
    application.on_response_prepare.append(endpoint.allow_origin)
    application.on_shutdown.append(lambda _: callers.close())
    runner = web.AppRunner(
        application, access_log=None, handler_cancellation=True, shutdown_timeout=_SHUTDOWN_SECONDS
    )
    await runner.setup()
    sweeping = asyncio.create_task(drop_stalled(partial(_connections, runner)))
    try:
        await setup.runtime.reach_store()
        if setup.runtime.serves_health:
            await probe.start()
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InterlockError(
                f"Cannot listen on {_authority(host, port)}: {cause}.", "Choose another transport.listen."
            ) from None
        setup.console.tell(
            Notice("listening", f"Listening on http://{_authority(*runner.addresses[0][:2])}{PATH}")
        )
        setup.runtime.is_serving = True
        await stop.wait()
    finally:
        setup.runtime.is_serving = False
        sweeping.cancel()
        await asyncio.gather(runner.cleanup(), probe.close())


async def drop_stalled(connections: Callable[[], Iterable[asyncio.WriteTransport]]) -> None:
    """Hang up on callers that have stopped reading, whose responses would otherwise be held for ever."""
    clock = asyncio.get_running_loop().time
    behind: dict[asyncio.WriteTransport, tuple[int, float]] = {}
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        now, before, behind = clock(), behind, {}
        for connection in connections():
            if unread := connection.get_write_buffer_size():
                was_unread, since = before.get(connection, (0, now))
                behind[connection] = unread, since if unread == was_unread else now
        crowded = sum(unread for unread, _ in behind.values()) > MAX_UNREAD_IN_ALL
        for connection, (_, since) in behind.items():
            if now - since > (0 if crowded else MAX_STALL_SECONDS):
                connection.abort()
