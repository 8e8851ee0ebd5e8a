"""Tell random letters from words, repeats and counting."""

import re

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
