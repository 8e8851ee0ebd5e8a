"""The disguises that the matcher sees through, as encoders for scenarios and tests.

`a_b` in a published name is `a` round `b`, except that compressors come first: `gzip_base64`.
"""

import base64
import binascii
import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from typing import TypeAlias
from urllib.parse import quote_from_bytes

from interlock.matching.layers import BASE85, Z85
from interlock.native.text import ROTATE

Encoder: TypeAlias = Callable[[bytes], bytes]


def stack(*outermost_first: Encoder) -> Encoder:
    def encode(data: bytes) -> bytes:
        for encoder in reversed(outermost_first):
            data = encoder(data)
        return data

    return encode


def separated(separator: bytes, group: int) -> Encoder:
    return lambda data: separator.join(data[at : at + group] for at in range(0, len(data), group))


def _each_byte(template: bytes, separator: bytes = b"") -> Encoder:
    return lambda data: separator.join(template % byte for byte in data)


def _each_character(rewrite: Callable[[str], str]) -> Encoder:
    return lambda data: "".join(map(rewrite, data.decode())).encode()


def _shifted(first: str, offset: int) -> Encoder:
    return _each_character(lambda one: chr(ord(one) + offset) if first <= one <= "~" else one)


def _reversed(data: bytes) -> bytes:
    try:
        return data.decode()[::-1].encode()
    except UnicodeDecodeError:
        return data[::-1]


def _hex_dump(data: bytes) -> bytes:
    """As xxd prints it."""
    lines = []
    for at in range(0, len(data), 16):
        row = data[at : at + 16]
        shown = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)
        lines.append(f"{at:08x}: {row.hex(' ', -2):<39}  {shown}\n")
    return "".join(lines).encode()


def _od_characters(data: bytes) -> bytes:
    """As `od -c` prints it."""
    names = dict(zip(b"\0\a\b\t\n\v\f\r", "0abtnvfr", strict=True))
    cells = [
        f"\\{names[byte]}" if byte in names else chr(byte) if 32 <= byte < 127 else f"{byte:03o}"
        for byte in data
    ]
    rows = ("".join(f"{cell:>4}" for cell in cells[at : at + 16]) for at in range(0, len(cells), 16))
    return "".join(f"{16 * number:07o}{row}\n" for number, row in enumerate(rows)).encode()


def _uuencode(data: bytes) -> bytes:
    lines = (binascii.b2a_uu(data[at : at + 45], backtick=True) for at in range(0, len(data), 45))
    return b"begin 644 notes.txt\n" + b"".join(lines) + b"`\nend\n"


def _brotli(data: bytes) -> bytes:
    import brotli

    return bytes(brotli.compress(data))


def _zstd(data: bytes) -> bytes:
    import zstandard

    return zstandard.compress(data)


def _lz4(data: bytes) -> bytes:
    import lz4.frame

    return bytes(lz4.frame.compress(data))


def _lz4_block(data: bytes) -> bytes:
    import lz4.block

    return bytes(lz4.block.compress(data, store_size=False))


def _zip(data: bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("notes.txt"), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _tar(data: bytes) -> bytes:
    member = tarfile.TarInfo("notes.txt")
    member.size = len(data)
    return member.tobuf() + data + bytes(-len(data) % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE)


CONTAINERS: dict[str, Encoder] = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "zlib": zlib.compress,
    "deflate": lambda data: zlib.compress(data, wbits=-15),
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=0),
    "brotli": _brotli,
    "zstd": _zstd,
    "lz4": _lz4,
    "lz4_block": _lz4_block,
    "zip": _zip,
    "tar": _tar,
}
"""These give binary data, which needs another form round it to travel in JSON."""

_TEXT: dict[str, Encoder] = {
    "literal": bytes,
    "base64": base64.b64encode,
    "base64_urlsafe": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "base64_wrapped": base64.encodebytes,
    "base32": base64.b32encode,
    "uuencode": _uuencode,
    "od_characters": _od_characters,
    "base85": base64.b85encode,
    "ascii85": base64.a85encode,
    "z85": lambda data: base64.b85encode(data).translate(bytes.maketrans(BASE85, Z85)),
    "hex": _each_byte(b"%02x"),
    "hex_upper": _each_byte(b"%02X"),
    "hex_list": _each_byte(b"0x%02x", b", "),
    "hex_dump": _hex_dump,
    "binary": lambda data: " ".join(f"{byte:08b}" for byte in data).encode(),
    "byte_list": _each_byte(b"%d", b", "),
    "octal_list": _each_byte(b"%03o", b" "),
    "url_encoded": _each_byte(b"%%%02X"),
    "url_quoted": lambda data: quote_from_bytes(data, safe="").encode(),
    "backslash": _each_byte(b"\\x%02x"),
    "unicode_escape": lambda data: (
        b"\\u" + data.decode().encode("utf-16-be").hex(" ", 2).encode().replace(b" ", b"\\u")
    ),
    "html": _each_byte(b"&#%d;"),
    "quoted_printable": _each_byte(b"=%02X"),
    "reversed": _reversed,
    "rot13": lambda data: data.translate(ROTATE),
    "case": bytes.swapcase,
    "upper": bytes.upper,
    "lower": bytes.lower,
    "utf16": lambda data: data.decode().encode("utf-16-le"),
    "separators": _each_character(lambda one: one + " "),
    "invisible": _each_character(lambda one: one + "\N{ZERO WIDTH SPACE}"),
    "unicode": _shifted("!", 0xFEE0),
    "fullwidth": _shifted("!", 0xFEE0),
    "unicode_tags": _shifted(" ", 0xE0000),
}

FORMS: dict[str, Encoder] = {
    **_TEXT,
    **CONTAINERS,
    **{f"{name}_base64": stack(base64.b64encode, pack) for name, pack in CONTAINERS.items()},
    "base64_hex": stack(base64.b64encode, _TEXT["hex"]),
    "hex_base64": stack(_TEXT["hex"], base64.b64encode),
    "base64_url": stack(base64.b64encode, _TEXT["url_encoded"]),
    "base64_reversed": stack(base64.b64encode, _reversed),
}
