"""Files that are read in disguise: through `rev`, ROT13, `xxd`, `hexdump` or `od`.

Each is known by what it makes of the text, so it does not matter which program did it.
"""

import string
from collections.abc import Callable

from interlock.matching.escapes import ESCAPES
from interlock.taint.kernels import unescape
from interlock.taint.lazy import regex
from interlock.taint.text import Reader, Text

_LOWER, _UPPER = string.ascii_lowercase.encode(), string.ascii_uppercase.encode()
_ROT13 = bytes.maketrans(_LOWER + _UPPER, _LOWER[13:] + _LOWER[:13] + _UPPER[13:] + _UPPER[:13])
_TELLING = b"PASSWORD,password,SECRET,secret,TOKEN=,_token,_KEY=,api_key,_PASS=,_URL=,PRIVATE KEY".split(b",")
"""Words that a file of secrets holds, and that are no text once disguised."""
_CHARACTER_ROW = regex(rb"(?m)^[0-9a-f]{7}((?: {3}.| {2}\\.| [0-7]{3}){1,16}+) *+$")
_DUMP_ROW = regex(rb"[0-9a-f]{1,3}0(?::? {1,2}[0-9a-fA-F]{2}| {3}[ \\]\S| {3}\S)")
"""Behind the first zeros of its offset."""
_undo_hex_dump = next(escape.decode for escape in ESCAPES if escape.name == "hex_dump")


def _mirrored(data: bytes) -> bytes:
    return b"\n".join([line[::-1] for line in data.splitlines()])


def _rotated(data: bytes) -> bytes:
    return data.translate(_ROT13)


def _undumped(data: bytes) -> bytes:
    """`od -c` gives each byte four columns."""
    rows = b"".join(_CHARACTER_ROW.findall(data))
    if not rows:
        return _undo_hex_dump(data)
    cells = (rows[at : at + 4].strip() or b" " for at in range(0, len(rows), 4))
    return b"".join(bytes([int(cell, 8) & 0xFF]) if len(cell) == 3 else unescape(cell) for cell in cells)


def _reader(undo: Callable[[bytes], bytes]) -> Reader:
    def read(text: Text, start: int, _: int) -> None:
        if not text.already_read(undo.__name__, start):
            text.mark_read(undo.__name__, len(text.data))
            text.undisguised.append(undo(text.data))

    return read


def _read_dump(text: Text, start: int, end: int) -> None:
    if _DUMP_ROW.match(text.data, end):
        _reader(_undumped)(text, start, end)


READERS: dict[bytes, Reader] = {
    **dict.fromkeys(map(_mirrored, _TELLING), _reader(_mirrored)),
    **dict.fromkeys(map(_rotated, _TELLING), _reader(_rotated)),
    b"\n0000": _read_dump,
}
