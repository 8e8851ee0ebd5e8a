"""Join each program to the subprograms that it calls, which bcc cannot do.

The kernel verifies a global subprogram once, apart from its callers, if it is told in BTF what the subprogram
takes. That keeps the sensor's long loops far below the verifier's limit on old kernels, and quick to load.
"""

from __future__ import annotations

import struct
from typing import Any

_PACKET, _TRANSFER = "__sk_buff", "transfer"
_STRUCT_BYTES = {_PACKET: 0, _TRANSFER: 176}
"""The kernel knows a program's context by its name. Any other struct is just so much memory."""
_SUBPROGRAMS = {
    "triage": _PACKET,
    "conclude": _PACKET,
    "scan_block": _PACKET,
    "copy_chunk": _TRANSFER,
    "report_memory": _TRANSFER,
    "report_vector": _TRANSFER,
    "report_written": _TRANSFER,
}
"""Each takes one pointer, to this struct, and returns an int."""
_BY_NUMBER = dict(enumerate(_SUBPROGRAMS, 2_000_001))
_PROGRAM = "program"

_INSTRUCTION = struct.Struct("=BBhi")
_LOAD_WIDE, _CALL = 0x18, 0x85
_MAP_DESCRIPTOR = _RELATIVE = 1 << 4
_INT, _POINTER, _STRUCT, _FUNCTION, _PROTOTYPE = 1, 2, 4, 12, 13
_SIGNED_32_BITS, _GLOBAL = 1 << 24 | 32, 1


def definitions() -> list[str]:
    """For the compiler."""
    numbers = [f"-DSUBPROGRAM_{name}={number}" for number, name in _BY_NUMBER.items()]
    return [*numbers, f"-DSIZE_{_TRANSFER}={_STRUCT_BYTES[_TRANSFER]}"]


def link(functions: dict[str, bytes], maps: dict[int, str]) -> dict[str, Any]:
    """`maps` has the name for each number that stands for a map in the code."""
    types, ids = _describe()
    programs = {}
    for name in functions.keys() - _SUBPROGRAMS.keys():
        code, starts = _with_subprograms(functions[name], functions)
        programs[name] = {
            "code": code.hex(),
            "maps": _map_uses(code, maps),
            "functions": [(start, ids[function]) for function, start in starts.items()],
        }
    return {"types": types.hex(), "programs": programs}


def _with_subprograms(program: bytes, functions: dict[str, bytes]) -> tuple[bytes, dict[str, int]]:
    """And the instruction at which each starts."""
    instructions, starts = list(_INSTRUCTION.iter_unpack(program)), {_PROGRAM: 0}
    for index, (operation, _, _, number) in enumerate(instructions):  # also over those that it adds
        if operation == _CALL and number in _BY_NUMBER:
            name = _BY_NUMBER[number]
            if name not in starts:
                starts[name] = len(instructions)
                instructions += _INSTRUCTION.iter_unpack(functions[name])
            instructions[index] = (_CALL, _RELATIVE, 0, starts[name] - index - 1)
    return b"".join(_INSTRUCTION.pack(*instruction) for instruction in instructions), starts


def _map_uses(code: bytes, maps: dict[int, str]) -> list[tuple[int, str]]:
    """Where the instructions hold a map's descriptor, which is another in each process that loads them."""
    return [
        (_INSTRUCTION.size * index + 4, maps[value])
        for index, (operation, registers, _, value) in enumerate(_INSTRUCTION.iter_unpack(code))
        if operation == _LOAD_WIDE and registers & 0xF0 == _MAP_DESCRIPTOR
    ]


def _describe() -> tuple[bytes, dict[str, int]]:
    """The BTF, and the id in it of each function."""
    names, types = bytearray(1), []

    def named(name: str) -> int:
        names.extend(name.encode() + b"\0")
        return len(names) - len(name) - 1

    def add(name: int, kind: int, count: int, *words: int) -> int:
        types.append(struct.pack(f"={2 + len(words)}I", name, kind << 24 | count, *words))
        return len(types)

    result = add(named("int"), _INT, 0, 4, _SIGNED_32_BITS)
    ids = {_PROGRAM: add(named(_PROGRAM), _FUNCTION, 0, add(0, _PROTOTYPE, 0, result))}
    for name, taken in _SUBPROGRAMS.items():
        pointer = add(0, _POINTER, 0, add(named(taken), _STRUCT, 0, _STRUCT_BYTES[taken]))
        prototype = add(0, _PROTOTYPE, 1, result, named("argument"), pointer)
        ids[name] = add(named(name), _FUNCTION, _GLOBAL, prototype)
    body = b"".join(types)
    header = struct.pack("=HBB5I", 0xEB9F, 1, 0, 24, 0, len(body), len(body), len(names))
    return header + body + names, ids
