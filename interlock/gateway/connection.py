"""One TCP connection: sniff it, take off TLS and proxies' handshakes, and relay what is inside."""

import asyncio
import contextlib
import ssl
import time
from collections.abc import Callable
from typing import TypeVar

from interlock.gateway.authority import Authority
from interlock.gateway.channel import Channel, Race, TlsChannel
from interlock.gateway.http1 import Http1Relay
from interlock.gateway.judge import RefusedError
from interlock.gateway.network import UnreachableError, is_host, plain_host, read_socks_reply
from interlock.gateway.resolver import relay_dns
from interlock.gateway.route import MalformedError, Route
from interlock.gateway.sniff import Kind, sniff
from interlock.gateway.tcp import relay_tcp
from interlock.wire import socks, tls

FIRST_BYTES_SECONDS = 0.03
"""A client silent this long may be waiting for the server to speak, so the gateway connects."""
WEB_FIRST_BYTES_SECONDS = 1.0
"""On the web's ports, where that is rare and the client's name for the host is worth the wait."""
SNIFF_SECONDS = 0.2
"""For the rest of first bytes that could begin several protocols."""
HANDSHAKE_SECONDS = 30.0
MAX_HANDSHAKE_BYTES = 128 * 1024
MAX_TLS_LAYERS = 4
PINNING_SECONDS = 1.0
"""Many clients check a pin after the handshake. One that hangs up this soon, in silence, may have."""
_WEB_PORTS = (80, 443, 8080, 8443)
_WEB_PROTOCOLS = ("http/1.1", "h2", "http/1.0")
_FAILED = "TLS with the server failed ({}). It may want a client's certificate, which cannot be passed on."
_PINNED = "A client hung up on Interlock's certificate. It may pin the server's, or trust only its own roots."
_UNTRUSTED = (
    "The server's certificate does not verify ({}), and a client hung up on it. If you trust its authority, "
    "name that in SSL_CERT_FILE before you start Interlock."
)

Parsed = TypeVar("Parsed")


