"""Start the metrics and alerts that a policy asks for. Each is imported only if it is wanted."""

import os
from collections.abc import Collection
from contextlib import ExitStack

from msgspec.structs import replace

from interlock.model.decision import Notice
from interlock.model.operations import AlertTarget
from interlock.model.policy import Policy
from interlock.policy.environment import expand, expand_headers
from interlock.session.session import Observer, Operator, Session


def start_observers(
    policy: Policy, sessions: Collection[Session], operator: Operator, stack: ExitStack
) -> list[Observer]:
    observers: list[Observer] = []
    metrics = None

    def taint_size() -> tuple[int, int]:
        sizes = [session.engine.taint_size for session in list(sessions)]
        return sum(count for count, _ in sizes), sum(size for _, size in sizes)

    def on_loss(kind: str, message: str) -> None:
        if metrics:
            metrics.lost(kind)
        if message:
            operator(Notice(kind, message))

    if listen := policy.metrics.listen:
        from interlock.audit.endpoint import Endpoint
        from interlock.audit.metrics import Metrics

        metrics = Metrics(lambda: len(sessions), taint_size)
        observers.append(metrics)
        try:
            stack.callback(Endpoint(listen, metrics).close)
        except OSError as error:
            # Clients start one process per server, and only the first can have the port.
            advice = "Give each process its own metrics.listen."
            operator(Notice("metrics", f"No metrics on {listen}: {error.strerror}. {advice}"))
    if policy.alerts.targets:
        from interlock.audit.alerts import Alerter

        alerter = Alerter(
            replace(policy.alerts, targets=tuple(map(_expanded, policy.alerts.targets))), on_loss
        )
        observers.append(alerter)
        stack.callback(alerter.close)
    return observers


def _expanded(target: AlertTarget) -> AlertTarget:
    return replace(
        target,
        # Whoever has a webhook's address can post to it.
        url=expand(target.url, os.environ, is_credential=True),
        routing_key=expand(target.routing_key, os.environ, is_credential=True),
        headers=expand_headers(target.headers, os.environ),
    )
