"""The native loops: against the Python fallback, and alone, which is fast enough for the sanitizers."""

import json
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

from benchmarks.fuzz.content import HELD, disguised
from benchmarks.fuzz.target import Target
from interlock import native
from interlock.matching.index import KEPT
from interlock.matching.layers import ALPHABETS, DECODED_SIGNS, PEELERS, SIGNS
from interlock.native import escapes, lanes, message, radix, search, sieve, signs, windows
from interlock.native.sieve import Cue
from interlock.native.text import ALNUM, EVERY_BYTE, all_but

_GRAM_SHAPES = (
    (KEPT[0], EVERY_BYTE, 7, 1, 8),
    (KEPT[1], all_but(ALNUM), 7, 1, 8),
    (KEPT[2], EVERY_BYTE, 16, 8, 23),
    (KEPT[3], EVERY_BYTE, 5, 1, 5),
)
_CUES = [Cue(b"key", in_name=True), Cue(b"A=", in_name=True), Cue(b"SK", b"abc0", 3), Cue(b"://")]
_MARK_BYTES = 16
_MAX_SEARCHED = 400
"""The fallback is slow on a text that repeats a repetitive secret."""


_FALLBACK = SimpleNamespace(
    **{
        name: loop
        for job in (escapes, lanes, message, radix, search, sieve, signs, windows)
        for name, loop in vars(job).items()
    }
)


def _loops(fast):
    """With `fast`, those that the product uses. Without a compiler, they are the same."""
    return native if fast else _FALLBACK


@cache
def _finders(fast):
    return (
        _loops(fast).SignFinder(SIGNS),
        _loops(fast).RadixDecoder(ALPHABETS, DECODED_SIGNS),
        _loops(fast).Sieve(_CUES),
    )


def _decoding(data, fast):
    finder, decoder, _ = _finders(fast)
    yield (clusters := finder.clusters(data))
    yield _loops(fast).escaped_stretches(data, clusters)
    yield _loops(fast).undo_backslashes(data)
    yield _loops(fast).without_separators(data)
    yield decoder.decode(data)
    for offset in {*range(min(len(data), 4)), max(0, len(data) - 5), len(data)}:
        yield _loops(fast).headless_formats(data, offset, len(data))


def _searching(data, fast):
    data = data[:_MAX_SEARCHED]
    index = _loops(fast).GramIndex(*_GRAM_SHAPES[len(data) % len(_GRAM_SHAPES)])
    for slot, value in enumerate((HELD.encode(), data[:40], data[-30:])):
        index.add(slot, value)
    yield sorted(index.find(data))
    index.remove(1), index.remove(2)
    yield sorted(index.find(data))
    yield _loops(fast).is_plain(data, [index.find], PEELERS)
    loops, cut = _loops(fast), len(data) // 3
    yield loops.squeeze(data)
    yield loops.shared_runs(data[:cut], data[cut:], 4 + len(data) % 20, 300)


def _dripping(data, fast):
    """Each line is a message, and tabs part its values."""
    loops, state = _loops(fast), ({}, set())
    for line in data.split(b"\n")[:24]:
        additions = loops.sort_fields([("a", value) for value in line.split(b"\t")], *state)
        yield list(additions.items()), loops.column_texts(additions, *state)
        yield loops.extend_lanes(additions, *state)
        state[1].update(additions if line.endswith(b"!") else ())


def _walking(data, fast):
    loops = _loops(fast)
    yield loops.digits_in(data)
    with suppress(ValueError, RecursionError):
        value = json.loads(data)
        yield loops.flatten(value), loops.strings_in(value), loops.is_deeper_than(value, 3)


def _extracting(data, fast):
    loops = _loops(fast)
    yield loops.noise(data), loops.filler(data), loops.words(data)
    yield loops.escaped_lines(data), loops.unescape(data), loops.base64_starts(data, 1 + len(data) % 48)
    yield _finders(fast)[2].hits(data, len(data) % 3, len(data) + 2)


def _marking(data, fast):
    value = data[-80:]
    span = value, len(value) // 4, len(value), bool(len(data) % 2)
    marks = _loops(fast).marks_of([span])
    yield {marks[at : at + _MARK_BYTES] for at in range(0, len(marks), _MARK_BYTES)}


_USES = (_decoding, _searching, _dripping, _walking, _extracting, _marking)


def check_against_fallback(data):
    for use in _USES:
        for step, (fast, plain) in enumerate(zip(use(data, True), use(data, False), strict=True)):
            assert fast == plain, (use.__name__, step)


def check_alone(data):
    for use in _USES:
        list(use(data, True))


def _seeds():
    drips = (
        "\n".join(filler.format(at, HELD[at : at + 3]) for at in range(0, 30, 3))
        for filler in ("{1}", "part {0}: {1}", "/c?i={0}&d={1}\t{1}!")
    )
    others = json.dumps({"a": [1, 2.5, {"key": "\ud800\n"}], "b": "SKabc0 x://y ---- z"}), *drips
    return [*disguised(), *(text.encode() for text in others)]


TARGETS = {"fallback": Target(_seeds, check_against_fallback), "native": Target(_seeds, check_alone)}
