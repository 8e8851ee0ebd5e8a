"""A session: one engine, and everything that must happen round each of its decisions.

Every way in hands its events to `Session.decide`, which takes each through the same steps:

1. Catch up with what the scope's other members have learnt.
2. Add the facts that the engine cannot look up: the time, where links lead, the files that a call sends.
3. Judge.
4. Record the event in the trace, and the decision in the audit log. Tell the operator.
5. Share what was learnt, with the scope and the sensors. So nothing is released that the next process, or
   the kernel, would not know of.

This is also where Interlock fails closed. A step that fails does not raise: it gives its cause, and the
other steps still run. The cause is then judged and recorded as a `Fault`, whose UNCHECKED finding joins the
decision and stops the message if `Policy.fails_closed`. A caller only has to obey the decision.
"""

import asyncio
import contextvars
import gc
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

from msgspec.structs import replace

from interlock.audit.allowing import can_be_allowed, how_to_allow
from interlock.audit.fates import notice_id, trip_id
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
    Outbound,
    PolicyReload,
    Prompt,
    Recalled,
    Reply,
    Seed,
    ServerStart,
    Withhold,
)
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.model.values import Json, strings_in, utf8
from interlock.scope.journal import Journal
from interlock.scope.members import Presence
from interlock.scope.store import DamagedError
from interlock.session.facts import with_facts
from interlock.taint.stand_ins import marks_in

if TYPE_CHECKING:
    from interlock.scope.vault import Vault
    from interlock.trace.recorder import Recorder

LARGE_EVENT_BYTES = 8 * 1024
LOGIN_BYTES = 64 * 1024
"""No stand-in is put back further into a body."""
COSTLY_SECONDS = 0.1
MAX_SHARE_OF_LOOP = 0.01
"""What a session may take by costly events that are small, as a bomb is, and so cannot be foreseen."""
MAX_THREADS = 32
SWITCH_SECONDS = 0.0005
"""The loop waits this long for a busy thread after each system call. The default is ten times that."""
_BYTES_PER_VALUE = 8

Result = TypeVar("Result")


_NOT_TAKEN_IN = "what the scope's other members learnt could not be taken in"

Operator: TypeAlias = Callable[[Finding | Notice], None]
TaintWatcher: TypeAlias = Callable[[Sequence[Secret]], Awaitable[None] | None]
"""Gives None if it has taken the secrets already, which spares a task and several turns of the loop."""


class Observer(Protocol):
    """Metrics, alerts and the like. An observer neither blocks nor fails."""

    def decided(
        self, session: str, event: Event, decision: Decision, seconds: float, caller: str
    ) -> None: ...
    def noticed(self, notice: Notice) -> None: ...


