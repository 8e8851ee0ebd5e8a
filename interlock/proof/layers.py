"""Every way to take one layer of disguise off a text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from interlock.proof.alphabets import READING_NAMES, READING_SPREAD, decode_radix
from interlock.proof.escapes import ESCAPES
from interlock.proof.kernels import SignFinder, without_separators
from interlock.proof.kernels.signs import FIRST_MAGIC, Sign
from interlock.proof.kernels.text import ALNUM, ORIENTATION_NAMES, ORIENTATIONS, REVERSED, ROT13, orient
from interlock.proof.magic import MAGIC_SIGNS
from interlock.proof.unicode import LATIN1_LEAD, UNICODE_SIGNS, from_latin1, to_ascii

MARGIN = 72
"""The text kept on each side of an escape. It then widens to the end of any encoded token there."""
_TOKEN_BYTES = ALNUM + b"+/=_-\r\n"
_TOKEN = re.compile(b"[%s]*" % re.escape(_TOKEN_BYTES))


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
SIGNS: tuple[Sign, ...] = (
    *((kind, sign) for kind, rewrite in enumerate(_REWRITES) for sign in rewrite.signs),
    *MAGIC_SIGNS,
)
find_signs = SignFinder(SIGNS).clusters
PEELERS = find_signs, decode_radix, without_separators


def peel(data: bytes) -> tuple[list[Layer], list[tuple[int, bytes]], list[Start]]:
    """What lies directly under `data`: layers, each reading's scraps, and where containers may start."""
    layers: list[Layer] = []
    starts: list[Start] = []
    if clusters := find_signs(data):
        layers = _rewritten(data, clusters)
        starts = [Start((), data, at, kind) for kind, at, _ in clusters if kind >= FIRST_MAGIC]
    texts, scraps, packed = decode_radix(data)
    for reading, text in texts:
        layers.append(Layer(READING_NAMES[reading], text, len(text) * READING_SPREAD[reading]))
    for reading, decoded, offset, kind in packed:
        starts.append(Start(READING_NAMES[reading], decoded, offset, kind))
    if LATIN1_LEAD in data and (binary := from_latin1(data)):
        layers.append(Layer(("latin1",), binary, len(data) - len(binary), decodes=False))
    separated, widened = without_separators(data)
    if widened:
        layers.append(Layer(("utf16",), widened, 2 * len(widened), decodes=False))
    if separated:
        layers.append(Layer(("separators",), separated, 0.9 * len(separated), decodes=False))
    return layers, scraps, starts


def _rewritten(data: bytes, clusters: list[tuple[int, int, int]]) -> list[Layer]:
    ranges: dict[int, list[list[int]]] = {}
    for kind, first, last in clusters:
        if kind >= FIRST_MAGIC:
            continue
        known = ranges.setdefault(kind, [])
        floor = known[-1][1] if known else 0
        if last + MARGIN <= floor:
            continue
        start, end = _token_start(data, first - MARGIN, floor), _token_end(data, last + MARGIN)
        if known and start <= floor:
            known[-1][1] = end
        else:
            known.append([start, end])
    layers = []
    savings: dict[tuple[object, int], int] = {}
    for kind in sorted(ranges):
        names, decode, orientation, decodes, _ = _REWRITES[kind]
        changed, saved = [], 0
        for start, end in ranges[kind]:
            text = orient(data[start:end], orientation) if orientation else data[start:end]
            if (decoded := decode(text)) != text:
                changed.append(decoded)
                saved += len(text) - len(decoded)
        savings[decode, orientation] = saved
        rival = savings.get((decode, orientation & ~ROT13 if orientation & ROT13 else 0), 0)
        if not changed or (orientation and saved <= rival * (1 if orientation & ROT13 else 0.5)):
            continue  # some of the plain reading's escapes happen to read this way too
        content = b"\n".join(changed)
        layers.append(Layer(names, content, saved + min(len(content), 8 * saved), decodes))
    return layers


def _token_start(data: bytes, at: int, floor: int) -> int:
    step = 64
    while at > floor:
        lead = data[max(floor, at - step) : at]
        rest = len(lead.rstrip(_TOKEN_BYTES))
        at, step = at - len(lead) + rest, step * 4
        if rest:
            break
    return max(at, floor)


def _token_end(data: bytes, at: int) -> int:
    return token.end() if (token := _TOKEN.match(data, at)) else at
