"""One pod's taint scope, and the watch on its cgroup."""

import asyncio
import contextlib
import os
import shutil
from pathlib import Path

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Seed, ServerStart
from interlock.model.secret import Secret
from interlock.scope.journal import TAINT, Journal, Kind
from interlock.scope.members import Member
from interlock.scope.store import DamagedError, FileStore
from interlock.sensor.guard import Guard
from interlock.sensor.pods.cgroups import PodCgroup
from interlock.sensor.pods.inside import PodFilter, as_mounted
from interlock.sensor.pods.pod import Pod
from interlock.sensor.sensor import Sensor
from interlock.sensor.watch import Watch
from interlock.session.runtime import Runtime
from interlock.session.session import Session


class GuardedPod:
    _session: Session
    _guard: Guard
    _watch: Watch
    _stack: contextlib.AsyncExitStack

    def __init__(self, pod: Pod, saved_taint: Path) -> None:
        self.pod = pod
        self.cgroup: PodCgroup | None = None
        """The one that is being watched."""
        self.seeding = asyncio.Lock()
        self._saved_taint = saved_taint
        self._closing: set[asyncio.Task[None]] = set()

    async def open(self, runtime: Runtime, sensor: Sensor, seed_socket: Path) -> None:
        label = f"pod-{self.pod.metadata.namespace}-{self.pod.metadata.name}"
        self._session = session = await runtime.open_lone_session(label)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(session.close)
            try:
                self._restore()
            except DamagedError as error:
                runtime.operator(
                    Notice("pod-taint-lost", f"{error.cause} {self.pod.name} starts without it.")
                )
                (self._saved_taint / TAINT).unlink(missing_ok=True)
                FileStore(self._saved_taint, "").forget()
                self._restore()
            await session.decide(ServerStart(server=self.pod.name))
            to_judge = PodFilter(lambda: self.pod.inner_ports, seed_socket)
            self._guard = await stack.enter_async_context(
                Guard(sensor, session, runtime.options.record_dir, to_judge)
            )
            self._stack = stack.pop_all()

    async def watch(self, cgroup: PodCgroup) -> None:
        self._watch = await self._guard.watch(self.pod.name, cgroup.path)
        self._watch.spell = lambda path: as_mounted(path, self._session.policy.sensitive_paths)
        self.cgroup = cgroup
        await self._session.notify(Notice("pods", f"Watching the pod {self.pod.name}."))

    def unwatch(self) -> None:
        """Its last sockets may take seconds to finish, and other pods must not wait for that."""
        closing = asyncio.create_task(self._watch.close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        self.cgroup = None

    async def seed(self, secrets: tuple[Secret, ...]) -> None:
        await self._session.decide(Seed(server=self.pod.name, secrets=secrets))

    async def close(self) -> None:
        """The taint stays saved, for the sensor's next start."""
        await asyncio.gather(*self._closing)
        await self._stack.aclose()

    async def end(self) -> None:
        await self.close()
        shutil.rmtree(self._saved_taint, ignore_errors=True)

    def _restore(self) -> None:
        journal = Journal(self._saved_taint, "", Member(os.getpid()), kinds=[Kind.TAINT])
        try:
            self._session.join(journal)
        except OSError as error:
            journal.close()
            raise InterlockError(f"Cannot keep taint in {self._saved_taint}: {error.strerror}.") from None
        except InterlockError:
            journal.close()
            raise
