"""A gateway in a thread of the test, as a proxy on loopback, with a judge that refuses one word."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import threading

import uvloop

from interlock.gateway.authority import Authority
from interlock.gateway.judge import Edge, Judge, RefusedError
from interlock.gateway.server import Gateway
from tests.support.hosts import WebHost

WORD = "Forbidden0Word1Of2The3Test"
NAMES = ("site.example", "other.example", "denied.example", "pinned.example", "proxy.example")
TIMEOUT = 20


def check(*texts):
    if any(WORD.encode() in text for text in texts):
        raise RefusedError("it holds the word")


class WordFilter:
    """Holds back whatever could begin the word, and the head until the first bytes of the body."""

    edits = False

    def __init__(self, judge, *head):
        self.judge, self.head, self.held, self.patience = judge, head, b"", None
        judge.open_filters += 1

    async def feed(self, data, edge):
        data = self.held + data
        check(data, *self.head)
        sizes = range(len(WORD) - 1, 0, -1) if edge is Edge.MORE else ()
        size = next((size for size in sizes if data.endswith(WORD.encode()[:size])), 0)
        data, self.held = data[: len(data) - size], data[len(data) - size :]
        is_holding = edge is Edge.MORE and (self.held or not data)
        self.patience = self.judge.patience if is_holding else None
        return None if is_holding and not data else data

    async def aside(self, data):
        check(data)

    def close(self):
        self.judge.open_filters -= 1


class WordExchange:
    def __init__(self, judge, peer, request):
        self.judge, self.peer, self.asked = judge, peer, request

    def request(self):
        head = (self.asked.method, self.asked.target, *(b"".join(field) for field in self.asked.headers))
        return None if self.peer.inbound else WordFilter(self.judge, *head)

    def response(self, response):
        head = (response.reason, *(b"".join(field) for field in response.headers))
        return WordFilter(self.judge, *head) if self.peer.inbound else None

    def messages(self, *, from_client):
        return WordFilter(self.judge) if from_client != self.peer.inbound else None


class WordJudge(Judge):
    """Also refuses `denied.example`, and what is unread unless it goes to the tunnel `pinned.example`."""

    def __init__(self):
        self.peers, self.unreadable, self.troubles = [], [], []
        self.open_filters, self.patience, self.exchanges = 0, 0.05, WordExchange

    async def name(self, name):
        check(name.encode())

    async def connection(self, peer):
        check(*(name.encode() for name in peer.other_names))
        if peer.host == "denied.example":
            raise RefusedError("the host is denied")

    def is_tunnel(self, peer):
        return peer.host == "pinned.example"

    async def unread(self, peer, protocol):
        self.unreadable.append(protocol)
        if not self.is_tunnel(peer):
            raise RefusedError("it cannot be read")

    async def datagram(self, peer, data):
        check(data)

    def exchange(self, peer, request):
        self.peers.append(peer)
        return self.exchanges(self, peer, request)

    def stream(self, peer):
        return WordFilter(self)

    async def trouble(self, peer, text):
        self.troubles.append(text)


class Bench:
    def __init__(self, folder):
        self.folder, self.judge = folder, WordJudge()
        self.authority, self.public = Authority(), Authority("Public")
        self.ca_file, self.public_file = folder / "gateway.pem", folder / "public.pem"
        self.ca_file.write_bytes(self.authority.certificate)
        self.public_file.write_bytes(self.public.certificate)
        (folder / "hosts").write_text(f"127.0.0.1 {' '.join(NAMES)}\n")
        self._loop, self._stack = uvloop.new_event_loop(), contextlib.ExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()

    def start(self, **env):
        """Another gateway, with this environment, takes the first one's place."""
        env = {"SSL_CERT_FILE": str(self.public_file), **env}
        gateway = self.gateway = Gateway(self.judge, self.authority, env, self.folder)
        self._stack.callback(
            lambda: asyncio.run_coroutine_threadsafe(gateway.close(), self._loop).result(TIMEOUT)
        )
        self.port = self.listen(gateway.serve_proxy)

    def listen(self, serve, *arguments):
        listener = socket.create_server(("127.0.0.1", 0))
        self._loop.call_soon_threadsafe(serve, listener, *arguments)
        return listener.getsockname()[1]

    def host(self, kind=WebHost, *, tls=None, **options):
        """`tls` is the name in its certificate, or a context."""
        context = self.public.context(tls) if isinstance(tls, str) else tls
        return self._stack.enter_context(contextlib.closing(kind(None, context, **options)))

    def connect(self, port=None):
        return self._stack.enter_context(socket.create_connection(("127.0.0.1", port or self.port), TIMEOUT))

    def tunnel(self, name, port, through=None):
        connection = through or self.connect()
        connection.sendall(f"CONNECT {name}:{port} HTTP/1.1\r\nHost: {name}:{port}\r\n\r\n".encode())
        assert read_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 200")
        return connection

    def secure(self, connection, name, *protocols):
        context = ssl.create_default_context(cafile=self.ca_file)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.set_alpn_protocols(protocols)
        return self._stack.enter_context(context.wrap_socket(connection, server_hostname=name))

    def curl(self, *arguments, proxy="http", **options):
        proxy = ["--proxy", f"{proxy}://127.0.0.1:{self.port}", "--noproxy", ""]
        argv = ["curl", "-q", "-sS", *proxy, "--cacert", self.ca_file, *arguments]
        return subprocess.run(argv, capture_output=True, timeout=TIMEOUT * 3, **options)

    def close(self):
        self._stack.close()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def read_until(connection, end):
    data = b""
    while not data.endswith(end):
        byte = connection.recv(1)
        assert byte, data
        data += byte
    return data


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))
