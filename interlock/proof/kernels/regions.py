"""The parts of a text that do not read as prose or code, and so are worth decoding.

A window of 64 bytes moves in steps of 32, with one bit per byte for each class of byte. Short texts can
afford to decode nearly every token; long ones leave out those made of lower-case words.
"""

from collections.abc import Iterator

from interlock.proof.kernels import text

FAMILIES = BASE64, BASE32, BASE85, DIGITS = range(4)
STEP = 32
SHORT_TEXT = 2048
MAX_REACH = 64
MAX_GAP = 16
REPEAT = 40
"""A region goes on through text that repeats at this distance, as an encoded run of one byte does."""

_ALL = (1 << 2 * STEP) - 1
_HALF = (1 << STEP) - 1
_ALPHABET64 = text.ALNUM + b"+/-_"
_GRAPHIC = text.between(33, 126)
_CLASSES = [
    bytes(b"01"[byte in members] for byte in range(256))
    for members in (
        text.UPPER,
        text.LOWER,
        text.DIGITS,
        _ALPHABET64,
        _GRAPHIC,
        text.UPPER + b"234567",
        text.LOWER + b"234567",
    )
]
_JOINS = [members + b"\r\n" for members in (_ALPHABET64, text.ALNUM, _GRAPHIC, text.ALNUM)]


def regions(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each family's regions, widened to whole tokens."""
    for family, rows in enumerate(_mark(data)):
        marks = "".join(f"{row:0{STEP}b}"[::-1] for row in rows)[: len(data)] + "0"
        joins, end = _JOINS[family], 0
        at = marks.find("1")
        while at >= 0:
            lead = data[max(end, at - MAX_REACH) : at]
            start = at - len(lead) + len(lead.rstrip(joins))
            while True:
                at = marks.find("0", at)
                trail = data[at : at + MAX_REACH]
                end = at + len(trail) - len(trail.lstrip(joins))
                at = marks.find("1", at)
                if not 0 <= at <= end + MAX_GAP:
                    break
            yield family, data[start:end]


def _mark(data: bytes) -> list[list[int]]:
    steps = max(2, -(-len(data) // STEP))
    marks = [[0] * steps for _ in FAMILIES]
    classes = [data.translate(table) for table in _CLASSES]
    for step in range(1, steps):
        at = step * STEP
        masks = [int(b"0" + bits[at - STEP : at + STEP][::-1], 2) for bits in classes]
        repeats = (
            step > 1 and masks[4] >> STEP and data[at : at + STEP] == data[at - REPEAT : at - REPEAT + STEP]
        )
        for rows, window in zip(marks, _judge_window(masks, len(data) <= SHORT_TEXT), strict=True):
            rows[step - 1] |= window & _HALF
            rows[step] = window >> STEP
            if repeats and rows[step - 1] | rows[step - 2]:
                rows[step - 1] = rows[step] = _HALF
    return marks


def _judge_window(masks: list[int], is_short: bool) -> tuple[int, int, int, int]:
    upper, lower, digit, alphabet64, graphic, upper32, lower32 = masks
    uppers, lowers = upper.bit_count(), lower.bit_count()
    base32 = _ALL if uppers >= 24 and lowers < 12 else _runs(upper32, 13) | _runs(lower32, 13)
    digits = _ALL if digit.bit_count() >= 8 else 0
    if not uppers and not is_short:
        return 0, base32, 0, digits

    base64 = _runs(alphabet64 if is_short else alphabet64 & ~_runs(lower, 6), 11)
    if uppers >= 12 and lowers >= 6:
        base64 = _ALL
    elif not (base64 & upper and (is_short or base64 & lower)):
        base64 = 0

    base85, odd = _runs(graphic & ~_runs(lower, 9 if is_short else 6), 10), graphic & ~alphabet64
    if is_short:
        mixed = (base85 & (upper | odd)).bit_count() >= 2 and base85 & (upper | digit)
    else:
        mixed = (base85 & upper).bit_count() >= 2 and base85 & lower and base85 & odd
    return base64, base32, base85 if mixed and alphabet64.bit_count() <= 60 else 0, digits


def _runs(bits: int, length: int) -> int:
    """The bits that lie in runs of at least `length` (5 to 16)."""
    shifts = (1, 2, 4, length - 8) if length > 8 else (1, 2, length - 4)
    for shift in shifts:
        bits &= bits >> shift
    if bits:
        for shift in shifts:
            bits |= bits << shift
    return bits
