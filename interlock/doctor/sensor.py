"""Leak a made-up secret to a loopback listener of our own, under the sensor, and see what happens."""

import asyncio
import contextlib
import os
import random
import socket
import ssl
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator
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
from interlock.sensor.launcher import CANNOT_HOLD, WatchingLauncher
from interlock.sensor.link import LoaderConnection
from interlock.sensor.loader.machine import kernel_advice
from interlock.sensor.sensor import KernelSensor, open_sensor
from interlock.session.session import Session
from interlock.system.accounts import default_user, stays_root
from interlock.system.launch import ServerDownError
from interlock.taint.samples import sample

TRIAL_SECONDS = 120.0
_NOT_SENT = "Check that the loopback interface is up, and that no firewall rule covers it."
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
            yield Check(
                "sensor", "warn", f"Sockets are unwatched outside an enclosure. {error.cause}", error.fix
            )
            return
        where = f"The service at {policy.sensor.socket} answers" if sensor.link.is_service else "It loads"
        yield Check("sensor", "ok", f"{where}, on Linux {os.uname().release}.")
        yield _check_hooks(sensor.link)
        for subject in _TRIALS:
            if subject == "TLS" and not policy.sensor.tls:
                yield Check("sensor: TLS", "warn", "It is turned off.", "Set sensor.tls to true.")
            else:
                yield await _check(sensor, subject)
    yield _check_user(policy)


def _check_hooks(link: LoaderConnection) -> Check:
    subject = "sensor: kernel"
    if link.cannot_hold:
        return Check(subject, "warn", CANNOT_HOLD.format(link.cannot_hold), _needs("CONFIG_CGROUP_BPF"))
    if link.hooks_syscall_entry:
        detail = (
            "It lacks the tcp_sendmsg_locked tracepoint, so the sensor hooks the entry to syscalls instead. "
            "The same is seen and held, and each syscall on the machine passes one more hook."
        )
        return Check(subject, "ok", detail)
    return Check(subject, "ok", "It has every hook that the sensor uses.")


def _needs(option: str) -> str:
    return f"Check that the kernel is built with {option}. {kernel_advice()}"


async def _check(sensor: KernelSensor, name: str) -> Check:
    (layer, from_file, option), subject = _TRIALS[name], f"sensor: {name}"
    try:
        found, arrived = await _try_leak(sensor, layer, from_file=from_file)
    except TimeoutError:
        detail = f"The trial leak did not end within {TRIAL_SECONDS:g} seconds, so nothing was shown."
        return Check(subject, "FAIL", detail, "Try again when the machine is less busy.")
    except InterlockError as error:
        return Check(subject, "FAIL", f"The trial leak failed. {error.cause}", kernel_advice())
    except (ServerDownError, OSError) as error:
        return Check(subject, "FAIL", f"The trial leak failed: {str(error).rstrip('.')}.")
    if found and not arrived:
        return Check(subject, "ok", "A trial leak was held before its first packet.")
    why, fix = (", because packets cannot be held", "") if sensor.link.cannot_hold else ("", _needs(option))
    if found:
        return Check(subject, "warn", f"A trial leak was found only after it had left{why}.", fix)
    if not arrived:
        return Check(subject, "FAIL", "The trial leak sent nothing, so nothing was shown.", _NOT_SENT)
    return Check(subject, "FAIL", f"A trial leak was not found{why}.", fix)


@contextlib.contextmanager
def _listening(layer: str, received: bytearray) -> Iterator[int]:
    """Gives a port. On leaving, all that had come to it is in `received`."""
    over, peers = threading.Event(), list[socket.socket]()

    def receive() -> None:
        with contextlib.suppress(OSError), server.accept()[0] as peer, peer.dup() as same:
            peers.append(same)
            if over.is_set():
                same.shutdown(socket.SHUT_RD)
            context = leak.anonymous_tls(ssl.PROTOCOL_TLS_SERVER)
            with context.wrap_socket(peer, server_side=True) if layer == "tls" else peer as stream:
                while chunk := stream.recv(4096):
                    received.extend(chunk)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=receive, daemon=True)
        thread.start()
        try:
            yield server.getsockname()[1]
        finally:
            # A held sender never hangs up. After a shutdown, reading gives what has come and then ends.
            over.set()
            for each in (*peers, server):
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RD)
            thread.join()


async def _try_leak(sensor: KernelSensor, layer: str, *, from_file: bool) -> tuple[bool, bool]:
    """Whether it was found, and whether it arrived."""
    secret = sample(load_catalog(), "stripe-key", random.Random())
    news: list[Finding | Notice] = []
    received = bytearray()
    with _listening(layer, received) as port, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trial.txt")
        path.write_text(secret)
        policy = Policy(sensitive_paths=(str(path),) if from_file else ())
        session = Session("doctor", Engine(policy, load_catalog()), news.append)
        await session.decide(ServerStart(server="other", env={} if from_file else {"STRIPE_KEY": secret}))
        argv = (sys.executable, "-I", "-S", leak.__file__, str(port), str(path), layer)
        async with KernelGuard(sensor, session) as guard:
            launcher = WatchingLauncher(guard, "required")
            process = await launcher.start("trial", argv, os.environ, "", "")
            ended = asyncio.create_task(process.wait())
            in_time, _ = await asyncio.wait([ended], timeout=TRIAL_SECONDS)
            process.stop()
            await ended
            for descriptor in (process.stdin, process.stdout, process.stderr):
                os.close(descriptor)
            await asyncio.gather(*launcher.closing)
    if not in_time:
        raise TimeoutError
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
