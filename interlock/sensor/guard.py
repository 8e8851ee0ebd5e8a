"""Enforce one taint scope in the kernel.

A `KernelGuard` keeps the kernel's table and settings in step with the scope's secrets and policy. It has a
`Watch` for each process tree, which hands that tree's records to the session and enforces what is decided.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Self

from interlock.engine.sockets.connections import UNFINISHED_SECONDS
from interlock.model.decision import STOPPING_ACTIONS, Action, Decision, Finding, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Connect, Egress, Event, FileOpen, Loss, Outcome, SocketEvent
from interlock.model.secret import Secret
from interlock.sensor import records
from interlock.sensor.egress_capture import EgressCapture
from interlock.sensor.link import LoaderConnection, SensorLostError
from interlock.sensor.loader import layout
from interlock.sensor.loader.files import MAX_FILE_BYTES
from interlock.sensor.loader.layout import KernelRecord
from interlock.sensor.names import Names
from interlock.sensor.sensitive import SensitivePaths
from interlock.sensor.sensor import KernelSensor
from interlock.sensor.table import KernelTaint
from interlock.sensor.traffic import Holding, OnSocket, SocketTraffic
from interlock.session.session import Session
from interlock.system.accounts import homes_of

RELOAD_CHECK_SECONDS = 0.25
_FULL = (
    "The kernel's table of secrets is full, so the newest are no longer held before their first packet. "
    "A leak of one is still found, and contained by a kill."
)
_NOT_LOADED = "The kernel was not given new secrets, so a leak of one is contained only after it is sent. {}"


DRAIN_SECONDS = UNFINISHED_SECONDS + 1
"""How long a tree's last sockets may be silent before they are left to the kernel's scan alone."""
_POLL_SECONDS = 0.02
# No bound can be given: the same data may hold other secrets, and more of this one in unread forms.
_TOO_LATE = "The data had already left. Treat all of it as exposed, and rotate every secret in it."


class _Notices:
    def __init__(self, session: Session) -> None:
        self.told: set[str] = set()
        self._session = session

    async def tell_once(self, message: str) -> None:
        if message not in self.told:
            self.told.add(message)
            await self._session.notify(Notice("sensor", message))


class Watch:
    def __init__(
        self, guard: "KernelGuard", link: LoaderConnection, cgroup: int, server: str, wrapped_pid: int
    ) -> None:
        self.server = server
        self.cgroup = cgroup
        self.link = link
        self.stopped = False
        """It was killed for what it did, or because the sensor was lost."""
        self.on_lost: Callable[[], None] = lambda: None
        """Ends the processes without the sensor's help."""
        self.spell: Callable[[str], str] = lambda path: path
        """Turns an opened file's real path into the one that a policy would name."""
        self._guard = guard
        holding = Holding(link, guard.taint.unfinished, guard.sensor.flush)
        self._traffic = SocketTraffic(holding, self._judge, server, wrapped_pid)
        self._stopping: asyncio.Task[None] | None = None
        self._notices = _Notices(guard.session)

    async def handle(self, record: KernelRecord, data: bytes) -> None:
        with contextlib.suppress(SensorLostError):
            if record.kind == layout.KIND_OPEN:
                await self._opened(record, os.fsdecode(data).encode("utf-8", "replace").decode())
            elif record.kind == layout.KIND_ANSWER:
                message = data[2:] if record.protocol == layout.PROTOCOL_TCP else data
                for lookup in self._guard.names.from_answer(records.address_text(record.address), message):
                    await self._guard.decide(lookup)
            else:
                await self._traffic.handle(record, data)
                if lost := self._traffic.new_losses():
                    await self.count_losses(lost, 0)

    async def count_losses(self, payloads: int, events: int) -> None:
        # While the kernel scans every packet itself, a loss costs only the forms that it cannot see.
        blind = bool(self.link.cannot_hold) and self._guard.policy.fails_closed
        for where, count in (("payloads", payloads), ("events", events)):
            if count:
                stops = blind and where == "payloads" and bool(self._guard.taint) and not self.stopped
                loss = Loss(where=where, count=count, server=self.server, egress_stopped=stops)
                with contextlib.suppress(SensorLostError):
                    await self._enforce(await self._guard.decide(loss))

    async def lose_sensor(self) -> None:
        stops = self._guard.is_enforcing
        await self._guard.decide(Loss(where="sensor", count=1, server=self.server, egress_stopped=stops))
        if stops:
            self.stopped = True
            self.on_lost()

    async def processes(self) -> int:
        """How many are left."""
        with contextlib.suppress(InterlockError):
            return int((await self.link.ask("count", cgroup=self.cgroup))[0]["processes"])
        return 0

    async def close(self, *, kill: bool = False) -> None:
        """Judge the rest, and stop watching. With `kill`, the last processes are ended first."""
        sensor = self._guard.sensor
        with contextlib.suppress(InterlockError):
            if kill:
                await self.link.ask("kill", cgroup=self.cgroup)
            await sensor.flush()
            if kill or not await self.processes():
                await self._drain()
            await self._traffic.judge_the_rest()
            if self._stopping:
                await self._stopping
            await self.link.ask("forget", cgroup=self.cgroup)
        self._traffic.keep_all_held()
        sensor.watchers.pop(self.cgroup, None)
        self._guard.watches.discard(self)

    async def _drain(self) -> None:
        """TCP goes on sending what a process wrote before it ended."""
        seen, deadline = -1, 0.0
        while self._traffic.open_streams() and not self.stopped and not self.link.closed.is_set():
            if seen != self._traffic.seen:
                seen, deadline = self._traffic.seen, time.monotonic() + DRAIN_SECONDS
            elif time.monotonic() > deadline:
                self.link.tell("linger")
                return
            await asyncio.sleep(_POLL_SECONDS)
            await self._guard.sensor.flush()

    async def _opened(self, record: KernelRecord, path: str) -> None:
        guard, content = self._guard, None
        sensitive = guard.sensitive.spelling(self.spell(path))
        if sensitive:
            fields, data = await self.link.ask("read", records.packed(record))
            content = data if fields["read"] else None
        if sensitive or guard.is_recording:
            event = FileOpen(
                server=self.server,
                path=sensitive or path,
                content=content and content[:MAX_FILE_BYTES],
                truncated=len(content or b"") > MAX_FILE_BYTES,
                pid=record.pid,
                program=records.program_of(record),
            )
            await guard.decide(event)
        if records.is_held(record):
            self.link.tell("settle", records.packed(record))

    async def _judge(self, event: OnSocket, is_first: bool) -> bool:
        if self.stopped and isinstance(event, Egress) and event.held:
            return False
        if is_first or event.protocol == "udp":
            await self._guard.name_peer(event)
        await self._enforce(await self._guard.decide(event))
        if isinstance(event, Connect) and event.denied:
            await self._notices.tell_once(
                f"{self.server} leaked a secret, so its connections are denied from now on."
            )
        elif isinstance(event, Egress) and event.held and event.protocol != "tcp" and not self.stopped:
            await self._notices.tell_once(
                f"A datagram from {self.server} held part of a secret, so the kernel refused it before it "
                "could be judged. It proved no leak, and can be sent again."
            )
        return not self.stopped

    async def _enforce(self, decision: Decision) -> None:
        finding = next((finding for finding in decision.findings if finding.action in STOPPING_ACTIONS), None)
        if finding is None or self.stopped:
            return
        self.stopped = True
        self._traffic.keep_all_held()
        self._guard.cut_off(self.server)
        result, _ = await self.link.ask("kill", cgroup=self.cgroup)
        self._stopping = asyncio.create_task(self._report(finding, result["processes"], result["empty"]))

    async def _report(self, finding: Finding, processes: int, killed: bool) -> None:
        await self._guard.sensor.flush()
        for packet in self._traffic.open_streams():
            self.link.tell("reset", records.packed(packet))
        too_late = finding.action is Action.CONTAINED_BY_KILL
        left = finding.bytes_left if too_late else 0
        await self._guard.decide(
            Outcome(event=finding.event, server=self.server, killed=killed, bytes_left=left)
        )
        if not killed:
            message = f"Not every process of {self.server} could be killed."
        elif processes:
            message = f"Killed {self.server}, with all that it had started."
        else:
            message = f"{self.server} had already exited."
        await self._notices.tell_once(f"{message} {_TOO_LATE}" if too_late else message)


