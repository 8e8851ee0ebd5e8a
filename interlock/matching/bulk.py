"""Picks out what is plainly encoded in a text that is too large to decode in every way.

Trying every decoding reads a few megabytes a second, and this some fifty times as many.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from functools import cache

import re2

from interlock.matching.kernels.text import ALNUM, LOWER, UPPER
from interlock.matching.magic import container_of

MIN_ATTACHMENT = 1024 * 1024

_SYMBOLS = ALNUM + b"+/-_%\\"
_SHAPES = bytes(
    ord("a") if byte in _SYMBOLS else ord("\n") if byte in b"\r\n" else ord(" ") for byte in range(256)
)
# Sixteen bytes take 21 symbols of base64. They are spelt out, since `re` finds a literal prefix fastest.
_RUN = re.compile(b"a" * 21 + rb"(?:a{39,}+(?:\n\n?a++)*+|a*+)")
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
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
            symbols = data[start:end].translate(_STANDARD_ALPHABET, b"\r\n")
            symbols += b"A" * (-len(symbols) % 4)
            if container_of(a2b_base64(symbols[:512])):
                is_url_safe = data.find(b"_", start, start + 4096) >= 0
                yield start, "base64_urlsafe" if is_url_safe else "base64", a2b_base64(symbols)


def _is_encoded(run: bytes) -> bool:
    if not run.islower():
        rarer_case = len(run) - max(len(run.translate(None, UPPER)), len(run.translate(None, LOWER)))
        if _MIXED_SHARE * rarer_case >= len(run):
            return True
    return _UNBROKEN in run.translate(_LETTERS_AND_DIGITS) and bool(_ONE_CASE.search(run.lower()))
