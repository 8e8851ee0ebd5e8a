"""ZIP and tar, read from the front, so that a cut or damaged archive still gives its files."""

import re
import struct
from typing import TypeAlias

from interlock.proof.budget import Budget
from interlock.proof.inflate import inflate
from interlock.proof.magic import starts_as

Members: TypeAlias = tuple[list[tuple[str, bytes]], int]
"""Each file's name and content, and how many bytes were read."""

_ZIP_HEADER = struct.Struct("<4s2xHH8xI4xHH")
_ZIP_METHODS = {8: "deflate", 12: "bzip2", 93: "zstd", 95: "xz"}
_ZIP_STORED, _ZIP_LZMA = 0, 14
_ZIP_ENCRYPTED, _ZIP_SIZE_FOLLOWS = 1, 8
_ZIP_MEMBER = re.compile(rb"PK\x03\x04")
_ZIP_DESCRIPTOR = re.compile(rb"PK\x07\x08")
_MAX_DESCRIPTOR = 24
_TAR_BLOCK = 512
_OCTAL = re.compile(rb" *([0-7]+)")
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=([^\n]*)")


def read_zip(data: memoryview, budget: Budget) -> Members:
    members: list[tuple[str, bytes]] = []
    at = 0
    while header := _ZIP_MEMBER.search(data, at, at + _MAX_DESCRIPTOR + 4):
        if header.start() + _ZIP_HEADER.size > len(data):
            return members, len(data)
        if not budget.take_part():
            break
        _, flags, method, size, name_length, extra_length = _ZIP_HEADER.unpack_from(data, header.start())
        at = header.start() + _ZIP_HEADER.size
        name = str(data[at : at + name_length], "utf-8", "replace")
        at += name_length + extra_length
        content, consumed = _zip_member(data[at:], flags, method, size, budget)
        if content:
            members.append((name, content))
        at += consumed
    return members, min(at, len(data))


def _zip_member(data: memoryview, flags: int, method: int, size: int, budget: Budget) -> tuple[bytes, int]:
    if flags & _ZIP_ENCRYPTED or method not in (_ZIP_STORED, _ZIP_LZMA, *_ZIP_METHODS):
        if flags < 1 << 12 and method < 100:  # else these four bytes were no header
            budget.note("a ZIP member is encrypted, or packed in a way that cannot be read")
        return b"", size
    if method == _ZIP_STORED:
        if flags & _ZIP_SIZE_FOLLOWS or size == 0xFFFFFFFF:
            end = (_ZIP_DESCRIPTOR if flags & _ZIP_SIZE_FOLLOWS else _ZIP_MEMBER).search(data)
            size = end.start() if end else len(data)
        return _take(data[:size], budget), size
    if method == _ZIP_LZMA:
        # The same properties as a .lzma file, which then wants a size: here, unknown.
        alone = bytes(data[4:9]) + b"\xff" * 8 + data[9 : size or None]
        inflated = inflate("lzma", memoryview(alone), budget)
        return inflated.content, size or max(0, inflated.consumed - 4)
    inflated = inflate(_ZIP_METHODS[method], data, budget)
    return inflated.content, inflated.consumed


def read_tar(data: memoryview, budget: Budget) -> Members:
    members: list[tuple[str, bytes]] = []
    at, long_name = 0, b""
    while starts_as("tar", data[at:]) and budget.take_part():
        header = bytes(data[at : at + _TAR_BLOCK])
        if len(header) < _TAR_BLOCK:
            return members, len(data)
        if _octal(header[148:156]) != sum(header[:148] + b" " * 8 + header[156:]):
            break  # no header, only text that mentions one
        size = _octal(header[124:136])
        content = _take(data[at + _TAR_BLOCK : at + _TAR_BLOCK + size], budget)
        at += _TAR_BLOCK + size + -size % _TAR_BLOCK
        if header[156:157] == b"L":
            long_name = content.rstrip(b"\0")
        elif header[156:157] == b"x":
            long_name = path[1] if (path := _PAX_PATH.search(content)) else b""
        else:
            folder = header[345:500].partition(b"\0")[0] if header[262:263] == b"\0" else b""
            name = long_name or b"/".join(filter(None, (folder, header[:100].partition(b"\0")[0])))
            long_name = b""
            if content:
                members.append((name.decode("utf-8", "replace"), content))
    return members, min(at, len(data))


def _octal(field: bytes) -> int:
    return int(digits[1], 8) if (digits := _OCTAL.match(field)) else 0


def _take(content: memoryview, budget: Budget) -> bytes:
    allowed = bytes(content[: budget.bytes_left])
    budget.spend(len(content))
    return allowed
