"""Archives and compressed streams: their first bytes, and their files, unpacked under a budget.

ZIP and tar are read from the front, and not by `zipfile` or `tarfile`, so that a cut or damaged archive still
gives its files.
"""

import re
import struct
import zlib
from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from interlock.matching.budget import MAX_CONTAINER_DEPTH, MAX_IN_MEMORY, TOO_DEEP, TOO_LARGE_AT_ONCE, Budget
from interlock.matching.inflate import SLICE, inflate, inflate_lz4_block
from interlock.native.radix import ZLIB_MAGIC
from interlock.native.signs import Sign

TAR_MAGIC_OFFSET = 257
UNOPENED = "unopened"
_LOCKED_ZIP = "a ZIP member is encrypted, or packed in a way that cannot be read"
_7Z, _RAR = "a 7z archive cannot be opened", "a RAR archive cannot be opened"
CANNOT_OPEN = frozenset({_LOCKED_ZIP, _7Z, _RAR})
"""The notes that are about an archive's format. All others are about a cap."""


def _exactly(magic: bytes) -> tuple[bytes, ...]:
    return tuple(bytes([byte]) for byte in magic)


# For each of a container's first bytes, the values that it may have. tar's stand at TAR_MAGIC_OFFSET.
_MAGICS = {
    "zlib": (b"\x78", b"\x01\x5e\x9c\xda"),
    "gzip": _exactly(b"\x1f\x8b\x08"),
    "zstd": _exactly(b"\x28\xb5\x2f\xfd"),
    "lz4": _exactly(b"\x04\x22\x4d\x18"),
    "bzip2": (*_exactly(b"BZh"), b"123456789", *_exactly(b"1AY&")),
    "xz": _exactly(b"\xfd7zXZ\0"),
    "lzma": (
        *_exactly(b"\x5d\0\0"),
        b"\x01\x04\x10\x20\x40\x80\0",
        b"\0\x01\x02\x04",
        *_exactly(b"\xff\xff\xff"),
    ),
    "zip": _exactly(b"PK\x03\x04"),
    "tar": (*_exactly(b"ustar"), b"\0 ", b"0 "),
    # 7z and RAR share a sign, since the C loops have room for few.
    UNOPENED: tuple(map(bytes, zip(b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", strict=True))),
}
_DIRECTIONS = [(name, False) for name in _MAGICS]
_DIRECTIONS += [(name, True) for name in _MAGICS if name not in ("zlib", UNOPENED)]

MAGIC_KINDS = dict(enumerate(_DIRECTIONS, ZLIB_MAGIC))
"""Each kind's container, and whether its bytes are in reverse order."""
MAGIC_SIGNS: tuple[Sign, ...] = tuple(
    (kind, _MAGICS[name][:: -1 if backwards else 1]) for kind, (name, backwards) in MAGIC_KINDS.items()
)


def magic_length(name: str) -> int:
    return len(_MAGICS[name])


def _starts_as(name: str, data: bytes | memoryview) -> bool:
    classes = _MAGICS[name]
    head = data[TAR_MAGIC_OFFSET if name == "tar" else 0 :][: len(classes)]
    return len(head) == len(classes) and all(map(bytes.__contains__, classes, head))


def container_of(data: bytes | bytearray | memoryview) -> str:
    """The container that `data` starts as, or ""."""
    view = memoryview(data)
    return next((name for name in reversed(_MAGICS) if _starts_as(name, view)), "")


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


def _read_zip(data: memoryview, budget: Budget, deliver: Deliver) -> int:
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
            budget.note(_LOCKED_ZIP)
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


def _note_unopened(data: memoryview, budget: Budget) -> None:
    """7z and RAR are not opened. Their first header's checksum tells one from a mention of its magic."""
    head = bytes(data[:256])
    if head.startswith(b"7z"):
        note, checksum, header = _7Z, head[8:12], head[12:32]
    elif head[6:7] == b"\0":  # RAR 4 keeps half of the checksum
        note, checksum, header = _RAR, head[7:9], head[9 : 7 + int.from_bytes(head[12:14], "little")]
    else:
        note, checksum, header = _RAR, head[8:12], head[12 : 13 + int.from_bytes(head[12:13], "little")]
    if header and zlib.crc32(header).to_bytes(4, "little").startswith(checksum):
        budget.note(note)


def _read_tar(data: memoryview, budget: Budget, deliver: Deliver) -> int:
    at, long_name = 0, b""
    while _starts_as("tar", data[at:]) and budget.take_part():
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


OVERLAP = 64 * 1024
"""What one slice of a long file shares with the next."""
MIN_UNFINISHED = 16
CHANCE_DISCOUNT = 64
_LONGEST_HEADER = 32
_HEADLESS = frozenset({"zlib", "deflate", "brotli", "lz4_block"})
"""With no magic number, or as good as none."""


class UnpackedFile(Struct, frozen=True):
    chain: tuple[str, ...]
    """The containers round it, outermost first."""
    name: str
    """Its path in the innermost archive, or ""."""
    content: bytes


def unpack(
    data: bytes, budget: Budget, take: Callable[[UnpackedFile], None], chain: tuple[str, ...] = ()
) -> bool:
    """Hands over the innermost files of `data`, and says whether it has any.

    A long file comes as several parts, which overlap. Each starts with its first line, as a table's header.
    """
    container = container_of(data)
    if not container:
        return False
    files = _Files((*chain, container), budget, take)
    read_container(container, memoryview(data), budget, files.add)
    return files.any


class _Files:
    def __init__(self, chain: tuple[str, ...], budget: Budget, take: Callable[[UnpackedFile], None]) -> None:
        self._chain, self._budget, self._take = chain, budget, take
        self.any = False
        self._held = bytearray()
        self._first_line: bytes | None = None
        """Known once a slice of the file has been handed over."""

    def add(self, name: str, content: bytes, more: bool) -> None:
        self.any |= bool(content)
        if content and len(self._chain) > MAX_CONTAINER_DEPTH:
            self._budget.note(TOO_DEEP)
        elif content and len(self._held) > MAX_IN_MEMORY:
            self._budget.note(TOO_LARGE_AT_ONCE)
        else:
            self._held += content
        if not more:
            self._finish(name)
        # A container is opened only once it is whole.
        elif len(self._held) >= SLICE and (
            self._first_line is not None or not container_of(self._held[:512])
        ):
            self._take(UnpackedFile(self._chain, name, (self._first_line or b"") + self._held))
            if self._first_line is None:
                self._first_line = bytes(self._held[: self._held.find(b"\n", 0, OVERLAP) + 1])
            del self._held[: self._held.find(b"\n", -OVERLAP) + 1 or -OVERLAP]

    def _finish(self, name: str) -> None:
        def take(part: UnpackedFile) -> None:
            self._take(UnpackedFile(part.chain, part.name or name, part.content))

        content, is_whole = (self._first_line or b"") + self._held, self._first_line is None
        self._held, self._first_line = bytearray(), None
        if content and not (is_whole and unpack(content, self._budget, take, self._chain)):
            take(UnpackedFile(self._chain, "", content))


def read_container(container: str, data: memoryview, budget: Budget, deliver: Deliver) -> int:
    """One layer. `data` starts where the container does, and anything may follow it. Gives the bytes read."""
    if container == "zip":
        return _read_zip(data, budget, deliver)
    if container == "tar":
        return _read_tar(data, budget, deliver)
    if container == UNOPENED:
        _note_unopened(data, budget)
        return len(data) if len(data) < _LONGEST_HEADER else 0
    if container in _HEADLESS:
        return _read_headless(container, data, budget, deliver)
    at = 0
    while _starts_as(container, data[at:]) and budget.take_part():  # streams may be joined end to end
        stream = inflate(container, data[at:], budget, lambda part: deliver("", part, True))
        at += stream.consumed
        if not stream.finished or not _starts_as(container, data[at:]):
            deliver("", stream.content, False)
            return at
        deliver("", stream.content, True)
    deliver("", b"", False)
    return at


def _read_headless(container: str, data: memoryview, budget: Budget, deliver: Deliver) -> int:
    """With no magic number, a stream must end properly or give text: noise often decodes for a while."""
    trial = Budget(min(budget.bytes_left, MAX_IN_MEMORY))
    block = inflate_lz4_block(data, trial) if container == "lz4_block" else inflate(container, data, trial)
    spent, head = trial.max_bytes - trial.bytes_left, block.content[:256]
    plausible = len(head) >= MIN_UNFINISHED and head.isascii() and len(block.content) < 16 * block.consumed
    cut_short = container == "zlib" and block.consumed == len(data)
    # Chance most often makes a stored block of noise. Its bytes have been searched where they stand.
    is_copy = container != "zlib" and len(head) == 256 and not head.isascii()
    is_copy = is_copy and block.content in bytes(data[: block.consumed])
    if (block.finished and not is_copy) or plausible or cut_short or trial.exceeded:
        budget.spend(spent + bool(trial.exceeded))
        if trial.exceeded and budget.bytes_left:
            budget.note(TOO_LARGE_AT_ONCE)
        deliver("", block.content, False)
        return block.consumed
    budget.spend(spent // CHANCE_DISCOUNT)
    return 0
