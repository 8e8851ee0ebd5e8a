"""What the sessions of one process share: the policy in force, the audit log, metrics and alerts.

`open_runtime` is where every way in starts, and `Runtime.open_session` gives it a session in its scope.
"""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from interlock import native
from interlock.audit.log import AuditLog, log_path
from interlock.audit.trail import AuditTrail
from interlock.engine.engine import Engine
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import PolicyReload, SessionStart
from interlock.model.operations import AlertTarget
from interlock.model.policy import Policy, policy_digest
from interlock.policy.catalog import load_catalog
from interlock.policy.environment import expand, expand_headers
from interlock.policy.loader import LoadedPolicy, find_policy, load_policy
from interlock.scope.journal import Journal
from interlock.scope.members import Member
from interlock.scope.place import CALLERS, scope_folder
from interlock.scope.store import DamagedError
from interlock.session import facts
from interlock.session.session import Observer, Operator, Session
from interlock.system.home import local_key, user_policy_path
from interlock.system.stamp import stamp

NEEDS_RESTART = ("servers", "transport", "audit", "metrics", "alerts", "sensor", "scope")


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
        self.operator = operator
        self.loaded: LoadedPolicy = load_policy(options.policy_path)
        self._fingerprint_key = local_key("fingerprint")
        self.health_checks: list[Callable[[], tuple[bool, str]]] = []
        """For /healthz, whose thread calls them: whether calls can be served, and what there is to say."""
        self._sessions: set[Session] = set()
        self._observers: list[Observer] = []
        self._services = ExitStack()
        audit = self.policy.audit
        self._audit_log = (
            AuditLog(log_path(self.policy), audit.max_bytes, audit.keep) if audit.enabled else None
        )
        self.scope_folder = None if options.scope is None else Path(scope_folder(options.scope))
        self._stamps = self._policy_stamps()
        self._reloads: set[asyncio.Task[None]] = set()

    @property
    def policy(self) -> Policy:
        return self.loaded.policy

    @property
    def caller_key(self) -> bytes:
        return local_key("caller")

    def start(self) -> None:
        """Start the metrics and alerts that the policy asks for. Each is imported only if it is wanted."""
        if not native.IS_COMPILED:
            self.operator(Notice("speed", native.FALLBACK_NOTICE))
        policy, metrics = self.policy, None

        def on_loss(kind: str, message: str) -> None:
            if metrics:
                metrics.lost(kind)
            if message:
                self.operator(Notice(kind, message))

        if listen := policy.metrics.listen:
            from interlock.audit.metrics import MetricsObserver, MetricsServer

            metrics = MetricsObserver(lambda: len(self._sessions), self._taint_size, self.health_checks)
            self._observers.append(metrics)
            try:
                self._services.callback(MetricsServer(listen, metrics).close)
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

    async def open_session(self, label: str = "", caller: Caller = ANONYMOUS) -> Session:
        """A member of this process's scope, or of the one that an HTTP caller has to itself."""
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
            journal = Journal(folder, self.scope_folder.name, member)
            session.join(journal, partial(self._follow_edit, session))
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

    async def _start_session(self, label: str, caller: str, scope: str) -> Session:
        now = time.time()
        started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
        session_id = "-".join(filter(None, (started, label, os.urandom(4).hex())))
        engine = Engine(self.policy, load_catalog(), as_recorded=True, fingerprint_key=self._fingerprint_key)
        trace = None
        if self.options.record_dir is not None:
            from interlock.trace.recorder import Recorder

            trace = Recorder(self.options.record_dir, session_id)
        audit = AuditTrail(self._audit_log, session_id, engine, scope) if self._audit_log else None
        session = Session(
            session_id, engine, self.operator, trace, audit, self._observers, self._sessions.discard
        )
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
        if self._audit_log:
            self._audit_log.close()
        self._services.close()

    def _taint_size(self) -> tuple[int, int]:
        sizes = [session.engine.taint_size for session in list(self._sessions)]
        return sum(count for count, _ in sizes), sum(size for _, size in sizes)

    def _policy_stamps(self) -> list[tuple[int, ...]]:
        return list(map(stamp, (*self.loaded.files, self.options.policy_path or user_policy_path())))

    def _load_again(self) -> Notice:
        self._stamps, before = self._policy_stamps(), self.loaded
        try:
            # The user's own policy may have been written since.
            self.loaded = load_policy(self.options.policy_path or find_policy(None, use_cwd=False))
        except InterlockError as error:
            return Notice("reload-failed", f"The old policy stays in force. {error}")
        if self.loaded.files != before.files:
            self._stamps = self._policy_stamps()
        message = f"Reloaded the policy ({policy_digest(self.policy)[:19]})."
        if self.policy.enforcement == "monitor":
            message += " It is in monitor mode: nothing is blocked."
        if deferred := [
            key for key in NEEDS_RESTART if getattr(self.policy, key) != getattr(before.policy, key)
        ]:
            message += f" What {', '.join(deferred)} would start or open changes only on a restart."
        return Notice("reload", message)

    def _reload_for(self, session: Session) -> PolicyReload | None:
        if session.policy is self.policy:
            return None
        return PolicyReload(policy=self.policy, own_files=facts.own_files(self.loaded))

    def _follow_edit(self, session: Session) -> PolicyReload | None:
        """Members that share a policy follow an edit together, and none judges on by the old one."""
        if self.is_edited():
            self._soon(self._spread(self._load_again()))
        return self._reload_for(session)

    async def _spread(self, outcome: Notice) -> None:
        for session in list(self._sessions):
            if reload := self._reload_for(session):
                await session.decide(reload)
        if first := next(iter(self._sessions), None):
            await first.notify(outcome)
        else:
            self.operator(outcome)

    def _soon(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.ensure_future(work)
        self._reloads.add(task)
        task.add_done_callback(self._reloads.discard)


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
