"""Classes of bytes, and the four ways to read a text: forwards or backwards, plain or rot13."""

DIGITS = b"0123456789"
LOWER = b"abcdefghijklmnopqrstuvwxyz"
UPPER = LOWER.upper()
ALNUM = DIGITS + UPPER + LOWER
HEX = DIGITS + b"abcdefABCDEF"
EVERY_BYTE = bytes(range(256))

REVERSED, ROT13 = 1, 2
ORIENTATIONS = range(4)
ORIENTATION_NAMES: tuple[tuple[str, ...], ...] = ((), ("reversed",), ("rot13",), ("reversed", "rot13"))
ROTATE = bytes.maketrans(LOWER + UPPER, LOWER[13:] + LOWER[:13] + UPPER[13:] + UPPER[:13])


def between(first: int, last: int) -> bytes:
    return EVERY_BYTE[first : last + 1]


def all_but(members: bytes) -> bytes:
    return EVERY_BYTE.translate(None, members)


def orient(data: bytes, orientation: int) -> bytes:
    """Its own inverse."""
    if orientation & REVERSED:
        data = data[::-1]
    return data.translate(ROTATE) if orientation & ROT13 else data
