"""A telling name and its value: dotenv, INI, YAML, JSON, TOML, XML, HCL, flags, reprs and table rows."""

import re
import string
from functools import lru_cache

from interlock.taint.distinct import MIN_LENGTH
from interlock.taint.kernels.cue import MAX_NAME, Cue
from interlock.taint.lazy import regex
from interlock.taint.names import STEMS, Role, is_environment_name, role_of
from interlock.taint.places.collections import read_collection
from interlock.taint.places.contexts import (
    STARTS_LINE,
    context_of,
    is_beside_a_user,
    is_page_token,
    is_step_of_a_name,
    qualified,
)
from interlock.taint.places.literals import QUOTED, bare_value, quoted_lines, rest_of_block
from interlock.taint.places.tables import read_table
from interlock.taint.places.take import take
from interlock.taint.text import GUTTER, MAX_LEAD, Syntax, Text
from interlock.taint.values import Context, is_expression, is_hash_or_uuid, is_wording

_BREAK = rb"[ \t]{0,9}+\r?\n" + GUTTER + rb"[ \t]{0,80}+"
_GAP = rb"(?:" + _BREAK + rb"|[ \t]{0,9}+)"
_SIGN = (
    rb"(?:[\"'`]?\]|[\"'`]|\*\*| \{ get;(?: \w{3,4};)? \})?[ \t]{0,60}+"
    rb"(?::[ \t]?(?:&(?:'static )?)?(?:str|string|String) ?=|string ="
    rb"|:{1,3}=|=>|\?=|=(?!=)|::(?= )|:(?!:)(?:\*\*)?)"
)
_JOINTS = {
    # {"name": "DB_PASSWORD", "value": ...}, and the same in YAML or XML attributes.
    "pair": rb"[\"']?,?%s(?:\"Type\": ?\"\w{1,20}\",%s)?[\"']?(?:Parameter|Option)?[Vv]alue[\"']? ?[:=] ?"
    % (_GAP, _GAP),
    # variable "db_password" { default = ... }, {"db_password": {"value": ...}}, and DynamoDB's {"S": ...}.
    "block": rb"\":? ?\{[^{}]{0,200}?(?:\b(?:default|value)\"?|\"S\") {0,20}[:=] ?",
    "element": rb"</\w{1,9}>%s<(?:string|value|td)>" % _GAP
    + rb"|[\"']?(?: [\w:]{1,20}=\"[^\"<>]{0,200}\"){0,4}>(?:<!\[CDATA\[|%s)?" % _BREAK,
    # A label in chat or wiki markup, and escaped JSON in HTML.
    "label": rb"(?::\*|\*:|:?</(?:strong|b)>:?) (?:<code>)?|&quot;: ?&quot;",
    # What PHP's var_dump prints, and a field and its value from redis-cli.
    "listing": rb"\"(?:\]=>%sstring\(\d{1,4}\)|%s\d{0,5}[02468]\)) (?=\"[^\":]{8,}+\")" % (_BREAK, _BREAK),
    # A YAML block, a here-document, or a value alone on the next line.
    "folded": rb"(?:: {1,9}[|>][-+]?| ?= ?<<[-~]?\w{1,20})%s" % _BREAK
    + rb"|[\"']? ?(?::|= ?\(?)%s(?=[^\s:]{8,}+(?![^\r\n]))" % _BREAK,
    # process.env.PASSWORD || "...", and getenv("PASSWORD") or "...".
    "fallback": rb"(?:[\"'][])])? (?:\|\||\?\?|\?:|or) (?=[\"'])",
    # What stands between the sign and the value is a YAML anchor or tag, or a call that wraps it.
    "sign": _SIGN + rb"[ \t]{0,60}+(?:(?:&\w{1,40}|!!\w{1,9}) |(?:sensitive|Secret|String::from)\((?=\"))?",
    "argument": rb"(?:[\"'], ?|(?<=[A-Z]), ?|\()(?=[\"'])",
    "cell": rb"[\"`*]{0,2}(?: {0,60}+(?:\||\xe2\x94\x82) {0,60}+|[\t,]| {2,60}+)",
    "prose": rb"(?: (?:for|of|to)(?: [\w.@'-]{1,40}+){1,5}?)? is:? ",
    "space": rb" ",
}
_JOINED = regex(
    rb"(?:"
    + b"|".join(b"(?P<%s>%s)" % (name.encode(), joint) for name, joint in _JOINTS.items())
    + rb")(?=[\"'`](?s:.{8})|\S{8}|(?(sign)\S{1,7} \S|(?(element)[^<\r\n]{8,80}</|(?!))))"
    + rb"|(?=[\"`*]{0,2}(?:[,;\t)]| {0,60}+(?:[|\r\n]|\xe2\x94\x82)|  |</th>))"
)
_COLLECTION = regex(rb"[\"']? {0,9}(?:[:=] {0,9}[\[{]|:(?= {0,9}\r?\n))")
_VALUE_ABOVE = regex(rb"- value: [\"']?(\S{8,}?)[\"']?%sname: \Z" % _BREAK)
_VALUE_APART = regex(rb"\"(?:\s{0,80}+[],}]|: ?[\[{])")
_CHANGED_TO = regex(rb' -> "([^"\n]{8,}+)"')
_LINE_NUMBER = regex(rb":\d+[:-]")
_GLUED_GUTTER = regex(rb".*-\d+-|\d+-|[-.]*")
_NAME_BEFORE = regex(rb"[\"'`]? {0,9}[:=] {0,9}[\"'`]?([\w.-]{1,%d})" % MAX_NAME)
_SPACED_KEYS = (b"API key", b"pi key", b"ecret key", b"ccess key", b"icense key", b"ivate key", b"ing key")
_NEXT_WORD = regex(rb"[\"'`]?([\w+/-]{16,512}+={0,2})(?![^\s\"'`,.;)])")
_DECLARATION = regex(GUTTER + rb"[ \t]*+(?:[A-Za-z]{3,9} ){0,4}(?:\$|self\.|this\.)?")
_CONSTANT = regex(rb" = [\"']?(?=[A-Za-z+/]*+\d)([A-Za-z0-9+/]{20,}+={0,2})(?![^\s\"'])")
_EQUALS = ord("=")
_SKIP_INSIDE = 128
"""No name is looked for inside a value this long."""


