"""What Prometheus can scrape. No label holds text that a server or an agent chose."""

from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from interlock.model.decision import Decision, Notice, Verdict
from interlock.model.events import Event, Fault, Loss, McpMessage, SocketEvent

LATENCY_BUCKETS = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5)
_NO_VERDICT = ("none", "allowed")


class Metrics:
    def __init__(self, sessions: Callable[[], int], taint_size: Callable[[], tuple[int, int]]) -> None:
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

    def lost(self, kind: str, count: int = 1) -> None:
        self._losses.labels(kind).inc(count)

    def decided(self, session: str, event: Event, decision: Decision, seconds: float) -> None:
        self._latency.observe(seconds)
        if decision.activity:
            self.failure = ""
            if not decision.findings and isinstance(event, McpMessage):
                self._allowed_calls.inc()
            elif not decision.findings and isinstance(event, SocketEvent):
                self._decisions.labels(*_NO_VERDICT, "B_server_channel").inc()
        if isinstance(event, Fault):
            self.failure = event.cause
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
