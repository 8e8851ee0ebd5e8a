"""One engine in this process, with the records of what it decides, and its place in a scope.

A member of a scope hears what the others have learnt before it judges an event, and writes what it learnt
itself before it gives its decision. So nothing is released that the next process would not know of.

Judge costly events in a thread, so that whoever shares the event loop goes on.

What a proxy, hook or sensor needs from the engine.
"""

import asyncio
import contextvars
import gc
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from typing import Protocol, TypeAlias, TypeVar

from msgspec.structs import replace

from interlock.audit.trail import AuditTrail
from interlock.engine.engine import Engine
from interlock.model.decision import Decision, Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import (
    Credentials,
    Egress,
    Event,
    Fault,
    FileOpen,
    McpMessage,
    PolicyReload,
    Prompt,
    Seed,
    ServerStart,
)
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.model.values import Json
from interlock.scope.journal import Journal
from interlock.scope.store import DamagedError
from interlock.session.facts import with_facts

_NOT_TAKEN_IN = "what the scope's other members learnt could not be taken in"

TaintWatcher: TypeAlias = Callable[[Sequence[Secret]], Awaitable[None] | None]
"""Gives None if it has taken the secrets already, which spares a task and several turns of the loop."""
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
    """The `Session` of this process."""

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
        self._journal: Journal | None = None
        self._edited: Callable[[], PolicyReload | None] = lambda: None
        self._has_news_for_sensors = False
        self._waking: set[asyncio.Future[None]] = set()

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
            failure = self._catch_up()
            decision = self._decide_here(event, time.monotonic(), failure)
        if (self._telling_watchers or self._waking) and _reveals(event):
            # Also for a result that only repeats a secret which another has just brought.
            await asyncio.wait(self._telling_watchers | self._waking)
        return decision

    async def scrub(self, text: str) -> str:
        async with self._turn if self._queued else nullcontext():
            self._catch_up()
            return self.engine.scrub(text)

    async def notify(self, notice: Notice) -> None:
        self._announce(Notice(notice.kind, await self.scrub(notice.message)))

    async def watch_taint(self, watcher: TaintWatcher) -> None:
        async with self._turn:
            if self._journal and not self._watchers:
                try:
                    self._journal.presence.listen(self._wake)
                except OSError as error:
                    self._announce(not_handed_over(error))
            self._catch_up()
            self._watchers.append(watcher)
            held = [held.secret for held in self.engine.held()]
        if held and (taking := watcher(held)):
            await taking

    def join(self, journal: Journal, edited: Callable[[], PolicyReload | None] = lambda: None) -> None:
        """Become a member. Raises OSError or InterlockError, and then has not.

        `edited` is asked for a new policy whenever another member has been at work.
        """
        # With many secrets, the collector would walk them again and again as they are made.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            news = journal.read(self.policy, self._now())
            if news and self._feed(news).findings:
                raise InterlockError(f"Interlock failed: {_NOT_TAKEN_IN}.")
        finally:
            if was_collecting:
                gc.enable()
        journal.presence.announce()
        journal.tidy()
        self._journal, self._edited = journal, edited

    async def close(self) -> None:
        async with self._turn:
            if self._closed:
                return
            self._closed = True
            self._on_close(self)
            records, self._records = self._records, ()
            for record in records:
                record.close()
            if journal := self._journal:
                self._journal = None
                journal.close()

    async def _decide_in_turn(self, event: Event) -> Decision:
        try:
            async with self._turn:
                failure, began = self._catch_up(), time.monotonic()
                if isinstance(event, McpMessage) and self._model_is_asked(event):
                    event = await self._with_opinion(event)
                if self.shares_loop and self._offloading.wants(event):
                    return await self._decide_in_thread(event, began, failure)
                return self._decide_here(event, began, failure)
        finally:
            self._queued -= 1

    def _decide_here(self, event: Event, began: float, failure: str) -> Decision:
        if self.shares_loop:
            spent = time.thread_time()
            event, decision = self._judge(event, began)
            self._offloading.held_the_loop(time.thread_time() - spent)
        else:
            event, decision = self._judge(event, began)
        return self._publish(event, decision, began, _write(self._records, event, decision) or failure)

    async def _decide_in_thread(self, event: Event, began: float, failure: str) -> Decision:
        """The audit log is shared with other sessions, so it alone is written from the loop."""
        shared = [record for record in self._records if isinstance(record, AuditTrail)]
        own = [record for record in self._records if not isinstance(record, AuditTrail)]
        event, decision = await in_thread(partial(self._judge, event, began))
        if own:
            failure = await in_thread(partial(_write, own, event, decision)) or failure
        return self._publish(event, decision, began, _write(shared, event, decision) or failure)

    def _model_is_asked(self, event: Event) -> bool:
        rules = self.engine.policy.rules
        if not rules.injection_model.name or rules.injection == "ignore":
            return False
        return isinstance(event, McpMessage) and event.to == "client"

    async def _with_opinion(self, event: McpMessage) -> McpMessage:
        from interlock.session.classifier import ask_model

        text = self.engine.text_for_a_model(event)
        return (
            replace(event, opinion=await ask_model(self.policy.rules.injection_model, text))
            if text
            else event
        )

    def _judge(self, event: Event, now: float) -> tuple[Event, Decision]:
        event = replace(event, t=self._clock(now))
        if isinstance(event, McpMessage) and event.to == "server":
            event = with_facts(self.engine, event)
        return event, self.engine.feed(event)

    def _publish(self, event: Event, decision: Decision, began: float, failure: str) -> Decision:
        if decision.new_secrets:
            self._tell_watchers(decision.new_secrets)
        if decision.findings or decision.notices or self._observers:
            self._tell(event, decision, time.monotonic() - began)
        if self._journal:
            try:
                decision = self._share(self._journal, event, decision)
            except Exception as error:
                failure = failure or _cause(error)
        if not failure:
            return decision
        fault = Fault(t=event.t, cause=failure, server=getattr(event, "server", ""))
        judged = self.engine.feed(fault)
        _write(self._records, fault, judged)
        self._tell(fault, judged, 0.0)
        return _with_findings(decision, judged)

    def _clock(self, now: float) -> float:
        return int((now - self._started) * 1e6) / 1e6

    def _now(self) -> float:
        return self._clock(time.monotonic())

    def _catch_up(self) -> str:
        """Returns what went wrong, if anything."""
        if not (journal := self._journal):
            return ""
        try:
            news = journal.read(self.policy, self._now())
            if news and (reload := self._edited()):
                self._feed(reload)
            if news and self._feed(news).findings:
                return _NOT_TAKEN_IN
            if journal.was_lost:
                journal.write(self.policy, self._now(), self.engine.held(), (), held=False)
        except Exception as error:
            return _cause(error)
        return ""

    def _feed(self, event: Event) -> Decision:
        """For an event that no message waits on. A record that fails here will fail on the next one too."""
        event, decision = self._judge(event, time.monotonic())
        _write(self._records, event, decision)
        if decision.new_secrets:
            self._tell_watchers(decision.new_secrets)
        if decision.findings:
            self._tell(event, decision, 0.0)
        return decision

    def _share(self, journal: Journal, event: Event, decision: Decision) -> Decision:
        engine, held = self.engine, isinstance(event, McpMessage)
        sighted = engine.sighted()
        while not journal.write(self.policy, self._now(), sighted, engine.news(), held=held):
            crossed = journal.read(self.policy, self._now(), during=decision.event)
            assert crossed is not None
            decision = _with_findings(decision, self._feed(crossed))
        if isinstance(event, ServerStart) and not event.profile:
            journal.presence.add_server(event.server)
        # Also for a secret that another member has only just written.
        if sighted and self._has_news_for_sensors:
            self._has_news_for_sensors = False
            if answers := journal.presence.wake_others():
                waking = asyncio.ensure_future(self._hear_from_sensors(answers))
                self._waking.add(waking)
                waking.add_done_callback(self._waking.discard)
        return decision

    async def _hear_from_sensors(self, answers: Awaitable[bool]) -> None:
        if not await answers:
            self._announce(Notice("sensor", "Another member's sensor has not yet taken the new secrets."))

    async def _wake(self) -> None:
        async with self._turn:
            self._catch_up()
        if self._telling_watchers:
            await asyncio.wait(self._telling_watchers)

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
        self._has_news_for_sensors = True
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
        except Exception as error:
            failure = _cause(error)
    return failure


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"cannot write {error.filename or 'its records'} ({error.strerror})"
    if isinstance(error, InterlockError):
        return (str(error) if isinstance(error, DamagedError) else error.cause).rstrip(".")
    return f"writing its records raised {type(error).__name__}"