def name_before(data: bytes, position: int) -> str:
    """The name that the value at `position` is assigned to, if any."""
    found = _NAME_BEFORE.match(data[max(0, position - 2 * MAX_NAME) : position][::-1])
    return _without_gutter(found[1][::-1]).decode() if found else ""


def read_name(text: Text, start: int, end: int) -> None:
    data = text.data
    name = _telling_name(data[start:end], text.may_be_code)
    if not name:
        return
    token = text.tokens.get(end + 1)
    if token and data[end] == _EQUALS and data[token.end : token.end + 1] in b"\r\n":
        token.name = token.name or name
        return
    if name in ("key", "keys") and text.may_be_code and not data.endswith(_SPACED_KEYS, 0, end):
        if (constant := _CONSTANT.match(data, end)) and _is_assigned(b"=", text.lead(start)):
            take(text, constant.span(1), Role.UNKNOWN, Context.CODE, "config-value", name=name)
        return
    if name.endswith(("s", "S", "oauth")) and (opening := _COLLECTION.match(data, end)):
        read_collection(text, name, opening.end())
    joined = _JOINED.match(data, end)
    if not (joined and joined.lastgroup) and data.endswith(b" name: ", 0, start):
        _read_value_above(text, name, start)
    if not (joined and joined.lastgroup) and _VALUE_APART.match(data, end):
        text.has_structure |= role_of(qualified(name, text.lead(start))) >= Role.TOKEN
    if joined is None or text.already_read("name", end - 1):
        return
    if joined.lastgroup in (None, "cell", "argument") and read_table(text, end):
        return
    if joined.lastgroup:
        known = len(text.finds)
        _read_value(text, name, end, joined)
        if joined.lastgroup == "space" and len(text.finds) == known:
            _read_next_word(text, name, end)


@lru_cache(maxsize=4096)
def _telling_name(glued: bytes, may_be_code: bool) -> str:
    """Empty if it says nothing."""
    name = _without_gutter(glued).decode()
    return name if role_of(name, not may_be_code or not name.islower() or name == "key") else ""


def _read_value_above(text: Text, name: str, name_start: int) -> None:
    if item := _VALUE_ABOVE.search(text.data, max(0, name_start - MAX_LEAD), name_start):
        take(text, item.span(1), role_of(name), Context.DATA, _kind(text, name, "pair"), name=name)


