"""Bytes to JSON and back, without loss.

Only the parsed value is ever forwarded, so a duplicate key cannot show one value to the engine and another to
a server. What a Python value cannot hold exactly (`1.10`, a 40-digit fraction, `1e999`) stays a `Numeral`.
"""

import json
import math
from collections.abc import Callable
from decimal import Decimal, InvalidOperation

import msgspec

from interlock.model.values import Json, is_deeper_than

MAX_DEPTH = 200
_MAX_INTEGER_DIGITS = 4000


class UnreadableError(Exception):
    """Says why bytes are no message, without quoting them."""


class OverLimitError(UnreadableError):
    """They may well be one, but it is too large or too deep."""


class Numeral:
    """A number as it was spelled."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Numeral) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def inspected(self) -> float | str:
        """A float if that keeps every digit, or else the digits as text."""
        number = float(self.text)
        try:
            exact = math.isfinite(number) and Decimal(self.text) == Decimal(repr(number))
        except InvalidOperation:
            exact = False
        return number if exact else self.text


def _float(text: str) -> float | Numeral:
    number = float(text)
    return number if repr(number) == text else Numeral(text)


def _plain_float(text: str) -> float:
    number = float(text)
    if repr(number) != text:
        raise ValueError
    return number


def _integer(text: str) -> int | Numeral:
    return int(text) if len(text) <= _MAX_INTEGER_DIGITS else Numeral(text)


_decode_plain = msgspec.json.Decoder(float_hook=_plain_float).decode
_encode_plain = msgspec.json.Encoder().encode
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"


def decode(data: bytes, *, errors: str = "strict") -> tuple[Json, bool]:
    """The value, and whether it is sure to hold no `Numeral`."""
    try:
        try:
            value, plain = _decode_plain(data), True
        except ValueError:
            text = data.decode("utf-8-sig", errors)
            value = json.loads(text, parse_float=_float, parse_int=_integer, parse_constant=Numeral)
            plain = False
    except RecursionError:
        raise OverLimitError(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise UnreadableError("it is not UTF-8") from None
    except ValueError:
        raise UnreadableError("it is not valid JSON") from None
    if len(data) > 2 * MAX_DEPTH and is_deeper_than(value, MAX_DEPTH):
        raise OverLimitError(_TOO_DEEP)
    return value, plain


def encode(value: Json) -> tuple[bytes, bool]:
    """One line of JSON without its line end, and whether `value` is sure to hold no `Numeral`."""
    try:
        return _encode_plain(value), True
    except (TypeError, UnicodeEncodeError):
        return _spell(value).encode(), False


def _spell(value: Json) -> str:
    if isinstance(value, Numeral):
        return value.text
    if isinstance(value, dict):
        return "{" + ",".join([f"{json.dumps(key)}:{_spell(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spell, value)) + "]"
    return json.dumps(value)


def _map_leaves(value: Json, convert: Callable[[Json], Json]) -> Json:
    if isinstance(value, dict):
        return {key: _map_leaves(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_leaves(item, convert) for item in value]
    return convert(value)


def for_inspection(value: Json) -> Json:
    """`value` as ordinary JSON in which every digit of every `Numeral` can be seen."""
    return _map_leaves(value, lambda leaf: leaf.inspected() if isinstance(leaf, Numeral) else leaf)


def with_numerals(rewritten: Json, original: Json) -> Json:
    """Undo `for_inspection` wherever the engine's rewrite of `original` left a number alone."""
    if isinstance(original, Numeral):
        return original if rewritten == original.inspected() else rewritten
    if isinstance(rewritten, dict) and isinstance(original, dict):
        return {key: with_numerals(item, original.get(key)) for key, item in rewritten.items()}
    if isinstance(rewritten, list) and isinstance(original, list) and len(rewritten) == len(original):
        return list(map(with_numerals, rewritten, original))
    return rewritten