class Session:
    def __init__(
        self,
        session_id: str,
        engine: Engine,
        operator: Operator,
        trace: "Recorder | None" = None,
        audit: AuditTrail | None = None,
        observers: Sequence[Observer] = (),
        on_close: Callable[["Session"], None] = lambda session: None,
    ) -> None:
        self.id = session_id
        """It also names the session's trace."""
        self.engine = engine
        self.caller = ""
        self.shares_loop = False
        """Whether anything else would wait while this session holds the event loop."""
        self.edited: Callable[[bool], PolicyReload | None] = lambda heard: None
        """Asked for a new policy before each event, and told whether another member has been at work."""
        self.allow_options: Sequence[str] | None = None
        """What `interlock allow` needs to find this session's log. With None it is not suggested."""
        self._operator, self._observers, self._on_close = operator, observers, on_close
        self._trace, self._audit = trace, audit
        self._journal: Journal | None = None
        self._in_fleet = False
        self._sensors = _Sensors(self._announce)
        self._offloading = Offloading()
        self._started = time.monotonic()
        self._turn = asyncio.Lock()
        self._queued = 0
        self._closed = False

    @property
    def policy(self) -> Policy:
        """The policy in force, which a reload may replace."""
        return self.engine.policy

    async def decide(self, event: Event) -> Decision:
        """Events are judged in the order of the calls, so once one has to wait, those behind it queue."""
        if self._queued or self._in_fleet or self._wants_thread(event) or self._wants_classifier(event):
            self._queued += 1
            # Shielded: a caller that gives up must not free the engine while a thread is inside it.
            decision = await asyncio.shield(self._decide_in_turn(event))
        else:
            failure = self._catch_up() or self._recall(event)
            decision = self._decide_here(event, time.monotonic(), failure)
        if self._sensors.loading and _reveals(event):
            # Also for a result that only repeats a secret which another has just brought.
            await asyncio.wait(self._sensors.loading)
        return decision

    async def scrub(self, text: str) -> str:
        """`text` with every form and piece of a secret masked."""
        async with self._turn if self._queued else nullcontext():
            self._catch_up()
            return self.engine.scrub(text)

    async def notify(self, notice: Notice) -> None:
        """Tell the operator and the audit log, after scrubbing."""
        self._announce(Notice(notice.kind, await self.scrub(notice.message)))

    async def suggest(self, notice: Notice, fix: str) -> None:
        """`notify`, for a trouble that `interlock allow` can end by adding `fix` to the policy."""
        fix = fix if await self.scrub(fix) == fix else ""
        self._announce(Notice(notice.kind, await self.scrub(notice.message)), fix)

    async def watch_taint(self, watcher: TaintWatcher) -> None:
        """Await `watcher` on the secrets held now, and on new ones before their decision returns."""
        async with self._turn:
            if self._journal and not self._sensors.watchers:
                try:
                    self._journal.listen(self._wake)
                except OSError as error:
                    self._sensors.failed(error)
            self._catch_up()
            self._sensors.watchers.append(watcher)
            held = [held.secret for held in self.engine.held()]
        if held and (taking := watcher(held)):
            await taking

    def join(self, journal: Journal) -> None:
        """Become a member. Raises OSError or InterlockError, and then has not."""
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
        self._journal, self._in_fleet = journal, journal.is_remote

    async def close(self) -> None:
        async with self._turn:
            if self._closed:
                return
            self._closed = True
            self._on_close(self)
            opened = (self._trace, self._audit, self._journal)
            self._trace = self._audit = self._journal = None
            for each in opened:
                if each is not None:
                    each.close()

    def _wants_thread(self, event: Event) -> bool:
        return self.shares_loop and self._offloading.wants(event)

    def _wants_classifier(self, event: Event) -> bool:
        rules = self.engine.policy.rules
        if not rules.injection_model.name or rules.injection == "ignore":
            return False
        return isinstance(event, McpMessage) and event.to == "client"

    async def _decide_in_turn(self, event: Event) -> Decision:
        try:
            async with self._turn:
                failure, began = await self._fetch() or self._recall(event), time.monotonic()
                if isinstance(event, McpMessage) and self._wants_classifier(event):
                    from interlock.session.classifier import classify

                    if text := self.engine.text_for_a_model(event):
                        opinion = await classify(self.policy.rules.injection_model, text)
                        event = replace(event, opinion=opinion)
                if not self._wants_thread(event):
                    decision = self._decide_here(event, began, failure)
                else:
                    event, decision, later = await _in_thread(partial(self._judge, event, began))
                    decision = self._publish(event, decision, began, later or failure)
                return await self._flush(event, decision, failure)
        finally:
            self._queued -= 1

    def _decide_here(self, event: Event, began: float, failure: str) -> Decision:
        spent = self.shares_loop and time.thread_time()
        event, decision, later = self._judge(event, began)
        if spent:
            self._offloading.held_the_loop(time.thread_time() - spent)
        return self._publish(event, decision, began, later or failure)

    async def _fetch(self) -> str:
        """`_catch_up`, after asking a fleet's store for what this process does not have yet."""
        failure = ""
        try:
            if self._journal:
                await self._journal.fetch()
        except Exception as error:
            failure = _cause(error)
        return self._catch_up() or failure

    async def _flush(self, event: Event, decision: Decision, earlier_failure: str) -> Decision:
        """In a fleet, `_share` has only queued its records. The message waits until they are safe."""
        if not (self._in_fleet and (journal := self._journal)):
            return decision
        try:
            while not await journal.flush():
                decision = self._share(journal, event, self._judge_again(journal, decision))
        except Exception as error:
            return decision if earlier_failure else self._fail(event, decision, _cause(error))
        if self.engine.sighted():
            self._sensors.wake_others(journal.presence)
        return decision

    def _catch_up(self) -> str:
        """Returns what went wrong, if anything."""
        journal = self._journal
        try:
            news = journal.read(self.policy, self._now()) if journal else None
            if reload := self.edited(bool(news)):
                self._feed(reload)
            if news and self._feed(news).findings:
                return _NOT_TAKEN_IN
            if journal and journal.was_lost:
                journal.write(self.policy, self._now(), self.engine.held(), (), held=False)
        except Exception as error:
            return _cause(error)
        return ""

    def _recall(self, event: Event) -> str:
        """Stand-ins outlive the run that gave them out. Returns what went wrong, if anything."""
        if not (text := _may_hold_stand_ins(event, self.policy)):
            return ""
        marks = [mark for mark in marks_in(text) if not self.engine.knows_stand_in(mark)]
        try:
            if marks and (kept := self._vault.recall(marks)):
                self._feed(Recalled(kept=tuple(kept)))
        except InterlockError as error:
            return _cause(error)
        return ""

    def _keep(self, decision: Decision) -> tuple[Decision, str]:
        """A stand-in that could not be sealed is not released, even where the policy fails open."""
        try:
            self._vault.keep(self.engine.to_keep())
            self._vault.settle(self.engine.to_settle())
        except InterlockError as error:
            return replace(decision, swaps=(), rewritten=None), _cause(error)
        return decision, ""

    @cached_property
    def _vault(self) -> "Vault":
        from interlock.scope.vault import Vault

        return Vault()

    def _judge(self, event: Event, now: float) -> tuple[Event, Decision, str]:
        """The event as judged, its decision, and what went wrong, if anything.

        It touches nothing that other sessions share, so it may run in a thread.
        """
        event, failure = replace(event, t=self._clock(now)), ""
        if isinstance(event, McpMessage) and event.to == "server":
            try:
                event = with_facts(self.engine, event)
            except Exception as error:
                # A hook's whole environment must not reach the trace.
                event = replace(event, variables={})
                failure = f"looking up what the call names raised {type(error).__name__}"
        decision = self.engine.feed(event)
        return event, decision, _write(self._trace, event, decision) or failure

    def _publish(self, event: Event, decision: Decision, began: float, failure: str) -> Decision:
        """Audit, tell and share. Then fail closed, if this or an earlier step went wrong."""
        if self.engine.to_keep() or self.engine.to_settle():
            decision, unsealed = self._keep(decision)
            failure = unsealed or failure
        failure = _write(self._audit, event, decision) or failure
        if decision.new_secrets:
            self._sensors.hand_over(decision.new_secrets)
        if decision.findings or decision.notices or self._observers:
            self._tell(event, decision, time.monotonic() - began)
        if self._journal:
            try:
                decision = self._share(self._journal, event, decision)
            except Exception as error:
                failure = failure or _cause(error)
        return self._fail(event, decision, failure) if failure else decision

    def _fail(self, event: Event, decision: Decision, cause: str) -> Decision:
        return _with_findings(decision, self._feed(Fault(cause=cause, server=getattr(event, "server", ""))))

    def _share(self, journal: Journal, event: Event, decision: Decision) -> Decision:
        engine, held = self.engine, isinstance(event, McpMessage)
        sighted = engine.sighted()
        # A call that adds to a total is judged again if another member wrote meanwhile.
        while not journal.write(self.policy, self._now(), sighted, engine.news(), held=held):
            decision = self._judge_again(journal, decision)
        if isinstance(event, ServerStart) and not event.profile:
            journal.presence.add_server(event.server)
        # Also for a secret that another member has only just written.
        if sighted and not self._in_fleet:
            self._sensors.wake_others(journal.presence)
        return decision

    def _judge_again(self, journal: Journal, decision: Decision) -> Decision:
        crossed = journal.read(self.policy, self._now(), during=decision.event)
        assert crossed is not None
        return _with_findings(decision, self._feed(crossed))

    def _feed(self, event: Event) -> Decision:
        """For an event of the session's own. A record that fails here will fail on the next message too."""
        event, decision, _ = self._judge(event, time.monotonic())
        _write(self._audit, event, decision)
        if decision.new_secrets:
            self._sensors.hand_over(decision.new_secrets)
        if decision.findings:
            self._tell(event, decision, 0.0)
        return decision

    async def _wake(self) -> None:
        """Another member holds back a result until this one's sensors have its secrets."""
        async with self._turn:
            await self._fetch()
        if self._sensors.loading_here:
            await asyncio.wait(self._sensors.loading_here)

    def _tell(self, event: Event, decision: Decision, seconds: float) -> None:
        for observer in self._observers:
            observer.decided(self.id, event, decision, seconds, self.caller)
        for finding in decision.findings:
            self._operator(finding)
        if not decision.question and (fixable := next(filter(can_be_allowed, decision.findings), None)):
            self._offer(trip_id(self.id, decision.event, fixable))
        for notice in decision.notices:
            self._announce(notice)

    def _announce(self, notice: Notice, fix: str = "") -> None:
        if self._audit:
            self._audit.note(notice, fix)
        for observer in self._observers:
            observer.noticed(notice)
        self._operator(notice)
        if fix:
            self._offer(notice_id(self.id, fix))

    def _offer(self, trip: str) -> None:
        if self._audit and self.allow_options is not None:
            self._operator(how_to_allow(trip, self.allow_options))

    def _clock(self, now: float) -> float:
        return int((now - self._started) * 1e6) / 1e6

    def _now(self) -> float:
        return self._clock(time.monotonic())


