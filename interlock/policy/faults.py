"""What is wrong with a policy, and the words to say it in."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.policy.source import Source, Span

MAX_QUOTED = 60
MAX_LISTED_FAULTS = 20
_WORD = re.compile(r"[A-Za-z0-9+=]{8,}")


class Fault(Struct, frozen=True):
    rule: str
    span: Span
    message: str
    fix: str
    fatal: bool = False
    """The policy is invalid, and nothing will run under it."""

    def __str__(self) -> str:
        return f"{self.span}: {self.message} {self.fix} [{self.rule}]"


def invalid(rule: str, span: Span, message: str, fix: str) -> Fault:
    return Fault(rule, span, message, fix, fatal=True)


def in_order(faults: Iterable[Fault]) -> list[Fault]:
    """By place, without the repeats that aliases and shared files cause."""
    unique = {(f.span.source.name, f.span.line, f.span.column, f.rule, f.message): f for f in faults}
    return [unique[place] for place in sorted(unique)]


class PolicyError(InterlockError):
    def __init__(self, *faults: Fault) -> None:
        self.faults = faults
        listed = [str(fault) for fault in faults[:MAX_LISTED_FAULTS]]
        if len(faults) > MAX_LISTED_FAULTS:
            listed.append(f"{len(faults) - MAX_LISTED_FAULTS} more; `interlock lint` lists them all.")
        super().__init__("\n".join(["The policy is not valid.", *listed]))

    def __reduce__(self) -> tuple[type["PolicyError"], tuple[Fault, ...]]:
        return PolicyError, self.faults


def unreadable(name: str, readable: str, message: str, fix: str) -> PolicyError:
    """At the end of the `readable` start. No text is kept: nothing can tell which parts are safe to show."""
    place = Source(name, readable).span(len(readable), len(readable))
    place.source.lines.clear()
    return PolicyError(invalid("unreadable-file", place, message, fix))


def quoted(text: str) -> str:
    """Text from a policy, for a message. Whatever could be a misplaced credential is left out."""
    shown = _WORD.sub(lambda word: word[0] if _is_plain(word[0]) else "…", text)
    return f"`{shown}`" if len(shown) <= MAX_QUOTED else f"`{shown[: MAX_QUOTED - 1]}…`"


def _is_plain(word: str) -> bool:
    return word.isalpha() and len(word) < 20 and (word.isupper() or sum(map(str.isupper, word)) <= 3)


def listing(names: Sequence[str], conjunction: str = "or") -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known name that `word` is most likely a slip for."""
    from difflib import get_close_matches

    folded = {_fold(name): name for name in known}
    typed = _fold(word[:MAX_QUOTED])
    matches = get_close_matches(typed, folded, n=1, cutoff=cutoff)
    if not matches and len(typed) >= 4:
        matches = [name for name in folded if name.startswith(typed) or name.endswith(typed)]
    return folded[matches[0]] if len(matches) == 1 else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").strip()


def suggestion(word: str, known: Sequence[str]) -> str:
    if match := closest(word, known):
        return f"Did you mean `{match}`?"
    return f"Use {listing(known)}." if known else "Remove it."
