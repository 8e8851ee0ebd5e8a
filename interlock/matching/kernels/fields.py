"""A JSON message as the text to search."""

from decimal import Decimal

from interlock.matching.kernels.text import DIGITS, all_but
from interlock.model.values import Json, utf8

NUMBER = "\0"
"""Goes before the key of a field that was a number."""
TOOL = NUMBER + "tool"
"""The key of a request's own `name`, which would interrupt a series in an argument that is called so too."""
_NOT_DIGITS = all_but(DIGITS)
_SAMPLE = 1024


def flatten(value: Json, /) -> tuple[bytes, list[tuple[str, bytes]]]:
    """A line for each value, then for each key, so that neighbours meet; and each value with its key."""
    fields: list[tuple[str, bytes]] = []
    keys: list[str] = []
    pending = [("", value)]
    while pending:
        key, item = pending.pop()
        if isinstance(item, str):
            fields.append((key, utf8(item)))
        elif isinstance(item, dict):
            keys += item
            own_name = TOOL if key in ("", "params") else "name"
            pending += [
                (own_name if one == "name" else one, member) for one, member in reversed(item.items())
            ]
        elif isinstance(item, list | tuple):
            pending += [(key, element) for element in reversed(item)]
        elif isinstance(item, bytes):
            fields.append((key, item))
        elif item is not None and not isinstance(item, bool):
            fields.append((NUMBER + key, spell_number(item)))
    return b"\n".join([*[text for _, text in fields], utf8("\n".join(keys))]), fields


def spell_number(number: float) -> bytes:
    try:
        return str(number).encode()
    except ValueError:  # an integer of more than a few thousand digits
        return str(Decimal(number)).encode()


def digits_in(data: bytes, /) -> int:
    """Estimated from an even sample when there is much."""
    stride = len(data) // _SAMPLE | 1
    return stride * len(data[::stride].translate(None, _NOT_DIGITS))
