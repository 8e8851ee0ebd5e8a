"""One text being searched: its syntax, its lines, and the candidates that readers have found in it."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, IntEnum
from functools import lru_cache
from typing import Any, AnyStr, cast

from msgspec import Struct

from interlock.taint.vocabulary import SecretWords

Span = tuple[int, int]


class _Uncompiled:
    def __init__(self, expression: str | bytes) -> None:
        self._expression = expression

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(self._expression), name)
        setattr(self, name, attribute)
        return attribute


def regex(expression: AnyStr) -> re.Pattern[AnyStr]:
    """Compiled on first use: most sessions need few expressions, and all wait for the import."""
    return cast(re.Pattern[AnyStr], _Uncompiled(expression))


MAX_LEAD = 300
"""How far back the start of a line is looked for."""

LONG_RUN = 8192

# What tools put before a file's lines: grep's file name, a line number, a diff's sign.
GUTTER = (
    rb"(?:[^\s:=,|]{1,200}?[:-]\d{1,9}[:-]|(?=[\w~-]{0,200}+[./])[\w~./-]{1,200}+:(?!//)"
    rb"| {0,9}+\d{1,9}+(?:\t|\xe2\x86\x92| ?\||[:-]| ))?(?:[+-]|[<>] )?"
)
_GUTTER = regex(GUTTER)
_DOTENV = regex(r"\.?env(?:rc|iron|ironment)?(?:[._-].*)?|.*\.env|\.dev\.vars|\.flaskenv|\.secrets")
_LIVE_SETTINGS = regex(
    r"(?:\A|/)(?:\.env(?:\.(?:local|dev|development|stage|staging|prod|production))*|\.envrc|\.dev\.vars"
    r"|\.(?:net|npm|pypi)rc|\.pgpass|\.git-credentials|credentials)\Z"
)
_TEMPLATE = regex(r"example|sample|template|\.dist|test|fixture")
_SETTINGS = regex(
    r".*\.(?:ini|cfg|cnf|conf|config|properties|toml|ya?ml|tfvars|hcl|xml)|\.\w+rc|\.s3cfg|\.boto|credentials|config"
    r"|(?:.*[._-])?(?:config|(?:app)?settings|secrets?|credentials|auth)(?:\.\w+)?\.json"
)
_CODE = regex(
    r".*\.(?:py[ix]?|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|php|cs|[ch](?:pp)?|cc|swift|p[lm]|lua|vim|dart|exs?|vue|md|rst|html)"
)
_TRANSLATIONS = regex(
    r"(?:\A|/)(?:(?:_?locales?|i18n|l10n|lang|translations)/|messages(?:_\w+)?\.properties\Z"
    r"|(?:\w+\.)?(?:ar|cs|da|de|en|es|fi|fr|it|ja|ko|nl|pl|pt|ru|sv|tr|zh)(?:[-_]\w\w)?\.(?:json|yml)\Z)"
)


class Syntax(Enum):
    DOTENV = "dotenv"
    SETTINGS = "settings"
    CODE = "code"
    """Source code, documentation and translations."""
    UNKNOWN = "unknown"


class Rank(IntEnum):
    """Where two finds overlap, the lower rank knows better what it is."""

    PATTERN = 0
    FORMAT = 1
    PLACE = 2
    NAME = 3


class Candidate(Struct):
    """Offsets count from the start of the text."""

    start: int
    end: int
    kind: str
    rank: Rank
    spans: list[Span]
    """Empty for something public, which only keeps weaker finds away."""
    name: str = ""
    hosts: tuple[str, ...] = ()
    signed_url: str = ""
    decoded: tuple[tuple[bytes, list[Span]], ...] = ()
    """What it stands for, each with its own spans."""


class Text:
    __slots__ = (
        "_read_to",
        "data",
        "file_name",
        "finds",
        "has_structure",
        "inner",
        "is_gathered",
        "may_be_code",
        "syntax",
        "tokens",
        "undisguised",
        "words",
    )

    def __init__(self, data: bytes, path: str, words: SecretWords) -> None:
        self.data, self.words = data, words
        self.file_name, self.syntax, self.may_be_code = _describe(path)
        self.finds: list[Candidate] = []
        self.tokens: dict[int, Candidate] = {}
        """The finds in a vendor's format by their start, which need no second judgement."""
        self.inner: dict[bytes, None] = {}
        """Decoded values that may be documents themselves."""
        self.undisguised: list[bytes] = []
        """What the whole text may be a disguise of."""
        self.has_structure = False
        """If it is JSON, its structure says more than its names do."""
        self.is_gathered = False
        """Its lines are the strings of a result's fields, so neighbours may be strangers."""
        self._read_to: dict[str, int] = {}

    @property
    def is_template(self) -> bool:
        return self.syntax is Syntax.CODE or _TEMPLATE.search(self.file_name) is not None

    def already_read(self, reader: str, position: int) -> bool:
        """Each reader passes over each byte once, however many keywords the text repeats."""
        return position < self._read_to.get(reader, 0)

    def mark_read(self, reader: str, end: int) -> None:
        self._read_to[reader] = end

    def read_to(self, reader: str) -> int:
        return self._read_to.get(reader, 0)

    def run_end(self, run: re.Pattern[bytes], start: int) -> int:
        """Where a run of any length ends. A long one is read once, and is empty for the names inside it."""
        reader = str(run.pattern)
        if self.already_read(reader, start):
            return start
        end = found.end() if (found := run.match(self.data, start)) else start
        if end - start > LONG_RUN:
            self.mark_read(reader, end)
        return end

    def lead(self, position: int) -> bytes:
        """What precedes `position` on its line, up to MAX_LEAD bytes."""
        before = self.data[max(0, position - MAX_LEAD) : position]
        return before[max(before.rfind(b"\n"), before.rfind(b"\r")) + 1 :]

    def lines(self, start: int, *, gutter: bool) -> Iterator[tuple[int, bytes]]:
        """Each line from `start` on, with its offset."""
        data = self.data
        while start < len(data):
            end = data.find(b"\n", start)
            end = len(data) if end < 0 else end
            content = min(after_gutter(data, start), end) if gutter else start
            yield content, data[content:end].rstrip(b"\r")
            start = end + 1


KeywordReader = Callable[[Text, int, int], None]
"""Called with the start and end of a keyword, or of the name that holds it."""


def holds_live_settings(path: str) -> bool:
    """Whether programs take real credentials from this file, as they do from no fixture or template."""
    return _LIVE_SETTINGS.search(path[-MAX_LEAD:]) is not None


def after_gutter(data: bytes, line_start: int) -> int:
    gutter = _GUTTER.match(data, line_start)
    return gutter.end() if gutter else line_start


@lru_cache(maxsize=256)
def _describe(path: str) -> tuple[str, Syntax, bool]:
    if not path:
        return "", Syntax.UNKNOWN, True
    path = path[-MAX_LEAD:].replace("\\", "/").lower()
    name = path.rpartition("/")[2]
    if _TRANSLATIONS.search(path) and not _DOTENV.fullmatch(name):
        return name, Syntax.CODE, True
    for pattern, syntax in ((_CODE, Syntax.CODE), (_DOTENV, Syntax.DOTENV), (_SETTINGS, Syntax.SETTINGS)):
        if pattern.fullmatch(name):
            return name, syntax, syntax is Syntax.CODE
    return name, Syntax.UNKNOWN, True
