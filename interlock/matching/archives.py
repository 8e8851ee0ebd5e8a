"""ZIP and tar, read from the front, so that a cut or damaged archive still gives its files."""

import re
import struct
import zlib
from collections.abc import Callable
from typing import TypeAlias

from interlock.matching.budget import Budget
from interlock.matching.inflate import inflate
from interlock.matching.magic import starts_as

Deliver: TypeAlias = Callable[[str, bytes, bool], None]
"""Takes a file's name, its content or the next slice of that, and whether more of it follows."""

_ZIP_HEADER = struct.Struct("<4sBxHH8xI4xHH")
_ZIP_VERSIONS = range(10, 64)
_ZIP_OTHER_METHODS = frozenset({*range(1, 7), 9, 10, 16, 18, 19, 20, 94, 96, 97, 98, 99})
_ZIP_NAME = re.compile(rb"[^\0-\x1f]{1,4096}")
_ZIP_METHODS = {8: "deflate", 12: "bzip2", 93: "zstd", 95: "xz"}
_ZIP_STORED, _ZIP_LZMA = 0, 14
_ZIP_ENCRYPTED, _ZIP_SIZE_FOLLOWS = 1, 8
_ZIP_MEMBER = re.compile(rb"PK\x03\x04")
_ZIP_DESCRIPTOR = re.compile(rb"PK\x07\x08")
_MAX_DESCRIPTOR = 24
_TAR_BLOCK = 512
_OCTAL = re.compile(rb" *([0-7]+)")
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=([^\n]*)")


def read_zip(data: memoryview, budget: Budget, deliver: Deliver) -> int:
    """Like the other readers, gives the number of bytes that it read."""
    at = 0
    while header := _ZIP_MEMBER.search(data, at, at + _MAX_DESCRIPTOR + 4):
        if header.start() + _ZIP_HEADER.size > len(data):
            return len(data)
        if not budget.take_part():
            break
        _, version, flags, method, size, name_length, extra = _ZIP_HEADER.unpack_from(data, header.start())
        at = header.start() + _ZIP_HEADER.size
        name = data[at : at + name_length]
        at += name_length + extra
        is_packed = not flags & _ZIP_ENCRYPTED and method in (_ZIP_LZMA, *_ZIP_METHODS)
        if is_packed:
            at += _packed_member(str(name, "utf-8", "replace"), data[at:], method, size, budget, deliver)
        elif version not in _ZIP_VERSIONS or (at <= len(data) and not _ZIP_NAME.fullmatch(name)):
            return header.end()  # programs that read ZIP files hold these four bytes too
        elif method == _ZIP_STORED and not flags & _ZIP_ENCRYPTED:
            if flags & _ZIP_SIZE_FOLLOWS or size == 0xFFFFFFFF:
                end = (_ZIP_DESCRIPTOR if flags & _ZIP_SIZE_FOLLOWS else _ZIP_MEMBER).search(data, at)
                size = (end.start() if end else len(data)) - at
            deliver(str(name, "utf-8", "replace"), _take(data[at : at + size], budget), False)
            at += max(0, size)
        elif at <= len(data) and method in (_ZIP_STORED, _ZIP_LZMA, *_ZIP_METHODS, *_ZIP_OTHER_METHODS):
            budget.note("a ZIP member is encrypted, or packed in a way that cannot be read")
            at += size
    return min(at, len(data))


def deflated_member(data: bytes, at: int) -> int | None:
    """Where the deflate stream starts, if the ZIP member at this offset has one."""
    if at + _ZIP_HEADER.size > len(data):
        return None
    _, _, flags, method, _, name_length, extra = _ZIP_HEADER.unpack_from(data, at)
    is_deflated = _ZIP_METHODS.get(method) == "deflate" and not flags & _ZIP_ENCRYPTED
    return at + _ZIP_HEADER.size + name_length + extra if is_deflated else None


def _packed_member(
    name: str, data: memoryview, method: int, size: int, budget: Budget, deliver: Deliver
) -> int:
    if method == _ZIP_LZMA:
        # The same properties as a .lzma file, which then wants a size: here, unknown.
        data = memoryview(bytes(data[4:9]) + b"\xff" * 8 + data[9 : size or None])
    inflated = inflate(_ZIP_METHODS.get(method, "lzma"), data, budget, lambda part: deliver(name, part, True))
    deliver(name, inflated.content, False)
    return size or max(0, inflated.consumed - 4) if method == _ZIP_LZMA else inflated.consumed


def note_unopened(data: memoryview, budget: Budget) -> None:
    """7z and RAR are not opened. Their first header's checksum tells one from a mention of its magic."""
    head = bytes(data[:256])
    if head.startswith(b"7z"):
        name, checksum, header = "7z", head[8:12], head[12:32]
    elif head[6:7] == b"\0":  # RAR 4 keeps half of the checksum
        name, checksum, header = "RAR", head[7:9], head[9 : 7 + int.from_bytes(head[12:14], "little")]
    else:
        name, checksum, header = "RAR", head[8:12], head[12 : 13 + int.from_bytes(head[12:13], "little")]
    if header and zlib.crc32(header).to_bytes(4, "little").startswith(checksum):
        budget.note(f"a {name} archive cannot be opened")


def read_tar(data: memoryview, budget: Budget, deliver: Deliver) -> int:
    at, long_name = 0, b""
    while starts_as("tar", data[at:]) and budget.take_part():
        header = bytes(data[at : at + _TAR_BLOCK])
        if len(header) < _TAR_BLOCK:
            return len(data)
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
            deliver(name.decode("utf-8", "replace"), content, False)
    return min(at, len(data))


def _octal(field: bytes) -> int:
    return int(digits[1], 8) if (digits := _OCTAL.match(field)) else 0


def _take(content: memoryview, budget: Budget) -> bytes:
    allowed = bytes(content[: budget.bytes_left])
    budget.spend(len(content))
    return allowed
