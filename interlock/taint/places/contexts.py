"""How sure the surroundings of a name make it that the value is meant as it stands."""

from interlock.taint.lazy import regex
from interlock.taint.names import is_environment_name
from interlock.taint.text import GUTTER, Syntax, Text
from interlock.taint.values import Context, is_hash_or_uuid

STARTS_LINE = regex(
    GUTTER + rb"[ \t]*+(?:[#;$-] ?|(?:export|set|ENV|ARG|declare -x|readonly)[ \t]{1,9}|\$env:)?[\"']?"
)
_FIRST_CELL = regex(GUTTER + rb"(?:[ \t|\"`*]|\xe2\x94\x82)*+")
_WORD_BEFORE = regex(rb"(?:[A-Za-z]{2,20} ){1,2}\Z")
_PAGING = regex(rb"(?i)\b(?:pag(?:e|ing|ination)|cursor|next)\w{0,9}[\"']?:(?: ?\{[^{}]{0,60}|\s{1,20})\Z")
_IN_ARN = regex(rb"\barn:[\w:-]{1,80}\Z")
_USER = regex(rb"(?i)user|login|auth|host|mail")
_CAMEL_CASE = regex(r"[a-z]+[A-Z]")
_DIRECTIVES = frozenset({"bindpw", "masterauth", "requirepass", "rootpw"})


def context_of(
    text: Text, name: str, joint: str, sign: bytes, lead: bytes, starts_line: bool
) -> Context | None:
    """None where the name and the value only happen to be neighbours."""
    in_code = text.syntax is Syntax.CODE
    if joint == "space":
        return _context_after_space(text, name, lead, starts_line)
    if name == "PASS" and b"=" not in sign:  # A test's verdict.
        return None
    if joint == "cell" and ("." in name or lead.endswith((b"#define ", b"#define\t"))):
        return None
    if joint == "cell":
        return Context.CODE if "_" in name or _FIRST_CELL.fullmatch(_WORD_BEFORE.sub(b"", lead)) else None
    if joint in ("prose", "argument", "fallback"):
        # First in a row, it is as likely a service.
        return None if name == "auth" and lead.endswith((b'["', b"['")) else Context.CODE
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
    if lead.endswith((b"--", b"configure set ", b"_header ", b"Header set ")) or name == "PASSWORD":
        return Context.DATA
    if name in ("PASS", "proxy_pass"):
        return None
    if lead.endswith((b"#define ", b"{:", b" :")):
        return Context.CODE
    if lead.endswith((b"ENV ", b"setenv ", b"set -x ", b"set -gx ", b"setx ")) or name in _DIRECTIVES:
        return Context.SETTING
    if starts_line and text.syntax is Syntax.SETTINGS and not lead.endswith((b"#", b"# ")):
        return Context.DATA
    return Context.CODE if starts_line and ("_" in name or _CAMEL_CASE.match(name)) else None


def qualified(name: str, lead: bytes) -> str:
    """In `API key: ...` and `Next page token: ...` the name has spaces."""
    if name.isalpha() and lead.endswith(b" ") and (words := _WORD_BEFORE.search(lead[-42:])):
        return (
            words[0].decode().split()[-1] + " " + name if name.lower() in ("key", "token", "pass") else name
        )
    return name


def is_page_token(data: bytes, name_start: int) -> bool:
    """A bare `token` that stands in an object about paging."""
    return _PAGING.search(data, max(0, name_start - 90), name_start) is not None


def is_step_of_a_name(name: str, lead: bytes, value: bytes, starts_line: bool) -> bool:
    """For a name and a value with only a colon between: an ARN, or a cache's key such as `token:ID`."""
    if _IN_ARN.search(lead):
        return True
    is_first_or_inner = starts_line or lead.endswith((b'"', b"'", b":"))
    return (
        is_first_or_inner
        and name.endswith(("token", "tokens", "auth"))
        and is_hash_or_uuid(value.rpartition(b":")[2].rjust(8, b"0"))
    )


def is_beside_a_user(data: bytes, position: int) -> bool:
    return _USER.search(data, max(0, position - 200), position + 200) is not None
