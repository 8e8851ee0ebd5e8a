"""What the sessions of one process share: the policy in force, the audit log, metrics and alerts.

`open_runtime` is where every way in starts, and `Runtime.open_session` gives it a session in its scope.
"""

import asyncio
import math
import os
import signal
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from interlock import native
from interlock.audit.allowing import MARK_SECONDS
from interlock.audit.log import AuditLog, log_path
from interlock.audit.records import Noticed
from interlock.audit.trail import AuditTrail
from interlock.engine.engine import Engine
from interlock.model.decision import Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import PolicyReload, SessionStart
from interlock.model.operations import AlertTarget, Retention, Scope
from interlock.model.policy import Policy, policy_digest
from interlock.policy.catalog import load_catalog
from interlock.policy.environment import expand, expand_headers
from interlock.policy.layers import preset_names
from interlock.policy.loader import LoadedPolicy, load_policy, policy_to_run_under
from interlock.scope.journal import Journal, shared_key
from interlock.scope.members import Member
from interlock.scope.place import CALLERS, scope_folder
from interlock.scope.store import DamagedError
from interlock.session import facts
from interlock.session.session import Observer, Operator, Session
from interlock.system.home import allowed_mark, amended_preset_path, default_home, home, user_policy_path
from interlock.system.stamp import stamp

if TYPE_CHECKING:
    from interlock.audit.metrics import MetricsObserver
    from interlock.scope.fleet import Fleet

MAX_RETENTION_SECONDS = 15.0
"""Between two looks for what to delete."""
MAX_UNSEEN_NEWS = 64
NEEDS_RESTART = (
    "servers",
    "transport.mode",
    "transport.listen",
    "audit",
    "recordings",
    "metrics",
    "alerts",
    "sensor",
    "scope",
)


class RunOptions(Struct, frozen=True):
    policy_path: Path | str | None = None
    record_dir: Path | None = None
    scope: str | None = None
    """None shares nothing, and saves nothing."""
    serves_hooks: bool = False


class Caller(Struct, frozen=True):
    """An HTTP caller that has a credential, and so a scope to itself."""

    id: str
    """A keyed hash."""
    name: str
    """What records call it."""


ANONYMOUS = Caller("", "")


