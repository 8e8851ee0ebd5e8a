"""`interlock run` in a pod: hand the secrets that it sees to the node's sensor.

The sensor speaks first, and again after each batch of secrets: an empty frame for yes, or else the reason.
"""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.scope.place import peer_user
from interlock.session.session import Operator, Session
from interlock.system.launch import Launcher, PlainLauncher
from interlock.trace.packing import pack_value, unpacker
from interlock.wire.frames import frame, read_frame

MAX_FRAME_BYTES = 20 * 1024 * 1024

read_secrets: Callable[[bytes], tuple[Secret, ...]] = unpacker(tuple[Secret, ...])

ANSWER_SECONDS = 30.0
START_SECONDS = 10.0
"""A sidecar may be up before the sensor has heard of its pod."""
RETRY_SECONDS = 0.5
BATCH_BYTES = 1024 * 1024
MAX_UNSENT_BYTES = 32 * 1024 * 1024


def socket_path(policy: Policy) -> Path:
    """Alone in its folder, because pods mount that."""
    return Path(policy.sensor.socket).parent / "pods" / "seed.sock"


async def send(writer: asyncio.StreamWriter, content: bytes = b"") -> None:
    writer.write(frame(content))
    await writer.drain()


async def receive(reader: asyncio.StreamReader) -> bytes:
    """Raises EOFError once the peer has left, and ValueError for a frame over the cap."""
    return await read_frame(reader.readexactly, MAX_FRAME_BYTES)


def node_socket(policy: Policy) -> Path | None:
    """None unless this is a pod that mounts its folder. The socket is missing while the sensor restarts."""
    path = socket_path(policy)
    return path if "KUBERNETES_SERVICE_HOST" in os.environ and path.parent.is_dir() else None


class _Sidecar:
    def __init__(self, path: Path, operator: Operator) -> None:
        self._path = path
        self._operator = operator
        self._unsent: deque[bytes] = deque()
        self._turn = asyncio.Lock()
        self._failing = False

    @contextlib.asynccontextmanager
    async def open_launcher(self, session: Session) -> AsyncIterator[Launcher]:
        """What the session holds already is the servers' own credentials, which they must be free to use."""
        following = False

        async def hand_over(secrets: Sequence[Secret]) -> None:
            if following:
                self._queue(secrets)
                await self.try_sending()

        await session.watch_taint(hand_over)
        following = True
        # The servers stay in the pod's cgroup, which the node's sensor watches.
        yield PlainLauncher()

    async def try_sending(self) -> None:
        try:
            await self.send()
        except InterlockError as error:
            if not self._failing:
                self._operator(Notice("sensor", f"The node's sensor is not learning new secrets. {error}"))
            self._failing = True
        else:
            if self._failing:
                self._operator(Notice("sensor", "The node's sensor has this pod's secrets now."))
            self._failing = False

    async def keep_retrying(self) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            if self._failing:
                await self.try_sending()

    async def send(self) -> None:
        """Returns once the kernel knows every queued secret. With none, it checks that the pod is watched."""
        try:
            async with self._turn, asyncio.timeout(ANSWER_SECONDS):
                reader, writer = await asyncio.open_unix_connection(self._path)
                with contextlib.closing(writer):
                    if peer_user(writer.get_extra_info("socket")) != 0:
                        raise InterlockError(f"{self._path} is not served by root.", "Check what is mounted.")
                    await _agreed(reader)
                    while self._unsent:
                        await send(writer, self._unsent[0])
                        await _agreed(reader)
                        self._unsent.popleft()
        except (OSError, EOFError, ValueError):
            raise InterlockError(
                f"No sensor answers at {self._path}.", "Check that the DaemonSet runs on this node."
            ) from None

    def _queue(self, secrets: Sequence[Secret]) -> None:
        batches: list[list[Secret]] = []
        size = BATCH_BYTES
        for secret in secrets:
            if size + len(secret.value) > BATCH_BYTES:
                batches.append([])
                size = 0
            batches[-1].append(secret)
            size += len(secret.value)
        for batch in batches:
            packed = pack_value(batch)
            if len(packed) <= min(MAX_FRAME_BYTES, MAX_UNSENT_BYTES - sum(map(len, self._unsent))):
                self._unsent.append(packed)
            else:
                self._operator(Notice("sensor", f"{len(batch)} secrets were too much for the node's sensor."))


async def _agreed(reader: asyncio.StreamReader) -> None:
    if reason := await receive(reader):
        raise InterlockError(reason.decode(errors="replace"))


@contextlib.asynccontextmanager
async def open_sidecar(
    path: Path, operator: Operator, *, required: bool
) -> AsyncIterator[Callable[[Session], contextlib.AbstractAsyncContextManager[Launcher]]]:
    sidecar = _Sidecar(path, operator)
    await (_await_sensor(sidecar) if required else sidecar.try_sending())
    retrying = asyncio.create_task(sidecar.keep_retrying())
    try:
        yield sidecar.open_launcher
    finally:
        retrying.cancel()


async def _await_sensor(sidecar: _Sidecar) -> None:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(InterlockError):
            return await sidecar.send()
        await asyncio.sleep(RETRY_SECONDS)
    return await sidecar.send()
