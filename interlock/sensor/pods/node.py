"""`interlock sensor --pods`: guard this node's labelled pods until a signal comes.

Every pod that the API server names gets a watch, which ends only with its cgroup: a pod may outlive its API
object, and must not get free by losing a label. Sidecars hand in secrets on a socket. The kernel says which
pod a caller is in, and no secret is ever sent back.
"""

import asyncio
import contextlib
import errno
import os
import re
import select
import shutil
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from typing import TypeAlias

import msgspec
import uvloop
from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.secret import Secret
from interlock.policy.loader import LoadedPolicy, policy_in_use
from interlock.scope.place import peer_process
from interlock.sensor.launcher import CANNOT_HOLD
from interlock.sensor.pods.guarded import GuardedPod, PodCgroup, PodCgroups
from interlock.sensor.pods.sidecar import read_secrets, receive, send, socket_path
from interlock.sensor.pods.watcher import Pod, PodWatcher
from interlock.sensor.sensor import KernelSensor, open_sensor
from interlock.session.console import Console
from interlock.session.runtime import RunOptions, Runtime, open_runtime
from interlock.session.session import Operator, Session
from interlock.system.pidfd import pidfd_open
from interlock.system.stamp import stamp

MAX_CALLERS_PER_POD = 32
MAX_LABEL_LENGTH = 256
CALL_SECONDS = 60.0
_SO_PEERPIDFD = 77
_UNWATCHED = b"The node's sensor does not watch this pod. Give the pod the labels that its --pods asks for."

PodOf: TypeAlias = Callable[[int], GuardedPod | None]

EAGER_POLL_SECONDS, POLL_SECONDS = 0.02, 1.0
EAGER_SECONDS = 10.0
"""The kubelet hears of a pod when the sensor does, and makes its cgroup at once."""
POLICY_POLL_SECONDS = 2.0
_NODE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


@contextlib.asynccontextmanager
async def _take_seeds(path: Path, pod_of: PodOf) -> AsyncIterator[None]:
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
            await send(writer, _UNWATCHED)
            return
        # One call at a time, so that a pod can fill no more than one frame's worth of memory.
        async with asyncio.timeout(CALL_SECONDS), pod.seeding:
            try:
                while True:
                    await send(writer)
                    await pod.seed(tuple(map(_as_claimed, read_secrets(await receive(reader)))))
            except (ValueError, msgspec.MsgspecError):
                await send(writer, b"The node's sensor cannot read that. Run one version in both.")


def _as_claimed(secret: Secret) -> Secret:
    """Any process of the pod may be the caller, so nothing is kept that could excuse a flow."""
    edges = [0, *(edge for span in secret.spans for edge in span), len(secret.value)]
    if not secret.spans or edges != sorted(edges) or any(start == end for start, end in secret.spans):
        raise ValueError("the spans are not ranges of the value")
    kind, name = secret.kind[:MAX_LABEL_LENGTH], secret.name[:MAX_LABEL_LENGTH]
    return Secret(secret.value, kind, secret.spans, name, whole_text=secret.whole_text)


