"""Serve metrics and health checks from a thread. No label holds text that a server or an agent chose."""

import socket
import threading
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.exposition import choose_encoder

from interlock.model.decision import Decision, Notice, Verdict
from interlock.model.events import Event, Fault, GatewayEvent, Loss, McpMessage, SocketEvent
from interlock.system.addresses import host_and_port

LATENCY_BUCKETS = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5)
CLIENT_TIMEOUT = 2.0
FAULT_SECONDS = 60.0
"""A replica that is not ready gets no calls, so none can show that a fault is over."""
_TEXT = "text/plain; charset=utf-8"
_NO_VERDICT = ("none", "allowed")


class MetricsObserver:
    def __init__(
        self,
        sessions: Callable[[], int],
        taint_size: Callable[[], tuple[int, int]],
        checks: Sequence[Callable[[], tuple[bool, str]]] = (),
    ) -> None:
        """Each of `checks` gives whether calls can be served, and anything that there is to say."""
        self._checks, self._failed_at = checks, 0.0
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        self.failure = ""
        """Why the last call could not be written down, if it could not."""
        ProcessCollector(registry=registry)
        self._decisions = Counter(
            "interlock_decisions",
            "Findings, and the calls and connections that had none.",
            ("verdict", "action", "variant"),
            registry=registry,
        )
        self._latency = Histogram(
            "interlock_decision_duration_seconds",
            "Time to judge and record one event.",
            buckets=LATENCY_BUCKETS,
            registry=registry,
        )
        self._losses = Counter(
            "interlock_losses", "What went unjudged, unwatched or undelivered.", ("kind",), registry=registry
        )
        self._notices = Counter("interlock_notices", "Notices to the operator.", ("kind",), registry=registry)
        self._allowed_calls = self._decisions.labels(*_NO_VERDICT, "A_chained_tool")
        for kind in ("decode-cap", "taint-cap", "internal-fault", "alert-dropped", "alert-failed"):
            self._losses.labels(kind)
        for name, about, read in (
            ("interlock_sessions", "Open taint scopes.", sessions),
            ("interlock_tainted_secrets", "Secrets held.", lambda: taint_size()[0]),
            ("interlock_tainted_bytes", "Bytes of the secrets held.", lambda: taint_size()[1]),
        ):
            Gauge(name, about, registry=registry).set_function(read)

    def health(self) -> tuple[bool, str]:
        found = [check() for check in self._checks]
        if (
            (failure := self.failure)
            and time.monotonic() < self._failed_at + FAULT_SECONDS
            and not any(failure in text for _, text in found)
        ):
            found.append((False, failure))
        failing = [f"failing: {line}" for ok, text in found if not ok for line in text.splitlines()]
        remarks = [line for ok, text in found if ok for line in text.splitlines()]
        return not failing, "".join(f"{line}\n" for line in dict.fromkeys((failing or ["ok"]) + remarks))

    def recovered(self) -> None:
        self.failure = ""

    def lost(self, kind: str, count: int = 1) -> None:
        self._losses.labels(kind).inc(count)

    def decided(
        self, session: str, event: Event, decision: Decision, seconds: float, caller: str = ""
    ) -> None:
        self._latency.observe(seconds)
        if decision.activity:
            self.failure = ""
            if not decision.findings and isinstance(event, McpMessage):
                self._allowed_calls.inc()
            elif not decision.findings and isinstance(event, SocketEvent | GatewayEvent):
                self._decisions.labels(*_NO_VERDICT, "B_server_channel").inc()
        if isinstance(event, Fault):
            self.failure, self._failed_at = event.cause, time.monotonic()
        if isinstance(event, Loss):
            self.lost(f"events-{event.where.replace(' ', '-')}", event.count)
        for finding in decision.findings:
            # A question is counted once it is answered.
            if not finding.asked:
                self._decisions.labels(finding.verdict, finding.action, finding.variant).inc()
            if finding.verdict is Verdict.UNCHECKED and not isinstance(event, Loss):
                self.lost(finding.rule)

    def noticed(self, notice: Notice) -> None:
        self._notices.labels(notice.kind).inc()


class _Handler(BaseHTTPRequestHandler):
    server: "MetricsServer"
    timeout = CLIENT_TIMEOUT

    def do_GET(self) -> None:
        metrics, path = self.server.metrics, self.path.partition("?")[0]
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._answer(HTTPStatus.OK, encode(metrics.registry), content_type)
        elif path == "/healthz":
            is_ready, text = metrics.health()
            self._answer(HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE, text.encode())
        elif path == "/livez":
            self._answer(HTTPStatus.OK, b"ok\n")
        else:
            self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /livez.\n")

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


class MetricsServer(TCPServer):
    """One request at a time, so that scrapers cannot multiply threads in the firewall.

    `HTTPServer` would look up its own name as it binds, which holds up the start where DNS is slow.
    """

    allow_reuse_address = True

    def __init__(self, listen: str, metrics: MetricsObserver) -> None:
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
