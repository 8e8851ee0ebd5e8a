"""`interlock exec`: guard any process tree, in an enclosure, under the sensor, or by proxy variables."""

import asyncio
import contextlib
import gc
import os
import socket
import sys
import tempfile
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from signal import SIGKILL

import uvloop
from msgspec import Struct

from interlock.enclosure.command import Command, Terminal, become, die_of
from interlock.enclosure.enclosure import (
    Confine,
    Enclosure,
    SensorMode,
    open_namespaces,
    run_authority,
    wants_enclosure,
)
from interlock.enclosure.namespaces import Namespaces, UnavailableError
from interlock.enclosure.trust import trust_by_variables
from interlock.gateway.judging import SessionJudge, judging
from interlock.gateway.server import Gateway
from interlock.model.decision import Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import ServerStart
from interlock.policy.environment import VARIABLE
from interlock.policy.loader import policy_in_use
from interlock.scope.place import is_enclosed
from interlock.session.console import Console
from interlock.session.credentials import knowing_credentials
from interlock.session.runtime import RunOptions, Runtime, open_runtime
from interlock.session.servers import default_id
from interlock.session.session import Operator, Session
from interlock.system.accounts import STAYS_ROOT, default_user, stays_root
from interlock.system.reaper import Entrance

FOUND_A_LEAK = 1
MAX_HELD_NEWS = 100
_POLL_SECONDS = 0.05
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_UNCONFINED = "There is no enclosure, only proxy variables. A program that ignores them is not judged."


class Job(Struct, frozen=True):
    argv: Sequence[str]
    confine: Confine
    sensor: SensorMode
    linger: float


def run_job(job: Job, options: RunOptions, operator: Operator) -> int:
    """Returns the status to exit with, or dies of the signal that the command died of."""
    if is_enclosed():
        operator(Notice("enclosure", "Joined the enclosure that it was started in, under that one's policy."))
        become(job.argv)
    terminal, command = Terminal(), Command(job.argv)
    news = _News(operator, terminal)
    guard = _Guard(job, command, news)
    try:
        status = uvloop.run(guard.run(options))
    finally:
        if guard.was_killed():
            terminal.restore()
        news.close()
    if status < 0 and not guard.was_killed():
        die_of(-status)
    return 128 - status if status < 0 else status or FOUND_A_LEAK * guard.was_killed()


class _News:
    """Findings and notices for stderr. They wait while the command draws on that terminal itself."""

    def __init__(self, operator: Operator, terminal: Terminal) -> None:
        self._operator, self._terminal = operator, terminal
        self._console: Console | None = None
        self._held: deque[Finding | Notice] = deque()
        self._left_out = 0
        self._is_running = False

    def command_starts(self) -> None:
        """From now on, a stderr that nobody reads must not stall the gateway."""
        self._console, self._is_running = Console(self._operator), True

    def tell(self, news: Finding | Notice) -> None:
        if self._console is None:
            self._operator(news)
        elif not (self._is_running and self._terminal.is_taken()):
            self._release(self._console.tell)
            self._console.tell(news)
        elif len(self._held) < MAX_HELD_NEWS:
            self._held.append(news)
        else:
            self._left_out += 1

    def command_ended(self) -> None:
        if self._console:
            self._release(self._console.tell)
        self._is_running = False

    def close(self) -> None:
        self.command_ended()
        if self._console:
            self._console.close()

    def _release(self, tell: Operator) -> None:
        while self._held:
            tell(self._held.popleft())
        if self._left_out:
            tell(Notice("stderr", f"{self._left_out} more are in the audit log: see `interlock view`."))
            self._left_out = 0