class _NodeSensor:
    def __init__(
        self, runtime: Runtime, sensor: KernelSensor, watcher: PodWatcher, cgroups: PodCgroups, log: Session
    ) -> None:
        """`log` takes the notices that belong to no pod's session."""
        self.changed = asyncio.Event()
        self.seed_socket = socket_path(runtime.policy)
        self._log = log
        self._runtime = runtime
        self._sensor = sensor
        self._watcher = watcher
        self._cgroups = cgroups
        self._saved_taint = Path(runtime.policy.sensor.socket).parent / "taint"
        self._guarded: dict[str, GuardedPod] = {}
        self._unwatched_since: dict[str, float] = {}
        self._complaints: dict[str, str] = {}
        self._endings: set[asyncio.Task[None]] = set()

    def pod_of(self, pid: int) -> GuardedPod | None:
        """Raises OSError when the process is gone."""
        place = self._cgroups.of_process(pid)
        watched = ((pod, pod.cgroup) for pod in self._guarded.values() if pod.cgroup)
        return next((pod for pod, cgroup in watched if place.is_relative_to(cgroup.path)), None)

    async def start(self) -> None:
        await self._update()
        with contextlib.suppress(OSError):
            for folder in self._saved_taint.iterdir():
                if folder.name not in self._guarded and folder.name not in self._unwatched_since:
                    shutil.rmtree(folder, ignore_errors=True)

    async def follow(self) -> None:
        while True:
            eager = any(map(self._is_new, self._unwatched_since))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(EAGER_POLL_SECONDS if eager else POLL_SECONDS):
                    await self.changed.wait()
            self.changed.clear()
            await self._update()

    async def close(self) -> None:
        await asyncio.gather(*self._endings, *(guarded.close() for guarded in self._guarded.values()))

    async def _update(self) -> None:
        wanted = {pod.node_uid: pod for pod in self._watcher.pods.values()}
        self._let_go(wanted)
        await self._take_up(wanted)

    def _let_go(self, wanted: dict[str, Pod]) -> None:
        for uid, guarded in list(self._guarded.items()):
            guarded.pod = wanted.get(uid, guarded.pod)
            if guarded.cgroup and not guarded.cgroup.exists():
                guarded.unwatch()
            if not guarded.cgroup and uid not in wanted:
                ending = asyncio.create_task(self._guarded.pop(uid).end())
                self._endings.add(ending)
                ending.add_done_callback(self._endings.discard)

    async def _take_up(self, wanted: dict[str, Pod]) -> None:
        now, watched = time.monotonic(), {uid for uid, guarded in self._guarded.items() if guarded.cgroup}
        self._unwatched_since = {uid: self._unwatched_since.get(uid, now) for uid in wanted.keys() - watched}
        self._complaints = {
            uid: text for uid, text in self._complaints.items() if uid in self._unwatched_since
        }
        found = self._cgroups.find(self._unwatched_since) if self._unwatched_since else {}
        for uid in self._unwatched_since:
            if uid in found:
                await self._watch(wanted[uid], found[uid])
            elif wanted[uid].status.phase == "Running" and not self._is_new(uid):
                cause = f"It has no cgroup under {self._cgroups.root}."
                await self._complain(
                    wanted[uid], f"{cause} Check --cgroup-root, and that the node uses cgroup v2."
                )

    async def _watch(self, pod: Pod, cgroup: PodCgroup) -> None:
        """A failure is tried again at the next update, and leaves the other pods alone."""
        try:
            if pod.node_uid not in self._guarded:
                guarded = GuardedPod(pod, self._saved_taint / pod.node_uid)
                await guarded.open(self._runtime, self._sensor, self.seed_socket)
                self._guarded[pod.node_uid] = guarded
            await self._guarded[pod.node_uid].watch(cgroup)
        except InterlockError as error:
            await self._complain(pod, str(error))

    def _is_new(self, uid: str) -> bool:
        return uid not in self._complaints and time.monotonic() - self._unwatched_since[uid] < EAGER_SECONDS

    async def _complain(self, pod: Pod, reason: str) -> None:
        if self._complaints.get(pod.node_uid) != reason:
            self._complaints[pod.node_uid] = reason
            await self._log.notify(Notice("pod-unwatched", f"The pod {pod.name} is not watched. {reason}"))


class PodOptions(Struct, frozen=True):
    selector: str
    node: str
    kubeconfig: Path | None = None
    cgroup_root: Path | None = None

    def __post_init__(self) -> None:
        if not self.selector.strip():
            raise InterlockError(
                "--pods is empty, which would take in every pod of the node.",
                "Give a label selector, such as interlock=guard.",
            )
        if not _NODE_NAME.fullmatch(self.node):
            raise InterlockError(
                f"{self.node!a} is not a node's name." if self.node else "The node's name is not known.",
                "Give --node, or set NODE_NAME, to the name that `kubectl get nodes` shows.",
            )


def guard_pods(
    options: RunOptions,
    pods: PodOptions,
    operator: Operator,
    warnings: Callable[[LoadedPolicy], Iterable[str]],
) -> None:
    async def serve() -> None:
        async with open_runtime(options, console.tell) as runtime:
            console.tell(policy_in_use(runtime.loaded, options.policy_path))
            for warning in warnings(runtime.loaded):
                console.tell(Notice("policy", warning))
            await _guard(runtime, pods)

    with contextlib.closing(Console(operator)) as console:
        uvloop.run(serve())


async def _guard(runtime: Runtime, pods: PodOptions) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    cgroups, watcher = PodCgroups(pods.cgroup_root), PodWatcher(pods.kubeconfig, pods.node, pods.selector)
    await watcher.list()
    async with contextlib.AsyncExitStack() as stack:
        sensor = await stack.enter_async_context(open_sensor(runtime.policy))
        link = sensor.link
        log = await runtime.open_session(f"node-{pods.node}")
        if link.cannot_hold:
            await log.notify(Notice("sensor", CANNOT_HOLD.format(link.cannot_hold)))
        node = _NodeSensor(runtime, sensor, watcher, cgroups, log)
        stack.push_async_callback(node.close)
        await stack.enter_async_context(_take_seeds(node.seed_socket, node.pod_of))
        await node.start()
        await log.notify(Notice("pods", f"The sensor watches the pods on {pods.node} with {pods.selector}."))
        jobs = (node.follow(), watcher.follow(node.changed.set, log.notify), _follow_policy(runtime))
        tasks = [asyncio.create_task(job) for job in (*jobs, link.closed.wait(), stop.wait())]
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await asyncio.wait(tasks)
        for task in done:
            task.result()
    if not stop.is_set():
        raise InterlockError("The sensor's loader died, so no pod is watched.", "Start the sensor again.")


async def _follow_policy(runtime: Runtime) -> None:
    """The kubelet swaps a ConfigMap's files in place, and sends no signal."""

    def stamps() -> list[tuple[int, ...]]:
        return list(map(stamp, runtime.loaded.files))

    known = stamps()
    while True:
        await asyncio.sleep(POLICY_POLL_SECONDS)
        if known != (known := stamps()):
            await runtime.reload()
