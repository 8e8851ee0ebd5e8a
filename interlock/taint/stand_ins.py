"""What a stand-in looks like, and how to find and swap one.

A stand-in has its secret's prefix, length and alphabet, and whatever else of a vendor's format is public,
such as a JWT's claims. The rest is a marker that a person can read, and then a keyed hash of the secret. So
it is the same in every run, and says nothing of the secret to anybody without the key.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import takewhile
from operator import eq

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
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{12,}={0,2}")
_HEX = re.compile(rb"[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PREFIX = re.compile(rb"(?:[a-z]{2,8}[_-]){1,2}(?=[A-Za-z0-9]{24})")
_LOGIN = re.compile(rb"((?:[ -9;-~]{0,128}:)?)([ -~]{8,})")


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
    """Any `USER:` and the password in Docker's or npm's base64, which clients take apart."""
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
    start, after = _alike(stand_in, real)
    mark = _MARK.search(stand_in)
    return ((mark.start() + len(MARKERS[0]) if mark else start, len(stand_in) - after),)


def differing(stand_in: bytes, real: bytes) -> tuple[bytes, bytes]:
    """The two, without the start and the end that they share."""
    start, after = _alike(stand_in, real)
    return stand_in[start : len(stand_in) - after], real[start : len(real) - after]


def _alike(stand_in: bytes, real: bytes) -> tuple[int, int]:
    """How many bytes they share before the mark, and after it."""
    first, last = mark.span() if (mark := _MARK.search(stand_in)) else (len(stand_in), 0)
    start = _shared(stand_in[:first], real)
    return start, _shared(stand_in[max(start, last) :][::-1], real[start:][::-1])


def _shared(one: bytes, other: bytes) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


def marks_in(data: bytes) -> set[bytes]:
    """Of the stand-ins in `data`, also inside base64. Each is the name under which one is kept."""
    if not (found := set(_markers().found_in(data))):
        return set()
    runs = _BASE64.findall(data) if found.difference(MARKERS) else ()
    return {mark for text in (data, *map(from_base64, runs)) for mark in _MARK.findall(text)}


@cache
def _markers() -> "Swapper":
    encoded = (form.text for marker in MARKERS for form in encoded_forms(marker))
    return Swapper(dict.fromkeys((*MARKERS, *encoded), b""))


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
