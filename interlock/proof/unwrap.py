"""Takes layers off a message, breadth first and with bounded work, and searches each result."""

import re
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter, itemgetter

from msgspec import Struct

from interlock.proof.alphabets import READING_NAMES, decode_radix
from interlock.proof.archives import Members
from interlock.proof.aside import begin
from interlock.proof.budget import MAX_CONTAINER_DEPTH, MIB, TOO_DEEP, Budget
from interlock.proof.containers import open_container
from interlock.proof.index import Found
from interlock.proof.kernels import headless, headless_formats
from interlock.proof.kernels.signs import FIRST_MAGIC
from interlock.proof.layers import Layer, Start, peel
from interlock.proof.magic import MAGIC_KINDS, TAR_MAGIC_OFFSET, magic_length

WORK_PER_BYTE = 24
FREE_WORK = 4 * MIB
LAYER_WORK = 512
"""Work is bytes searched. Each layer also costs this much, however small it is."""
MATCH_WORK = 256
ESCAPE_WORK = 32
"""Charged in large unpacked text, where a small message could otherwise buy millions of them."""
MAX_DETOURS = 2
"""The layer that explains most of a text is always followed. On one path, only this many others are; the
next is searched but not peeled. Without this, chance decodings of chance decodings would never end."""
SLIGHT = 0.1
MIN_VARIETY = 12
"""Distinct bytes in a layer that is worth reporting as too deep: `3333` is its own hex, without end."""
MAX_TIDYINGS = 5
MAX_GZIP_HEADER = 1024
MAX_PIXELS = 256 * 1024
"""Only this much of a PNG's pixels is read: they are large, and they are not text."""
MAX_PEELED = 16 * MIB
"""Unpacked bytes beyond this are searched as they are, but not decoded further."""
TOO_MUCH_PEELED = f"unpacked data past {MAX_PEELED // MIB} MiB was searched but not decoded"
TOO_MUCH_WORK = "the message decodes in too many ways to follow them all"

_UNMARKED = frozenset({"deflate", "brotli", "lz4_block"})
"""With no magic number, so a stream may be chance."""
CONTAINER_NAMES = frozenset({name for name, _ in MAGIC_KINDS.values()} | _UNMARKED)
_HEADLESS = (
    (headless.DEFLATE, "deflate", 0),
    (headless.ZLIB, "zlib", 0),
    (headless.BROTLI, "brotli", 0),
    (headless.LZ4_BLOCK, "lz4_block", 0),
    (headless.SIZED_LZ4_BLOCK, "lz4_block", 4),
)
_EXPLAINS, _TEXT = attrgetter("explains"), itemgetter(1)
_PRINTABLE = re.compile(rb"[ -~]{%d,256}" % MIN_VARIETY)
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1f\x7f-\xff]")
_BINARY_LAYERS = frozenset(
    {
        "url_encoded",
        "backslash",
        "html",
        "hex_list",
        "hex_dump",
        "character_codes",
        "quoted_printable",
        "latin1",
    }
)
_STILL_ENCODED = frozenset({"base64", "base64_urlsafe", "hex", "base32", "base85", "ascii85", "byte_list"})


class _Node(Struct, gc=False):
    data: bytes
    chain: tuple[str, ...] = ()
    decodings: int = 0
    detours: int = 0
    tidyings: int = 0
    containers: int = 0