class Connection:
    def __init__(self, client: Channel, route: Route, authority: Authority) -> None:
        self._client, self.route = client, route
        self._authority = authority
        self._tls_layers = 0
        self._server: TlsChannel | None = None
        self._protocol: str | None = None
        """What ALPN chose."""

    async def serve(self) -> None:
        """Whatever goes wrong, both ends are reset. Only a fault of Interlock's own is raised."""
        try:
            while await self._serve_layer():
                pass
            self.route.close()
            await self._client.linger()
            self._client.close()
        except (OSError, RefusedError, MalformedError):
            pass
        finally:
            self._client.reset()
            self.route.reset()
            if self._server and self._server.failure:  # TLS 1.3 rejects a client only after the handshake
                await self._explain(_FAILED.format(self._server.failure))

    async def _serve_layer(self) -> bool:
        """Returns whether there is another protocol inside this one."""
        client, route = self._client, self.route
        if not await self._client_speaks_first():
            await relay_tcp(client, route)
            return False
        if not await client.peek():
            return False
        kind = await self._sniff()
        if kind is Kind.HTTP1:
            return await self._serve_http1()
        if kind is Kind.SOCKS and not route.peer.inbound:
            return await self._serve_socks()
        if route.is_gateway:
            raise MalformedError("this is a proxy")
        if kind is Kind.TLS:
            return await self._serve_tls()
        if kind is Kind.HTTP2:
            from interlock.gateway.http2 import Http2Relay

            await Http2Relay(client, route).run()
        elif kind is Kind.DNS and not route.peer.inbound:
            await relay_dns(client, route)
        else:
            await relay_tcp(
                client, route, unread="SSH" if kind is Kind.SSH else "", is_unsniffed=kind is None
            )
        return False

    async def _client_speaks_first(self) -> bool:
        client, route = self._client, self.route
        if route.is_gateway or self._protocol in _WEB_PROTOCOLS:
            return True
        if route.server is None:
            patience = WEB_FIRST_BYTES_SECONDS if route.peer.port in _WEB_PORTS else FIRST_BYTES_SECONDS
            if await _speaks_within(client, patience):
                return True
            try:
                await route.connect()
            except RefusedError:
                # A client that is only slow should get its 403, or pass under the name that it gives.
                if await _speaks_within(client, WEB_FIRST_BYTES_SECONDS):
                    return True
                raise
        assert route.server

        async def speaks(channel: Channel) -> bool:
            await channel.peek()
            return channel is client

        return await Race[bool]().run(speaks(client), speaks(route.server))

    async def _sniff(self) -> Kind | None:
        data = await self._client.read()
        with contextlib.suppress(TimeoutError):
            while (kind := sniff(data)) is None:
                if not (more := await asyncio.wait_for(self._client.read(), SNIFF_SECONDS)):
                    break
                data += more
        self._client.put_back(data)
        return kind

    async def _peek_at(self, parse: Callable[[bytes], Parsed | None]) -> Parsed:
        data = b""
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                while (parsed := parse(data)) is None:
                    if len(data) > MAX_HANDSHAKE_BYTES or not (more := await self._client.read()):
                        raise ValueError
                    data += more
        except ValueError:
            raise MalformedError("its handshake is not valid") from None
        self._client.put_back(data)
        return parsed

    def _go_on(self, route: Route) -> bool:
        self.route.close()
        self.route, self._protocol = route, None
        return True

    async def _serve_http1(self) -> bool:
        sequel = await Http1Relay(self._client, self.route).run()
        if isinstance(sequel, Route):
            return self._go_on(sequel)
        if sequel:
            await sequel()
        return False

    async def _serve_socks(self) -> bool:
        client, route = self._client, self.route
        said = await self._greet_socks() if (await client.peek())[0] == 5 else []
        if said is None:
            await relay_tcp(client, route)
            return False
        request = await self._peek_at(socks.message)
        version = (await client.read_exactly(len(request.raw)))[0]
        if request.code != socks.CONNECT:
            client.write(socks.reply(version, granted=False))
            return False
        onward = await route.onward(request.host.decode("latin-1"), request.port)
        answer = socks.reply(version, granted=True)
        try:
            await onward.admit(onward.peer)
            if route.is_gateway:
                await onward.connect()
            else:
                await route.vet(request.raw)
                await (proxy := await route.connect_admitted()).send(request.raw)
                answer = await read_socks_reply(proxy, version)
                route.hand_over(onward, [*said, request.raw])
        except RefusedError as refusal:
            onward.refuse(refusal)  # SOCKS has no room for a reason, and a request inside it has
        except UnreachableError:
            answer = socks.reply(version, granted=False)
        client.write(answer)
        return self._go_on(onward) and socks.is_granted(answer)

    async def _greet_socks(self) -> list[bytes] | None:
        """What the client said before its request. None if the server turns out to be no SOCKS proxy."""
        client, route = self._client, self.route
        greeting = await client.read_exactly(len(await self._peek_at(socks.greeting)))
        if route.is_gateway:
            client.write(bytes([5, socks.NO_LOGIN if socks.NO_LOGIN in greeting[2:] else socks.NO_METHOD]))
            return []
        await route.admit_as_proxy()
        # Only the logins that can be followed are offered, which leaves no room for anything else.
        methods = bytes(each for each in (socks.NO_LOGIN, socks.PASSWORD) if each in greeting[2:])
        offer = bytes([5, len(methods)]) + methods
        await (proxy := await route.connect_admitted()).send(offer)
        if (await asyncio.wait_for(proxy.peek(), HANDSHAKE_SECONDS))[:1] != b"\x05":
            if offer != greeting:
                raise MalformedError("it began as SOCKS, and is not")
            return None
        client.write(choice := await proxy.read_exactly(2))
        if choice[1] != socks.PASSWORD:
            return [offer]
        login = await client.read_exactly(len(await self._peek_at(socks.login)))
        await route.vet(login)
        await proxy.send(login)
        client.write(await proxy.read_exactly(2))
        return [offer, login]

    async def _serve_tls(self) -> bool:
        """The server's handshake comes first, so that the client's can mirror its protocol and its trust."""
        route = self.route
        hello = await self._peek_at(tls.whole_hello)
        name = tls.server_name(hello).decode("latin-1")
        await route.take_server_name(name)
        # Nobody outside trusts the authority, so what comes in cannot be opened either.
        if route.peer.inbound or route.judge.is_tunnel(route.peer):
            await relay_tcp(self._client, route, unread="TLS")
            return False
        self._tls_layers += 1
        identity = plain_host(name) or route.peer.host
        offered = [each.decode("latin-1") for each in tls.offered_protocols(hello) if each and each.isascii()]
        problem = None
        try:
            await route.admit(route.peer)
            if name != name.lower() and identity == route.peer.host:
                await route.judge.name(name)
            if unusual := [each for each in offered if each not in _WEB_PROTOCOLS]:
                await route.vet(" ".join(unusual).encode())
        except RefusedError as refusal:
            route.refuse(refusal)
            self._protocol = next((each for each in _WEB_PROTOCOLS if each in offered), None)
        else:
            if is_host(identity):
                problem = await self._secure_server(identity, offered)
        if not is_host(identity) or self._tls_layers > MAX_TLS_LAYERS:
            raise MalformedError("its TLS names no valid host")
        return await self._secure_client(identity, problem, is_browser=tls.is_from_browser(hello))

    async def _secure_server(self, identity: str, offered: list[str]) -> str | None:
        """Returns why the certificate does not verify, if it does not."""

        async def secure(*, verify: bool) -> tuple[TlsChannel, str | None]:
            server = await route.connect()
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                return await route.network.secure(server, identity, offered, verify=verify)

        route, problem = self.route, None
        try:
            try:
                self._server, self._protocol = await secure(verify=True)
            except ssl.SSLCertVerificationError as error:
                # The client decides whether that will do, as `curl --insecure` does.
                problem = error.verify_message
                route.close()
                self._server, self._protocol = await secure(verify=False)
        except ssl.SSLError as error:
            await self._explain(_FAILED.format(error.reason))
            raise
        route.secure(self._server, is_verified=problem is None and identity == route.peer.host)
        return problem

    async def _secure_client(self, identity: str, problem: str | None, *, is_browser: bool) -> bool:
        signer = self._authority.untrusted if problem else self._authority
        context = signer.context(identity, (self._protocol,) if self._protocol else ())
        client = self._client = TlsChannel(self._client, context)
        began = time.monotonic()
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                await client.handshake()
            if not await self._client_speaks_first() or await client.peek():
                return True
        except ssl.SSLError:
            await self._explain(_UNTRUSTED.format(problem) if problem else _PINNED)
            return False
        except ConnectionResetError:
            pass
        # A browser opens connections that it then does not need, and says so when it rejects a certificate.
        if not is_browser and time.monotonic() - began < PINNING_SECONDS:
            await self._explain(_UNTRUSTED.format(problem) if problem else _PINNED)
        return False

    async def _explain(self, trouble: str) -> None:
        peer = self.route.peer
        if not self.route.is_refused:  # or its name may not be fit to show
            fix = f"To let TLS to it pass unread, add `{peer.host}` to `enclosure.tunnel` in the policy."
            await self.route.judge.rejected(peer, f"{peer.host}: {trouble} {fix}")


async def _speaks_within(client: Channel, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            await client.peek()
    except TimeoutError:
        return False
    return True
