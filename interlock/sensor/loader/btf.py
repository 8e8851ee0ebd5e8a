"""Struct offsets from the running kernel's own type information, so that no headers are needed."""

from __future__ import annotations

import struct
from pathlib import Path

KERNEL_TYPES = Path("/sys/kernel/btf/vmlinux")

_POINTER, _ARRAY, _STRUCT, _UNION = 2, 3, 4, 5
_ALIASES = (8, 9, 10, 11, 18)  # typedef, volatile, const, restrict, type tag
_FIXED_EXTRA = {1: 4, _ARRAY: 12, 14: 4, 17: 4}
_EXTRA_PER_MEMBER = {_STRUCT: 12, _UNION: 12, 6: 8, 13: 8, 15: 12, 19: 12}
_TRIPLE = struct.Struct("=III")


class KernelTypes:
    def __init__(self, data: bytes) -> None:
        header, types_at, types_size, names_at, _ = struct.unpack_from("=IIIII", data, 4)
        self._data = data
        self._names_at = header + names_at
        self._positions = [0]
        self._structs: dict[str, int] = {}
        position, end = header + types_at, header + types_at + types_size
        while position < end:
            name, info, _ = _TRIPLE.unpack_from(data, position)
            kind, members = info >> 24 & 31, info & 0xFFFF
            if kind == _STRUCT and members:
                self._structs.setdefault(self._name(name), len(self._positions))
            self._positions.append(position)
            position += 12 + _FIXED_EXTRA.get(kind, 0) + members * _EXTRA_PER_MEMBER.get(kind, 0)

    def locate(self, path: str) -> tuple[int, int] | None:
        """The offset and size of `struct.member.member`. An array stands for its first element."""
        name, *members = path.split(".")
        if name not in self._structs:
            return None
        offset, type_id = 0, self._structs[name]
        for member in members:
            found = self._member(type_id, member)
            if found is None:
                return None
            offset, type_id = offset + found[0], found[1]
        _, kind, _, size = self._resolved(type_id)
        return offset, 8 if kind == _POINTER else size

    def _member(self, type_id: int, wanted: str) -> tuple[int, int] | None:
        position, kind, members, _ = self._resolved(type_id)
        for index in range(members if kind in (_STRUCT, _UNION) else 0):
            name, member_type, bits = _TRIPLE.unpack_from(self._data, position + 12 + 12 * index)
            offset = (bits & 0xFFFFFF) // 8
            if name and self._name(name) == wanted:
                return offset, member_type
            inner = None if name else self._member(member_type, wanted)
            if inner:
                return offset + inner[0], inner[1]
        return None

    def _resolved(self, type_id: int) -> tuple[int, int, int, int]:
        """Position, kind, member count and size, seen through aliases and arrays."""
        while True:
            position = self._positions[type_id]
            _, info, size = _TRIPLE.unpack_from(self._data, position)
            kind = info >> 24 & 31
            if kind == _ARRAY:
                type_id = _TRIPLE.unpack_from(self._data, position + 12)[0]
            elif kind in _ALIASES:
                type_id = size
            else:
                return position, kind, info & 0xFFFF, size

    def _name(self, offset: int) -> str:
        start = self._names_at + offset
        return self._data[start : self._data.index(0, start)].decode()
