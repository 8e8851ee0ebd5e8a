"""Takes layers off a message, breadth first and with bounded work, and searches each result."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from operator import attrgetter, itemgetter
from threading import Thread
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from interlock.matching.budget import (
    MAX_CONTAINER_DEPTH,
    MAX_IN_MEMORY,
    MIB,
    TOO_DEEP,
    TOO_LARGE_AT_ONCE,
    Budget,
    may_unpack_to,
)
from interlock.matching.containers import (
    MAGIC_KINDS,
    OVERLAP,
    TAR_MAGIC_OFFSET,
    Deliver,
    container_of,
    magic_length,
    read_container,
)
from interlock.matching.index import Found
from interlock.matching.inflate import SLICE
from interlock.matching.layers import (
    MIN_ATTACHMENT,
    READING_NAMES,
    Layer,
    Start,
    attachments,
    decode_radix,
    encoded_stretches,
    find_signs,
    peel,
)
from interlock.native import headless_formats, signs
from interlock.native.signs import FIRST_MAGIC

WORK_PER_BYTE = 24
FREE_WORK = 4 * MIB
LAYER_WORK = 512
"""Work is bytes searched. Each layer also costs this much, however small it is."""
UNPACKED_WORK = 8
FILE_WORK = 8 * LAYER_WORK
"""What each unpacked byte that is decoded adds to the work allowed, and each file."""
MATCH_WORK = 256
ESCAPE_WORK = 32
"""Charged in large unpacked text, where a small message could otherwise buy millions of them."""
MAX_DETOURS = 2
"""The layer that explains most of a text is always followed. On one path, only this many others are; the
next is searched but not peeled. Without this, chance decodings of chance decodings would never end."""
SLIGHT = 0.1
SMALL_LAYER = 4096
MIN_VARIETY = 12
"""Distinct bytes in a layer that is worth reporting as too deep: `3333` is its own hex, without end."""
MAX_TIDYINGS = 5
"""And one more for each decoding."""
HONEST_ESCAPES = 16
"""No honest text has been escaped so many times over."""
MAX_GZIP_HEADER = 1024
MAX_PIXELS = 256 * 1024
"""Only this much of a PNG's pixels is read: they are large, and they are not text."""
MAX_PEELED = 16 * MIB
"""So many unpacked bytes are decoded in every way, and as many of a message's files. A file that does not
fit is skimmed: all of it is searched, its containers are opened, and what is plainly encoded is decoded."""
PEELED_PER_ESCAPE = 8
STRETCH_RATIO = 3
"""Skimming may pick out MAX_PEELED, and so many times the message's size. Encoded data hardly compresses."""
TOO_MUCH_WORK = "the message decodes in too many ways to follow them all"

_UNMARKED = frozenset({"deflate", "brotli", "lz4_block"})
"""With no magic number, so a stream may be chance."""
CONTAINER_NAMES = frozenset({name for name, _ in MAGIC_KINDS.values()} | _UNMARKED)
_HEADLESS = (
    (signs.DEFLATE, "deflate", 0),
    (signs.ZLIB, "zlib", 0),
    (signs.BROTLI, "brotli", 0),
    (signs.LZ4_BLOCK, "lz4_block", 0),
    (signs.SIZED_LZ4_BLOCK, "lz4_block", 4),
)
_FEW_LINES = 64
_APART = b"\n~ ~\n"
_EXPLAINS, _TEXT = attrgetter("explains"), itemgetter(1)
_PRINTABLE = re.compile(rb"[ -~]{%d,256}" % MIN_VARIETY)
_SENTENCE = re.compile(rb"[ -~]{16}")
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


