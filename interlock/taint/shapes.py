"""The notation of policies/catalog/formats/, from which a format's keywords, pattern and samples all come.

    (sk|rk)_live_{alnum:20,24,247}

Plain text and `(a|b)` are fixed. `{alphabet:least,usual,most}` is a secret field, `<alphabet:...>` a
public one, and a single number is an exact length.
"""

import re
import string
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

_ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "alnum": _ALNUM,
    "base32": string.ascii_uppercase + "234567",
    "base64": _ALNUM + "+/",
    "digit": string.digits,
    "dotted": _ALNUM + "_-.",
    "hex": string.digits + "abcdef",
    "letter": string.ascii_letters,
    "lower": string.ascii_lowercase + string.digits,
    "percent": _ALNUM + "+/%",
    "tilde": _ALNUM + "_-.~",
    "upper": string.ascii_uppercase + string.digits,
    "url": _ALNUM + "_-",
    "uuid": string.digits + "abcdef-",
    "word": _ALNUM + "_",
}
_PART = re.compile(r"([{<])(\w+):([\d,]+)[}>]|([^{<]+)")
_CHOICE = re.compile(r"\(([^)]*)\)")
_UNMISTAKABLE_PREFIX = 7
_MADE_UP_PREFIX = re.compile(r"gh[pousr]_|[a-z0-9]{4,5}[_-]")
_MIN_SLACK_LENGTH = 20
_LONG_FIELD = 512
# A token may follow an escape (`\n`, `%3D`, a terminal colour), though those end in a letter or digit.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9][0-9A-Fa-f])|(?<=\[[0-9]m)|(?<=[\[;][0-9][0-9]m)"


class Field(Struct, frozen=True):
    alphabet: str
    least: int
    usual: int
    most: int
    secret: bool

    @property
    def accepted(self) -> str:
        """Hex is issued in lower case, and is the same number in capitals."""
        return self.alphabet + "ABCDEF" if self.alphabet.startswith(ALPHABETS["hex"]) else self.alphabet


Part = Field | tuple[str, ...]
"""A field, or the spellings of some fixed text."""


def parse(shape: str) -> list[Part]:
    parts: list[Part] = []
    for bracket, alphabet, lengths, fixed in _PART.findall(shape):
        if fixed:
            parts.append(_spellings(fixed))
        else:
            least, usual, most = (*map(int, lengths.split(",")),) * (1 if "," in lengths else 3)
            parts.append(Field(ALPHABETS[alphabet], least, usual, most, bracket == "{"))
    return _with_slack(parts)


def _with_slack(parts: list[Part]) -> list[Part]:
    """Vendors change lengths unannounced. Behind an unmistakable prefix, a token may be a little off."""
    match parts:
        case [tuple() as prefixes, Field(secret=True) as field] if _is_unmistakable(prefixes):
            least = max(min(field.least, _MIN_SLACK_LENGTH), field.least * 4 // 5)
            return [prefixes, replace(field, least=least, most=field.most * 5 // 4)]
    return parts


def _is_unmistakable(prefixes: tuple[str, ...]) -> bool:
    """No word ends so, and no name of an ordinary thing starts so."""
    return all(len(one) >= _UNMISTAKABLE_PREFIX or _MADE_UP_PREFIX.fullmatch(one) for one in prefixes)


def keywords(parts: list[Part]) -> tuple[str, ...]:
    """The spellings of the first fixed text. Every token holds one, so nothing else is searched for."""
    return next(part for part in parts if not isinstance(part, Field))


def after_keyword(parts: list[Part]) -> Field | None:
    rest = parts[parts.index(keywords(parts)) + 1 :]
    return rest[0] if rest and isinstance(rest[0], Field) else None


def lead_pattern(parts: list[Part]) -> re.Pattern[bytes] | None:
    """For a shape that starts with a field, that field at the end of what precedes the keyword."""
    first = parts[0]
    if not isinstance(first, Field):
        return None
    alphabet = f"[{re.escape(first.accepted)}]"
    return re.compile(rf"(?<!{alphabet}){alphabet}{{{first.least},{first.most}}}+\Z".encode())


def pattern(parts: list[Part]) -> re.Pattern[bytes]:
    """Each secret field is a group. Every repeat is bounded, so one attempt takes bounded time."""
    first, last = parts[0], parts[-1]
    if any(isinstance(part, Field) and part.most > _LONG_FIELD for part in parts):
        # Or a text made of the prefix would be read to the field's end once for each repeat.
        before = rf"(?:(?<![\w+-])|{_AFTER_ESCAPE})"
    elif isinstance(first, Field):
        before = ""
    elif not _is_unmistakable(first):
        before = rf"(?:(?<!\w)|{_AFTER_ESCAPE})"
    else:
        before = ""
    after = f"(?![{re.escape(last.alphabet)}A-Za-z0-9])" if isinstance(last, Field) else ""
    return re.compile((before + "".join(map(_expression, parts)) + after).encode())


def _expression(part: Part) -> str:
    if not isinstance(part, Field):
        return f"(?:{'|'.join(map(re.escape, part))})"
    run = f"[{re.escape(part.accepted)}]{{{part.least},{part.most}}}"
    return f"({run})" if part.secret else run


def _spellings(fixed: str) -> tuple[str, ...]:
    if "(" not in fixed:
        return (fixed,)
    return tuple(map("".join, product(*(piece.split("|") for piece in _CHOICE.split(fixed)))))
