"""Take secrets from sidecars. The kernel says which pod a caller is in, and nothing is ever sent back."""

import asyncio
import contextlib
import errno
import os
import select
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeAlias

import msgspec

from interlock.model.errors import InterlockError
from interlock.model.secret import Secret
from interlock.scope.place import peer_process
from interlock.sensor.pods import wire
from interlock.sensor.pods.guarded import GuardedPod
from interlock.system.pidfd import pidfd_open

MAX_CALLERS_PER_POD = 32
MAX_LABEL_LENGTH = 256
CALL_SECONDS = 60.0
_SO_PEERPIDFD = 77
_UNWATCHED = b"The node's sensor does not watch this pod. Give the pod the labels that its --pods asks for."

PodOf: TypeAlias = Callable[[int], GuardedPod | None]


@contextlib.asynccontextmanager
async def take_seeds(path: Path, pod_of: PodOf) -> AsyncIterator[None]:
    calls: dict[asyncio.Task[None], GuardedPod | None] = {}

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        pod = _pod_at(writer.get_extra_info("socket"), pod_of)
        if pod and list(calls.values()).count(pod) >= MAX_CALLERS_PER_POD:
            writer.close()
            return
        call = asyncio.create_task(_attend(pod, reader, writer))
        calls[call] = pod
        call.add_done_callback(calls.pop)

    server = await asyncio.start_unix_server(accept, sock=_bind(path))
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        for call in calls:
            call.cancel()


def _bind(path: Path) -> socket.socket:
    listener, mask = socket.socket(socket.AF_UNIX), os.umask(0o022)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with socket.socket(socket.AF_UNIX) as probe:
            if path.is_socket() and probe.connect_ex(str(path)):
                path.unlink()
        os.umask(0o111)
        listener.bind(str(path))
    except OSError as error:
        listener.close()
        raise InterlockError(
            f"Cannot listen on {path}: {error.strerror or error}.",
            "Stop the sensor that is running there, or change sensor.socket in the policy.",
        ) from None
    finally:
        os.umask(mask)
    return listener


def _pod_at(connection: socket.socket, pod_of: PodOf) -> GuardedPod | None:
    """A pid can pass to another process, so the caller must outlive the look at its cgroup."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        pid = peer_process(connection)
        try:
            caller = connection.getsockopt(socket.SOL_SOCKET, _SO_PEERPIDFD)
        except OSError as error:
            if error.errno != errno.ENOPROTOOPT:
                raise
            caller = pidfd_open(pid)  # before Linux 6.5
        stack.callback(os.close, caller)
        pod, ended = pod_of(pid), select.poll()
        ended.register(caller, select.POLLIN)
        return None if ended.poll(0) else pod
    return None


async def _attend(pod: GuardedPod | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
        if pod is None:
            await wire.send(writer, _UNWATCHED)
            return
        # One call at a time, so that a pod can fill no more than one frame's worth of memory.
        async with asyncio.timeout(CALL_SECONDS), pod.seeding:
            try:
                while True:
                    await wire.send(writer)
                    await pod.seed(tuple(map(_as_claimed, wire.read_secrets(await wire.receive(reader)))))
            except (ValueError, msgspec.MsgspecError):
                await wire.send(writer, b"The node's sensor cannot read that. Run one version in both.")


def _as_claimed(secret: Secret) -> Secret:
    """Any process of the pod may be the caller, so nothing is kept that could excuse a flow."""
    edges = [0, *(edge for span in secret.spans for edge in span), len(secret.value)]
    if not secret.spans or edges != sorted(edges) or any(start == end for start, end in secret.spans):
        raise ValueError("the spans are not ranges of the value")
    kind, name = secret.kind[:MAX_LABEL_LENGTH], secret.name[:MAX_LABEL_LENGTH]
    return Secret(secret.value, kind, secret.spans, name, whole_text=secret.whole_text)
