"""A telling name and its value: dotenv, INI, YAML, JSON, TOML, XML, HCL, flags, reprs and table rows."""

import re
import string
from functools import lru_cache

from interlock.taint.distinct import Span
from interlock.taint.kernels.cue import MAX_NAME
from interlock.taint.lazy import regex
from interlock.taint.names import STEMS, Role, is_environment_name, role_of
from interlock.taint.places.tables import read_table
from interlock.taint.places.take import take
from interlock.taint.text import GUTTER, Syntax, Text
from interlock.taint.values import MAX_VALUE, Context, is_expression, is_hash_or_uuid

_BREAK = rb"[ \t]{0,9}+\r?\n" + GUTTER + rb"[ \t]{0,80}+"
_GAP = rb"(?:" + _BREAK + rb"|[ \t]{0,9}+)"
_JOINTS = {
    # {"name": "DB_PASSWORD", "value": ...}, and the same in YAML or XML attributes.
    "pair": rb"[\"']?,?"
    + _GAP
    + rb"(?:\"Type\": ?\"\w{1,20}\","
    + _GAP
    + rb")?[\"']?(?:Parameter|Option)?[Vv]alue[\"']? ?[:=] ?",
    # variable "db_password" { default = ... }, and {"db_password": {"value": ...}}.
    "block": rb"\":? ?\{[^{}]{0,200}?\b(?:default|value)\"? {0,20}[:=] ?",
    "element": rb"</\w{1,9}>"
    + _GAP
    + rb"<(?:string|value)>|(?:[\"']| [\w:]{1,20}=\"[^\"<>]{0,60}\")?>(?:<!\[CDATA\[|"
    + _BREAK
    + rb")?",
    "folded": rb": {1,9}[|>][-+]?" + _BREAK,
    "sign": rb"(?:[\"'`]\]?|\*\*)?[ \t]{0,60}+(?::[ \t]?(?:str|string|String) ?=|:=|=>|\?=|=(?!=)"
    rb"|:(?!:)(?:\*\*)?)[ \t]{0,60}+",
    "argument": rb"(?:[\"'], ?|\()(?=[\"'])",
    "cell": rb"[\"`*]{0,2}(?: {0,60}+(?:\||\xe2\x94\x82) {0,60}+|[\t,]| {2,60}+)",
    "prose": rb" is:? ",
    "space": rb" ",
}
_JOINED = regex(
    rb"(?:"
    + b"|".join(b"(?P<%s>%s)" % (name.encode(), joint) for name, joint in _JOINTS.items())
    + rb")(?=[\"'`].{8}|\S{8})"
    + rb"|(?=[\"`*]{0,2}(?:[,;\t)]| {0,60}+(?:[|\r\n]|\xe2\x94\x82)|  ))"
)
_QUOTED = regex(
    rb"""(?:[bru]|SecretStr\()?(?:\"\"\"([^\n]{0,%(n)d}?)\"\"\"|"((?:[^"\\\n]|\\.){0,%(n)d}+)"|'((?:[^'\\\n]|\\.|''){0,%(n)d}+)'"""
    rb"""|`([^`\n]{0,%(n)d}+)`)""" % {b"n": MAX_VALUE}
)
_TO_SPACE = regex(rb"\S{0,%d}" % (MAX_VALUE + 1))
_INLINE = regex(rb"[^\s\"'`,;&<>|\\]{0,%d}" % (MAX_VALUE + 1))
_TO_QUOTE = regex(rb"[^\s\"'`\\]{0,%d}" % (MAX_VALUE + 1))
_ELEMENT_TEXT = regex(rb"([^\s<]{1,%d}?)(?:\]\]>)?\s{0,80}</" % 1024)
_MORE_WORDS = regex(rb"(?: [^\s#=]{1,40}+){1,12}+(?= *(?:[\r\n#]|\Z))")
_STARTS_LINE = regex(
    GUTTER + rb"[ \t]*+(?:[#;$-] ?|(?:export|set|ENV|ARG|declare -x|readonly) |\$env:)?[\"']?"
)
_FIRST_CELL = regex(GUTTER + rb"(?:[ \t|\"`*]|\xe2\x94\x82)*+")
_GLUED_GUTTER = regex(rb".*-\d+-|\d+-|[-.]*")
_WORD_BEFORE = regex(rb"(?:[A-Za-z]{2,20} ){1,2}\Z")
_NAME_BEFORE = regex(rb"[\"'`]? {0,9}[:=] {0,9}[\"'`]?([\w.-]{1,%d})" % MAX_NAME)
_SPACED_KEYS = (b"API key", b"pi key", b"ecret key", b"ccess key", b"icense key", b"ivate key", b"ing key")
_DIRECTIVES = frozenset({"requirepass", "masterauth"})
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
        return
    joined = _JOINED.match(data, end)
    if joined is None or text.already_read("name", end - 1):
        return
    if joined.lastgroup in (None, "cell", "argument") and read_table(text, end):
        return
    if joined.lastgroup:
        _read_value(text, name, end, joined)


@lru_cache(maxsize=4096)
def _telling_name(glued: bytes, may_be_code: bool) -> str:
    """Empty if it says nothing."""
    name = _without_gutter(glued).decode()
    return name if role_of(name, not may_be_code or not name.islower() or name == "key") else ""


