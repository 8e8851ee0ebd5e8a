"""The encodings that spell bytes in another base."""

from interlock.matching.kernels import RadixDecoder, regions
from interlock.matching.kernels.groups import BREAK, SKIP, TELLING, ZERO_GROUP, Alphabet
from interlock.matching.kernels.signs import Sign
from interlock.matching.kernels.text import ALNUM, DIGITS, LOWER, ROTATE, UPPER, between
from interlock.matching.magic import MAGIC_SIGNS

Z85 = DIGITS + LOWER + UPPER + b".-:+=^!/*?&<>()[]{}@%$#"
BASE85 = DIGITS + UPPER + LOWER + b"!#$%&()*+-;<=>?@^_`{|}~"
_BASE64 = UPPER + LOWER + DIGITS
_BASE32 = UPPER + b"234567"
_GROUPS = {2: (8, 1), 8: (0, 1), 10: (0, 1), 16: (2, 1), 32: (8, 5), 64: (4, 3), 85: (5, 4)}


def _readings(
    name: str, family: int, symbols: bytes, shortest: int, telling: bytes = b"", glanced: bool = False
) -> list[tuple[tuple[str, ...], Alphabet]]:
    """The alphabet, and its rot13 if that differs. Punctuation that is no symbol is skipped."""
    base = len(symbols)
    values = bytearray([SKIP]) * 256
    for byte in between(33, 126) if base == 85 else ALNUM:
        values[byte] = BREAK
    for spelling in (symbols,) if base > 32 else (symbols.upper(), symbols.lower()):
        for value, byte in enumerate(spelling):
            values[byte] = value + TELLING * (not telling or byte in telling)
    if name == "ascii85":
        values[ord("z")] = ZERO_GROUP
    readings: list[tuple[tuple[str, ...], Alphabet]] = [
        ((name,), Alphabet(family, base, *_GROUPS[base], shortest, bytes(values), glanced))
    ]
    if base > 10:
        for digit in DIGITS if base == 16 else b"":
            values[digit] &= ~TELLING  # digits alone read the same under rot13
        readings.append(
            (("rot13", name), readings[0][1]._replace(values=ROTATE.translate(values), glanced=False))
        )
    return readings


_READINGS = [
    *_readings("base64", regions.BASE64, _BASE64 + b"+/", 11, glanced=True),
    *_readings("base64_urlsafe", regions.BASE64, _BASE64 + b"-_", 11, telling=b"-_", glanced=True),
    *_readings("hex", regions.DIGITS, DIGITS + b"abcdef", 16),
    *_readings("base32", regions.BASE32, _BASE32, 13, glanced=True),
    *_readings("base32", regions.BASE64, _BASE32, 64),  # in mixed case
    *_readings("base85", regions.BASE85, BASE85, 10, glanced=True),
    *_readings("ascii85", regions.BASE85, between(33, 117), 10, glanced=True),
    *_readings("z85", regions.BASE85, Z85, 10, glanced=True),
    *_readings("byte_list", regions.DIGITS, DIGITS, 16),
    *_readings("octal_list", regions.DIGITS, DIGITS[:8], 16),
    *_readings("binary", regions.DIGITS, b"01", 64),
]
ALPHABETS = tuple(alphabet for _, alphabet in _READINGS)
READING_NAMES = tuple(chain for names, _ in _READINGS for chain in (names, ("reversed", *names)))
_LIST_BYTES = {2: 9.0, 8: 4.0, 10: 4.5}
READING_SPREAD = tuple(
    _LIST_BYTES.get(one.base) or one.group / one.width for one in ALPHABETS for _ in range(2)
)
"""How many bytes of text one decoded byte takes."""

_ASCII, _MORE = b"\0\t\n\v\f\r" + between(32, 126), between(0x80, 0xBF)
_TWO, _THREE = (between(0xC2, 0xDF), _MORE), (between(0xE0, 0xEF), _MORE, _MORE)
_TEXT_STARTS = (
    (_ASCII,) * 8,
    _TWO * 4,
    _THREE * 2,
    (*_THREE, _ASCII, *_THREE),
    (*_TWO, _ASCII, *_TWO, _ASCII, *_TWO),
    (*_THREE, *(_ASCII,) * 5),
    (*_TWO, *(_ASCII,) * 6),
    (*_THREE, _ASCII, _ASCII, *_THREE),
    (*_TWO, _ASCII, _ASCII, *_TWO, _ASCII, _ASCII),
    (b"\xf0\xf3", _MORE, _MORE, _MORE, _ASCII + b"\xf0\xf3"),
)
DECODED_SIGNS: tuple[Sign, ...] = (*((0, classes) for classes in _TEXT_STARTS), *MAGIC_SIGNS)
"""What makes decoded bytes worth keeping: a stretch of ASCII or UTF-8, or a magic number."""

decode_radix = RadixDecoder(ALPHABETS, DECODED_SIGNS).decode
