"""The first bytes of each container."""

from interlock.matching.kernels.radix import ZLIB_MAGIC
from interlock.matching.kernels.signs import Sign

TAR_MAGIC_OFFSET = 257
UNOPENED = "unopened"


def _exactly(magic: bytes) -> tuple[bytes, ...]:
    return tuple(bytes([byte]) for byte in magic)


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
    # 7z and RAR share a sign, since the kernels have room for few.
    UNOPENED: tuple(map(bytes, zip(b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", strict=True))),
}
_READINGS = [(name, False) for name in _MAGICS]
_READINGS += [(name, True) for name in _MAGICS if name not in ("zlib", UNOPENED)]

MAGIC_KINDS = dict(enumerate(_READINGS, ZLIB_MAGIC))
"""Each kind's container, and whether its bytes are in reverse order."""
MAGIC_SIGNS: tuple[Sign, ...] = tuple(
    (kind, _MAGICS[name][:: -1 if backwards else 1]) for kind, (name, backwards) in MAGIC_KINDS.items()
)


def magic_length(name: str) -> int:
    return len(_MAGICS[name])


def starts_as(name: str, data: bytes | memoryview) -> bool:
    classes = _MAGICS[name]
    head = data[TAR_MAGIC_OFFSET if name == "tar" else 0 :][: len(classes)]
    return len(head) == len(classes) and all(map(bytes.__contains__, classes, head))


def container_of(data: bytes | bytearray | memoryview) -> str:
    """The container that `data` starts as, or ""."""
    view = memoryview(data)
    return next((name for name in reversed(_MAGICS) if starts_as(name, view)), "")
