"""Every way to take one layer of disguise off a text."""

from collections.abc import Callable, Iterator
from itertools import compress
from operator import ne
from typing import NamedTuple

from msgspec import Struct

from interlock.matching.alphabets import READING_NAMES, READING_SPREAD, decode_radix
from interlock.matching.escapes import ESCAPES, UU_SIGN, uudecoded
from interlock.matching.kernels import SignFinder, escaped_stretches, without_separators
from interlock.matching.kernels.radix import Decoded
from interlock.matching.kernels.signs import FIRST_MAGIC, Sign
from interlock.matching.kernels.text import ORIENTATION_NAMES, ORIENTATIONS, REVERSED, ROT13, orient
from interlock.matching.magic import MAGIC_SIGNS
from interlock.matching.unicode import LATIN1_LEAD, UNICODE_SIGNS, from_latin1, to_ascii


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
