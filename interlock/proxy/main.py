"""Run the proxy until its client leaves or a signal comes."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from typing import Literal, TypeAlias

import uvloop
from msgspec.structs import replace

from interlock.model.decision import Notice
from interlock.model.policy import Server
from interlock.policy.loader import LoadedPolicy, policy_in_use
from interlock.proxy.connection import Setup, serve_stdio
from interlock.proxy.pins import PinStore
from interlock.proxy.upstream import StartupCheck
from interlock.sensor.pods.sidecar import node_socket, open_sidecar
from interlock.session.console import Console
from interlock.session.runtime import RunOptions, Runtime, open_runtime
from interlock.session.servers import Wrapped, resolve_servers
from interlock.session.session import Operator, Session
from interlock.system.accounts import default_user
from interlock.system.launch import Launcher, PlainLauncher

SensorMode: TypeAlias = Literal["auto", "required", "disabled"]
Warnings: TypeAlias = Callable[[LoadedPolicy], Iterable[str]]


def run_proxy(
    options: RunOptions, wrapped: Wrapped, sensor: SensorMode, operator: Operator, warnings: Warnings
) -> None:
    console = Console(operator)
    try:
        uvloop.run(_serve(options, wrapped, sensor, console, warnings))
    finally:
        flushed = console.close()
    if not flushed:
        # The interpreter would wait for ever to flush a stderr that nobody reads.
        os._exit(0)


async def _serve(
    options: RunOptions, wrapped: Wrapped, sensor: SensorMode, console: Console, warnings: Warnings
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    # The default handler prints an exception's text, which may quote a message.
    loop.set_exception_handler(lambda _, context: console.tell(_fault(context.get("exception"))))
    async with open_runtime(options, operator=console.tell) as runtime, AsyncExitStack() as stack:
        user = default_user(runtime.policy)
        servers = resolve_servers(runtime.policy, wrapped, os.environ)
        servers = [replace(server, user=server.user or user) for server in servers]
        console.tell(policy_in_use(runtime.loaded, options.policy_path))
        for warning in warnings(runtime.loaded):
            console.tell(Notice("policy", warning))
        open_launcher = await stack.enter_async_context(_open_launchers(sensor, runtime, servers))
        pins = {server.id: PinStore(server.id) for server in servers}
        startup_checks = {server.id: StartupCheck() for server in servers if server.command}
        setup = Setup(runtime, servers, console, open_launcher, pins, startup_checks)
        # What has been imported stays for good, so spare the collector from walking it during a call.
        gc.freeze()
        if runtime.policy.transport.mode == "http":
            from interlock.proxy.listener import serve_http

            await serve_http(setup, stop)
        else:
            await serve_stdio(setup, stop)


def _open_launchers(
    sensor: SensorMode, runtime: Runtime, servers: Sequence[Server]
) -> AbstractAsyncContextManager[Callable[[Session], AbstractAsyncContextManager[Launcher]]]:
    if sensor != "disabled" and (socket := node_socket(runtime.policy)):
        return open_sidecar(socket, runtime.operator, required=sensor == "required")
    if sensor == "disabled" or (sensor == "auto" and not any(server.command for server in servers)):
        return nullcontext(lambda _: nullcontext(PlainLauncher()))
    from interlock.sensor.launcher import open_launchers

    return open_launchers(sensor, runtime, servers)


def _fault(error: BaseException | None) -> Notice:
    place, frame = "", error.__traceback__ if error else None
    while frame:
        place = f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
        frame = frame.tb_next
    return Notice("fault", f"Internal error: {type(error).__name__}{place}. Please report it.")
