"""A look at tokens that read as words or code, for plain ASCII only.

A short secret in base64 or base85 can look like any name, so no token is passed over on its looks.
"""

import re

from interlock.matching.kernels.groups import BREAK, SKIP, TELLING, ZERO_GROUP, Alphabet, convert

MIN_TEXT = 8
_ASCII = re.compile(rb"[\0\t-\r -~]{%d,}" % MIN_TEXT)
_SYMBOLS = re.compile(b"[^%s]+" % bytes([ZERO_GROUP, BREAK]))
_PLAIN = bytes(value & ~TELLING for value in range(256))


def glance(alphabet: Alphabet, tokens: bytes, backwards: bool) -> list[bytes]:
    """The lines of text that have MIN_TEXT bytes from the start of a group, in the order of the tokens."""
    group, width = alphabet.group, alphabet.width
    values = tokens.translate(alphabet.values).replace(bytes([SKIP]), b"")
    lines = []
    for run in _SYMBOLS.finditer(values[::-1] if backwards else values):
        for shift in range(group if len(run[0]) > MIN_TEXT else 0):
            for line in _ASCII.finditer(convert(alphabet, run[0][shift:].translate(_PLAIN))):
                first, last = -(-line.start() // width), (line.end() - MIN_TEXT) // width
                if first <= last:
                    at = run.start() + shift + group * (last if backwards else first)
                    lines.append((-at if backwards else at, line[0]))
    return [line for _, line in sorted(lines)]