class _Sensors:
    """Gets new secrets into the kernel: through this session's watchers, and through other members'."""

    def __init__(self, announce: Callable[[Notice], None]) -> None:
        self.watchers: list[TaintWatcher] = []
        self.loading: set[asyncio.Future[None]] = set()
        self.loading_here: set[asyncio.Future[None]] = set()
        """Without the waits for other members, or two members could wait for each other."""
        self._announce = announce
        self._others_lack_some = False

    def hand_over(self, secrets: Sequence[Secret]) -> None:
        self._others_lack_some = True
        for watcher in self.watchers:
            try:
                if taking := watcher(secrets):
                    self.loading_here.add(self._start(taking))
            except Exception as error:
                self.failed(error)

    def wake_others(self, presence: Presence) -> None:
        if self._others_lack_some:
            self._others_lack_some = False
            if answers := presence.wake_others():
                self._start(self._hear(answers))

    def failed(self, error: BaseException) -> None:
        message = f"New secrets could not be handed to the sensor ({type(error).__name__})."
        self._announce(Notice("sensor", message))

    async def _hear(self, answers: Awaitable[bool]) -> None:
        if not await answers:
            self._announce(Notice("sensor", "Another member's sensor has not yet taken the new secrets."))

    def _start(self, work: Awaitable[None]) -> asyncio.Future[None]:
        task = asyncio.ensure_future(work)
        self.loading.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Future[None]) -> None:
        self.loading.discard(task)
        self.loading_here.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.failed(error)


