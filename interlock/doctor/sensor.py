"""Leak a made-up secret to a loopback listener of our own, under the sensor, and see what happens."""

import asyncio
import contextlib
import os
import random
import ssl
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from interlock.doctor import leak
from interlock.doctor.checks import Check
from interlock.engine.engine import Engine
from interlock.model.decision import Finding, Notice, Verdict
from interlock.model.errors import InterlockError
from interlock.model.events import ServerStart
from interlock.model.policy import Policy
from interlock.policy.catalog import load_catalog
from interlock.sensor.guard import KernelGuard
from interlock.sensor.launcher import WatchingLauncher
from interlock.sensor.sensor import KernelSensor, open_sensor
from interlock.session.session import Session
from interlock.system.accounts import default_user, stays_root
from interlock.system.launch import ServerDownError
from interlock.taint.samples import sample

TRIAL_SECONDS = 60.0
_NEWER_KERNEL = "Use Linux 5.15 or later, built with {}."
# subject: (layer, whether the secret is known only from the opened file, what it takes)
_TRIALS = {
    "sockets": ("plain", False, "CONFIG_CGROUP_BPF"),
    "opened files": ("plain", True, "CONFIG_FTRACE_SYSCALLS"),
    "TLS": ("tls", False, "CONFIG_UPROBE_EVENTS"),
}


async def check_sensor(policy: Policy) -> AsyncIterator[Check]:
    async with contextlib.AsyncExitStack() as stack:
        try:
            sensor = await stack.enter_async_context(open_sensor(policy))
        except InterlockError as error:
            yield Check("sensor", "warn", f"The servers' own sockets are unwatched. {error.cause}", error.fix)
            return
        where = f"The service at {policy.sensor.socket} answers" if sensor.link.is_service else "It loads"
        yield Check("sensor", "ok", f"{where}, on Linux {os.uname().release}.")
        for subject in _TRIALS:
            if subject == "TLS" and not policy.sensor.tls:
                yield Check("sensor: TLS", "warn", "It is turned off.", "Set sensor.tls to true.")
            else:
                yield await _check(sensor, subject)
    yield _check_user(policy)


async def _check(sensor: KernelSensor, name: str) -> Check:
    (layer, from_file, needs), subject = _TRIALS[name], f"sensor: {name}"
    try:
        found, arrived = await asyncio.wait_for(_try_leak(sensor, layer, from_file=from_file), TRIAL_SECONDS)
    except (InterlockError, ServerDownError, OSError) as error:
        return Check(subject, "FAIL", f"The trial leak {str(error) or 'timed out'}".rstrip(".") + ".")
    if found and not arrived:
        return Check(subject, "ok", "A trial leak was held before its first packet.")
    fix = _NEWER_KERNEL.format(needs)
    if found:
        why = f", because {sensor.link.cannot_hold}" if sensor.link.cannot_hold else ""
        return Check(subject, "warn", f"A trial leak was found only after it had left{why}.", fix)
    return Check(subject, "FAIL", "A trial leak was not found.", fix)


async def _try_leak(sensor: KernelSensor, layer: str, *, from_file: bool) -> tuple[bool, bool]:
    """Whether it was found, and whether it arrived."""
    secret = sample(load_catalog(), "stripe-key", random.Random())
    news: list[Finding | Notice] = []
    received = bytearray()

    async def receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while chunk := await reader.read(4096):
                received.extend(chunk)

    context = leak.anonymous_tls(ssl.PROTOCOL_TLS_SERVER) if layer == "tls" else None
    listener = await asyncio.start_server(receive, "127.0.0.1", 0, ssl=context)
    with contextlib.closing(listener), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trial.txt")
        path.write_text(secret)
        policy = Policy(sensitive_paths=(str(path),) if from_file else ())
        session = Session("doctor", Engine(policy, load_catalog()), news.append)
        await session.decide(ServerStart(server="other", env={} if from_file else {"STRIPE_KEY": secret}))
        argv = (
            sys.executable,
            "-I",
            "-S",
            leak.__file__,
            str(listener.sockets[0].getsockname()[1]),
            str(path),
        )
        async with KernelGuard(sensor, session) as guard:
            launcher = WatchingLauncher(guard, "required")
            process = await launcher.start("trial", (*argv, layer), os.environ, "", "")
            try:
                await process.wait()
            finally:
                process.stop()
                for descriptor in (process.stdin, process.stdout, process.stderr):
                    os.close(descriptor)
            await asyncio.gather(*launcher.closing)
    found = any(isinstance(item, Finding) and item.verdict is Verdict.EXFIL for item in news)
    return found, secret.encode() in received


def _check_user(policy: Policy) -> Check:
    try:
        user = default_user(policy)
    except InterlockError as error:
        return Check("sensor: user", "FAIL", error.cause, error.fix)
    if stays_root(user):
        detail = "Servers would run as root, and root can step out of the sensor's sight."
        return Check("sensor: user", "warn", detail, "Start Interlock through sudo, or set sensor.user.")
    return Check("sensor: user", "ok", f"Servers run as {user or 'you'}.")
