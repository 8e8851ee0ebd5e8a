"""Where functions are in a 64-bit ELF file. The file is a watched process's, so nothing in it is trusted."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator

MAX_TABLE_BYTES = 64 * 1024 * 1024
_SECTION = struct.Struct("<4xI8xQQQI20x")  # type, address, offset, size, link
_SYMBOL = struct.Struct("<IBxHQ8x")  # name, info, section, value
_SYMBOL_TABLES, _FUNCTION = (2, 11), 2


def function_offsets(descriptor: int, names: tuple[bytes, ...]) -> set[int]:
    """The offsets in the file of those of `names` that it defines."""
    try:
        return set(_offsets(descriptor, names))
    except (struct.error, IndexError, OverflowError, OSError):
        return set()


def _offsets(descriptor: int, names: tuple[bytes, ...]) -> Iterator[int]:
    def read(offset: int, size: int) -> bytes:
        return os.pread(descriptor, size, offset) if size <= MAX_TABLE_BYTES else b""

    header = read(0, 64)
    if not header.startswith(b"\x7fELF\x02\x01"):
        return
    table, count = struct.unpack_from("<Q12xH", header, 40)
    sections = list(_SECTION.iter_unpack(read(table, count * _SECTION.size)))
    tables = {
        kind: (offset, size, link) for kind, _, offset, size, link in sections if kind in _SYMBOL_TABLES
    }
    wanted = tuple(name + b"\0" for name in names)
    # The exported symbols first: they are few, and the full table is needed only where they lack these.
    for _, (offset, size, link) in sorted(tables.items(), reverse=True):
        strings = read(*sections[link][2:4])
        if not any(name in strings for name in wanted):
            continue
        for name, info, section, value in _SYMBOL.iter_unpack(read(offset, size)):
            if section and info & 15 == _FUNCTION and strings.startswith(wanted, name):
                yield value - sections[section][1] + sections[section][2]
        return
