"""A Guard's session. All of a process's sessions live on one event loop, in a thread of its own.

Tools are called from any thread and any loop, and many a loop lasts only one run, while a session needs one
loop for life. A forked child has no such thread, so it joins the scope afresh, as another member.
"""

import asyncio
import atexit
import logging
import os
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from interlock.hooks.relay import policy_source
from interlock.model.decision import Decision, Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Event, McpMessage, Prompt, ServerStart
from interlock.policy.loader import PROJECT_POLICY, find_policy
from interlock.report.operator import render
from interlock.scope.place import is_enclosed
from interlock.session.credentials import MAX_SHARE_OF_TIME, CredentialFinder
from interlock.session.runtime import RunOptions, Runtime

CLOSE_SECONDS = 10.0

AnyPath = str | os.PathLike[str]
Result = TypeVar("Result")
_log = logging.getLogger("interlock")


def _tell(news: Finding | Notice) -> None:
    _log.warning("%s", render(news).rstrip())


class _Process:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.members: set[Member] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    def run(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        with self.lock:
            if self._loop is None:
                self._loop = asyncio.SelectorEventLoop()
                # The default handler logs an exception's text, which may quote a message.
                self._loop.set_exception_handler(lambda *_: _tell(Notice("fault", "Internal error.")))
                threading.Thread(target=self._loop.run_forever, name="interlock", daemon=True).start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)


_processes = [_Process()]
"""The last is this one. Its parents' are kept, because collecting one would flush and close their files."""
os.register_at_fork(after_in_child=lambda: _processes.append(_Process()))
atexit.register(lambda: wait([member.close() for member in list(_processes[-1].members)], CLOSE_SECONDS))


def options_for(policy: AnyPath | None, scope: str | None, record: AnyPath | None) -> RunOptions:
    """Paths are fixed now, as the program may change its folder."""
    named = policy_source(None if policy is None else os.fspath(policy))
    source = named if named or is_enclosed() else find_policy(None, use_cwd=False)
    return RunOptions(source, None if record is None else Path(record).expanduser().absolute(), scope)


class Member:
    """Its methods may be called from any thread. Their futures may raise InterlockError."""

    def __init__(self, options: RunOptions) -> None:
        """Raises InterlockError."""
        self._process = _processes[-1]
        self._exits = AsyncExitStack()
        self._is_enclosed, self._is_closed = is_enclosed(), False
        self._servers: set[str] = set()
        self._credentials = CredentialFinder(remembered=1)
        self._looked_at: tuple[str, dict[str, str]] = "", {}
        self._due = 0.0
        self._turn = asyncio.Lock()
        self._process.run(self._open(options)).result()
        self._process.members.add(self)

    @property
    def is_inherited(self) -> bool:
        return self._process is not _processes[-1]

    def decide(self, event: Event) -> Future[Decision]:
        return self._process.run(self._decide(event))

    def close(self) -> Future[None]:
        return _processes[-1].run(self._close())

    async def _open(self, options: RunOptions) -> None:
        async with AsyncExitStack() as exits:
            if self._is_enclosed:
                from interlock.proxy.joined import JoinedRuntime

                # The Interlock outside has told of each finding already, and on the same terminal.
                self._runtime: Runtime = (joined := JoinedRuntime(options, lambda _: None))
                await exits.enter_async_context(joined.joined())
            else:
                self._runtime = Runtime(options, _tell)
                exits.push_async_callback(self._runtime.close)
                self._runtime.start()
                self._tell_of_the_policy()
            self._session = await self._runtime.open_session("python")
            exits.push_async_callback(self._session.close)
            self._exits = exits.pop_all()

    def _tell_of_the_policy(self) -> None:
        from interlock.lint.warnings import policy_warnings

        loaded, chosen = self._runtime.loaded, self._runtime.options.policy_path
        warnings = list(policy_warnings(loaded))
        if loaded.policy.enforcement == "monitor":
            warnings.append("The policy is in monitor mode: nothing is blocked.")
        if not isinstance(chosen, str) and os.path.exists(PROJECT_POLICY):
            warnings.append(f"./{PROJECT_POLICY} is not used unless Guard(policy=...) names it.")
        for warning in warnings:
            _tell(Notice("policy", warning))

    async def _close(self) -> None:
        if not self.is_inherited:
            async with self._turn:
                self._is_closed = True
                self._process.members.discard(self)
                await self._exits.aclose()

    async def _decide(self, event: Event) -> Decision:
        async with self._turn:
            if self._is_closed:
                raise InterlockError("This Guard is closed, so its tools do not run.", "Make a new one.")
            if isinstance(event, Prompt) or (isinstance(event, McpMessage) and event.to == "server"):
                cwd, environment = _working_folder(), dict(os.environ)
                await self._prepare(event.server, cwd, environment)
                if isinstance(event, McpMessage):
                    # The session keeps only the variables that the call sends.
                    event = replace(event, cwd=cwd, variables=environment)
            return await self._session.decide(event)

    async def _prepare(self, server: str, cwd: str, environment: dict[str, str]) -> None:
        if self._runtime.is_edited():
            await self._runtime.reload()
        if server not in self._servers:
            await self._session.decide(ServerStart(server=server))
            self._servers.add(server)
        # A program loads its variables whenever it likes. Files are looked at as often as that is cheap.
        if not self._is_enclosed and (self._looked_at != (cwd, environment) or time.monotonic() >= self._due):
            began = time.thread_time()
            discovery = self._credentials.look([cwd], environment, os.path.expanduser("~"))
            self._looked_at, spent = (cwd, environment), time.thread_time() - began
            self._due = time.monotonic() + (0 if discovery else spent / MAX_SHARE_OF_TIME)
            if discovery:
                await discovery.tell(self._session)


def _working_folder() -> str:
    with suppress(FileNotFoundError):
        return os.getcwd()
    return ""
