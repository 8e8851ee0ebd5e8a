"""What the sessions of one running process share: the policy in force, and where records go."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct

from interlock.engine.engine import Engine
from interlock.live import facts
from interlock.live.gate import Gate
from interlock.live.session import Observer, Operator, Record, Session
from interlock.model.decision import Decision, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Event, PolicyReload, SessionStart
from interlock.model.policy import Policy, policy_digest
from interlock.model.secret import HeldSecret
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import LoadedPolicy, load_policy
from interlock.system.home import local_key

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
        self._observers: list[Observer] = [self]
        self._reloads: set[asyncio.Task[None]] = set()

    @property
    def policy(self) -> Policy:
        return self.loaded.policy

    async def open_gate(self, label: str = "") -> Gate:
        return await self.open_session(label)

    async def open_session(self, label: str = "", inherited: Sequence[HeldSecret] = ()) -> Session:
        now = time.time()
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
        session_id = "-".join(filter(None, (stamp, label, os.urandom(4).hex())))
        engine = Engine(self.policy, load_catalog(), as_recorded=True, fingerprint_key=self._fingerprint_key)
        session = Session(session_id, engine, self.operator, self._records(session_id), self._observers)
        self._sessions.add(session)
        await session.decide(
            SessionStart(
                policy=self.policy,
                fingerprint_key=self._fingerprint_key,
                started_at=now,
                user_home=os.path.expanduser("~"),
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
        for session in list(self._sessions):
            await session.decide(PolicyReload(policy=loaded.policy, own_files=facts.own_files(loaded)))
        message = f"Reloaded the policy ({policy_digest(loaded.policy)[:19]})."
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

    def decided(self, session: Session, event: Event, decision: Decision, seconds: float) -> None:
        pass

    def noticed(self, session: Session, notice: Notice) -> None:
        pass

    def closed(self, session: Session) -> None:
        self._sessions.discard(session)

    async def _notify(self, notice: Notice) -> None:
        if session := next(iter(self._sessions), None):
            await session.notify(notice)
        else:
            self.operator(notice)

    def _records(self, session_id: str) -> list[Record]:
        if self.options.record_dir is None:
            return []
        from interlock.trace.recorder import Recorder

        return [Recorder(self.options.record_dir, session_id)]


@asynccontextmanager
async def open_runtime(options: RunOptions, operator: Operator) -> AsyncIterator[Runtime]:
    runtime = Runtime(options, operator)
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGHUP, runtime.reload_soon)
    try:
        yield runtime
    finally:
        loop.remove_signal_handler(signal.SIGHUP)
        await runtime.close()
