"""What a browser shows of a page: its accessibility tree, its cookies, and the fields of its forms.

Playwright writes a node as `- textbox "Password" [ref=e5]: value`, and Chrome DevTools as
`uid=1_5 textbox "Password" value="value"`, where plain text may have no role.
"""

from collections.abc import Iterator

from msgspec import Struct

from interlock.taint.places.http import SESSION_COOKIE
from interlock.taint.source import PAGE_FIELD
from interlock.taint.text import GUTTER, KeywordReader, Span, Text, regex
from interlock.taint.values import PASSWORD_NAME, Context, is_wording, take
from interlock.taint.vocabulary import Role

MAX_NODES_BETWEEN = 3
"""Sentences such as "Copy it now" that may stand between a label and its value."""

_STRING = rb"\"(?P<%s>(?:[^\"\\\n]|\\.)*+)\""
_PLAYWRIGHT = regex(
    rb"(?m)^"
    + GUTTER
    + rb" *+- '?(?P<role>/?[a-z]++)(?: "
    + _STRING % b"name"
    + rb")?(?: \[[^]\n]*+\])*+'?(?:: (?:"
    + _STRING % b"quoted"
    + rb"|(?P<value>[^\r\n]++)))?"
)
_DEVTOOLS = regex(
    rb"(?m)^ *+uid=\w++(?: (?P<role>[A-Za-z]++))?(?: \"(?P<name>[^\"\n]*+)\")?"
    rb"(?:[^\n]*? value=\"(?P<value>[^\n]*)\")?"
)
_NODE_NUMBER = regex(rb"\d++_\d")
_FIELDS = frozenset({b"textbox", b"searchbox", b"combobox"})
_CELLS = frozenset({b"cell", b"gridcell", b"columnheader", b"rowheader"})
_CONTROLS = frozenset({b"button", b"link", b"img", b"image", b"tab", b"menuitem", b"option", b"checkbox"})
_COOKIE = regex(rb"(?m)^([\w.-]++)=(\S{16,}+) \(domain: ")
_INPUT = regex(rb"<input((?:\s++[\w:-]++(?:=(?:\"[^\"<]*+\"|'[^'<]*+'|[^\s\"'<>]++))?)++)")
_ATTRIBUTE = regex(rb"([\w:-]++)(?:=(?:\"([^\"]*+)\"|'([^']*+)'|(\S++)))?")
_NAMING_ATTRIBUTES = (b"name", b"id", b"aria-label", b"autocomplete", b"placeholder", b"type")


class _Element(Struct, frozen=True):
    role: bytes
    name: Span
    value: Span
    """Empty where the node has none, as is `name`."""


def _read_tree(text: Text, start: int, _: int) -> None:
    if text.already_read(PAGE_FIELD, start):
        return
    text.mark_read(PAGE_FIELD, len(text.data))
    nodes = list(_nodes(text.data))
    _read_labelled(text, nodes)
    _read_columns(text, nodes)


def _read_numbered_tree(text: Text, start: int, end: int) -> None:
    if _NODE_NUMBER.match(text.data, end):
        _read_tree(text, start, end)


def _nodes(data: bytes) -> Iterator[_Element]:
    for node in _PLAYWRIGHT.finditer(data):
        if not node["role"].startswith(b"/"):  # a property, such as `/placeholder`
            yield _Element(node["role"], node.span("name"), max(node.span("quoted"), node.span("value")))
    for node in _DEVTOOLS.finditer(data):
        yield _Element(node["role"] or b"text", node.span("name"), node.span("value"))


def _read_labelled(text: Text, nodes: list[_Element]) -> None:
    """A field's value is named by the field or by the label before it. Any other text has only the label."""
    label, role, left, in_field = "", Role.NONE, 0, False
    for node in nodes:
        name = text.data[slice(*node.name)]
        if node.role in _FIELDS:
            if own := text.words.role_of_label(name):
                label, role = name.decode(errors="replace"), own
            elif name or not left:
                role = Role.NONE
            _take(text, node.value, role, Context.DATA, label)
            # A field that has a placeholder gives its value as a child.
            in_field = node.value[0] < 0 and text.data.find(b"/placeholder", *_behind(node)) >= 0
            left = int(in_field or not name)
            continue
        span = max(node.name, node.value)
        content = text.data[slice(*span)]
        if not content or node.role in _CONTROLS or node.role == b"row":
            continue
        if left and _take(text, span, role, Context.DATA if in_field else Context.CODE, label):
            left = 0
        elif (
            not in_field
            and node.role != b"columnheader"
            and (own := text.words.role_of_label(content)) >= Role.TOKEN
        ):
            label, role, left = content.decode(errors="replace"), own, MAX_NODES_BETWEEN + 1
        elif left:
            # A few words are the next label, and a sentence is a remark.
            left = left - 1 if content.count(b" ") > 2 or len(content) < 3 else 0
        in_field = False


def _behind(node: _Element) -> Span:
    return node.name[1], node.name[1] + 200


def _read_columns(text: Text, nodes: list[_Element]) -> None:
    headers: list[bytes] = []
    column = 0
    for node in nodes:
        span = node.name if node.name[0] >= 0 else node.value
        if node.role in (b"table", b"grid"):
            headers = []
        elif node.role == b"row":
            column = 0
        elif node.role == b"columnheader":
            headers.append(text.data[slice(*span)])
        else:
            column += node.role in _CELLS
            if 0 < column <= len(headers) and node.role not in _CONTROLS:
                label = headers[column - 1]
                _take(
                    text, span, text.words.role_of_label(label), Context.CODE, label.decode(errors="replace")
                )


def _take(text: Text, span: Span, role: Role, context: Context, label: str) -> bool:
    value = text.data[slice(*span)]
    if not role or not value or is_wording(value):
        return False
    # What stands in a password box is a password, even if it is only words.
    if context is Context.DATA and PASSWORD_NAME.search(label):
        context = Context.SETTING
    return take(text, span, role, context, PAGE_FIELD, name=label.strip(" :*"))


def _read_cookie_list(text: Text, start: int, _: int) -> None:
    if text.already_read("cookie list", start):
        return
    text.mark_read("cookie list", len(text.data))
    for cookie in _COOKIE.finditer(text.data):
        if SESSION_COOKIE.search(cookie[1]):
            take(text, cookie.span(2), Role.KEY, Context.DATA, "session-cookie", name=cookie[1].decode())


def _read_input(text: Text, start: int, _: int) -> None:
    if not (tag := _INPUT.match(text.data, start)):
        return
    spans = {
        attribute[1].lower(): attribute.span(attribute.lastindex or 0)
        for attribute in _ATTRIBUTE.finditer(text.data, *tag.span(1))
    }
    names = [text.data[slice(*spans[key])] for key in _NAMING_ATTRIBUTES if key in spans]
    # A hidden field holds what the form sends back, such as a token against forgery.
    if b"value" in spans and names and b"hidden" not in names:
        name = max(names, key=text.words.role_of_label)
        _take(
            text, spans[b"value"], text.words.role_of_label(name), Context.DATA, name.decode(errors="replace")
        )


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys((b"[ref=", b"- textbox ", b'- heading "'), _read_tree),
    b"uid=": _read_numbered_tree,
    b" (domain: ": _read_cookie_list,
    b"<input": _read_input,
}
