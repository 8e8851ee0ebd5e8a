"""What the sessions of one running process share: the policy in force, and where records go."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from interlock.audit.files import log_path
from interlock.audit.log import AuditLog
from interlock.audit.trail import AuditTrail
from interlock.engine.engine import Engine
from interlock.live import facts
from interlock.live.gate import Gate
from interlock.live.observers import start_observers
from interlock.live.session import Observer, Operator, Record, Session
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import PolicyReload, SessionStart
from interlock.model.policy import Policy, policy_digest
from interlock.model.secret import HeldSecret
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import LoadedPolicy, load_policy
from interlock.system.home import local_key

if TYPE_CHECKING:
    from interlock.live.scope.member import ScopeGate

NEEDS_RESTART = ("servers", "transport", "audit", "metrics", "alerts", "sensor", "scope")


class RunOptions(Struct, frozen=True):
    policy_path: Path | str | None = None
    record_dir: Path | None = None
    scope: str | None = None


class Runtime:
    def __init__(self, options: RunOptions, operator: Operator) -> None:
        self.options = options
        self.operator = operator
        self.loaded: LoadedPolicy = load_policy(options.policy_path)
        self._fingerprint_key = local_key("fingerprint")
        self._sessions: set[Session] = set()
        self._observers: list[Observer] = []
        self._services = ExitStack()
        audit = self.policy.audit
        self._audit_log = (
            AuditLog(log_path(self.policy), audit.max_bytes, audit.keep) if audit.enabled else None
        )
        self._member: ScopeGate | None = None
        self._reloads: set[asyncio.Task[None]] = set()

    @property
    def policy(self) -> Policy:
        return self.loaded.policy

    async def open_gate(self, label: str = "") -> Gate:
        return await self.open_session(label) if self._member is None else await self._join()

    async def start(self) -> None:
        """In a scope, its process judges, records, audits and alerts for this one."""
        if self.options.scope is None:
            self._observers += start_observers(self.policy, self._sessions, self.operator, self._services)
        else:
            self._member = await self._join()

    async def _join(self) -> "ScopeGate":
        from interlock.live.scope.member import join_scope

        return await join_scope(self.options, self.loaded, self.operator)

    async def open_session(self, label: str = "", inherited: Sequence[HeldSecret] = ()) -> Session:
        now = time.time()
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
        session_id = "-".join(filter(None, (stamp, label, os.urandom(4).hex())))
        engine = Engine(self.policy, load_catalog(), as_recorded=True, fingerprint_key=self._fingerprint_key)
        session = Session(
            session_id,
            engine,
            self.operator,
            self._records(session_id, engine),
            self._observers,
            self._sessions.discard,
        )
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
                inherited=tuple(inherited),
            )
        )
        return session

    async def reload(self) -> None:
        """Adopt the policy file as it is now, keeping all taint. A bad one leaves the old one in force."""
        try:
            loaded = load_policy(self.options.policy_path)
        except InterlockError as error:
            await self._notify(Notice("reload-failed", f"The old policy stays in force. {error}"))
            return
        deferred = [key for key in NEEDS_RESTART if getattr(loaded.policy, key) != getattr(self.policy, key)]
        self.loaded = loaded
        if self._member:
            await self._member.reload()
            return
        for session in list(self._sessions):
            await session.decide(PolicyReload(policy=loaded.policy, own_files=facts.own_files(loaded)))
        message = f"Reloaded the policy ({policy_digest(loaded.policy)[:19]})."
        if loaded.policy.enforcement == "monitor":
            message += " It is in monitor mode: nothing is blocked."
        if deferred:
            message += f" What {', '.join(deferred)} would start or open changes only on a restart."
        await self._notify(Notice("reload", message))

    def reload_soon(self) -> None:
        task = asyncio.ensure_future(self.reload())
        self._reloads.add(task)
        task.add_done_callback(self._reloads.discard)

    async def close(self) -> None:
        for session in list(self._sessions):
            await session.close()
        if self._member:
            await self._member.close()
        if self._audit_log:
            self._audit_log.close()
        self._services.close()

    async def _notify(self, notice: Notice) -> None:
        if session := next(iter(self._sessions), None):
            await session.notify(notice)
        else:
            self.operator(notice)

    def _records(self, session_id: str, engine: Engine) -> list[Record]:
        records: list[Record] = []
        if self.options.record_dir is not None:
            from interlock.trace.recorder import Recorder

            records.append(Recorder(self.options.record_dir, session_id))
        if self._audit_log:
            records.append(AuditTrail(self._audit_log, session_id, engine.scrub))
        return records


@asynccontextmanager
async def open_runtime(options: RunOptions, operator: Operator) -> AsyncIterator[Runtime]:
    runtime = Runtime(options, operator)
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, runtime.reload_soon)
    try:
        await runtime.start()
        yield runtime
    finally:
        loop.remove_signal_handler(signal.SIGHUP)
        await runtime.close()