class Unwrapping:
    """One message. `found` holds each match under the chain that led to it."""

    def __init__(
        self,
        data: bytes,
        search: Callable[[bytes], list[Found]],
        max_depth: int,
        budget: Budget | None = None,
        files: Sequence[bytes] = (),
    ) -> None:
        self.found: list[tuple[tuple[str, ...], list[Found]]] = []
        self.caps: tuple[str, ...] = ()
        """Those that were hit, in words."""
        self.cut_short = 0
        """The size of the largest container that was still open where its bytes ended."""
        self._search, self._max_depth = search, max_depth
        self._work = WORK_PER_BYTE * (len(data) + sum(map(len, files))) + FREE_WORK
        self._unpacked = 0
        self._budget = budget
        self._seen: dict[bytes, int] = {}
        self._pending = [_Node(data), *map(_Node, files)]
        for node in self._pending:  # it grows
            self._visit(node)
        if self._budget:
            self.caps = (*self._budget.exceeded, *self.caps)

    def searched(self) -> int:
        """The bytes in all the layers."""
        return sum(len(node.data) for node in self._pending)

    def _visit(self, node: _Node) -> None:
        # Unpacked data may turn out to be more than can be afforded.
        peeled = node.detours <= MAX_DETOURS and not node.containers
        decoding = begin(decode_radix, node.data) if peeled else None
        if matches := self._search(node.data):
            self.found.append((node.chain, matches))
            self._work -= MATCH_WORK * len(matches) * bool(node.chain)
        if node.detours > MAX_DETOURS or (node.containers and not self._affords(node)):
            return
        layers, scraps, starts = peel(node.data, decoding or begin(decode_radix, node.data))
        if node.chain and node.chain[-1] not in CONTAINER_NAMES:
            if node.chain[-1] in _BINARY_LAYERS and (binary := _BINARY.search(node.data)):
                starts += _bare_starts(node.data, max(0, binary.start() - 8), binary.start())
        elif _BINARY.search(node.data, 0, 16):
            starts += _bare_starts(node.data, 0, 0)
        if starts:
            self._open(node, starts)
        if layers:
            best = max(layers, key=_EXPLAINS)
            for layer in layers:
                detours = (layer is not best) + (layer.explains < SLIGHT * len(node.data))
                self._descend(node, layer, detours if node.detours else min(detours, 1))
        # Most scraps are chance. One look at all of them is cheaper than one each.
        if scraps and self._search(b"\n".join(map(_TEXT, scraps))):
            for reading, text in scraps:
                self._descend(node, Layer(READING_NAMES[reading], text, 0), MAX_DETOURS + 1)

    def _affords(self, node: _Node) -> bool:
        """Whether unpacked data may be decoded too."""
        if node.chain[-1] in CONTAINER_NAMES:
            self._unpacked += len(node.data)
            if self._unpacked > MAX_PEELED:
                self._note(TOO_MUCH_PEELED)
                return False
        if len(node.data) > MIB:
            self._work -= ESCAPE_WORK * sum(map(node.data.count, b"%&\\"))
            if self._work < 0:
                self._note(TOO_MUCH_WORK)
                return False
        return True

    def _descend(self, node: _Node, layer: Layer, detours: int) -> None:
        decodings, tidyings = node.decodings + layer.decodes, node.tidyings + (not layer.decodes)
        if decodings > self._max_depth:
            # Honest text gets this deep only through escapes, and chance only by detours.
            wrapped = sum(name in _STILL_ENCODED for name in (*node.chain, *layer.names)) >= self._max_depth
            if (
                wrapped
                and not detours
                and node.detours < MAX_DETOURS
                and (line := _PRINTABLE.search(layer.content))
                and len(set(line[0])) >= MIN_VARIETY
            ):
                self._note_depth()
        elif tidyings <= MAX_TIDYINGS:
            chain = node.chain + layer.names
            self._queue(
                _Node(layer.content, chain, decodings, node.detours + detours, tidyings, node.containers)
            )

    def _note(self, cap: str) -> None:
        if cap not in self.caps:
            self.caps += (cap,)

    def _note_depth(self) -> None:
        self._note(f"text is still encoded after {self._max_depth} layers (max_decode_depth)")

    def _queue(self, node: _Node) -> None:
        if node.data in self._seen and self._seen[node.data] <= node.detours:
            return
        self._work -= len(node.data) + LAYER_WORK
        if self._work < 0:
            self._note(TOO_MUCH_WORK)
            return
        self._seen[node.data] = node.detours
        self._pending.append(node)

    def _open(self, node: _Node, starts: list[Start]) -> None:
        opened, opened_until = b"", 0
        tried: set[tuple[bytes, int, int, tuple[str, ...]]] = set()
        budget = self._budget = self._budget or Budget()
        mirrors: dict[bytes, bytes] = {}  # so that nothing is reversed twice
        for start in starts:
            if budget.exceeded and not budget.bytes_left:
                return
            if (place := (start.data, start.offset, start.kind, start.names)) in tried:
                continue
            tried.add(place)
            if start.data is opened and start.offset < opened_until and start.kind >= FIRST_MAGIC:
                continue  # a later member of the archive just read, or something stored in it
            self._work -= LAYER_WORK // 4
            if self._work < 0:
                self._note(TOO_MUCH_WORK)
                return
            for names, data, offset in _candidates(start, mirrors):
                if start.data[max(0, offset - 4) : offset] == b"IDAT":
                    members, consumed = _open_pixels(names[-1], data, budget)
                    self._work -= MAX_PIXELS // 16
                else:
                    members, consumed = open_container(names[-1], data, budget)
                if start.kind >= FIRST_MAGIC and len(names) == 1:
                    endless_name = names == ("gzip",) and not members and len(data) > MAX_GZIP_HEADER
                    if consumed >= len(data) - 4 and not node.containers and not endless_name:
                        self.cut_short = max(self.cut_short, len(data))
                    opened, opened_until = start.data, offset + consumed * bool(members)
                for _, content in members:
                    self._enter(node, start.names + names, content, bool(start.names))

    def _enter(self, node: _Node, names: tuple[str, ...], content: bytes, decoded: bool) -> None:
        if node.containers >= MAX_CONTAINER_DEPTH:
            self._note(TOO_DEEP)
        elif node.decodings + decoded > self._max_depth:
            if names[-1] not in _UNMARKED:
                self._note_depth()
        else:
            self._work += 4 * len(content) + LAYER_WORK
            chain = node.chain + names
            # Noise often inflates to more noise.
            detours = node.detours + bool(_BINARY.search(content, 0, 64)) if names[-1] in _UNMARKED else 0
            self._queue(
                _Node(content, chain, node.decodings + decoded, detours, node.tidyings, node.containers + 1)
            )


