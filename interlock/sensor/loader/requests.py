"""What a client can ask for. It may be anybody, so each request reaches only that caller's own cgroups."""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Callable
from typing import Any

from interlock.sensor.loader import bpf_calls, files, layout, tcp
from interlock.sensor.loader.caller import Caller
from interlock.sensor.loader.cgroups import Hierarchy
from interlock.sensor.loader.feed import RecordFeed
from interlock.sensor.loader.groups import Groups, Watched
from interlock.sensor.loader.image import load_image
from interlock.sensor.loader.probes import Probes
from interlock.sensor.loader.programs import AttachPoints, BpfPrograms

LINGER_SECONDS = 120.0

Fields = dict[str, Any]
Answer = tuple[Fields, bytes]
_DONE: Answer = ({}, b"")


def _number(fields: Fields, name: str, limit: int = 1 << 64) -> int:
    value = fields.get(name)
    if type(value) is not int or not 0 <= value < limit:
        raise ValueError(f"{name} is not a number in range")
    return value


class Requests:
    def __init__(self, caller: Caller, *, hold: bool) -> None:
        hierarchy = Hierarchy()
        hierarchy.sweep()
        self._programs = BpfPrograms(load_image())
        self.hooks = AttachPoints(self._programs, hold=hold)
        self._groups = Groups(self._programs, caller, hierarchy, self.hooks.on_cgroups)
        self._groups.check_that_one_can_be_made()
        self._lingers = self._has_shared_table = False
        self.descriptors: list[int] = []
        """To go to the client, no later than the last answer."""
        self.probes = Probes(self._programs)
        self.feed = RecordFeed(self._programs, self._groups, self._inspect, self._wake)

    def answer(self, fields: Fields, data: bytes) -> Answer:
        """Raises InterlockError or OSError if it cannot be done, and ValueError if it is no request."""
        handler: Callable[[Fields, bytes], Answer | None] | None = getattr(
            self, f"_do_{fields.get('do')}", None
        )
        if handler is None:
            raise ValueError("no such request")
        try:
            return handler(fields, data) or _DONE
        except struct.error:
            raise ValueError("its data has the wrong size") from None

    def close(self) -> None:
        for watched in list(self._groups.watched.values()):
            self._groups.forget(watched)
        self.hooks.close()

    def linger(self) -> None:
        """The scan ends with this process, and then holds even the harmless bytes that a slow peer awaits."""
        deadline = time.monotonic() + LINGER_SECONDS
        while self._lingers and time.monotonic() < deadline:
            if bpf_calls.is_empty(self._programs.map("sockets"), 8):
                return
            time.sleep(0.1)

    def _watched(self, fields: Fields) -> Watched:
        return self._groups[_number(fields, "cgroup")]

    def _inspect(self, record: layout.KernelRecord) -> None:
        watched = self._groups.watched.get(record.cgroup)
        if watched and self._groups.holds(watched, record.pid):
            self.probes.inspect(record.pid)
        if record.flags & layout.RECORD_HELD:
            self._release(record, layout.RELEASE_SEALED, record.sequence)

    def _release(
        self, record: layout.KernelRecord, kind: int, sequence: int, *, partly: bool = False
    ) -> None:
        key = layout.RELEASE_KEY.pack(record.socket, kind)
        release = layout.RELEASE.pack(sequence & 0xFFFFFFFF, record.ticket, partly)
        bpf_calls.update(self._programs.map("releases"), key, release)
        self._wake(record)

    def _wake(self, record: layout.KernelRecord) -> None:
        watched = self._groups.watched.get(record.cgroup)
        if watched and self._groups.holds(watched, record.pid):
            tcp.nudge(record)

    def _do_more(self, fields: Fields, data: bytes) -> None:
        self.feed.allow_more()

    def _do_flush(self, fields: Fields, data: bytes) -> None:
        self.feed.flush(_number(fields, "mark"))

    def _do_linger(self, fields: Fields, data: bytes) -> None:
        self._lingers = True

    def _do_adopt(self, fields: Fields, data: bytes) -> Answer:
        watched = self._groups.adopt(_number(fields, "pid", 1 << 31), _number(fields, "flags", 1 << 32))
        return {"cgroup": watched.cgroup.id}, b""

    def _do_watch(self, fields: Fields, data: bytes) -> Answer:
        return {
            "cgroup": self._groups.watch(os.fsdecode(data), _number(fields, "flags", 1 << 32)).cgroup.id
        }, b""

    def _do_configure(self, fields: Fields, data: bytes) -> None:
        self._watched(fields).configure(_number(fields, "flags", 1 << 32), _number(fields, "epoch", 1 << 32))

    def _do_count(self, fields: Fields, data: bytes) -> Answer:
        return {"processes": len(self._watched(fields).cgroup.processes())}, b""

    def _do_kill(self, fields: Fields, data: bytes) -> Answer:
        processes, empty = self._watched(fields).kill()
        return {"processes": processes, "empty": empty}, b""

    def _do_forget(self, fields: Fields, data: bytes) -> None:
        self._groups.forget(self._watched(fields))

    def _do_share_table(self, fields: Fields, data: bytes) -> None:
        """The client writes it directly. It is this caller's alone, and `scan` is safe with any content."""
        if self._has_shared_table:
            raise ValueError("the table is shared already")
        self._programs.enable_scan()
        self._has_shared_table = True
        self.descriptors += map(self._programs.map, ("filter", "buckets"))

    def _do_hint(self, fields: Fields, data: bytes) -> None:
        for hint in layout.HINT_KEY.iter_unpack(data):
            bpf_calls.update(self._programs.map("hints"), layout.HINT_KEY.pack(*hint), b"\1")

    def _do_read(self, fields: Fields, data: bytes) -> Answer:
        record = layout.read_record(data)
        opened = self.feed.opens.get((record.cgroup, record.token))
        content = files.read_opened(*opened) if opened else None
        return {"read": content is not None}, content or b""

    def _do_settle(self, fields: Fields, data: bytes) -> None:
        record = layout.read_record(data)
        watched = self._groups[record.cgroup]
        watched.shared.opens_settled += 1
        if record.flags & layout.RECORD_PAUSED:
            self.feed.resume(record)

    def _do_release(self, fields: Fields, data: bytes) -> None:
        record = layout.read_record(data)
        if record.kind == layout.KIND_SEALED:
            self._release(record, layout.RELEASE_SEALED, record.sequence)
        elif record.protocol == layout.PROTOCOL_TCP:
            self._release(record, layout.RELEASE_PACKETS, record.sequence + record.length)
        else:
            key = layout.DATAGRAM.pack(
                record.cgroup, record.token, record.address, record.port, record.ticket
            )
            bpf_calls.update(self._programs.map("harmless_datagrams"), key, b"\1")

    def _do_release_part(self, fields: Fields, data: bytes) -> None:
        record = layout.read_record(data)
        end = record.sequence + _number(fields, "length", 1 << 31)
        self._release(record, layout.RELEASE_SEALED, end, partly=True)

    def _do_reset(self, fields: Fields, data: bytes) -> None:
        record, sockets = layout.read_record(data), self._programs.map("sockets")
        if bpf_calls.contains(
            sockets, struct.pack("=Q", record.socket), self._programs.value_size("sockets")
        ):
            for network in self._groups[record.cgroup].networks.values():
                tcp.reset(record, network)
