"""The kernel plane of one taint scope."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Self

from interlock.model.decision import Decision, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Egress, Event, SocketEvent
from interlock.model.secret import Secret
from interlock.sensor.egress_capture import EgressCapture
from interlock.sensor.link import Link, SensorLostError
from interlock.sensor.loader import layout
from interlock.sensor.names import Names
from interlock.sensor.notices import Notices
from interlock.sensor.sensitive import SensitivePaths
from interlock.sensor.sensor import Sensor
from interlock.sensor.taint import KernelTaint
from interlock.sensor.watch import Watch
from interlock.session.session import Session
from interlock.system.accounts import homes_of

RELOAD_CHECK_SECONDS = 0.25
_FULL = (
    "The kernel's table of secrets is full, so the newest are no longer held before their first packet. "
    "A leak of one is still found, and contained by a kill."
)
_NOT_LOADED = "The kernel was not given new secrets, so a leak of one is contained only after it is sent. {}"


class Guard:
    def __init__(
        self,
        sensor: Sensor,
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
        self._notices = Notices(session)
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

    async def _load(self, link: Link) -> None:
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