def _bare_starts(data: bytes, first: int, last: int) -> list[Start]:
    """Where a stream with no magic number could start in bytes that no alphabet spelt."""
    offsets = range(first, last + 1)
    return [
        Start((), data, at, formats) for at in offsets if (formats := headless_formats(data, at, len(data)))
    ]


def _open_pixels(container: str, data: memoryview, budget: Budget) -> Members:
    """Stopping at MAX_PIXELS is no cap, but what was read counts against the message."""
    allowance = Budget(min(MAX_PIXELS, budget.bytes_left + 1))
    opened = open_container(container, data, allowance)
    budget.spend(allowance.max_bytes - allowance.bytes_left)
    return opened


def _candidates(
    start: Start, mirrors: dict[bytes, bytes]
) -> Iterator[tuple[tuple[str, ...], memoryview, int]]:
    """The container's names, its bytes, and where they begin in `start.data`."""
    data, offset, kind = start.data, start.offset, start.kind
    if kind < FIRST_MAGIC:
        for bit, name, skipped in _HEADLESS:
            if kind & bit:
                yield (name,), memoryview(data)[offset + skipped :], offset
        return
    name, backwards = MAGIC_KINDS[kind]
    view = memoryview(data)
    if backwards:
        if data not in mirrors:
            mirrors[data] = data[::-1]
        view, offset = memoryview(mirrors[data]), len(data) - offset - magic_length(name)
    if name == "tar":
        offset -= TAR_MAGIC_OFFSET
    if offset >= 0:
        yield ("reversed", name) if backwards else (name,), view[offset:], offset