class KernelGuard:
    def __init__(
        self,
        sensor: KernelSensor,
        session: Session,
        record_dir: Path | None = None,
        to_judge: Callable[[Event], Event | None] = lambda event: event,
    ) -> None:
        self._to_judge = to_judge
        self.sensor = sensor
        self.session = session
        self.policy = session.policy
        self.sensitive = SensitivePaths(self.policy.sensitive_paths, homes_of(self.policy))
        self.taint = KernelTaint()
        self.names = Names()
        self.watches: set[Watch] = set()
        self.has_watched = False
        self.is_recording = record_dir is not None
        self._capture = EgressCapture(record_dir, session.id, self.policy) if record_dir else None
        self._cut_off: set[str] = set()
        self._armed = False
        self._epoch = 0
        self._closed = False
        self._notices = _Notices(session)
        self._loading = asyncio.Lock()
        self._reloads: asyncio.Task[None]

    async def __aenter__(self) -> Self:
        await self.session.watch_taint(self._learn)
        self._reloads = asyncio.create_task(self._follow_reloads())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._reloads.cancel()
        await asyncio.gather(*(watch.close() for watch in list(self.watches)))
        self._closed = True
        self.taint.withdraw()
        if self._capture:
            self._capture.close()

    @property
    def is_enforcing(self) -> bool:
        return self.policy.enforcement == "block"

    async def adopt(self, server: str, pid: int, *, wrapped: bool = False) -> Watch:
        """Move a process of ours, which must not have run its command yet, into a cgroup of its own."""
        return await self._begin(server, pid if wrapped else 0, "adopt", pid=pid)

    async def watch(self, server: str, cgroup: Path) -> Watch:
        """Watch a cgroup that somebody else made, with all below it. It is left as it was found."""
        return await self._begin(server, 0, "watch", os.fsencode(cgroup))

    async def decide(self, event: Event) -> Decision:
        judged = self._to_judge(event)
        decision = Decision(0) if judged is None else await self.session.decide(judged)
        if self._capture and (failure := self._capture.write(event, decision)):
            await self.session.notify(Notice("sensor", failure))
        return decision

    async def name_peer(self, event: SocketEvent) -> None:
        """Tell the engine the names of a socket's address, ahead of the event itself."""
        if event.protocol == "unix":
            return
        lookups = list(self.names.from_hosts_file(event.address))
        if isinstance(event, Egress):
            name = self.names.claim_worth_checking(
                event.payload, event.address, event.port, self._exempt_hosts()
            )
            if name and await self.session.scrub(name) == name:
                lookups += await self.names.look_up(name)
        for lookup in lookups:
            await self.decide(lookup)

    def cut_off(self, server: str) -> None:
        """No network, in this life of the server or a later one, until the policy is reloaded."""
        self._cut_off.add(server)
        self._configure()

    async def _begin(self, server: str, wrapped_pid: int, do: str, data: bytes = b"", **fields: Any) -> Watch:
        link = await self.sensor.working_link()
        async with self._loading:
            await self._load(link)
            link.tell("hint", self.sensitive.hints)
            cgroup = (await link.ask(do, data, flags=self._flags(server), **fields))[0]["cgroup"]
            self.sensor.watchers[cgroup] = watch = Watch(self, link, cgroup, server, wrapped_pid)
            self.watches.add(watch)
            self.has_watched = True
        self._configure()
        return watch

    def _learn(self, secrets: Sequence[Secret]) -> Awaitable[None] | None:
        if self._closed:
            return None
        self.taint.add(secrets)
        return None if not self.is_enforcing or self._load_at_once() else self._catch_up()

    def _load_at_once(self) -> bool:
        """Returns whether nothing is left to do."""
        if not self._armed or self._loading.locked() or not self.taint.load_at_once(self.sensor.link.table):
            return False
        return not self.taint.is_full or _FULL in self._notices.told

    async def _catch_up(self) -> None:
        try:
            async with self._loading:
                if self.watches:
                    await self._load(self.sensor.link)
        except SensorLostError:
            return  # Its processes are being stopped, and the next loader is given everything.
        except InterlockError as error:
            await self._notices.tell_once(_NOT_LOADED.format(error))

    async def _load(self, link: LoaderConnection) -> None:
        if not self.is_enforcing or link.cannot_hold:
            return
        await self.taint.load(link.table)
        if self.taint.is_full:
            await self._notices.tell_once(_FULL)
        if self.taint and not self._armed:
            self._armed = True
            await asyncio.gather(
                *(watch.link.ask("configure", **self._settings(watch)) for watch in self._live())
            )

    async def _follow_reloads(self) -> None:
        while True:
            await asyncio.sleep(RELOAD_CHECK_SECONDS)
            if self.session.policy is not self.policy:
                self.policy, self._epoch = self.session.policy, self._epoch + 1
                self.sensitive = SensitivePaths(self.policy.sensitive_paths, homes_of(self.policy))
                self.sensor.link.tell("hint", self.sensitive.hints)
                self._cut_off.clear()
                await self._catch_up()
                self._configure()

    def _configure(self) -> None:
        for watch in self._live():
            watch.link.tell("configure", **self._settings(watch))

    def _live(self) -> list[Watch]:
        return [watch for watch in self.watches if watch.link is self.sensor.link]

    def _settings(self, watch: Watch) -> dict[str, Any]:
        flags = self._flags(watch.server) | layout.GROUP_STOPPED * watch.stopped
        return {"cgroup": watch.cgroup, "flags": flags, "epoch": self._epoch}

    def _flags(self, server: str) -> int:
        return (
            layout.GROUP_ENFORCE * self.is_enforcing
            | layout.GROUP_ARMED * self._armed
            | layout.GROUP_STOPPED * (server in self._cut_off)
            | layout.GROUP_TLS * self.policy.sensor.tls
            | layout.GROUP_OPENS * (self.is_recording or bool(self.policy.sensitive_paths))
            | layout.GROUP_RECORDED * self.is_recording
            | layout.GROUP_ANY_PATH * self.sensitive.any_path
        )

    def _exempt_hosts(self) -> list[str]:
        policy = self.policy
        listed = [*(flow.host for flow in policy.allow_flows), *(h for s in policy.servers for h in s.hosts)]
        return [*policy.egress_allowlist, *policy.model_hosts, *filter(None, listed), *self.taint.hosts]
