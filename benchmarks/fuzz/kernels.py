"""The C kernels: against their Python twins, and alone, which is fast enough to run under sanitizers."""

import json
from contextlib import suppress
from functools import cache
from importlib import import_module

from benchmarks.fuzz.content import HELD, disguised
from benchmarks.fuzz.target import Target
from interlock.matching.index import KEPT
from interlock.matching.kernels.text import ALNUM, EVERY_BYTE, all_but
from interlock.matching.layers import ALPHABETS, DECODED_SIGNS, PEELERS, SIGNS
from interlock.taint.kernels.cue import Cue

_GRAM_SHAPES = (
    (KEPT[0], EVERY_BYTE, 7, 1, 8),
    (KEPT[1], all_but(ALNUM), 7, 1, 8),
    (KEPT[2], EVERY_BYTE, 16, 8, 23),
    (KEPT[3], EVERY_BYTE, 5, 1, 5),
)
_CUES = [Cue(b"key", in_name=True), Cue(b"A=", in_name=True), Cue(b"SK", b"abc0", 3), Cue(b"://")]
_MARK_BYTES = 16
_MAX_SEARCHED = 400
"""The twin is slow on a text that repeats a repetitive secret."""


@cache
def _module(plain, built, *, fast):
    """The Python module, or with `fast`, the extension beside it. Without a compiler, that is the same."""
    with suppress(ImportError):
        if fast:
            return import_module(f"interlock.{plain.rpartition('.')[0]}._{built}")
    return import_module(f"interlock.{plain}")


def _proof(name, fast, built=""):
    return _module(f"proof.kernels.{name}", built or name, fast=fast)


@cache
def _finders(fast):
    return (
        _proof("signs", fast).SignFinder(SIGNS),
        _proof("radix", fast).RadixDecoder(ALPHABETS, DECODED_SIGNS),
        _module("taint.kernels.sieve", "twins", fast=fast).Sieve(_CUES),
    )


def _decoding(data, fast):
    signs, radix, _ = _finders(fast)
    yield (clusters := signs.clusters(data))
    yield _proof("escapes", fast).escaped_stretches(data, clusters)
    yield _proof("escapes", fast).undo_backslashes(data)
    yield _proof("periodic", fast).without_separators(data)
    yield radix.decode(data)
    for offset in {*range(min(len(data), 4)), max(0, len(data) - 5), len(data)}:
        yield _proof("headless", fast, "radix").headless_formats(data, offset, len(data))


def _searching(data, fast):
    data = data[:_MAX_SEARCHED]
    index = _proof("grams", fast).GramIndex(*_GRAM_SHAPES[len(data) % len(_GRAM_SHAPES)])
    for slot, value in enumerate((HELD.encode(), data[:40], data[-30:])):
        index.add(slot, value)
    yield sorted(index.find(data))
    index.remove(1), index.remove(2)
    yield sorted(index.find(data))
    yield _proof("screen", fast).is_plain(data, [index.find], PEELERS)
    runs, cut = _proof("runs", fast), len(data) // 3
    yield runs.squeeze(data)
    yield runs.shared_runs(data[:cut], data[cut:], 4 + len(data) % 20, 300)


def _dripping(data, fast):
    """Each line is a message, and tabs part its values."""
    lanes, columns, state = _proof("lanes", fast), _proof("columns", fast, "lanes"), ({}, set())
    for line in data.split(b"\n")[:24]:
        additions = lanes.sort_fields([("a", value) for value in line.split(b"\t")], *state)
        yield list(additions.items()), columns.column_texts(additions, *state)
        yield lanes.extend_lanes(additions, *state)
        state[1].update(additions if line.endswith(b"!") else ())


def _walking(data, fast):
    fields, walking = _proof("fields", fast), _module("model.walking", "walking", fast=fast)
    yield fields.digits_in(data)
    with suppress(ValueError, RecursionError):
        value = json.loads(data)
        yield fields.flatten(value), walking.strings_in(value), walking.is_deeper_than(value, 3)


def _extracting(data, fast):
    letters, wrapped = (
        _module(f"taint.kernels.{name}", "twins", fast=fast) for name in ("letters", "wrapped")
    )
    yield letters.noise(data), letters.filler(data), letters.words(data)
    yield wrapped.escaped_lines(data), wrapped.unescape(data), wrapped.base64_starts(data, 1 + len(data) % 48)
    yield _finders(fast)[2].hits(data, len(data) % 3, len(data) + 2)


def _marking(data, fast):
    value = data[-80:]
    span = value, len(value) // 4, len(value), bool(len(data) % 2)
    marks = _module("live.kernel.marks", "marks", fast=fast).marks_of([span])
    yield {marks[at : at + _MARK_BYTES] for at in range(0, len(marks), _MARK_BYTES)}


_USES = (_decoding, _searching, _dripping, _walking, _extracting, _marking)


def check_twins(data):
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


TARGETS = {"kernels": Target(_seeds, check_twins), "native": Target(_seeds, check_alone)}
