"""Run the proxy until its client leaves or a signal comes."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Literal, TypeAlias

import uvloop

from interlock.live.proxy.connection import Setup
from interlock.live.proxy.console import Console
from interlock.live.proxy.launch import PlainLauncher
from interlock.live.proxy.pin_store import PinStore
from interlock.live.proxy.servers import Wrapped, resolve_servers
from interlock.live.proxy.stdio import serve_stdio
from interlock.live.runtime import RunOptions, open_runtime
from interlock.live.session import Operator
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.policy.loader import LoadedPolicy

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
    async with open_runtime(options, operator=console.tell) as runtime:
        servers = resolve_servers(runtime.policy, wrapped, os.environ)
        for warning in warnings(runtime.loaded):
            console.tell(Notice("policy", warning))
        if sensor == "required":
            raise InterlockError("The sensor is required, but none is available.", "Use --sensor auto.")
        if sensor == "auto":
            console.tell(
                Notice("sensor", "No sensor is available, so the servers' own sockets are unwatched.")
            )
        pins = {server.id: PinStore(server.id) for server in servers}
        setup = Setup(runtime, servers, console, lambda _: nullcontext(PlainLauncher()), pins)
        # What has been imported stays for good, so spare the collector from walking it during a call.
        gc.freeze()
        if runtime.policy.transport.mode == "http":
            from interlock.live.proxy.listener import serve_http

            await serve_http(setup, stop)
        else:
            await serve_stdio(setup, stop)


def _fault(error: BaseException | None) -> Notice:
    place, frame = "", error.__traceback__ if error else None
    while frame:
        place = f" at {os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
        frame = frame.tb_next
    return Notice("fault", f"Internal error: {type(error).__name__}{place}. Please report it.")
