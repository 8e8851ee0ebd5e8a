"""What a stand-in looks like, and how to find and swap one.

A stand-in has its secret's prefix, length and alphabet, and whatever else of a vendor's format is public,
such as a JWT's claims. The rest is a marker that a person can read, and then a keyed hash of the secret. So
it is the same in every run, and says nothing of the secret to anybody without the key.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping

from interlock.matching.escapes import from_base64
from interlock.matching.literals import literals
from interlock.model.catalog import Catalog
from interlock.native.windows import encoded_forms
from interlock.taint.formats import ALPHABETS, Field, formats_of

MARKERS = (b"STANDIN0", b"standin0", b"00facade", b"00FACADE")
"""For any alphabet, for one without capitals, and for hex."""
MARK_LENGTH = 16
"""A marker and the bytes after it tell one stand-in from another. A shorter secret gets a longer stand-in."""

_MARK = re.compile(b"(?:%s)[A-Za-z0-9-]{%d}" % (b"|".join(MARKERS), MARK_LENGTH - len(MARKERS[0])))
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{20,}={0,2}")
_ENCODED_MARKERS = re.compile(
    b"|".join(re.escape(form.text) for marker in MARKERS for form in encoded_forms(marker))
)
_HEX = re.compile(rb"[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PREFIX = re.compile(rb"(?:[a-z]{2,8}[_-]){1,2}(?=[A-Za-z0-9]{24})")
_LOGIN = re.compile(rb"([ -9;-~]{0,128}:)([ -~]{8,})")


def stand_in_for(value: bytes, key: bytes, catalog: Catalog) -> bytes:
    if login := wrapped_login(value):
        return base64.b64encode(login[0] + stand_in_for(login[1], key, catalog))
    noise = hashlib.shake_256(hashlib.blake2b(value, key=key[:64], person=b"stand-in").digest())
    random = iter(noise.digest(len(value) + MARK_LENGTH))
    fields = _secret_fields(value, catalog)
    marked = max(fields, key=lambda field: min(field[1] - field[0], MARK_LENGTH))
    parts: list[bytes] = []
    position = 0
    for field in fields:
        start, end, alphabet = field
        parts += (value[position:start], _filled(value[start:end], alphabet, random, marked=field is marked))
        position = end
    return b"".join([*parts, value[position:]])


def wrapped_login(value: bytes) -> tuple[bytes, bytes] | None:
    """The `USER:` and the password in Docker's or npm's base64, which clients take apart."""
    if _BASE64.fullmatch(value) and (login := _LOGIN.fullmatch(plain := from_base64(value))):
        return (login[1], login[2]) if base64.b64encode(plain) == value else None
    return None


def _secret_fields(value: bytes, catalog: Catalog) -> list[tuple[int, int, str]]:
    """The start, end and alphabet of each stretch that is replaced."""
    for keyword, shapes in formats_of(catalog).by_keyword.items():
        for shape in shapes if (at := value.find(keyword)) >= 0 else ():
            token = shape.find(value, at)
            fields = [part for part in shape.parts if isinstance(part, Field) and part.secret]
            if token and fields and not token.start() and not value[token.end() :].strip(b"="):
                return [(*span, field.alphabet) for span, field in zip(token.regs[1:], fields, strict=True)]
    start = prefix.end() if (prefix := _PREFIX.match(value)) else 0
    end = len(value.rstrip(b"=")) if _BASE64.fullmatch(value) else len(value)
    return [(start, end, ALPHABETS["alnum"])]


def _filled(real: bytes, alphabet: str, random: Iterator[int], *, marked: bool) -> bytes:
    """Only letters and digits, so that it needs no escaping in any syntax. A UUID keeps its dashes."""
    letters, marker = alphabet.encode().translate(None, b"_-.~+/%"), MARKERS[0]
    if is_hex := _HEX.fullmatch(real.lower()) and (real.islower() or real.isupper()):
        letters, marker = (ALPHABETS["hex"].encode(), MARKERS[2])
    elif letters.islower():
        marker = MARKERS[1 if b"z" in letters else 2]
    length = max(len(real), MARK_LENGTH) if marked else len(real)
    text = bytearray(letters[next(random) % len(letters)] for _ in range(length))
    if marked:
        text[: len(marker)] = marker
    for dash in re.finditer(b"-", real) if is_hex else ():
        text[dash.start()] = real[dash.start()]
    return bytes(text.upper() if is_hex and real.isupper() else text)


def own_spans(stand_in: bytes, real: bytes) -> tuple[tuple[int, int], ...]:
    """Where it differs from `real`, and from every other stand-in."""
    start, end = _shared(stand_in, real), len(stand_in) - _shared(stand_in[::-1], real[::-1])
    if mark := _MARK.search(stand_in):
        start, end = mark.start() + len(MARKERS[0]), max(end, mark.end())
    return ((start, end),)


def _shared(one: bytes, other: bytes) -> int:
    return next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), 0)


def marks_in(data: bytes) -> set[bytes]:
    """Of the stand-ins in `data`, also inside base64. Each is the name under which one is kept."""
    marks = set(_MARK.findall(data))
    if _ENCODED_MARKERS.search(data):
        marks.update(mark for run in _BASE64.findall(data) for mark in _MARK.findall(from_base64(run)))
    return marks


class Swapper:
    """Replaces many strings in one pass, the longest first."""

    def __init__(self, replacements: Mapping[bytes, bytes]) -> None:
        self._replacements = dict(replacements)
        self._strings = sorted(replacements)
        self._finder = literals(self._strings, longest=True)

    def found_in(self, data: bytes) -> list[bytes]:
        matches = self._finder.find_matches_as_indexes(data)
        return list(dict.fromkeys(self._strings[index] for index, _, _ in matches))

    def swap(self, data: bytes) -> bytes:
        parts: list[bytes] = []
        position = 0
        for index, start, end in self._finder.find_matches_as_indexes(data):
            parts += (data[position:start], self._replacements[self._strings[index]])
            position = end
        return b"".join([*parts, data[position:]]) if parts else data
