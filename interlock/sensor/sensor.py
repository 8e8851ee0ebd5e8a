"""One loader for the whole process, and the pump that hands its records to their watchers."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator
from typing import Protocol

from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.sensor.link import ANSWER_SECONDS, Frame, LoaderConnection, connect
from interlock.sensor.loader.layout import KernelRecord
from interlock.sensor.records import read_batch

FLUSH_SECONDS = 3 * ANSWER_SECONDS
MAX_FLUSHES_AT_ONCE = 256
"""Well under what the loader takes."""


class Watcher(Protocol):
    async def handle(self, record: KernelRecord, data: bytes) -> None: ...
    async def count_losses(self, payloads: int, events: int) -> None: ...
    async def lose_sensor(self) -> None: ...


class KernelSensor:
    """When its loader dies, it starts another, whose first act is to kill what the dead one guarded."""

    def __init__(self, link: LoaderConnection, *, hold: bool) -> None:
        self.link = link
        self.watchers: dict[int, Watcher] = {}
        """By cgroup."""
        self._hold = hold
        self._marks = itertools.count()
        self._flushes: dict[int, asyncio.Event] = {}
        self._room_to_flush = asyncio.Semaphore(MAX_FLUSHES_AT_ONCE)
        self._closing = False
        self._mending = asyncio.Lock()
        self._pump = asyncio.create_task(self._run(link))

    async def working_link(self) -> LoaderConnection:
        """Raises InterlockError. By the time it returns or raises, the watchers of a lost loader know."""
        async with self._mending:
            if self.link.closed.is_set():
                await asyncio.shield(self._pump)
                if self.link.closed.is_set():
                    self._take(await connect(self.link.service, hold=self._hold))
            return self.link

    async def flush(self) -> None:
        """Returns once all that has happened so far has been judged. Not to be awaited by the pump itself."""
        async with self._room_to_flush:
            if not self.link.closed.is_set():
                await self._flush()

    async def _flush(self) -> None:
        done = self._flushes[mark := next(self._marks)] = asyncio.Event()
        self.link.tell("flush", mark=mark)
        try:
            await asyncio.wait_for(done.wait(), FLUSH_SECONDS)
        except TimeoutError:
            self.link.abandon()
        finally:
            del self._flushes[mark]

    async def close(self) -> None:
        if self.link.closed.is_set():
            await self._pump
        self._closing = True
        await self.link.close()
        await self._pump

    def _take(self, link: LoaderConnection) -> None:
        self.link, self._pump = link, asyncio.create_task(self._run(link))

    async def _run(self, link: LoaderConnection) -> None:
        try:
            while batch := await link.batches.get():
                link.tell("more")
                await self._hand_out(batch)
        except Exception as error:
            # With nobody to judge, nothing could be released or stopped.
            asyncio.get_running_loop().call_exception_handler({"message": "sensor", "exception": error})
            link.abandon()
            await link.closed.wait()
        if not self._closing:
            await self._recover(link)
        for done in self._flushes.values():
            done.set()

    async def _hand_out(self, batch: Frame) -> None:
        fields, records = batch
        for cgroup, payloads, events in fields["lost"]:
            if watcher := self.watchers.get(cgroup):
                await watcher.count_losses(payloads, events)
        for record, data in read_batch(records):
            if watcher := self.watchers.get(record.cgroup):
                await watcher.handle(record, data)
                # Judging need not yield by itself, and a flood must not hold up the client's calls.
                await asyncio.sleep(0)
        for mark in fields["flushed"]:
            if done := self._flushes.get(mark):
                done.set()

    async def _recover(self, link: LoaderConnection) -> None:
        orphans, self.watchers = self.watchers, {}
        for watcher in orphans.values():
            await watcher.lose_sensor()
        with contextlib.suppress(InterlockError):
            link = await connect(link.service, hold=self._hold)
            if self._closing:
                await link.close()
            else:
                self._take(link)


@contextlib.asynccontextmanager
async def open_sensor(policy: Policy, *, hold: bool = True) -> AsyncIterator[KernelSensor]:
    """Raises InterlockError. Without `hold` it sees only syscalls, as on a kernel with no cgroup programs."""
    sensor = KernelSensor(await connect(policy.sensor.socket, hold=hold), hold=hold)
    try:
        yield sensor
    finally:
        await sensor.close()
