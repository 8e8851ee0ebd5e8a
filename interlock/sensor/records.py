"""Read a batch of kernel records."""

import ipaddress
from functools import cache, lru_cache
from typing import Literal, TypeAlias

from interlock.sensor.loader import layout
from interlock.sensor.loader.layout import KernelRecord
from interlock.sensor.loader.machine import this_machine

MAX_JOINED_BYTES = 128 * 1024

Protocol: TypeAlias = Literal["tcp", "udp", "unix", "other"]
_PROTOCOLS: dict[int, Protocol] = {
    layout.PROTOCOL_TCP: "tcp",
    layout.PROTOCOL_UDP: "udp",
    layout.PROTOCOL_UNIX: "unix",
}


def read_batch(batch: bytes) -> list[tuple[KernelRecord, bytes]]:
    """Packets that follow on from each other are joined, because each event has a fixed cost."""
    runs: list[tuple[KernelRecord, list[bytes]]] = []
    at = 0
    while at < len(batch):
        record = layout.read_record(batch, at)
        at += layout.RECORD.size + record.length
        data = batch[at - record.length : at]
        if runs and _continues(runs[-1][0], record):
            first, parts = runs[-1]
            parts.append(data)
            runs[-1] = first._replace(length=first.length + record.length), parts
        else:
            runs.append((record, [data]))
    return [(record, b"".join(parts)) for record, parts in runs]


def _continues(first: KernelRecord, second: KernelRecord) -> bool:
    return (
        first.kind == second.kind == layout.KIND_PACKET
        and (first.socket, first.pid, is_held(first)) == (second.socket, second.pid, is_held(second))
        and first.length + second.length <= MAX_JOINED_BYTES
        and (first.protocol == layout.PROTOCOL_TCP or bool(second.flags & layout.RECORD_CONTINUED))
        and first.sequence + first.length & 0xFFFFFFFF == second.sequence
    )


def is_held(record: KernelRecord) -> bool:
    return bool(record.flags & layout.RECORD_HELD)


def packed(record: KernelRecord) -> bytes:
    return layout.RECORD.pack(*record)


def protocol_of(record: KernelRecord) -> Protocol:
    return _PROTOCOLS.get(record.protocol, "other")


def program_of(record: KernelRecord) -> str:
    return record.program.partition(b"\0")[0].decode("utf-8", "replace")


def syscall_of(record: KernelRecord) -> str:
    return _syscall_names().get(record.syscall, "") if record.pid else ""


@lru_cache(4096)
def address_text(address: bytes) -> str:
    """Empty when the kernel could not tell."""
    parsed = ipaddress.IPv6Address(address)
    return str(parsed.ipv4_mapped or parsed) if any(address) else ""


@cache
def _syscall_names() -> dict[int, str]:
    return {number: name for name, number in this_machine().syscalls.items()}
