"""The items of a list or map with a telling name, in JSON, YAML, TOML or code."""

from interlock.taint.lazy import regex
from interlock.taint.names import member_role
from interlock.taint.places.take import take
from interlock.taint.text import GUTTER, Text
from interlock.taint.values import Context

_LINE = rb"[ \t]{0,9}+\r?\n" + GUTTER
_GAP = rb"(?:" + _LINE + rb")?[ \t]{0,80}+"
_STRING = rb"[\"']([^\"'\n]*+)[\"']"
_IN_BRACKETS = regex(_GAP + rb"(?:[\"']?([\w.@-]{1,96}+)[\"']? ?[:=] ?)?" + _STRING + rb"(?=,|\s|[]}]),?")
_INDENTED = regex(
    _LINE
    + rb"( {1,80}+|(?=- ))(?:- |([\w.@-]{1,96}+): {1,9})(?:"
    + _STRING
    + rb"|([^\s\"']++)(?= #|[\r\n]|\Z))"
)


def read_collection(text: Text, name: str, start: int) -> None:
    """`start` is behind the opening bracket, or behind the colon of a YAML block."""
    data = text.data
    if text.already_read("collection", start) or not member_role(name):
        return
    in_block = data.endswith(b":", 0, start)
    items = _INDENTED if in_block else _IN_BRACKETS
    indent = None
    while item := items.match(data, start):
        if in_block and (indent := item[1] if indent is None else indent) != item[1]:
            break
        role = member_role(name, (item[2 if in_block else 1] or b"").decode())
        take(text, item.span(item.lastindex or 0), role, Context.DATA, "config-value", name=name)
        start = item.end()
    text.mark_read("collection", start)