class _Unwrapped(Struct, gc=False):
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
        *,
        skim: bool = False,
        peelable: int = MAX_PEELED,
    ) -> None:
        self.found: list[tuple[tuple[str, ...], list[Found]]] = []
        self.caps: tuple[str, ...] = ()
        """Those that were hit, in words."""
        self.cut_short = 0
        """The size of the largest container that was still open where its bytes ended."""
        self._search, self._max_depth = search, max_depth
        self._size = len(data) + sum(map(len, files))
        self._work = self._reserve = WORK_PER_BYTE * self._size + FREE_WORK
        self._narrowed = False
        """The work ran out once. With as much again, only the layers that are plainly there are followed."""
        self._peelable = peelable
        self._stretches: set[bytes] = set()
        self._stretch_bytes = self._skimmed = 0
        self._budget = budget
        self._seen: dict[bytes, int] = {}
        self._pending = [_Unwrapped(data)]
        room = 0 if skim else MAX_PEELED
        for file in files:
            if len(file) <= room:
                room -= len(file)
                self._pending.append(_Unwrapped(file))
            else:
                self._skim(_Unwrapped(file), first=True, more=False)
        for node in self._pending:  # it grows
            self._visit(node)
        if self._budget:
            self.caps = (*self._budget.exceeded, *self.caps)

    def searched(self) -> int:
        """The bytes in all the layers."""
        return self._skimmed + sum(len(node.data) for node in self._pending)

    def _look(self, node: _Unwrapped) -> None:
        if matches := self._search(node.data):
            self.found.append((node.chain, matches))
            self._work -= MATCH_WORK * len(matches) * bool(node.chain)

    def _visit(self, node: _Unwrapped) -> None:
        # Unpacked data may turn out to be more than can be afforded.
        peeled = node.detours <= MAX_DETOURS and not node.containers
        is_long = len(node.data) >= MIN_ATTACHMENT
        decoding = _in_background(decode_radix, node.data) if peeled and not is_long else None
        self._look(node)
        if is_long and node.detours <= MAX_DETOURS and node.decodings < self._max_depth:
            node = self._without_attachments(node)
        if node.detours > MAX_DETOURS or (node.containers and not self._affords(node)):
            return
        layers, scraps, starts = peel(node.data, decoding or _in_background(decode_radix, node.data))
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
                is_rival = layer is not best and not _spells_it_whole(layer, best)
                detours = is_rival + (layer.explains < SLIGHT * len(node.data))
                self._descend(node, layer, detours if node.detours else min(detours, 1))
        # Most scraps are chance. One look at all of them is cheaper than one each.
        if scraps and self._search(b"\n".join(map(_TEXT, scraps))):
            for reading, text in scraps:
                self._descend(node, Layer(READING_NAMES[reading], text, 0), MAX_DETOURS + 1)

    def _without_attachments(self, node: _Unwrapped) -> _Unwrapped:
        """Reads large archives in base64 just once. What is left of the text is decoded in every way."""
        kept, end = [], 0
        for start, alphabet, content in attachments(node.data):
            file = replace(node, data=content, chain=(*node.chain, alphabet), decodings=node.decodings + 1)
            container = container_of(content)
            members = _FileSink(self, file, (container,), decoded=False)
            consumed = read_container(container, memoryview(content), self._spending(), members.add)
            if members.any:
                self._look(file)
                if consumed >= len(content) - 4 and not node.containers:
                    self.cut_short = max(self.cut_short, len(content))
                kept.append(node.data[end:start])
                end = start + (consumed - 2) // 3 * 4
        return replace(node, data=b"".join([*kept, node.data[end:]])) if kept else node

    def _spending(self) -> Budget:
        self._budget = self._budget or Budget(may_unpack_to(self._size))
        return self._budget

    def _affords(self, node: _Unwrapped) -> bool:
        """Whether unpacked data may be decoded too."""
        if len(node.data) > MIB:
            return not (self._narrowed and node.detours) and self._pay(ESCAPE_WORK * _escapes_in(node.data))
        return True

    def _earn(self, work: int) -> None:
        self._work += work
        self._reserve += work

    def _pay(self, work: int) -> bool:
        self._work -= work
        if self._work < 0 and not self._narrowed:
            # Honest text that is full of escapes and rows decodes in hundreds of ways.
            self._narrowed, self._work = True, self._work + self._reserve
        if self._work < 0:
            self._note(TOO_MUCH_WORK)
        return self._work >= 0

    def _descend(self, node: _Unwrapped, layer: Layer, detours: int) -> None:
        decodings, tidyings = node.decodings + layer.decodes, node.tidyings + (not layer.decodes)
        if decodings > self._max_depth:
            # Honest text gets this deep only through escapes, and chance only by detours.
            wrapped = sum(name in _STILL_ENCODED for name in (*node.chain, *layer.names)) >= self._max_depth
            if (
                (wrapped or decodings > HONEST_ESCAPES)
                and not detours
                and node.detours < MAX_DETOURS
                and (line := _PRINTABLE.search(layer.content))
                and len(set(line[0])) >= MIN_VARIETY
            ):
                self._note_depth()
        elif self._narrowed and node.detours + detours and not _is_evident(layer, detours):
            return
        elif tidyings <= MAX_TIDYINGS + decodings:
            chain = node.chain + layer.names
            self._queue(
                _Unwrapped(layer.content, chain, decodings, node.detours + detours, tidyings, node.containers)
            )

    def _note(self, cap: str) -> None:
        if cap not in self.caps:
            self.caps += (cap,)

    def _note_depth(self) -> None:
        self._note(f"text is still encoded after {self._max_depth} layers (max_decode_depth)")

    def _queue(self, node: _Unwrapped) -> None:
        if node.data in self._seen and self._seen[node.data] <= node.detours:
            return
        if self._pay(len(node.data) + LAYER_WORK):
            self._seen[node.data] = node.detours
            self._pending.append(node)

    def _open(self, node: _Unwrapped, starts: list[Start]) -> int:
        """Gives the offset of the first container that was still open where the node's own bytes ended."""
        opened, opened_until, open_at = b"", 0, len(node.data)
        tried: set[tuple[bytes, int, int, tuple[str, ...]]] = set()
        budget = self._spending()
        mirrors: dict[bytes, bytes] = {}  # so that nothing is reversed twice
        for start in starts:
            if budget.exceeded and not budget.bytes_left:
                break
            if (place := (start.data, start.offset, start.kind, start.names)) in tried:
                continue
            tried.add(place)
            if start.data is opened and start.offset < opened_until and start.kind >= FIRST_MAGIC:
                continue  # a later member of the archive just read, or something stored in it
            if self._narrowed and node.detours >= MAX_DETOURS and start.kind < FIRST_MAGIC:
                continue
            if not self._pay(LAYER_WORK // 4):
                break
            for names, data, offset in _candidates(start, mirrors):
                members = _FileSink(self, node, start.names + names, bool(start.names))
                if start.data[max(0, offset - 4) : offset] == b"IDAT":
                    consumed = _read_pixels(names[-1], data, budget, members.add)
                    self._work -= MAX_PIXELS // 16
                else:
                    consumed = read_container(names[-1], data, budget, members.add)
                endless_name = names == ("gzip",) and not members.any and len(data) > MAX_GZIP_HEADER
                is_open = len(names) == 1 and consumed >= len(data) - 4 and not endless_name
                if is_open and start.data is node.data:
                    open_at = min(open_at, offset)
                if start.kind >= FIRST_MAGIC and len(names) == 1:
                    if is_open and not node.containers:
                        self.cut_short = max(self.cut_short, len(data))
                    opened, opened_until = start.data, offset + consumed * members.any
        return open_at

    def _inside(
        self, node: _Unwrapped, names: tuple[str, ...], content: bytes, decoded: bool
    ) -> _Unwrapped | None:
        """The node for a container's file, unless that is too deep."""
        if node.containers >= MAX_CONTAINER_DEPTH:
            if names[-1] not in _UNMARKED or not node.detours:
                self._note(TOO_DEEP)
            return None
        if node.decodings + decoded > self._max_depth:
            if names[-1] not in _UNMARKED:
                self._note_depth()
            return None
        detours = 0
        if names[-1] in _UNMARKED:
            # Noise often inflates to more noise, or to one byte over and over.
            detours = node.detours + (bool(_BINARY.search(content, 0, 64)) or len(set(content[:64])) < 4)
        chain = node.chain + names
        return _Unwrapped(
            content, chain, node.decodings + decoded, detours, node.tidyings, node.containers + 1
        )

    def _peel_if_affordable(self, node: _Unwrapped) -> bool:
        cost = len(node.data) + PEELED_PER_ESCAPE * _escapes_in(node.data)
        if cost > self._peelable:
            return False
        self._peelable -= cost
        self._earn(UNPACKED_WORK * cost + FILE_WORK)
        self._queue(node)
        return True

    def _skim(self, node: _Unwrapped, *, first: bool, more: bool) -> int:
        """Gives the offset from which this slice must be read again with the next."""
        data = node.data
        self._skimmed += len(data)
        self._earn(len(data) // 4 + LAYER_WORK)
        if not self._pay(0):  # as when millions of matches were found
            return len(data)
        self._look(node)
        # What a tar holds stands in it as it is.
        kinds = ((kind, at) for kind, at, _ in find_signs(data) if kind >= FIRST_MAGIC)
        starts = [Start((), data, at, kind) for kind, at in kinds if MAGIC_KINDS[kind][0] != "tar"]
        if first and _BINARY.search(data, 0, 16):
            starts += _bare_starts(data, 0, 0)
        open_at = self._open(node, starts) if starts else len(data)
        stretches, run_at = encoded_stretches(data)
        if more and run_at < len(data) - OVERLAP:
            stretches = [stretch for stretch in stretches if not data.startswith(stretch, run_at)]
        fresh = [stretch for stretch in stretches if stretch not in self._stretches]
        self._stretch_bytes += sum(map(len, fresh))
        if self._stretch_bytes > MAX_PEELED + STRETCH_RATIO * self._size:
            self._note(TOO_MUCH_WORK)
        elif fresh:
            self._stretches.update(fresh)
            text = _APART.join(fresh)
            self._earn(UNPACKED_WORK * (len(text) + PEELED_PER_ESCAPE * _escapes_in(text)) + FILE_WORK)
            self._queue(replace(node, data=text))
        return max(0, min(open_at, run_at, len(data) - OVERLAP))


class _FileSink:
    """Takes one container's files as they are unpacked, and holds no more of a large one than it must."""

    def __init__(
        self, unwrapping: Unwrapping, node: _Unwrapped, names: tuple[str, ...], decoded: bool
    ) -> None:
        self._unwrapping, self._node, self._names, self._decoded = unwrapping, node, names, decoded
        self.any = False
        self._slices: list[bytes] = []
        self._size = 0
        self._read_again: int | None = None
        """How much of what is held was in the last slice that was skimmed, if there was one."""

    def add(self, _name: str, content: bytes, more: bool) -> None:
        unwrapping, first = self._unwrapping, self._read_again is None
        self.any |= bool(content)
        self._slices.append(content)
        self._size += len(content)
        # Waiting until it has doubled keeps the work on a long nested container linear.
        enough = unwrapping._peelable if self._read_again is None else 2 * self._read_again
        if more and self._size <= max(SLICE, min(enough, MAX_IN_MEMORY)):
            return
        data, rest = b"".join(self._slices), b""
        self._slices.clear()
        node = unwrapping._inside(self._node, self._names, data, self._decoded) if data else None
        if node and not (first and not more and unwrapping._peel_if_affordable(node)):
            again = unwrapping._skim(node, first=first, more=more)
            if more and len(data) - again > MAX_IN_MEMORY:
                unwrapping._note(TOO_LARGE_AT_ONCE)
            elif more:
                rest = data[again:]
        self._slices, self._size, self._read_again = [rest], len(rest), len(rest) if more else None


def _spells_it_whole(layer: Layer, best: Layer) -> bool:
    """A kindred alphabet reads the same text in fragments, and these can add up to more than it."""
    if layer.names[-1] not in _STILL_ENCODED or 2 * layer.explains < best.explains:
        return False
    return 2 * max(map(len, layer.content.split(b"\n", _FEW_LINES)[:-1]), default=0) > len(layer.content)


def _is_evident(layer: Layer, detours: int) -> bool:
    """Another base that spells a line of text, or the best reading of a small layer."""
    if not detours and len(layer.content) <= SMALL_LAYER:
        return True
    return layer.names[-1] in _STILL_ENCODED and bool(_SENTENCE.search(layer.content))


def _escapes_in(data: bytes) -> int:
    return sum(map(data.count, b"%&\\"))


def _bare_starts(data: bytes, first: int, last: int) -> list[Start]:
    """Where a stream with no magic number could start in bytes that no alphabet spelt."""
    offsets = range(first, last + 1)
    return [
        Start((), data, at, formats) for at in offsets if (formats := headless_formats(data, at, len(data)))
    ]


def _read_pixels(container: str, data: memoryview, budget: Budget, deliver: Deliver) -> int:
    """Stopping at MAX_PIXELS is no cap, but what was read counts against the message."""
    allowance = Budget(min(MAX_PIXELS, budget.bytes_left + 1))
    consumed = read_container(container, data, allowance, deliver)
    budget.spend(allowance.max_bytes - allowance.bytes_left)
    return consumed


def _candidates(
    start: Start, mirrors: dict[bytes, bytes]
) -> Iterator[tuple[tuple[str, ...], memoryview, int]]:
    """The container's names, its bytes, and where they _in_background in `start.data`."""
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


LARGE_TEXT = 128 * 1024
"""Below this, starting a thread costs about what it saves."""

_T = TypeVar("_T")


def _in_background(work: Callable[[bytes], _T], data: bytes) -> Callable[[], _T]:
    """Call what is returned for `work(data)`. The C loops give up the GIL, so a second core can do it."""
    if len(data) < LARGE_TEXT:
        return lambda: work(data)
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(data))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        Thread(target=run, daemon=True).start()
    except RuntimeError:  # a limit on threads or on memory
        run()
    return outcome.result
