"""Keep a watch on the cgroup of every pod that the API server names.

A watch ends only with its cgroup. A pod may outlive its API object, and must not get free by losing a label.
"""

import asyncio
import contextlib
import shutil
import time
from pathlib import Path

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.sensor.pods.cgroups import PodCgroup, PodCgroups
from interlock.sensor.pods.guarded import GuardedPod
from interlock.sensor.pods.pod import Pod
from interlock.sensor.pods.watcher import PodWatcher
from interlock.sensor.pods.wire import socket_path
from interlock.sensor.sensor import Sensor
from interlock.session.runtime import Runtime
from interlock.session.session import Session

EAGER_POLL_SECONDS, POLL_SECONDS = 0.02, 1.0
EAGER_SECONDS = 10.0
"""The kubelet hears of a pod when the sensor does, and makes its cgroup at once."""


class Node:
    def __init__(
        self, runtime: Runtime, sensor: Sensor, watcher: PodWatcher, cgroups: PodCgroups, log: Session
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
