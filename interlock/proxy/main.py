"""Run the proxy until its client leaves or a signal comes."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TypeAlias

import uvloop
from msgspec.structs import replace

from interlock.model.decision import Notice
from interlock.model.policy import Server
from interlock.policy.loader import LoadedPolicy, policy_in_use
from interlock.proxy.connection import OpenLauncher, Setup, serve_stdio
from interlock.proxy.pins import PinStore
from interlock.proxy.upstream import StartupCheck
from interlock.scope.place import is_enclosed
from interlock.session.console import Console
from interlock.session.runtime import RunOptions, Runtime, open_runtime
from interlock.session.servers import Wrapped, resolve_servers
from interlock.session.session import Operator
from interlock.system.accounts import default_user

Launchers: TypeAlias = Callable[[Runtime, Sequence[Server]], AbstractAsyncContextManager[OpenLauncher]]
Warnings: TypeAlias = Callable[[LoadedPolicy], Iterable[str]]


def run_proxy(
    options: RunOptions, wrapped: Wrapped, launchers: Launchers, operator: Operator, warnings: Warnings
) -> None:
    console = Console(operator)
    try:
        uvloop.run(_serve(options, wrapped, launchers, console, warnings))
    finally:
        flushed = console.close()
    if not flushed:
        # The interpreter would wait for ever to flush a stderr that nobody reads.
        os._exit(0)


async def _serve(
    options: RunOptions, wrapped: Wrapped, launchers: Launchers, console: Console, warnings: Warnings
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    # The default handler prints an exception's text, which may quote a message.
    loop.set_exception_handler(lambda _, context: console.tell(_fault(context.get("exception"))))
    async with AsyncExitStack() as stack:
        runtime: Runtime
        pin_store: Callable[[str], PinStore]
        if is_enclosed():
            from interlock.proxy.joined import JoinedRuntime

            runtime = joined = JoinedRuntime(options, console.tell)
            await stack.enter_async_context(joined.joined())
            loop.add_signal_handler(signal.SIGHUP, joined.reload_soon)
            pin_store, notices = (
                joined.pins,
                [Notice("enclosure", "Joined the enclosure that it was started in.")],
            )
        else:
            runtime = await stack.enter_async_context(open_runtime(options, operator=console.tell))
            runtime.is_serving = runtime.policy.transport.mode != "http"
            pin_store, notices = PinStore, [policy_in_use(runtime.loaded, options.policy_path)]
            notices += (Notice("policy", warning) for warning in warnings(runtime.loaded))
        user = default_user(runtime.policy)
        servers = resolve_servers(runtime.policy, wrapped, os.environ)
        servers = [replace(server, user=server.user or user) for server in servers]
        for notice in notices:
            console.tell(notice)
        open_launcher = await stack.enter_async_context(launchers(runtime, servers))
        pins = {server.id: pin_store(server.id) for server in servers}
        startup_checks = {server.id: StartupCheck() for server in servers if server.command}
        setup = Setup(runtime, servers, console, open_launcher, pins, startup_checks)
        # What has been imported stays for good, so spare the collector from walking it during a call.
        gc.freeze()
        if runtime.policy.transport.mode == "http":
            from interlock.proxy.listener import serve_http

            await serve_http(setup, stop)
        else:
            await serve_stdio(setup, stop)


def _fault(error: BaseException | None) -> Notice:
    place, frame = "", error.__traceback__ if error else None
    while frame:
        place = f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
        frame = frame.tb_next
    return Notice("fault", f"Internal error: {type(error).__name__}{place}. Please report it.")
