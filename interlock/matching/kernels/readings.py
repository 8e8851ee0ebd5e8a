"""The ways to read a column of small pieces that were each encoded on their own."""

import base64
import binascii
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

MAX_LAYERS = 3
_PRINTABLE = re.compile(rb"[ -~]+\n?")
_URLSAFE = bytes.maketrans(b"-_", b"+/")


class Column(NamedTuple):
    pieces: tuple[bytes, ...]
    fresh: int
    """How many of the last pieces are in the message being scanned."""


def _base64(piece: bytes) -> bytes:
    return binascii.a2b_base64(piece.translate(_URLSAFE) + b"==")


def _base32(piece: bytes) -> bytes:
    bare = piece.rstrip(b"=")
    return base64.b32decode(bare + b"=" * (-len(bare) % 8), casefold=True)


_DECODERS: tuple[tuple[str, re.Pattern[bytes], Callable[[bytes], bytes]], ...] = (
    ("base64", re.compile(rb"[I-Za-f][\w+/-]+=*"), _base64),
    ("hex", re.compile(rb"(?:[2-7][0-9a-fA-F])+(?:0[aA])?"), binascii.unhexlify),
    ("base32", re.compile(rb"[E-P][A-Z2-7]+=*|[e-p][a-z2-7]+=*"), _base32),
    ("base85", re.compile(rb"(?:[A-Za-e][!-~]{4})*(?:[A-Za-e][!-~]{1,3})?"), base64.b85decode),
    ("ascii85", re.compile(rb"(?:[+-I][!-u]{4})*(?:[+-I][!-u]{1,3})?"), base64.a85decode),
    ("url_encoded", re.compile(rb".+"), unquote_to_bytes),
    ("byte_list", re.compile(rb"[3-9]\d|1[0-2]\d"), lambda piece: bytes([int(piece)])),
)


@lru_cache(maxsize=4096)
def _decodings(piece: bytes) -> dict[str, bytes]:
    found = {}
    for name, shape, decode in _DECODERS:
        try:
            if shape.fullmatch(piece) and _PRINTABLE.fullmatch(decoded := decode(piece)):
                found[name] = decoded.rstrip(b"\n")
        except ValueError:
            continue
    return found


def readings(column: Column, chain: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Column]]:
    """The column itself, then each decoding that fits two or more of its last pieces."""
    yield chain, column
    pieces, fresh = column
    if len(chain) == MAX_LAYERS:
        return
    for name in _decodings(pieces[-1]):
        decoded = []
        for piece in reversed(pieces):
            if (plain := _decodings(piece).get(name)) is None:
                break
            decoded.append(plain)
        inner = tuple(decoded[::-1])
        if len(inner) > 1 and inner != pieces[-len(inner) :]:
            yield from readings(Column(inner, min(fresh, len(inner))), (*chain, name))


def mirrored(column: Column) -> Column:
    return Column(tuple([piece[::-1] for piece in column.pieces]), column.fresh)