class Runtime:
    def __init__(self, options: RunOptions, operator: Operator) -> None:
        self.options = options
        self.unseen: deque[Finding | Notice] = deque(maxlen=MAX_UNSEEN_NEWS)
        """The latest that the operator was told, until a hook takes it to the person in their client."""

        def tell(news: Finding | Notice) -> None:
            self.unseen.append(news)
            operator(news)

        self.operator: Operator = tell
        self._mark, self._mark_path, self._mark_seen_at = stamp(allowed_mark()), allowed_mark(), 0.0
        named = options.policy_path
        self.loaded: LoadedPolicy = load_policy(named and policy_to_run_under(named))
        self._is_preset = isinstance(named, str) and named in preset_names()
        self._policy_file = str(named) if self._is_preset else _absolute(named) if named else ""
        self._fingerprint_key = shared_key(self.policy.scope, "fingerprint")
        self.is_serving, self.serves_health = True, False
        self.on_reload: list[Callable[[], str]] = []
        """Each is called once a new policy is in force, and gives what the operator should hear of it."""
        self.health_checks: list[Callable[[], tuple[bool, str]]] = [self._health]
        """For /healthz, whose thread calls them: whether calls can be served, and what there is to say."""
        self._sessions: set[Session] = set()
        self._probes: set[Session] = set()
        self._observers: list[Observer] = []
        self._metrics: MetricsObserver | None = None
        self._services = ExitStack()
        audit = self.policy.audit
        self._audit_log = (
            AuditLog(log_path(self.policy), audit.max_bytes, audit.keep, audit.max_age, audit.trips)
            if audit.enabled
            else None
        )
        self.scope_folder = None if options.scope is None else Path(scope_folder(options.scope))
        self._fleet: Fleet | None = None
        if self.policy.scope.store and self.scope_folder:
            from interlock.scope import fleet

            self._fleet = fleet.Fleet(self.policy.scope, self.scope_folder, self._announce)
            self.health_checks.append(self._fleet.health)
        self._shared_scope = self.policy.scope if self._fleet else Scope()
        self._stamps = self._policy_stamps()
        self._reloads: set[asyncio.Task[None]] = set()

    @property
    def policy(self) -> Policy:
        return self.loaded.policy

    @property
    def caller_key(self) -> bytes:
        return shared_key(self._shared_scope, "caller")

    def start(self) -> None:
        """Start the metrics and alerts that the policy asks for. Each is imported only if it is wanted."""
        if not native.IS_COMPILED:
            self.operator(Notice("speed", native.FALLBACK_NOTICE))
        policy, metrics = self.policy, None
        if policy.scope.store and not self._fleet:
            self.operator(Notice("scope", "This process is in no scope, so it does not use scope.store."))

        def on_loss(kind: str, message: str) -> None:
            if metrics:
                metrics.lost(kind)
            if message:
                self.operator(Notice(kind, message))

        limits = (Retention(policy.audit.max_age), policy.audit.trips, policy.recordings)
        if any(each != Retention() for each in limits):
            period = min(MAX_RETENTION_SECONDS, *(each.max_age / 20 or math.inf for each in limits))
            self._services.callback(asyncio.ensure_future(self._retain(max(period, 0.1))).cancel)
        if listen := policy.metrics.listen:
            from interlock.audit.metrics import MetricsObserver, MetricsServer

            self._metrics = metrics = MetricsObserver(
                lambda: len(self._sessions - self._probes), self._taint_size, self.health_checks
            )
            self._observers.append(metrics)
            if self._fleet:
                self._fleet.on_recovery = metrics.recovered
            try:
                self._services.callback(MetricsServer(listen, metrics).close)
                self.serves_health = True
            except OSError as error:
                # Clients start one process per server, and only the first can have the port.
                advice = "Give each process its own metrics.listen."
                self.operator(Notice("metrics", f"No metrics on {listen}: {error.strerror}. {advice}"))
        if policy.alerts.targets:
            from interlock.audit.alerts import Alerter

            targets = tuple(map(_expanded, policy.alerts.targets))
            alerter = Alerter(replace(policy.alerts, targets=targets), on_loss)
            self._observers.append(alerter)
            self._services.callback(alerter.close)

    async def reach_store(self) -> None:
        """Waits for a fleet's first answer. A store that is merely down is told of, and tried again."""
        if not self._fleet or not (trouble := await self._fleet.start()):
            return
        if trouble.fix and self.policy.fails_closed:
            raise trouble
        self._announce(Notice("store", f"{trouble} Until that changes, every message is UNCHECKED."))

    async def open_session(self, label: str = "", caller: Caller = ANONYMOUS) -> Session:
        """A member of this process's scope, or of the one that an HTTP caller has to itself."""
        await self.reach_store()
        options = self.options
        scope = "/".join(filter(None, (options.scope, caller.id))) if options.scope else ""
        session = await self._start_session(label, caller.name, scope)
        if self.scope_folder is None:
            return session
        folder = self.scope_folder / CALLERS / caller.id if caller.id else self.scope_folder
        record_dir = os.path.abspath(options.record_dir) if options.record_dir else ""
        member = Member(os.getpid(), self.loaded.name, (), record_dir, options.serves_hooks)
        journal = None
        try:
            remote = self._fleet.open(caller.id) if self._fleet else None
            journal = Journal(folder, self.scope_folder.name, member, remote=remote)
            session.join(journal)
        except (OSError, InterlockError) as error:
            if journal:
                journal.close()
            refusal = _cannot_join(folder, error, options)
            if self.policy.fails_closed:
                await session.close()
                raise refusal from None
            await session.notify(Notice("scope", f"This process shares no taint, and saves none. {refusal}"))
        return session

    async def open_lone_session(self, label: str = "", caller: str = "") -> Session:
        """One that is in no scope."""
        return await self._start_session(label, caller, "")

    async def open_probe(self) -> Session:
        """For Interlock's own checks on servers. It is in no scope, recording or metric."""
        return await self._start_session("probe", "", "", is_probe=True)

    async def _start_session(self, label: str, caller: str, scope: str, *, is_probe: bool = False) -> Session:
        now = time.time()
        started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
        session_id = "-".join(filter(None, (started, label, os.urandom(4).hex())))
        engine = Engine(self.policy, load_catalog(), as_recorded=True, fingerprint_key=self._fingerprint_key)
        trace = None
        if self.options.record_dir is not None and not is_probe:
            from interlock.trace.recorder import Recorder

            trace = Recorder(self.options.record_dir, session_id)
        audit = (
            AuditTrail(self._audit_log, session_id, engine, scope, self._policy_file)
            if self._audit_log
            else None
        )
        observers = [each for each in self._observers if not (is_probe and each is self._metrics)]
        session = Session(session_id, engine, self.operator, trace, audit, observers, self._sessions.discard)
        if is_probe:
            self._probes.add(session)
        session.caller = caller
        self._sessions.add(session)
        if len(self._sessions) > 1 or self.policy.transport.mode == "http":
            for each in self._sessions:
                each.shares_loop = True
        await session.decide(
            SessionStart(
                policy=self.policy,
                fingerprint_key=self._fingerprint_key,
                started_at=now,
                user_home=facts.user_home(self.policy),
                own_keys=facts.own_keys(),
                own_files=facts.own_files(self.loaded),
                caller=caller,
            )
        )
        session.edited = partial(self._follow_edit, session)
        is_elsewhere = self.policy.audit.path and self._policy_file not in ("", str(user_policy_path()))
        session.allow_options = [
            *(("--policy", self._policy_file) if is_elsewhere else ()),
            *(("--home", str(home())) if home() != default_home() else ()),
        ]
        return session

    def is_edited(self) -> bool:
        return self._policy_stamps() != self._stamps

    async def reload(self) -> None:
        """Adopt the policy file as it is now, keeping all taint. A bad one leaves the old one in force."""
        await self._spread(self._load_again())

    def reload_soon(self) -> None:
        self._soon(self.reload())

    async def close(self) -> None:
        for session in list(self._sessions):
            await session.close()
        if self._fleet:
            await self._fleet.close()
        if self._audit_log:
            self._audit_log.close()
        self._services.close()

    async def _retain(self, period: float) -> None:
        from interlock.trace.retention import delete_old_recordings

        folder, limits, said = self.options.record_dir, self.policy.recordings, ""
        while True:
            trouble = ""
            try:
                if self._audit_log:
                    self._audit_log.expire()
                is_limited = limits != Retention()
                if (
                    is_limited
                    and folder
                    and folder.is_dir()
                    and not await asyncio.to_thread(delete_old_recordings, folder, limits)
                ):
                    trouble = "The recordings that are still being written are over recordings.max_bytes."
            except OSError as error:
                trouble = f"Old records cannot be deleted: {error.strerror}."
            except InterlockError as error:
                trouble = f"Old records cannot be deleted. {error}"
            if trouble and trouble != said:
                self._announce(Notice("retention", trouble))
            said = trouble
            await asyncio.sleep(period)

    def _health(self) -> tuple[bool, str]:
        return self.is_serving, "" if self.is_serving else "the listener is not open"

    def _announce(self, notice: Notice) -> None:
        """For what concerns no one session, and quotes nothing that a session has seen."""
        if self._audit_log:
            with suppress(OSError, InterlockError):
                self._audit_log.append(
                    Noticed(time=datetime.now(UTC), kind=notice.kind, message=notice.message)
                )
        for observer in self._observers:
            observer.noticed(notice)
        self.operator(notice)

    def _taint_size(self) -> tuple[int, int]:
        sizes = [session.engine.taint_size for session in self._sessions - self._probes]
        return sum(count for count, _ in sizes), sum(size for _, size in sizes)

    def _policy_stamps(self) -> list[tuple[int, ...]]:
        """Also of the file that would be used, if it were there."""
        named = self._policy_file
        awaited = amended_preset_path(named) if self._is_preset else named or user_policy_path()
        return list(map(stamp, (*self.loaded.files, awaited)))

    def _load_again(self) -> Notice:
        self._stamps, before = self._policy_stamps(), self.loaded
        try:
            self.loaded = load_policy(policy_to_run_under(self._policy_file or None))
        except InterlockError as error:
            return Notice("reload-failed", f"The old policy stays in force. {error}")
        if self.loaded.files != before.files:
            self._stamps = self._policy_stamps()
        message = f"Reloaded the policy ({policy_digest(self.policy)[:19]})."
        if self.policy.enforcement == "monitor":
            message += " It is in monitor mode: nothing is blocked."
        if deferred := [
            key for key in NEEDS_RESTART if attrgetter(key)(self.policy) != attrgetter(key)(before.policy)
        ]:
            message += f" What {', '.join(deferred)} would start or open changes only on a restart."
        return Notice("reload", " ".join(filter(None, [message, *(each() for each in self.on_reload)])))

    def _reload_for(self, session: Session) -> PolicyReload | None:
        if session.policy is self.policy:
            return None
        return PolicyReload(policy=self.policy, own_files=facts.own_files(self.loaded))

    def _follow_edit(self, session: Session, heard: bool) -> PolicyReload | None:
        """Members that share a policy follow an edit together, and none judges on by the old one."""
        if not (self._allow_has_run() or heard):
            return None
        if self.is_edited():
            self._soon(self._spread(self._load_again()))
        return self._reload_for(session)

    def _allow_has_run(self) -> bool:
        if (now := time.monotonic()) - self._mark_seen_at < MARK_SECONDS:
            return False
        before, self._mark, self._mark_seen_at = self._mark, stamp(self._mark_path), now
        return self._mark != before

    async def _spread(self, outcome: Notice) -> None:
        for session in list(self._sessions):
            if reload := self._reload_for(session):
                await session.decide(reload)
        if first := next(iter(self._sessions), None):
            await first.notify(outcome)
        elif outcome.kind == "reload":
            self._announce(outcome)
        else:
            self.operator(outcome)  # it may quote the file, and there is no engine to scrub it

    def _soon(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.ensure_future(work)
        self._reloads.add(task)
        task.add_done_callback(self._reloads.discard)


def _absolute(path: Path | str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def _cannot_join(folder: Path, error: OSError | InterlockError, options: RunOptions) -> InterlockError:
    if isinstance(error, DamagedError):
        return error
    cause = f"Cannot keep taint in {folder}: {error.strerror}." if isinstance(error, OSError) else str(error)
    opt_out = "" if options.serves_hooks else ", or give --no-scope to keep taint in memory only"
    return InterlockError(cause, f"Set INTERLOCK_HOME to a folder that you can write to{opt_out}.")


@asynccontextmanager
async def open_runtime(options: RunOptions, operator: Operator) -> AsyncIterator[Runtime]:
    runtime = Runtime(options, operator)
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, runtime.reload_soon)
    try:
        runtime.start()
        yield runtime
    finally:
        loop.remove_signal_handler(signal.SIGHUP)
        await runtime.close()


def _expanded(target: AlertTarget) -> AlertTarget:
    return replace(
        target,
        # Whoever has a webhook's address can post to it.
        url=expand(target.url, os.environ, is_credential=True),
        routing_key=expand(target.routing_key, os.environ, is_credential=True),
        headers=expand_headers(target.headers, os.environ),
    )