def _read_value(text: Text, name: str, name_end: int, joined: re.Match[bytes]) -> None:
    joint, start = joined.lastgroup or "", joined.end()
    lead = text.lead(name_end - len(name))
    starts_line = _STARTS_LINE.fullmatch(lead) is not None
    context = _context(text, name, joint, joined[joint], lead, starts_line)
    if context is None:
        return
    role = role_of(_qualified(name, lead), context is Context.SETTING)
    if not role:
        return
    if quoted := _QUOTED.match(text.data, start):
        span = quoted.span(quoted.lastindex or 0)
        if context is Context.CODE and text.syntax is not Syntax.CODE and lead.endswith((b'"', b"'")):
            context = Context.DATA
    else:
        span = _bare_value(text, start, joint, lead, starts_line, context)
    value = text.data[span[0] : span[1]]
    if len(value) > _SKIP_INSIDE and b" " not in value and not quoted:
        text.mark_read("name", span[1])
    if not quoted and text.syntax is not Syntax.DOTENV and is_expression(value):
        return
    if (
        joint in ("cell", "prose", "argument")
        and role is Role.PASSWORD
        and name.islower()
        and is_hash_or_uuid(value)
    ):
        return
    take(text, span, role, context, _kind(text, name, joint), name=name)


def _context(
    text: Text, name: str, joint: str, sign: bytes, lead: bytes, starts_line: bool
) -> Context | None:
    """None where the name and the value only happen to be neighbours."""
    in_code = text.syntax is Syntax.CODE
    if name == "PASS" and b"=" not in sign:  # A test's verdict.
        return None
    if joint == "space":
        return _context_after_space(text, name, lead, starts_line)
    if joint == "cell" and "." in name:
        return None
    if joint == "cell":
        return Context.CODE if "_" in name or _FIRST_CELL.fullmatch(_WORD_BEFORE.sub(b"", lead)) else None
    if joint in ("prose", "argument"):
        return Context.CODE
    if text.syntax in (Syntax.DOTENV, Syntax.SETTINGS):
        return Context.SETTING
    if is_environment_name(name) and (
        sign == b"=" or joint == "pair" or (starts_line and sign.startswith(b":"))
    ):
        return Context.DATA if in_code else Context.SETTING
    if in_code:
        return Context.CODE
    if joint != "sign" or lead.endswith((b"--", b";")) or (starts_line and not sign.startswith(b" =")):
        return Context.DATA
    # INI, unless it is indented as code is.
    return Context.DATA if starts_line and not lead.endswith(b" ") else Context.CODE


def _context_after_space(text: Text, name: str, lead: bytes, starts_line: bool) -> Context | None:
    if lead.endswith((b"--", b"configure set ")) or name == "PASSWORD":
        return Context.DATA
    if lead.endswith((b"ENV ", b"setenv ", b"set -x ", b"set -gx ", b"setx ")) or name in _DIRECTIVES:
        return Context.SETTING
    if starts_line and text.syntax is Syntax.SETTINGS and not lead.endswith((b"#", b"# ")):
        return Context.DATA
    return Context.CODE if starts_line and "_" in name else None


def _bare_value(text: Text, start: int, joint: str, lead: bytes, starts_line: bool, context: Context) -> Span:
    data = text.data
    if joint == "element":
        content = _ELEMENT_TEXT.match(data, start)
        return content.span(1) if content else (start, start)
    if lead.endswith((b'"', b"'")) and context is Context.SETTING:
        return start, _run_end(_TO_QUOTE, data, start)
    if joint in ("folded", "pair") or (starts_line and joint in ("sign", "space")):
        end = _run_end(_TO_SPACE, data, start)
        if text.syntax is Syntax.DOTENV:
            more = _MORE_WORDS.match(data, end)
            return start, more.end() if more else end
        value = data[start:end]
        # With escapes it is a quoted document, which is read once they are undone.
        if b"\\n" not in value and b'",' not in value and not (b";" in value and value.count(b"=") > 1):
            return start, start + len(value.rstrip(b",;\"'" if context is not Context.SETTING else b"\"'"))
    end = _run_end(_INLINE, data, start)
    return start, start + len(data[start:end].rstrip(b".)]}:"))


def _run_end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    run = pattern.match(data, start)
    return run.end() if run else start


def _qualified(name: str, lead: bytes) -> str:
    """In `API key: ...` and `Next page token: ...` the name has spaces."""
    if name.isalpha() and lead.endswith(b" ") and (words := _WORD_BEFORE.search(lead[-42:])):
        return words[0].decode().split()[-1] + " " + name if name.lower() in ("key", "token") else name
    return name


def _kind(text: Text, name: str, joint: str) -> str:
    if text.syntax is Syntax.DOTENV or is_environment_name(name):
        return "dotenv-value"
    return "table-value" if joint == "cell" else "config-value"


def _without_gutter(name: bytes) -> bytes:
    return name[_run_end(_GLUED_GUTTER, name, 0) :] if b"-" in name or name.startswith(b".") else name


NAME_KEYWORDS = (
    *(spelling.encode() for stem in STEMS for spelling in (stem, stem.title(), stem.upper())),
    # Any environment variable may hold a key, whatever its name.
    *(f"{last}=".encode() for last in string.ascii_uppercase + string.digits),
)
