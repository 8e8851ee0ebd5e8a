"""Every way to take one layer of disguise off a text: another base, an escape, or separators.

`peel` tries them all, at a few megabytes a second. For a text that is too large for that, `encoded_stretches`
and `attachments` pick out what is plainly encoded, some fifty times as fast.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress
from operator import ne
from typing import NamedTuple

import re2
from msgspec import Struct

from interlock.matching.containers import MAGIC_SIGNS, container_of
from interlock.matching.escapes import ESCAPES, UU_SIGN, from_base64, uudecoded
from interlock.matching.unicode import LATIN1_LEAD, UNICODE_SIGNS, from_latin1, to_ascii
from interlock.native import (
    RadixDecoder,
    SignFinder,
    escaped_stretches,
    regions,
    without_separators,
)
from interlock.native.radix import BREAK, SKIP, TELLING, ZERO_GROUP, Alphabet, Decoded
from interlock.native.signs import FIRST_MAGIC, Sign
from interlock.native.text import (
    ALNUM,
    DIGITS,
    LOWER,
    ORIENTATION_NAMES,
    ORIENTATIONS,
    REVERSED,
    ROT13,
    ROTATE,
    UPPER,
    between,
    orient,
)

Z85 = DIGITS + LOWER + UPPER + b".-:+=^!/*?&<>()[]{}@%$#"
BASE85 = DIGITS + UPPER + LOWER + b"!#$%&()*+-;<=>?@^_`{|}~"
_BASE64 = UPPER + LOWER + DIGITS
_BASE32 = UPPER + b"234567"
# By base: how many symbols make a group, and how many bytes it spells. 0 is a list of separate numbers.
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


# Each row is an alphabet, the kind of region that it is tried in, and the fewest symbols worth decoding.
# With `telling`, a run must hold one of those symbols, or an earlier row has read it already.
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


class Layer(Struct, gc=False):
    names: tuple[str, ...]
    content: bytes
    explains: float
    """How many bytes of the text above it accounts for."""
    decodes: bool = True
    """It counts towards the depth. Tidying, such as dropping separators, does not."""


class Start(Struct, gc=False):
    """A place where a container may begin."""

    names: tuple[str, ...]
    data: bytes
    offset: int
    kind: int
    """A magic kind, or the bits of `headless_formats`."""


class _Rewrite(NamedTuple):
    names: tuple[str, ...]
    decode: Callable[[bytes], bytes]
    orientation: int
    decodes: bool
    signs: tuple[tuple[bytes, ...], ...]


def _rewrites() -> Iterator[_Rewrite]:
    for orientation in ORIENTATIONS:
        for escape in ESCAPES:
            signs = escape.signs + (escape.turned_signs if orientation else escape.forward_signs)
            turned = [_turn(sign, orientation) for sign in signs]
            if turned:
                names = (*ORIENTATION_NAMES[orientation], escape.name)
                yield _Rewrite(names, escape.decode, orientation, True, tuple(turned))
    yield _Rewrite(("unicode",), to_ascii, 0, False, UNICODE_SIGNS)


def _turn(sign: tuple[bytes, ...], orientation: int) -> tuple[bytes, ...]:
    classes = tuple(orient(members, orientation & ROT13) for members in sign)
    return classes[::-1] if orientation & REVERSED else classes


_REWRITES = tuple(_rewrites())
_UUENCODED = len(_REWRITES)
SIGNS: tuple[Sign, ...] = (
    *((kind, sign) for kind, rewrite in enumerate(_REWRITES) for sign in rewrite.signs),
    (_UUENCODED, UU_SIGN),
    *MAGIC_SIGNS,
)
find_signs = SignFinder(SIGNS).clusters
PEELERS = find_signs, decode_radix, without_separators


def peel(
    data: bytes, decoding: Callable[[], Decoded]
) -> tuple[list[Layer], list[tuple[int, bytes]], list[Start]]:
    """What lies directly under `data`: layers, each reading's scraps, and where containers may start.

    `decoding` gives `decode_radix(data)`, the longest pass, which may be under way already.
    """
    layers: list[Layer] = []
    starts: list[Start] = []
    if clusters := find_signs(data):
        layers = _rewritten(data, clusters)
        starts = [Start((), data, at, kind) for kind, at, _ in clusters if kind >= FIRST_MAGIC]
    separated, widened = without_separators(data)
    texts, scraps, packed = decoding()
    for reading, text in texts:
        layers.append(Layer(READING_NAMES[reading], text, len(text) * READING_SPREAD[reading]))
    for reading, decoded, offset, kind in packed:
        starts.append(Start(READING_NAMES[reading], decoded, offset, kind))
    if LATIN1_LEAD in data and (binary := from_latin1(data)):
        layers.append(Layer(("latin1",), binary, len(data) - len(binary), decodes=False))
    if widened:
        layers.append(Layer(("utf16",), widened, 2 * len(widened), decodes=False))
    if separated:
        layers.append(Layer(("separators",), separated, 0.9 * len(separated), decodes=False))
    return layers, scraps, starts


def _rewritten(data: bytes, clusters: list[tuple[int, int, int]]) -> list[Layer]:
    layers = []
    savings: dict[tuple[object, int], int] = {}
    for kind, texts in sorted(escaped_stretches(data, clusters).items()):
        if kind == _UUENCODED:
            layers += [Layer(("uuencode",), file, 1.4 * len(file)) for file in uudecoded(data)]
            continue
        names, decode, orientation, decodes, _ = _REWRITES[kind]
        if orientation:
            texts = [orient(text, orientation) for text in texts]
        decoded = list(map(decode, texts))
        changed = list(compress(decoded, map(ne, decoded, texts)))
        saved = sum(map(len, texts)) - sum(map(len, decoded))
        savings[decode, orientation] = saved
        rival = savings.get((decode, orientation & ~ROT13 if orientation & ROT13 else 0), 0)
        if not changed or (orientation and saved <= rival * (1 if orientation & ROT13 else 0.5)):
            continue  # some of the plain reading's escapes happen to read this way too
        content = b"\n".join(changed)
        layers.append(Layer(names, content, saved + min(len(content), 8 * saved), decodes))
    return layers


MIN_ATTACHMENT = 1024 * 1024

_SYMBOLS = ALNUM + b"+/-_%\\"
_SHAPES = bytes(
    ord("a") if byte in _SYMBOLS else ord("\n") if byte in b"\r\n" else ord(" ") for byte in range(256)
)
# Sixteen bytes take 21 symbols of base64. They are spelt out, since `re` finds a literal prefix fastest.
_RUN = re.compile(b"a" * 21 + rb"(?:a{39,}+(?:\n\n?a++)*+|a*+)")
_UNBROKEN = b"a" * 26
_LETTERS_AND_DIGITS = bytes(ord("a") if byte in ALNUM else ord(" ") for byte in range(256))
_ONE_CASE = re.compile(rb"(?:[2-7][0-9a-f]){15}|[0-9a-f]{66}|[2-7a-z]{26}")
"""Hex that spells text or is longer than the usual hash, and base32."""
_MIXED_SHARE = 8
"""In base64, at least one symbol in so many is of each case."""
_SPELT_BYTES = (
    rb"(?i)(?:(?:%|=|\\x|\\u00|&#x)[2-7][0-9a-f];?|\\[01][0-7]{2}|&#[0-9]{2,3};){8,}"
    rb"|(?:(?:0x)?[2-7][0-9a-f][ ,:]\s?){15,}(?:0x)?\w{0,2}"
    rb"|(?:(?:[3-9]|1[012])[0-9][ ,] ?){15,}[0-9]*"
    rb"|(?:[0-9a-f]{7}0: (?:[0-9a-f]{2,4} )+[^\n]{0,64}\n)+"
)


@cache
def _spelt_bytes() -> "re2._Regexp":
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(_SPELT_BYTES, options)


def encoded_stretches(data: bytes) -> tuple[list[bytes], int]:
    """Runs of base64, base32 and hex, and text spelt byte by byte. Also where a run that may go on starts."""
    spans = [run.span() for run in _RUN.finditer(data.translate(_SHAPES))]
    stretches = list(filter(_is_encoded, dict.fromkeys([data[start:end] for start, end in spans])))
    goes_on = spans and spans[-1][1] >= len(data) - 2 and _is_encoded(data[spans[-1][0] :])
    stretches += (spelt[0] for spelt in _spelt_bytes().finditer(data))
    return stretches, spans[-1][0] if goes_on else len(data)


def attachments(data: bytes) -> Iterator[tuple[int, str, bytes]]:
    """Each long run of base64 that starts as a container: its offset, its alphabet and its bytes."""
    for run in _RUN.finditer(data.translate(_SHAPES)):
        start, end = run.span()
        if (
            end - start >= MIN_ATTACHMENT
            and data.find(b"%", start, end) < 0
            and data.find(b"\\", start, end) < 0
        ):
            symbols = data[start:end].translate(None, b"\r\n")
            symbols += b"A" * (-len(symbols) % 4)
            if container_of(from_base64(symbols[:512])):
                is_url_safe = data.find(b"_", start, start + 4096) >= 0
                yield start, "base64_urlsafe" if is_url_safe else "base64", from_base64(symbols)


def open_attachment(data: bytes) -> int:
    """The length of the run of base64 that `data` ends in, if that starts as a container."""
    runs = [run.span() for run in _RUN.finditer(data.translate(_SHAPES))]
    if not runs or runs[-1][1] < len(data) - 2:
        return 0
    symbols = data[runs[-1][0] :][:1024].translate(None, b"\r\n")
    return len(data) - runs[-1][0] if container_of(from_base64(symbols[: len(symbols) // 4 * 4])) else 0


def _is_encoded(run: bytes) -> bool:
    if not run.islower():
        rarer_case = len(run) - max(len(run.translate(None, UPPER)), len(run.translate(None, LOWER)))
        if _MIXED_SHARE * rarer_case >= len(run):
            return True
    return _UNBROKEN in run.translate(_LETTERS_AND_DIGITS) and bool(_ONE_CASE.search(run.lower()))