class _Guard:
    _runtime: Runtime
    _session: Session
    _begun: Namespaces | None = None

    def __init__(self, job: Job, command: Command, news: _News) -> None:
        self._job, self._command, self._news = job, command, news
        self._server = default_id(job.argv)
        # Not its arguments: a host that they name is where it is sending, and no configuration of its own.
        self._start = ServerStart(
            server=self._server, command=(job.argv[0],), env=dict(os.environ), cwd=_folder()
        )
        self._stack = AsyncExitStack()
        self._variables: Mapping[str, str | None] = {}
        self._entrance: Entrance | None = None
        self._judge: SessionJudge | None = None
        self._count_left: Callable[[], Awaitable[int]] | None = None
        self._kills_leftovers = True
        self.was_killed: Callable[[], bool] = lambda: False

    async def run(self, options: RunOptions) -> int:
        async with self._stack as stack:
            if sys.platform == "linux" and wants_enclosure(self._job.confine, self._job.sensor):
                # Its keeper starts while the engine does.
                self._begun = stack.enter_context(contextlib.closing(Namespaces()))
            self._runtime = runtime = await stack.enter_async_context(open_runtime(options, self._news.tell))
            runtime.operator(policy_in_use(runtime.loaded, options.policy_path))
            self._user = default_user(runtime.policy)
            self._session = await runtime.open_session(self._server)
            stack.push_async_callback(self._session.close)
            await self._session.decide(self._start)
            await self._confine()
            self._news.command_starts()
            self._command.start(self._user, self._variables, self._entrance)
            # What exists by now stays for good, so spare the collector from walking it.
            gc.freeze()
            gc.enable()
            status = await self._command.wait()
            self._news.command_ended()
            if left := await self._outlast():
                fate = "are being killed" if self._kills_leftovers else "go on unwatched"
                message = f"Processes that {self._server} left behind ({left}) {fate}. See --linger."
                await self._session.notify(Notice("enclosure" if self._entrance else "sensor", message))
        return status

    async def _confine(self) -> None:
        job = self._job
        if job.confine == "none":
            await self._offer_proxy()
        elif wants_enclosure(job.confine, job.sensor):
            try:
                await self._enclose()
            except UnavailableError as error:
                refusal = InterlockError(error.cause, f"{error.fix} Or give --confine none.".lstrip())
                if job.confine == "enclosure" or job.sensor == "disabled" or self._judge:
                    raise refusal from None
                await self._watch(lambda _: refusal)
                self._runtime.operator(Notice("enclosure", f"The sensor watches, with no enclosure. {error}"))
        if job.sensor == "required":
            await self._watch(
                lambda error: InterlockError(f"The sensor is required. {error.cause}", error.fix)
            )

    async def _open_judge(self) -> SessionJudge:
        job = self._job
        opening = judging(
            self._session, self._start, agent=True, confined=job.confine != "none", argv=job.argv
        )
        self._judge = await self._stack.enter_async_context(opening)
        self._stack.push_async_callback(self._sum_up, self._judge)
        return self._judge

    async def _sum_up(self, judge: SessionJudge) -> None:
        if summary := judge.summary():
            await self._session.notify(Notice("summary", " ".join(summary)))

    async def _enclose(self) -> None:
        namespaces, network = self._stack.enter_context(open_namespaces(self._begun))
        enclosure = Enclosure(self._runtime, self._session, self._server, await self._open_judge())
        await self._stack.enter_async_context(enclosure.running(namespaces, network, os.environ, self._user))
        # With its key, the inside could open a scope that is kept in a store.
        own = filter(None, (each["name"] for each in VARIABLE.finditer(self._runtime.policy.scope.key)))
        self._variables, self._entrance = enclosure.variables | dict.fromkeys(own), enclosure.entrance

        async def count_left() -> int:
            return len(namespaces.processes())

        self._count_left, self.was_killed = count_left, lambda: enclosure.is_lost

    async def _offer_proxy(self) -> None:
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="interlock-")))
        folder.chmod(0o755)

        def show(name: str, content: bytes) -> Path:
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o644)
            return folder / name

        gateway = Gateway(await self._open_judge(), run_authority(), os.environ)
        self._stack.push_async_callback(gateway.close)
        self._stack.push_async_callback(gateway.drain)
        listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        variables = trust_by_variables(run_authority().certificate, os.environ, show)
        variables |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{listener.getsockname()[1]}")
        # The gateway itself goes round the user's proxy for the hosts that NO_PROXY names.
        self._variables = variables | {"NO_PROXY": "", "no_proxy": "", "NODE_USE_ENV_PROXY": "1"}
        gateway.serve_proxy(listener)
        self._runtime.operator(Notice("enclosure", _UNCONFINED))

    async def _watch(self, refusal: Callable[[InterlockError], InterlockError]) -> None:
        from interlock.sensor.guard import KernelGuard
        from interlock.sensor.launcher import CANNOT_HOLD
        from interlock.sensor.sensor import open_sensor

        stack, runtime = self._stack, self._runtime
        try:
            sensor = await stack.enter_async_context(open_sensor(runtime.policy))
        except InterlockError as error:
            raise refusal(error) from None
        if sensor.link.cannot_hold:
            runtime.operator(Notice("sensor", CANNOT_HOLD.format(sensor.link.cannot_hold)))
        if stays_root(self._user):
            runtime.operator(Notice("sensor", STAYS_ROOT.format(self._server)))
        await stack.enter_async_context(knowing_credentials(self._session))
        guard = await stack.enter_async_context(
            KernelGuard(sensor, self._session, runtime.options.record_dir)
        )
        if sensor.link.is_service:
            self._command.confine()
        watch = await guard.adopt(self._server, self._command.pid, wrapped=True)
        watch.on_lost = partial(self._command.send, SIGKILL)
        stack.push_async_callback(lambda: watch.close(kill=guard.is_enforcing))
        self._count_left, self.was_killed = watch.processes, lambda: watch.stopped
        self._kills_leftovers = guard.is_enforcing or self._entrance is not None

    async def _outlast(self) -> int:
        """Go on guarding what the command left running. Returns how many processes remain."""
        deadline = time.monotonic() + self._job.linger
        while left := await self._count_left() if self._count_left else 0:
            if time.monotonic() >= deadline or self._command.was_interrupted:
                break
            await asyncio.sleep(_POLL_SECONDS)
        return left


def _folder() -> str:
    with contextlib.suppress(OSError):
        return os.getcwd()
    return ""
