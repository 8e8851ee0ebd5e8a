"""Any event or decision as MessagePack, which is what a seal holds.

MessagePack copies long strings where JSON must escape them, which keeps recording cheap. The two JSON
values that it lacks, lone surrogates and integers over 64 bits, become extension types.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.msgpack import Ext

from interlock.model.values import Json, utf8

_TEXT, _INTEGER = 1, 2
_NATIVE_INTEGERS = range(-(1 << 63), 1 << 64)


class _Extended:
    """An `Ext` that can be a dict's key."""

    def __init__(self, code: int, data: bytes) -> None:
        self.ext = Ext(code, data)


def _extend(value: Json) -> Json:
    if isinstance(value, dict):
        return dict(zip(map(_extend, value), map(_extend, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return list(map(_extend, value))
    if isinstance(value, str) and not value.isascii():
        return _Extended(_TEXT, utf8(value))
    if isinstance(value, int) and value not in _NATIVE_INTEGERS:
        return _Extended(_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    return value


def _restore(code: int, data: memoryview) -> str | int:
    return str(data, "utf-8", "surrogatepass") if code == _TEXT else int.from_bytes(data, signed=True)


_encode = msgspec.msgpack.Encoder(enc_hook=lambda extended: extended.ext).encode


def pack_value(value: object) -> bytes:
    try:
        return _encode(value)
    except (UnicodeEncodeError, OverflowError):
        return _encode(_extend(msgspec.to_builtins(value, builtin_types=(bytes,))))


def unpacker(kind: Any) -> Callable[[bytes], Any]:
    """Reads what `pack_value` wrote as `kind`, which may be a union."""
    decode = msgspec.msgpack.Decoder(kind, ext_hook=_restore).decode

    def unpack(packed: bytes) -> Any:
        try:
            return decode(packed)
        except msgspec.ValidationError:
            # A typed field holds an extension, which only the untyped decoder restores.
            return msgspec.convert(msgspec.msgpack.decode(packed, ext_hook=_restore), kind)

    return unpack