def _write(record: "Recorder | AuditTrail | None", event: Event, decision: Decision) -> str:
    """Returns what went wrong, if anything."""
    try:
        if record is not None:
            record.write(event, decision)
    except Exception as error:
        return _cause(error)
    return ""


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"cannot write {error.filename or 'its records'} ({error.strerror})"
    if isinstance(error, InterlockError):
        return (str(error) if isinstance(error, DamagedError) else error.cause).rstrip(".")
    return f"writing its records raised {type(error).__name__}"


def _with_findings(decision: Decision, later: Decision) -> Decision:
    question = "" if later.blocked else decision.question
    return replace(decision, findings=decision.findings + later.findings, question=question)


def _may_hold_stand_ins(event: Event, policy: Policy) -> bytes:
    if isinstance(event, McpMessage):
        is_in_use = event.enclosed or policy.rules.redact
        return utf8("\n".join(strings_in(event.message))) if is_in_use else b""
    if isinstance(event, Outbound):
        return event.head + event.payload[:LOGIN_BYTES]
    if isinstance(event, Credentials):
        return b"\n".join([*map(utf8, event.env.values()), *(file.content for file in event.files)])
    if isinstance(event, ServerStart):
        return utf8("\n".join([*event.env.values(), *event.headers.values(), *event.command, event.url]))
    return event.payload if isinstance(event, Withhold) else b""


def _reveals(event: Event) -> bool:
    if isinstance(event, McpMessage):
        return event.to == "client"
    return isinstance(event, FileOpen | Seed | Credentials | Prompt | Reply)


class Offloading:
    """Chooses the events of one session that are judged in a thread, so that the loop goes on for others.

    Where an event is judged makes no difference to the decision.
    """

    def __init__(self) -> None:
        self._wary_until = 0.0

    def wants(self, event: Event) -> bool:
        return _is_large(event) or time.monotonic() < self._wary_until

    def held_the_loop(self, seconds: float) -> None:
        if seconds > COSTLY_SECONDS:
            self._wary_until = time.monotonic() + seconds / MAX_SHARE_OF_LOOP


async def _in_thread(work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_threads(), contextvars.copy_context().run, work)


@cache
def _threads() -> ThreadPoolExecutor:
    """Not the loop's own few, which name lookups need too."""
    sys.setswitchinterval(SWITCH_SECONDS)
    return ThreadPoolExecutor(MAX_THREADS, "judge")


def _is_large(event: Event) -> bool:
    if isinstance(event, McpMessage):
        return _is_large_value(event.message)
    if isinstance(event, Egress | Outbound | Reply):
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
