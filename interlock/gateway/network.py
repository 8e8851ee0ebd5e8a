"""The way out to real hosts: names and their addresses, the user's own proxy, and TLS towards servers.

Nothing here asks the judge. Callers do that first.
"""

import asyncio
import base64
import contextlib
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from interlock.gateway.authority import root_files
from interlock.gateway.channel import Channel, SocketChannel, TlsChannel
from interlock.wire import socks
from interlock.wire.http import STATUS_LINE, Head, HttpReader

DNS_PORT = 53
MAX_REMEMBERED = 65536
"""Addresses whose names are kept. For one that is forgotten, the judge is given the address."""
MAX_NAMES_OF_ADDRESS = 256
NEXT_ADDRESS_SECONDS = 0.25
"""A host's next address is tried too if the last has not answered by then, as RFC 8305 advises."""
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")
_HOST_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_NAME_SERVER = re.compile(r"^nameserver[ \t]+([0-9A-Fa-f:.]+)", re.MULTILINE)
_PROXY_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080


class UnreachableError(OSError):
    """Its text says why, and holds nothing that the sender wrote."""


@lru_cache(4096)
def as_address(host: str) -> str:
    """Its usual spelling, or "" for a name."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return ""
    return "" if "%" in host else str(getattr(address, "ipv4_mapped", None) or address)


def plain_host(name: str) -> str:
    return as_address(name) or name.lower().removesuffix(".")


def is_host(host: str) -> bool:
    return bool(as_address(host) or _HOST_NAME.fullmatch(host))


def is_loopback(host: str) -> bool:
    if as_address(host):
        return host.startswith("127.") or host in ("::1", "::", "0.0.0.0")
    return host == "localhost" or host.endswith(".localhost")


def authority_of(host: str, port: int) -> bytes:
    return (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").encode()


class Network:
    def __init__(self, env: Mapping[str, str], etc: Path) -> None:
        self._env = env
        self._hosts_file, self._resolver_file = etc / "hosts", etc / "resolv.conf"
        self._hosts_version = 0
        self._hosts: dict[str, list[str]] = {}
        self._names: dict[str, dict[str, None]] = {}
        """By address, the names that were answered with it. The latest of each comes last."""
        self._addresses: dict[str, list[str]] = {}
        # Read now, because the inside may be able to change these files.
        self._roots = _read_roots(env)

    def learn(self, name: str, addresses: Iterable[str]) -> None:
        """What the system's resolver answered. A client may use it for longer than the answer allows."""
        if not (found := [as_address(address) for address in addresses]):
            return
        known = self._addresses.pop(name, [])
        self._addresses[name] = list(dict.fromkeys(found + known))[:MAX_NAMES_OF_ADDRESS]
        for address in found:
            names = self._names[address] = self._names.pop(address, {})
            names[name] = names.pop(name, None)
            if len(names) > MAX_NAMES_OF_ADDRESS:
                del names[next(iter(names))]
        for table in (self._names, self._addresses):
            while len(table) > MAX_REMEMBERED:
                del table[next(iter(table))]

    def is_name_server(self, address: str, port: int) -> bool:
        """Whether it is one of the machine's own, whose answers are believed."""
        if port != DNS_PORT:
            return False
        try:
            listed = _NAME_SERVER.findall(self._resolver_file.read_text(errors="replace"))
        except OSError:
            listed = []
        return address in map(as_address, listed or ["127.0.0.1"])

    def leads_to(self, name: str, address: str) -> bool:
        """By what is known already. This asks no question."""
        return (
            name == address
            or name in self._names.get(address, ())
            or (is_loopback(name) and is_loopback(address))
            or address in self._listed().get(name, ())
        )

    def name_of(self, address: str) -> str:
        """The name that a client most likely looked up to get this address, or else the address."""
        if is_loopback(address):
            return address
        listed = (name for name, addresses in self._listed().items() if address in addresses)
        return next(reversed(self._names.get(address, {})), None) or next(listed, address)

    async def resolve(self, host: str) -> list[str]:
        if as_address(host):
            return [host]
        if listed := self._listed().get(host):
            return listed
        if is_loopback(host):
            return ["127.0.0.1", "::1"]
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host.encode(), 0, type=socket.SOCK_STREAM)
        except OSError:
            raise UnreachableError("its name was not found") from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        self.learn(host, addresses)
        return addresses

    async def connect(self, host: str, port: int, address: str = "") -> Channel:
        """To `address`, if the sender chose one. Raises UnreachableError."""
        if not address:
            return await _connect_to_any(await self.resolve(host), port)
        # The inside's connect succeeded at once, so it will not fall back from IPv6 to IPv4 by itself.
        others = [other for other in self._addresses.get(host, ()) if ":" in address and ":" not in other]
        if address == "::1":
            others = ["127.0.0.1"]
        return await _connect_to_any([address, *others], port)

    async def secure(
        self, channel: Channel, name: str, protocols: Sequence[str] = (), *, verify: bool = True
    ) -> tuple[TlsChannel, str | None]:
        """The channel inside TLS, and what ALPN chose. Raises ssl.SSLCertVerificationError among others."""
        context = self._verifying if verify else self._trusting
        context.set_alpn_protocols(protocols)  # the next line copies them
        secured = TlsChannel(channel, context, name)
        return secured, await secured.handshake()

    def proxy_for(self, scheme: str, host: str, port: int) -> SplitResult | None:
        """The user's own proxy, as curl reads it from the environment."""
        exempt = re.split(r"[,\s]+", self._variable("no_proxy").lower())
        if is_loopback(host) or any(_exempts(entry, host, port) for entry in exempt if entry):
            return None
        return self._proxy(scheme) or self._proxy("all")

    def is_users_proxy(self, host: str, address: str, port: int) -> bool:
        proxies = filter(None, map(self._proxy, ("https", "http", "all")))
        names = (proxy.hostname or "" for proxy in proxies if _port_of(proxy) == port)
        return any(name == host or self.leads_to(name, address) for name in names)

    async def connect_to_proxy(self, proxy: SplitResult) -> Channel:
        channel = await self.connect(proxy.hostname or "", _port_of(proxy))
        if proxy.scheme != "https":
            return channel
        with _closed_on_error(channel):
            return (await self.secure(channel, proxy.hostname or ""))[0]

    async def connect_through(self, proxy: SplitResult, host: str, port: int) -> Channel:
        channel = await self.connect_to_proxy(proxy)
        with _closed_on_error(channel):
            await open_tunnel(channel, _tunnel_requests(proxy, host, port))
        return channel

    def _variable(self, name: str) -> str:
        return self._env.get(name) or self._env.get(name.upper(), "")

    def _proxy(self, scheme: str) -> SplitResult | None:
        if not (url := self._variable(f"{scheme}_proxy").strip()):
            return None
        try:
            proxy = urlsplit(url if "://" in url else f"http://{url}")
            _port_of(proxy)
        except ValueError:
            raise UnreachableError(f"{scheme.upper()}_PROXY is not a URL") from None
        return proxy

    def _listed(self) -> dict[str, list[str]]:
        """The hosts file, which the inside reads without asking the gateway."""
        with contextlib.suppress(OSError):
            if (version := self._hosts_file.stat().st_mtime_ns) != self._hosts_version:
                self._hosts, self._hosts_version = {}, version
                for line in self._hosts_file.read_text(errors="replace").splitlines():
                    address, *names = line.partition("#")[0].split() or [""]
                    for name in names if as_address(address) else ():
                        self._hosts.setdefault(plain_host(name), []).append(as_address(address))
        return self._hosts

    @cached_property
    def _verifying(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        for root in self._roots:
            with contextlib.suppress(ssl.SSLError):
                context.load_verify_locations(cadata=root.decode())
        return _with_usual_ciphers(context)

    @cached_property
    def _trusting(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return _with_usual_ciphers(context)


def _with_usual_ciphers(context: ssl.SSLContext) -> ssl.SSLContext:
    context.set_ciphers("DEFAULT")  # Python's own list lacks some that curl, Go and Node agree to
    return context


def _read_roots(env: Mapping[str, str]) -> list[bytes]:
    folders = (Path(folder) for folder in env.get("SSL_CERT_DIR", "").split(os.pathsep) if folder)
    hashed = (path for folder in folders for path in folder.glob("????????.[0-9]"))
    roots: list[bytes] = []
    for path in (*root_files(env), *hashed):
        with contextlib.suppress(OSError):
            roots += _CERTIFICATE.findall(path.read_bytes())
    return list(dict.fromkeys(roots))


@contextlib.contextmanager
def _closed_on_error(resource: Channel | socket.socket) -> Iterator[None]:
    try:
        yield
    except BaseException:
        resource.close()
        raise


async def _connect_to(address: str, port: int) -> socket.socket:
    connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    with _closed_on_error(connection):
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        await asyncio.get_running_loop().sock_connect(connection, (address, port))
    return connection


async def _connect_to_any(addresses: list[str], port: int) -> Channel:
    try:
        if len(addresses) == 1:
            return SocketChannel(await _connect_to(addresses[0], port))
        return SocketChannel(await _first_to_connect(addresses, port))
    except OSError as error:
        raise UnreachableError(os.strerror(error.errno or 0).lower()) from None


async def _first_to_connect(addresses: list[str], port: int) -> socket.socket:
    untried, attempts = list(addresses), set[asyncio.Task[socket.socket]]()
    try:
        while True:
            if untried:
                attempts.add(asyncio.create_task(_connect_to(untried.pop(0), port)))
            patience = NEXT_ADDRESS_SECONDS if untried else None
            done, _ = await asyncio.wait(attempts, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                attempts.remove(attempt)
                if not attempt.exception() or not (attempts or untried):
                    return attempt.result()
    finally:
        for attempt in attempts:
            if not attempt.cancel() and not attempt.exception():
                attempt.result().close()


def _port_of(proxy: SplitResult) -> int:
    return proxy.port or _PROXY_PORTS.get(proxy.scheme, _SOCKS_PORT)


def _exempts(entry: str, host: str, port: int) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removesuffix(f":{port}").strip("*.")
    return entry == "*" or host == name or host.endswith(f".{name}")


def proxy_login(proxy: SplitResult) -> list[tuple[bytes, bytes]]:
    if proxy.username is None:
        return []
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(login))]


def _tunnel_requests(proxy: SplitResult, host: str, port: int) -> list[bytes]:
    if proxy.scheme in _PROXY_PORTS:
        where = authority_of(host, port)
        login = b"".join(b"%s: %s\r\n" % field for field in proxy_login(proxy))
        return [b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (where, where, login)]
    if not proxy.scheme.startswith("socks5"):
        raise UnreachableError("the proxy in the environment is none of http, https and socks5")
    if proxy.username is None:
        return [bytes([5, 1, socks.NO_LOGIN]), socks.request(host, port)]
    parts = (unquote(part).encode()[:255] for part in (proxy.username, proxy.password or ""))
    login = b"\x01" + b"".join(bytes([len(part)]) + part for part in parts)
    return [bytes([5, 1, socks.PASSWORD]), login, socks.request(host, port)]


async def open_tunnel(channel: Channel, requests: Sequence[bytes]) -> None:
    """Say these to a proxy, in turn: a CONNECT, or the messages of SOCKS. Raises UnreachableError."""
    for request in requests[:-1]:
        await channel.send(request)
        await channel.read_exactly(2)
    await channel.send(requests[-1])
    if not requests[-1].startswith(b"CONNECT"):
        if not socks.is_granted(await read_socks_reply(channel, requests[-1][0])):
            raise UnreachableError("the proxy refused")
        return
    reader, head = HttpReader(STATUS_LINE), None
    while head is None and (data := await channel.read()):
        head = next(reader.feed(data), None)
    if not isinstance(head, Head) or head.status // 100 != 2:
        raise UnreachableError(f"the proxy answered {head.status if isinstance(head, Head) else 'no HTTP'}")
    channel.put_back(reader.restart())


async def read_socks_reply(channel: Channel, version: int) -> bytes:
    answer = await channel.read_exactly(8 if version == 4 else 5)
    try:
        while version == 5 and not socks.message(answer):
            answer += await channel.read_exactly(1)
    except ValueError:
        raise UnreachableError("the proxy does not speak SOCKS") from None
    return answer