def _with_findings(decision: Decision, later: Decision) -> Decision:
    question = "" if later.blocked else decision.question
    return replace(decision, findings=decision.findings + later.findings, question=question)


def _reveals(event: Event) -> bool:
    if isinstance(event, McpMessage):
        return event.to == "client"
    return isinstance(event, FileOpen | Seed | Credentials | Prompt)


LARGE_EVENT_BYTES = 8 * 1024
COSTLY_SECONDS = 0.1
MAX_SHARE_OF_LOOP = 0.01
"""What a session may take by costly events that are small, as a bomb is, and so cannot be foreseen."""
MAX_THREADS = 32
SWITCH_SECONDS = 0.0005
"""The loop waits this long for a busy thread after each system call. The default is ten times that."""
_BYTES_PER_VALUE = 8

Result = TypeVar("Result")


class Offloading:
    """Chooses for one session. Where an event is judged makes no difference to the decision."""

    def __init__(self) -> None:
        self._wary_until = 0.0

    def wants(self, event: Event) -> bool:
        return _is_large(event) or time.monotonic() < self._wary_until

    def held_the_loop(self, seconds: float) -> None:
        if seconds > COSTLY_SECONDS:
            self._wary_until = time.monotonic() + seconds / MAX_SHARE_OF_LOOP


async def in_thread(work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_threads(), contextvars.copy_context().run, work)


@cache
def _threads() -> ThreadPoolExecutor:
    """Not the loop's own few, which name lookups need too."""
    sys.setswitchinterval(SWITCH_SECONDS)
    return ThreadPoolExecutor(MAX_THREADS, "judge")


def _is_large(event: Event) -> bool:
    if isinstance(event, McpMessage):
        return _is_large_value(event.message)
    if isinstance(event, Egress):
        return len(event.payload) >= LARGE_EVENT_BYTES
    return isinstance(event, FileOpen) and len(event.content or b"") >= LARGE_EVENT_BYTES


def _is_large_value(value: Json) -> bool:
    """Reads no more of it than it takes to tell."""
    room, pending = LARGE_EVENT_BYTES, [value]
    for item in pending:
        if isinstance(item, str):
            room -= len(item)
        elif isinstance(item, dict | list) and (room := room - _BYTES_PER_VALUE * len(item)) > 0:
            pending += item
            if isinstance(item, dict):
                pending += item.values()
        if room <= 0:
            return True
    return False


def not_handed_over(error: BaseException) -> Notice:
    return Notice("sensor", f"New secrets could not be handed to the sensor ({type(error).__name__}).")
