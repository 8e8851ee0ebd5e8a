"""Which bytes of a value are its own, and which could stand in any text."""

import re
from collections.abc import Iterable

Span = tuple[int, int]

MIN_LENGTH = 8
"""Shorter values, and shorter stretches of a value, turn up by chance."""

# The letters that follow each letter in 97% of English and code, and in 44% of random text.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstu d:adeilorstu e:abcdefgiklmnopqrstvwxy f:aefilorstu "
    "g:aehilnorsu h:aeiortu i:abcdefglmnoprstvxz j:aeosu k:aeilsw l:acdefilnopstuy m:abdeimlopstuy "
    "n:acdefgiklnopstuvy o:abcdfgiklmnoprstuvw p:adehiloprstuy q:u r:acdefgiklmnoprstuvy "
    "s:acefghiklmnoprstuy t:acdefhilmnoprstuwy u:abcdefgilmnoprst v:aeio w:aehinors x:aceipt y:einopst "
    "z:aei"
)
_RARE_PAIR = re.compile("|".join(f"{row[0]}(?=[^{row[2:]}])" for row in _FOLLOWERS.split()).encode())
_WORD = re.compile(rb"[A-Z]?[a-z]{3,}|[A-Z][a-z]{2}|[A-Z]{3,}(?![a-z])|(?<=[-_ ./])[a-z]{1,2}(?=[-_ ./]|\Z)")
_VOWELS = b"aeiouy"
_NOT_ALNUM = bytes(code for code in range(256) if not bytes([code]).isalnum())
_LOW_BITS = bytes(code & 0x7F for code in range(256))
# Over `_steps`: 0x80 repeats the byte before, 0x81 counts up and 0x7f counts down.
_COUNTING = re.compile(rb"\x80{3,}|\x81{4,}|\x7f{4,}")
_FILLER = re.compile(rb"\x80\x80{6,}|\x81\x81{10,}|\x7f\x7f{10,}")
_MAX_GAP_IN_PHRASE = 2
_MIN_PHRASE_LETTERS = 10


def noise(value: bytes) -> tuple[int, int]:
    """How many of its letters and digits are in no word, repeat or count, and how many there are."""
    total = len(value.translate(None, _NOT_ALNUM))
    if counting := _matches(_COUNTING, value):
        value = b" ".join(value[start:end] for start, end in without([(0, len(value))], counting))
    left = len(value.translate(None, _NOT_ALNUM)) if counting else total
    return left - sum(map(len, filter(_is_word, _WORD.findall(value)))), total


def looks_random(value: bytes, least: int = MIN_LENGTH) -> bool:
    own, total = noise(value)
    return own >= least and 2 * own >= total


def without_filler(value: bytes, spans: Iterable[Span]) -> list[Span]:
    """Leave out runs of one character, and stretches of the alphabet."""
    filler = _matches(_FILLER, value)
    return _long_enough(without(spans, filler)) if filler else list(spans)


def without_phrases(value: bytes, spans: list[Span]) -> list[Span]:
    """Leave out whatever reads as words or code, and everything if that is most of it."""
    kept = _long_enough(without(spans, _phrases(value)))
    return kept if 2 * _size(kept) >= _size(spans) else []


def without(spans: Iterable[Span], holes: list[Span]) -> list[Span]:
    """Both are in order."""
    kept = []
    index = 0
    for start, end in spans:
        while index < len(holes) and holes[index][0] < end:
            if holes[index][0] > start:
                kept.append((start, holes[index][0]))
            start = max(start, holes[index][1])
            if start > end:
                break
            index += 1
        if start < end:
            kept.append((start, end))
    return kept


def _is_word(letters: bytes) -> bool:
    if len(letters) < 3:
        return True
    lower = letters.lower()
    return len(_RARE_PAIR.findall(lower)) <= len(lower) // 6 and lower.translate(None, _VOWELS) != lower


def _phrases(value: bytes) -> list[Span]:
    groups: list[list[Span]] = []
    for word in _WORD.finditer(value):
        if _is_word(word[0]):
            if not groups or word.start() - groups[-1][-1][1] > _MAX_GAP_IN_PHRASE:
                groups.append([])
            groups[-1].append(word.span())
    return [
        (words[0][0], words[-1][1])
        for words in groups
        if _size(words) >= _MIN_PHRASE_LETTERS or _long_enough(words)
    ]


def _matches(pattern: re.Pattern[bytes], value: bytes) -> list[Span]:
    steps = _steps(value)
    return [(run.start(), run.end() + 1) for run in pattern.finditer(steps)] if pattern.search(steps) else []


def _steps(value: bytes) -> bytes:
    """0x80 plus the difference between each byte and the next, all in one subtraction."""
    low = value.translate(_LOW_BITS)
    count = max(0, len(low) - 1)
    return (int.from_bytes(low[1:]) + int.from_bytes(b"\x80" * count) - int.from_bytes(low[:-1])).to_bytes(
        count
    )


def _long_enough(spans: list[Span]) -> list[Span]:
    return [(start, end) for start, end in spans if end - start >= MIN_LENGTH]


def _size(spans: list[Span]) -> int:
    return sum(end - start for start, end in spans)
