"""One watched process tree: its records go to the session, and the session's decisions are enforced on it."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from interlock.engine.sockets.connections import UNFINISHED_SECONDS
from interlock.model.decision import STOPPING_ACTIONS, Action, Decision, Finding
from interlock.model.errors import InterlockError
from interlock.model.events import Connect, Egress, FileOpen, Loss, Outcome
from interlock.sensor import records
from interlock.sensor.holds import Holding
from interlock.sensor.link import Link, SensorLostError
from interlock.sensor.loader import layout
from interlock.sensor.loader.files import MAX_FILE_BYTES
from interlock.sensor.loader.layout import Record
from interlock.sensor.notices import Notices
from interlock.sensor.traffic import OnSocket, Traffic

if TYPE_CHECKING:
    from interlock.sensor.guard import Guard

DRAIN_SECONDS = UNFINISHED_SECONDS + 1
"""How long a tree's last sockets may be silent before they are left to the kernel's scan alone."""
_POLL_SECONDS = 0.02
# No bound can be given: the same data may hold other secrets, and more of this one in unread forms.
_TOO_LATE = "The data had already left. Treat all of it as exposed, and rotate every secret in it."


class Watch:
    def __init__(self, guard: "Guard", link: Link, cgroup: int, server: str, wrapped_pid: int) -> None:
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
        self._traffic = Traffic(holding, self._judge, server, wrapped_pid)
        self._stopping: asyncio.Task[None] | None = None
        self._notices = Notices(guard.session)

    async def handle(self, record: Record, data: bytes) -> None:
        with contextlib.suppress(SensorLostError):
            if record.kind == layout.KIND_OPEN:
                await self._opened(record, os.fsdecode(data).encode("utf-8", "replace").decode())
            elif record.kind == layout.KIND_ANSWER:
                message = data[2:] if record.protocol == layout.PROTOCOL_TCP else data
                for lookup in self._guard.names.from_answer(records.address_text(record.address), message):
                    await self._guard.decide(lookup)
            else:
                await self._traffic.handle(record, data)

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

    async def _opened(self, record: Record, path: str) -> None:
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
