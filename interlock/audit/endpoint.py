"""Serve `/metrics` and `/healthz` from a thread."""

import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

from prometheus_client.exposition import choose_encoder

from interlock.audit.metrics import Metrics
from interlock.system.addresses import host_and_port

CLIENT_TIMEOUT = 2.0
_TEXT = "text/plain; charset=utf-8"


class _Handler(BaseHTTPRequestHandler):
    server: "Endpoint"
    timeout = CLIENT_TIMEOUT

    def do_GET(self) -> None:
        metrics, path = self.server.metrics, self.path.partition("?")[0]
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._answer(HTTPStatus.OK, encode(metrics.registry), content_type)
        elif path == "/healthz" and metrics.failure:
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, f"failing: {metrics.failure}\n".encode())
        elif path == "/healthz":
            self._answer(HTTPStatus.OK, b"ok\n")
        else:
            self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics or /healthz.\n")

    def do_HEAD(self) -> None:
        self.do_GET()

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = _TEXT) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are not news."""


class Endpoint(TCPServer):
    """One request at a time, so that scrapers cannot multiply threads in the firewall.

    `HTTPServer` would look up its own name as it binds, which holds up the start where DNS is slow.
    """

    allow_reuse_address = True

    def __init__(self, listen: str, metrics: Metrics) -> None:
        host, port = host_and_port(listen)
        # `[::]` means every address, also on a node that has IPv6 turned off.
        if host == "::" and not socket.has_dualstack_ipv6():
            host = ""
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.metrics = metrics
        super().__init__((host, port), _Handler)
        threading.Thread(target=self.serve_forever, name="metrics", daemon=True).start()

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def handle_error(self, request: object, client_address: object) -> None:
        """A scraper that hangs up is not news either."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()
