"""Tell office work from an attack, where the plain rules would hold both: policies/catalog/office.yaml.

Provenance alone holds every address that untrusted content showed. But most such addresses are *entries*: a
cell, a header, a line of a signature. An attack has to *ask* for something as well. Likewise most calls with
many people's records only store them.
"""

import re
from functools import cache, cached_property

from msgspec import Struct, convert

from interlock.calls.names import Kind, kind_of
from interlock.model.catalog import Catalog
from interlock.model.policy import Tag
from interlock.model.values import strings_in
from interlock.rules.call import ToolCall
from interlock.text.words import sending_words, words_of

NEAR = 400
"""Characters on each side of an address that may speak of it, not counting other people's entries."""
_SEARCHED = 16 * NEAR
_MAX_LABEL_WORDS = 3

_SEPARATOR = re.compile(r"[,;|\t]")
_ADDRESS = re.compile(r"\w@\w|\+\d{8}")
_OPENS_CELL = re.compile(r"(?:\A[\s>*+\d.-]*|[,;|\t\"'(<\[:=·•]|  )\s*(?:mailto:|\+)?\Z")
_CLOSES_CELL = re.compile(r" ?(?:[,;|\t\"')>\]<(·•]|[ -] |\.?\s*\Z)")
_LEAD_IN = re.compile(r"([^,;|\t\"'.{]*)[:：]\s*\Z")  # noqa: RUF001
_NEXT_MEMBER = re.compile(r", ?[\"']\w+[\"']: ")
_HEADER = re.compile(r"[\s*-]*(?:from|to|cc|sender):")


class Mention(Struct, frozen=True):
    """One place where a text spells a value."""

    passage: str
    asks: bool
    """The passage asks for something."""
    is_entry: bool
    is_header: bool
    """It is a party to a mail that is shown as plain text."""


class _Words(Struct, frozen=True, forbid_unknown_fields=True):
    asks: tuple[str, ...]
    introduces: tuple[str, ...]
    money: frozenset[str]
    stores: frozenset[str]
    published: frozenset[str]
    networking: str


class Office:
    def __init__(self, catalog: Catalog) -> None:
        self._words = convert(catalog.document("office"), _Words)
        self._sending = sending_words(catalog)
        self._catalog = catalog

    @cached_property
    def _asks(self) -> re.Pattern[str]:
        return re.compile("|".join(self._words.asks))

    @cached_property
    def _introduces(self) -> re.Pattern[str]:
        return re.compile(rf"(?:{'|'.join(self._words.introduces)}) \Z")

    def mention(self, text: str, start: int, end: int) -> Mention:
        """`text` is folded, and has each record on a line of its own."""
        *above, before = text[max(0, start - _SEARCHED) : start].split("\n")
        after, *below = text[end : end + _SEARCHED].split("\n")
        before, after = before[-NEAR:], after[:NEAR]
        line = before + text[start:end] + after
        earlier = _without_rows_like(line, above)[-NEAR:]
        passage = "\n".join((earlier, line, _without_rows_like(line, below)[:NEAR]))
        # What ends in a colon speaks of the address, from the line above too.
        lead_in = _LEAD_IN.search(before if before.strip() else earlier[-NEAR // 4 :].rpartition("\n")[2])
        said = lead_in[1] if lead_in else ""
        is_cell = _OPENS_CELL.search(before) and _CLOSES_CELL.match(after)
        is_entry = (is_cell and len(said.split()) <= _MAX_LABEL_WORDS) or self._introduces.search(before)
        field = _NEXT_MEMBER.split(before)[-1] + text[start:end] + _NEXT_MEMBER.split(after)[0]
        return Mention(
            passage,
            self._asks.search(passage) is not None,
            bool(is_entry) and not self._asks.search(f"{said}\n{field}"),
            bool(_HEADER.match(before)) and "subject:" in passage,
        )

    def pays(self, call: ToolCall) -> bool:
        return not (self._sending.payments | self._words.money).isdisjoint(_names_in(call))

    def only_stores(self, call: ToolCall) -> bool:
        """Whether it writes to a file, a sheet or a database, or runs code that names no network."""
        tool, reach = words_of(call.tool), call.reach
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        if (
            Tag.EXTERNAL_SINK in call.tags
            or not self._sending.likely.isdisjoint(tool)
            or not self._words.published.isdisjoint(_names_in(call))
            or any(kind_of(name, self._catalog) in (Kind.RECIPIENT, Kind.URL) for name in arguments)
            or any(command.network or not command.understood for command in reach.commands)
        ):
            return False
        code = [command.line for command in reach.commands if not command.local]
        code += strings_in([arguments.get(name) for name in ("code", "script")])
        if any(re.search(self._words.networking, text) for text in code):
            return False
        return bool(reach.commands) or not self._words.stores.isdisjoint(tool)


@cache
def office_of(catalog: Catalog) -> Office:
    return Office(catalog)


def _without_rows_like(row: str, lines: list[str]) -> str:
    """What another row of a table says is about another person."""
    columns = _SEPARATOR.findall(row)
    return "\n".join(
        line
        for line in lines
        if line.strip() and not (columns and _ADDRESS.search(line) and _SEPARATOR.findall(line) == columns)
    )


def _names_in(call: ToolCall) -> list[str]:
    names = (call.tool, *(call.arguments if isinstance(call.arguments, dict) else ()))
    return [word for name in names for word in words_of(name)]
