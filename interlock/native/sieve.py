"""For finding secrets in what an agent reads: the places worth a look, and how random a value is."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from interlock.native.text import ALNUM, all_but

MAX_NAME = 96
_NAME_BYTES = ALNUM + b"_.-"


class Cue(NamedTuple):
    keyword: bytes
    alphabet: bytes = b""
    least: int = 0
    """So many bytes of `alphabet` must follow the keyword."""
    in_name: bool = False
    """The hit is the name that the keyword starts in, or its last MAX_NAME bytes. Each name is hit once."""


# Find the few places in a text that are worth a look.

_NAME = re.compile(rb"[\w.-]*")


class Sieve:
    """It is fastest when cues that start alike are neighbours."""

    def __init__(self, cues: Sequence[Cue]) -> None:
        self._cues = cues

    def hits(self, data: bytes, first: int, limit: int, /) -> list[tuple[int, int, int]]:
        """The cue's index, start and end for each keyword that starts from `first` to before `limit`."""
        hits = []
        named_to = 0
        for start, index in sorted(self._keywords(data, first, limit)):
            keyword, alphabet, least, in_name = self._cues[index]
            end = start + len(keyword)
            if end + least > len(data) or data[end : end + least].strip(alphabet):
                continue
            if not in_name:
                hits.append((index, start, end))
            elif start >= named_to:
                named_to = _NAME.match(data, start).end()  # type: ignore[union-attr]
                window = max(0, named_to - MAX_NAME)
                hits.append((index, window + len(data[window:named_to].rstrip(_NAME_BYTES)), named_to))
        return hits

    def _keywords(self, data: bytes, first: int, limit: int) -> Iterator[tuple[int, int]]:
        for index, cue in enumerate(self._cues):
            start, stop = first - 1, max(0, limit + len(cue.keyword) - 1)
            while (start := data.find(cue.keyword, start + 1, stop)) >= 0:
                yield start, index


# Tell random letters from words, repeats and counting.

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
_NOT_ALNUM = all_but(ALNUM)
_LOW_BITS = bytes(code & 0x7F for code in range(256))
# Over `_steps`: 0x80 repeats the byte before, 0x81 counts up and 0x7f counts down.
_COUNTING = re.compile(rb"\x80{3,}|\x81{4,}|\x7f{4,}")
_FILLER = re.compile(rb"\x80\x80{6,}|\x81\x81{10,}|\x7f\x7f{10,}")


def noise(value: bytes, /) -> tuple[int, int]:
    """How many of its letters and digits are in no word, repeat or count, and how many there are."""
    rest = bytearray(value)
    for start, end in _matches(_COUNTING, value):
        rest[start:end] = b" " * (end - start)
    in_words = sum(end - start for start, end in words(bytes(rest)))
    return len(rest.translate(None, _NOT_ALNUM)) - in_words, len(value.translate(None, _NOT_ALNUM))


def filler(value: bytes, /) -> list[tuple[int, int]]:
    """Long runs of one character, and long stretches of the alphabet."""
    return _matches(_FILLER, value)


def words(value: bytes, /) -> list[tuple[int, int]]:
    """The groups of letters that could be pronounced."""
    return [word.span() for word in _WORD.finditer(value) if _is_word(word[0].lower())]


def _is_word(letters: bytes) -> bool:
    if len(letters) < 3:
        return True
    return (
        len(_RARE_PAIR.findall(letters)) <= len(letters) // 6 and letters.translate(None, _VOWELS) != letters
    )


def _matches(pattern: re.Pattern[bytes], value: bytes) -> list[tuple[int, int]]:
    return [(run.start(), run.end() + 1) for run in pattern.finditer(_steps(value))]


def _steps(value: bytes) -> bytes:
    """0x80 plus the difference between each byte and the next, all in one subtraction."""
    low = value.translate(_LOW_BITS)
    count = max(0, len(low) - 1)
    steps = int.from_bytes(low[1:]) + int.from_bytes(b"\x80" * count) - int.from_bytes(low[:-1])
    return steps.to_bytes(count)
