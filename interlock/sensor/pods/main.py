"""`interlock sensor --pods`: guard this node's labelled pods until a signal comes."""

import asyncio
import contextlib
import re
import signal
from collections.abc import Callable, Iterable
from pathlib import Path

import uvloop
from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.policy.loader import LoadedPolicy, policy_in_use
from interlock.sensor.launcher import CANNOT_HOLD
from interlock.sensor.pods.cgroups import PodCgroups
from interlock.sensor.pods.node import Node
from interlock.sensor.pods.seeding import take_seeds
from interlock.sensor.pods.watcher import PodWatcher
from interlock.sensor.sensor import open_sensor
from interlock.session.console import Console
from interlock.session.runtime import RunOptions, Runtime, open_runtime
from interlock.session.session import Operator
from interlock.system.stamp import stamp

POLICY_POLL_SECONDS = 2.0
_NODE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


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
        node = Node(runtime, sensor, watcher, cgroups, log)
        stack.push_async_callback(node.close)
        await stack.enter_async_context(take_seeds(node.seed_socket, node.pod_of))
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