def _read_value(text: Text, name: str, name_end: int, joined: re.Match[bytes]) -> None:
    data, joint, start = text.data, joined.lastgroup or "", joined.end()
    lead = text.lead(name_end - len(name))
    starts_line = STARTS_LINE.fullmatch(lead) is not None
    context = context_of(text, name, joint, joined[joint], lead, starts_line)
    if context is None or not (role := _role_at(data, name, name_end, lead, joined[joint], context)):
        return
    kind = _kind(text, name, joint)
    if quoted := QUOTED.match(data, start):
        if planned := _CHANGED_TO.match(data, quoted.end()):
            take(text, planned.span(1), role, Context.DATA, kind, name=name)
        span = quoted.span(quoted.lastindex or 0)
        if context is Context.CODE and text.syntax is not Syntax.CODE and lead.endswith((b'"', b"'")):
            context = Context.DATA
    elif starts_line and (lines := quoted_lines(data, start)):
        for span in lines:
            take(text, span, role, context, kind, name=name)
        return
    else:
        span = bare_value(text, start, joint, lead, starts_line, context)
    value = data[span[0] : span[1]]
    if len(value) < MIN_LENGTH:
        return
    if len(value) > _SKIP_INSIDE and b" " not in value and not quoted:
        text.mark_read("name", span[1])
    if (
        not quoted
        and text.may_be_code
        and joint != "element"
        and (
            is_expression(value, context)
            or (joined[joint] == b":" and is_step_of_a_name(name, lead, value, starts_line))
        )
    ):
        return
    if (role is Role.PASSWORD and kind != "dotenv-value" and _is_beside_the_point(value, name, joint)) or (
        lead.endswith(b"::") and _is_checksum_of_type(value, name)
    ):
        return
    if b" " in value and not quoted and kind != "dotenv-value":
        context = min(context, Context.DATA)
    if take(text, span, role, context, kind, name=name) and joint == "folded":
        for line in rest_of_block(data, span[1]):
            take(text, line, Role.KEY, context, kind, name=name)
            text.mark_read("name", line[1])


def _read_next_word(text: Text, name: str, name_end: int) -> None:
    """In `the api key VALUE` only a space joins the two, so the value must be long and random."""
    if not (word := _NEXT_WORD.match(text.data, name_end + 1)):
        return
    role = role_of(qualified(name, text.lead(name_end - len(name))))
    if role >= Role.TOKEN and name.lower() not in ("pass", "auth") and not name.endswith("s"):
        # A log names a token or a secret by its id, and never a password or an API key.
        may_be_hex = (
            word[1].isalnum() and not word[1].isupper() and name.lower().endswith(("key", "password"))
        )
        role = Role.KEY if may_be_hex else Role.UNKNOWN
        take(text, word.span(1), role, Context.CODE, "config-value", name=name)


def _is_assigned(sign: bytes, lead: bytes) -> bool:
    """As a setting or a constant is. In a record or a log, `order_key` is as likely an id."""
    return (b"=" in sign or sign == b" ") and _DECLARATION.fullmatch(lead) is not None


def _role_at(data: bytes, name: str, name_end: int, lead: bytes, sign: bytes, context: Context) -> Role:
    if lead.endswith(b"/") and _LINE_NUMBER.match(data, name_end):
        return Role.NONE
    if name == "token" and is_page_token(data, name_end - len(name)):
        return Role.NONE
    role = role_of(qualified(name, lead), context is Context.SETTING)
    if role is Role.UNKNOWN and name.lower().endswith("key") and _is_assigned(sign, lead):
        return Role.KEY
    is_ticket = name == "pass" and context is not Context.SETTING and not is_beside_a_user(data, name_end)
    return min(role, Role.KEY) if is_ticket else role


def _is_beside_the_point(value: bytes, name: str, joint: str) -> bool:
    """What may stand next to the word `password` in a form, a sentence or a log."""
    return is_wording(value) or (joint in ("prose", "argument") and name.islower() and is_hash_or_uuid(value))


def _is_checksum_of_type(value: bytes, name: str) -> bool:
    """As under the key `Cloud::Gateway::ApiKey`."""
    return name[0].isupper() and not name.isupper() and is_hash_or_uuid(value)


def _kind(text: Text, name: str, joint: str) -> str:
    if text.syntax is Syntax.DOTENV or is_environment_name(name):
        return "dotenv-value"
    return "table-value" if joint == "cell" else "config-value"


def _without_gutter(name: bytes) -> bytes:
    return _GLUED_GUTTER.sub(b"", name, 1) if b"-" in name or name.startswith(b".") else name


_ENDS_WORD = bytes(range(256)).translate(None, string.ascii_lowercase.encode())
NAME_CUES = (
    *(
        Cue(spelling.encode(), _ENDS_WORD, 1, True)
        for stem in STEMS
        for spelling in (stem, stem.title(), stem.upper())
    ),
    *(
        Cue(f"{name}{sign}".encode(), in_name=True)
        for name in ("pw", "Pw", "PW")
        for sign in (":", "=", ' = "', " = '")
    ),
    # Any environment variable may hold a key, whatever its name.
    *(Cue(f"{last}=".encode(), in_name=True) for last in string.ascii_uppercase + string.digits),
)
