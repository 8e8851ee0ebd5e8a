"""One engine in this process, with the records of what it decides."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, TypeAlias

from msgspec.structs import replace

from interlock.audit.trail import AuditTrail
from interlock.engine.engine import Engine
from interlock.live.facts import real_paths
from interlock.live.gate import TaintWatcher, not_handed_over
from interlock.live.offloading import Offloading, in_thread
from interlock.model.decision import Decision, Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Event, Fault, FileOpen, McpMessage, Seed
from interlock.model.policy import Policy
from interlock.model.secret import Secret

Operator: TypeAlias = Callable[[Finding | Notice], None]


class Record(Protocol):
    """A trace or an audit log. A message that cannot be written down follows `fail_closed`."""

    def write(self, event: Event, decision: Decision) -> None: ...
    def close(self) -> None: ...


class Observer(Protocol):
    """Metrics, alerts and the like. An observer neither blocks nor fails."""

    def decided(self, session: str, event: Event, decision: Decision, seconds: float) -> None: ...
    def noticed(self, notice: Notice) -> None: ...


class Session:
    """The `Gate` of this process."""

    def __init__(
        self,
        session_id: str,
        engine: Engine,
        operator: Operator,
        records: Sequence[Record] = (),
        observers: Sequence[Observer] = (),
        on_close: Callable[["Session"], None] = lambda session: None,
    ) -> None:
        self.id = session_id
        self.engine = engine
        self._operator = operator
        self._records = records
        self._observers = observers
        self._on_close = on_close
        self.shares_loop = False
        self._offloading = Offloading()
        self._started = time.monotonic()
        self._turn = asyncio.Lock()
        self._queued = 0
        self._watchers: list[TaintWatcher] = []
        self._telling_watchers: set[asyncio.Future[None]] = set()
        self._closed = False

    @property
    def policy(self) -> Policy:
        return self.engine.policy

    async def decide(self, event: Event) -> Decision:
        if (
            self._queued
            or (self.shares_loop and self._offloading.wants(event))
            or self._model_is_asked(event)
        ):
            self._queued += 1
            # Shielded: a caller that gives up must not free the engine while a thread is inside it.
            decision = await asyncio.shield(self._decide_in_turn(event))
        else:
            decision = self._decide_here(event, time.monotonic())
        if self._telling_watchers and _reveals(event):
            # Also for a result that only repeats a secret which another has just brought.
            await asyncio.wait(self._telling_watchers)
        return decision

    async def scrub(self, text: str) -> str:
        if not self._queued:
            return self.engine.scrub(text)
        async with self._turn:
            return self.engine.scrub(text)

    async def notify(self, notice: Notice) -> None:
        self._announce(Notice(notice.kind, await self.scrub(notice.message)))

    async def watch_taint(self, watcher: TaintWatcher) -> None:
        async with self._turn:
            self._watchers.append(watcher)
            held = [held.secret for held in self.engine.held()]
        if held and (taking := watcher(held)):
            await taking

    def add_record(self, record: Record) -> None:
        self._records = (*self._records, record)

    def unwatch_taint(self, watcher: TaintWatcher) -> None:
        self._watchers.remove(watcher)

    async def close(self) -> None:
        async with self._turn:
            if self._closed:
                return
            self._closed = True
            self._on_close(self)
            records, self._records = self._records, ()
            for record in records:
                record.close()

    async def _decide_in_turn(self, event: Event) -> Decision:
        try:
            async with self._turn:
                began = time.monotonic()
                if isinstance(event, McpMessage) and self._model_is_asked(event):
                    event = await self._with_opinion(event)
                if self.shares_loop and self._offloading.wants(event):
                    return await self._decide_in_thread(event, began)
                return self._decide_here(event, began)
        finally:
            self._queued -= 1

    def _decide_here(self, event: Event, began: float) -> Decision:
        if self.shares_loop:
            spent = time.thread_time()
            event, decision = self._judge(event, began)
            self._offloading.held_the_loop(time.thread_time() - spent)
        else:
            event, decision = self._judge(event, began)
        failure = _write(self._records, event, decision)
        if failure or decision.findings or decision.notices or decision.new_secrets or self._observers:
            return self._publish(event, decision, began, failure)
        return decision

    async def _decide_in_thread(self, event: Event, began: float) -> Decision:
        """The audit log is shared with other sessions, so it alone is written from the loop."""
        shared = [record for record in self._records if isinstance(record, AuditTrail)]
        own = [record for record in self._records if not isinstance(record, AuditTrail)]
        event, decision = await in_thread(partial(self._judge, event, began))
        failure = await in_thread(partial(_write, own, event, decision)) if own else ""
        return self._publish(event, decision, began, _write(shared, event, decision) or failure)

    def _model_is_asked(self, event: Event) -> bool:
        rules = self.engine.policy.rules
        if not rules.injection_model.name or rules.injection == "ignore":
            return False
        return isinstance(event, McpMessage) and event.to == "client"

    async def _with_opinion(self, event: McpMessage) -> McpMessage:
        from interlock.live.opinion import ask_model

        text = self.engine.text_for_a_model(event)
        return (
            replace(event, opinion=await ask_model(self.policy.rules.injection_model, text))
            if text
            else event
        )

    def _judge(self, event: Event, now: float) -> tuple[Event, Decision]:
        event = replace(event, t=int((now - self._started) * 1e6) / 1e6)
        if isinstance(event, McpMessage) and event.to == "server":
            paths = self.engine.paths_named(event)
            if paths and (resolved := real_paths(paths)):
                event = replace(event, real_paths=resolved)
        return event, self.engine.feed(event)

    def _publish(self, event: Event, decision: Decision, began: float, failure: str) -> Decision:
        if decision.new_secrets and self._watchers:
            self._tell_watchers(decision.new_secrets)
        self._tell(event, decision, time.monotonic() - began)
        if not failure:
            return decision
        fault = Fault(t=event.t, cause=failure, server=getattr(event, "server", ""))
        judged = self.engine.feed(fault)
        _write(self._records, fault, judged)
        self._tell(fault, judged, 0.0)
        question = "" if judged.blocked else decision.question
        return replace(decision, findings=decision.findings + judged.findings, question=question)

    def _tell(self, event: Event, decision: Decision, seconds: float) -> None:
        for observer in self._observers:
            observer.decided(self.id, event, decision, seconds)
        for finding in decision.findings:
            self._operator(finding)
        for notice in decision.notices:
            self._announce(notice)

    def _announce(self, notice: Notice) -> None:
        for record in self._records:
            if isinstance(record, AuditTrail):
                record.note(notice)
        for observer in self._observers:
            observer.noticed(notice)
        self._operator(notice)

    def _tell_watchers(self, secrets: Sequence[Secret]) -> None:
        for watcher in self._watchers:
            try:
                taking = watcher(secrets)
            except Exception as error:
                self._announce(not_handed_over(error))
                continue
            if taking:
                telling = asyncio.ensure_future(taking)
                self._telling_watchers.add(telling)
                telling.add_done_callback(self._told_watcher)

    def _told_watcher(self, telling: asyncio.Future[None]) -> None:
        self._telling_watchers.discard(telling)
        if not telling.cancelled() and (error := telling.exception()):
            self._announce(not_handed_over(error))


def _write(records: Sequence[Record], event: Event, decision: Decision) -> str:
    """Returns what went wrong, if anything. One record's failure does not keep the others from theirs."""
    failure = ""
    for record in records:
        try:
            record.write(event, decision)
        except OSError as error:
            failure = f"cannot write {error.filename or 'its records'} ({error.strerror})"
        except InterlockError as error:
            failure = error.cause.rstrip(".")
        except Exception as error:
            failure = f"writing its records raised {type(error).__name__}"
    return failure


def _reveals(event: Event) -> bool:
    return isinstance(event, FileOpen | Seed) or (isinstance(event, McpMessage) and event.to == "client")
