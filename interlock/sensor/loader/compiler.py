"""Compile bpf/ with bcc into an image: instructions and map definitions, as plain data.

Struct offsets come from the running kernel's own type information (BTF), so no headers are needed. It runs
in a process of its own, because clang takes over 100 MB and an assertion in it aborts the process.
"""

from __future__ import annotations

import ctypes
import os
import struct
import tempfile
from pathlib import Path
from typing import Any

from interlock.model.errors import InterlockError
from interlock.sensor.loader import linker
from interlock.sensor.loader.machine import this_machine
from interlock.system.bundled import bundled

KERNEL_TYPES = Path("/sys/kernel/btf/vmlinux")

_POINTER, _ARRAY, _STRUCT, _UNION = 2, 3, 4, 5
_ALIASES = (8, 9, 10, 11, 18)  # typedef, volatile, const, restrict, type tag
_FIXED_EXTRA = {1: 4, _ARRAY: 12, 14: 4, 17: 4}
_EXTRA_PER_MEMBER = {_STRUCT: 12, _UNION: 12, 6: 8, 13: 8, 15: 12, 19: 12}
_TRIPLE = struct.Struct("=III")
# bcc rewrites map calls in its main file only, so the parts are joined rather than included.
SOURCES = (
    *("shared.h", "table.h", "state.h", "report.h", "task.h", "memory.c"),
    *("egress.c", "scan.c", "sockets.c", "writes.c", "tls.c", "opens.c", "syscalls.c", "writers.c"),
)
_EMPTY_HEADERS = (
    *(f"linux/{name}.h" for name in ("version", "types", "log2", "bpf_common")),
    *(f"uapi/linux/{name}.h" for name in ("if_ether", "ptrace", "if_packet", "bpf")),
    "asm/page.h",
)
_FIELDS = {
    "cred": "fsuid fsgid",
    "dentry": "d_parent d_inode d_name.name",
    "fdtable": "fd max_fds",
    "file": "f_inode f_mode f_path.dentry f_path.mnt private_data",
    "files_struct": "fdt",
    "inode": "i_mode i_ino i_size i_sb",
    "mount": "mnt mnt_id mnt.mnt_root mnt_parent mnt_mountpoint",
    "pid": "numbers.nr",
    "signal_struct": "tty pids",
    "sock": "sk_protocol sk_type sk_socket sk_peer_pid",
    "sock_common": "skc_cookie skc_family skc_daddr skc_dport skc_num skc_v6_daddr",
    "socket": "sk file",
    "super_block": "s_dev",
    "task_struct": "files cred signal comm group_leader real_parent",
    "tcp_sock": "write_seq",
    "unix_address": "len name",
    "unix_sock": "addr peer",
}
_CHANGE_TIMES = ("inode.i_ctime_nsec", "inode.__i_ctime.tv_nsec", "inode.i_ctime.tv_nsec")
_NUMBERED_MAPS = {1_000_001: "payloads", 1_000_002: "events"}


class _KernelTypes:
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


def _definitions() -> list[str]:
    """A field that this kernel lacks stays undefined, and the compiler says whether it was needed."""
    types, machine = _KernelTypes(KERNEL_TYPES.read_bytes()), this_machine()
    paths = [f"{name}.{field}" for name, fields in _FIELDS.items() for field in fields.split()]
    places = {path.replace(".", "_"): types.locate(path) for path in paths}
    places["inode_changed"] = next(filter(None, map(types.locate, _CHANGE_TIMES)), None)
    for name, (member, index) in machine.registers.items():
        register = types.locate(f"pt_regs.{member}")
        places[name] = register and (register[0] + index * register[1], register[1])
    flags = [f"-DPAGE_SIZE={os.sysconf('SC_PAGE_SIZE')}"]
    flags += [f"-DNR_{name}={number}" for name, number in machine.syscalls.items()]
    flags += [f"-DMAP_{name}={number}" for number, name in _NUMBERED_MAPS.items()]
    flags += linker.definitions()
    for name, place in places.items():
        flags += [f"-DAT_{name}={place[0]}", f"-DSIZE_{name}={place[1]}"] if place else []
    return flags


def _write_kernel_tree(root: Path) -> None:
    for name in (*_EMPTY_HEADERS, "linux/kconfig.h"):
        path = root / "include" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"" if name in _EMPTY_HEADERS else bundled("bpf", "kconfig.h").read_bytes())


def compile_image() -> dict[str, Any]:
    import bcc

    lib = bcc.libbcc.lib
    source = "".join(f'#line 1 "{name}"\n{bundled("bpf", name).read_text()}' for name in SOURCES)
    flags = [flag.encode() for flag in _definitions()]
    with tempfile.TemporaryDirectory() as tree:
        _write_kernel_tree(Path(tree))
        os.environ["BCC_KERNEL_SOURCE"] = tree
        arguments = (ctypes.c_char_p * len(flags))(*flags)
        module = lib.bpf_module_create_c_from_string(source.encode(), 0, arguments, len(flags), True, None)
    if not module:
        raise InterlockError("bcc could not build the sensor.")
    maps = _maps(lib, ctypes.c_void_p(module))
    names = {lib.bpf_table_fd(module, name.encode()): name for name in maps} | _NUMBERED_MAPS
    functions = {}
    for index in range(lib.bpf_num_functions(module)):
        name = lib.bpf_function_name(module, index)
        code = ctypes.string_at(lib.bpf_function_start(module, name), lib.bpf_function_size(module, name))
        functions[name.decode()] = code
    # The scan then needs no lookup for each word.
    kind, key_size, word_size, words, map_flags = maps["filter"]
    maps["filter"] = [kind, key_size, word_size * words, 1, map_flags]
    return {"maps": maps, **linker.link(functions, names)}


def _maps(lib: Any, module: ctypes.c_void_p) -> dict[str, list[int]]:
    """Each map's type, key size, value size, entries and flags."""
    lib.bpf_table_name.restype = ctypes.c_char_p
    questions = ("type", "key_size", "leaf_size", "max_entries", "flags")
    return {
        lib.bpf_table_name(module, index).decode(): [
            getattr(lib, f"bpf_table_{question}_id")(module, index) for question in questions
        ]
        for index in range(lib.bpf_num_tables(module))
    }
