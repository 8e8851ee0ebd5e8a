"""Compile bpf/ with bcc into an image: instructions and map definitions, as plain data.

It runs in a process of its own, because clang takes over 100 MB and an assertion in it aborts the process.
"""

from __future__ import annotations

import ctypes
import os
import struct
import tempfile
from pathlib import Path
from typing import Any

from interlock.model.errors import InterlockError
from interlock.sensor.loader.btf import KERNEL_TYPES, KernelTypes
from interlock.sensor.loader.machine import this_machine
from interlock.system.bundled import bundled

# bcc rewrites map calls in its main file only, so the parts are joined rather than included.
SOURCES = (
    *("shared.h", "table.h", "state.h", "report.h", "task.h"),
    *("egress.c", "scan.c", "sockets.c", "writes.c", "tls.c", "opens.c", "syscalls.c", "writers.c"),
)
_EMPTY_HEADERS = (
    *(f"linux/{name}.h" for name in ("version", "types", "log2", "bpf_common")),
    *(f"uapi/linux/{name}.h" for name in ("if_ether", "ptrace", "if_packet", "bpf")),
    "asm/page.h",
)
_FIELDS = {
    "cred": "fsuid fsgid",
    "dentry": "d_parent d_name.name",
    "fdtable": "fd max_fds",
    "file": "f_inode f_mode f_path.dentry f_path.mnt private_data",
    "files_struct": "fdt",
    "inode": "i_mode i_ino i_size i_sb",
    "mount": "mnt mnt_id mnt.mnt_root mnt_parent mnt_mountpoint",
    "pid": "numbers.nr",
    "signal_struct": "tty",
    "sock": "sk_protocol sk_type sk_socket sk_peer_pid",
    "sock_common": "skc_cookie skc_family skc_daddr skc_dport skc_num skc_v6_daddr",
    "socket": "sk file",
    "super_block": "s_dev",
    "task_struct": "files cred signal comm group_leader",
    "tcp_sock": "write_seq",
    "unix_address": "len name",
    "unix_sock": "addr peer",
}
_CHANGE_TIMES = ("inode.i_ctime_nsec", "inode.__i_ctime.tv_nsec", "inode.i_ctime.tv_nsec")
_LOAD_WIDE, _MAP_DESCRIPTOR = 0x18, 1
_NUMBERED_MAPS = {1_000_001: "payloads", 1_000_002: "events"}


def _definitions() -> list[str]:
    """A field that this kernel lacks stays undefined, and the compiler says whether it was needed."""
    types, machine = KernelTypes(KERNEL_TYPES.read_bytes()), this_machine()
    paths = [f"{name}.{field}" for name, fields in _FIELDS.items() for field in fields.split()]
    places = {path.replace(".", "_"): types.locate(path) for path in paths}
    places["inode_changed"] = next(filter(None, map(types.locate, _CHANGE_TIMES)), None)
    for name, (member, index) in machine.registers.items():
        register = types.locate(f"pt_regs.{member}")
        places[name] = register and (register[0] + index * register[1], register[1])
    flags = [f"-DPAGE_SIZE={os.sysconf('SC_PAGE_SIZE')}"]
    flags += [f"-DNR_{name}={number}" for name, number in machine.syscalls.items()]
    flags += [f"-DMAP_{name}={number}" for number, name in _NUMBERED_MAPS.items()]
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
    programs = {}
    for index in range(lib.bpf_num_functions(module)):
        name = lib.bpf_function_name(module, index)
        code = ctypes.string_at(lib.bpf_function_start(module, name), lib.bpf_function_size(module, name))
        programs[name.decode()] = {"code": code.hex(), "maps": _map_uses(code, names)}
    return {"maps": maps, "programs": programs}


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


def _map_uses(code: bytes, names: dict[int, str]) -> list[tuple[int, str]]:
    """Where the instructions hold a map's descriptor, which is another in each process that loads them."""
    instructions = enumerate(struct.iter_unpack("=BBhi", code))
    return [
        (8 * index + 4, names[value])
        for index, (operation, registers, _, value) in instructions
        if operation == _LOAD_WIDE and registers >> 4 == _MAP_DESCRIPTOR
    ]
