"""A telling name and its value: dotenv, INI, YAML, JSON, TOML, XML, HCL, flags, reprs and table rows.

No syntax is parsed, since a result is often a fragment. From a name, `_JOINTS` says what joins it to a value,
`_context_of` how sure that makes the place, and `_bare_value` where a value without quotes ends.
"""

import re
import string
from functools import lru_cache

from interlock.native.sieve import MAX_NAME, Cue
from interlock.taint.places.notes import read_further_on
from interlock.taint.places.tables import read_table
from interlock.taint.randomness import MIN_LENGTH, looks_random
from interlock.taint.text import GUTTER, MAX_LEAD, Span, Syntax, Text, regex
from interlock.taint.values import Context, is_expression, is_hash_or_uuid, is_wording, take
from interlock.taint.vocabulary import Role, SecretWords, is_environment_name

_LINE_END = rb"[ \t]{0,9}+\r?\n" + GUTTER
_BREAK = _LINE_END + rb"[ \t]{0,80}+"
_GAP = rb"(?:" + _BREAK + rb"|[ \t]{0,9}+)"
_SIGN = (
    rb"(?:[\"'`]?\]|\[\w{0,20}\]|[\"'`]|\*\*| \{ get;(?: \w{3,4};)? \})?[ \t]{0,60}+"
    rb"(?::[ \t]?(?:&(?:'static )?|Final\[|Optional\[)?(?:str|string|String|bytes)[]?]? ?=|(?:As S|s)tring ="
    rb"|:{1,3}=|=>|(?:\?|\|\||\?\?)=|=(?!=)|::(?= )|:(?!:)(?:\*\*)?|\xef\xbc\x9a|%3D|(?<= )(?:->|<-)(?= )"
    rb"|(?:[=!]==?|<-|\{)(?= ?[\"']))"
)
_WRAPPER = (
    rb"(?:new |\[\])?[\w.:]{0,40}?"
    rb"(?i:sensitive|secret|secretstr|from|bytes?|string|str|decode|fromhex|unhexlify|parse|[_.]?text|_T)\((?=[\"'])"
)
_JOINTS = {
    # {"name": "DB_PASSWORD", "value": ...}, and the same in YAML or XML attributes.
    "pair": rb"[\"']?,?%s(?:\"Type\": ?\"\w{1,20}\",%s)?"
    rb"[\"']?(?:Parameter|Option|android:)?[Vv]alue[\"']? ?[:=] ?" % (_GAP, _GAP),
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
    + rb"|[\"']? ?(?::|= ?\(?)%s(?![\w.-]++=[^=\s]|[A-Z_]++=)(?=[^\s:]{8,}+(?![^\r\n]))" % _BREAK,
    # process.env.PASSWORD || "...", and getenv("PASSWORD") or "...".
    "fallback": rb"(?:[\"'][])])? (?:\|\||\?\?|\?:|or) (?=[\"'])",
    # What stands between the sign and the value is a YAML anchor or tag, or a call that wraps it.
    "sign": _SIGN + rb"[ \t]{0,60}+(?:(?:&\w{1,40}|!!\w{1,9}) |%s)?" % _WRAPPER,
    "argument": rb"(?:[\"'], ?|(?<=[A-Z]), ?|, <<|\(|[\"']\)\.(?:send_?[kK]eys|fill|type)\()"
    rb"(?=[bu@]?[\"'])",
    "cell": rb"[\"`*]{0,2}(?: {0,60}+(?:\||\xe2\x94\x82) {0,60}+|[\t,]| {2,60}+)",
    "prose": rb"(?: (?:for|of|to)(?: [\w.@'-]{1,40}+){1,5}?)? (?:is|was):? "
    rb"| (?:is \w{1,12} )?(?:for|of|to)(?: [\w.@'-]{1,40}+){1,3}?: ",
    "space": rb" ",
}
_JOINED = regex(
    rb"(?:"
    + b"|".join(b"(?P<%s>%s)" % (name.encode(), joint) for name, joint in _JOINTS.items())
    + rb")(?=[\"'`](?s:.{8})|\S{8}|(?(sign)\S{1,7} \S|(?(element)[^<\r\n]{8,80}</|(?!))))"
    + rb"|(?=[\"`*]{0,2}(?: ?[,;\t)]| {0,60}+(?:[|\r\n]|\xe2\x94\x82)|  |</th>))"
)
_COLLECTION = regex(rb"[\"']? {0,9}(?:[:=] {0,9}[\[{]|:(?= {0,9}\r?\n))")
_VALUE_ABOVE = regex(rb"- value: [\"']?(\S{8,}?)[\"']?%sname: \Z" % _BREAK)
_VALUE_APART = regex(rb"\"(?:\s{0,80}+[],}]|: ?[\[{])")
_CHANGED_TO = regex(rb' -> "([^"\n]{8,}+)"')
_LINE_NUMBER = regex(rb":\d+[:-]")
_GLUED_GUTTER = regex(rb".*-\d+-|\d+-|[-.]*")
_NAME_BEFORE = regex(rb"[\"'`]? {0,9}[:=] {0,9}[\"'`]?([\w.-]{1,%d})" % MAX_NAME)
_DECLARATION = regex(GUTTER + rb"[ \t]*+(?:[A-Za-z]{3,9} ){0,4}(?:\$|self\.|this\.)?")
_COMMON_IN_CODE = frozenset({"key", "keys", "access"})
_SPACED_KEYS = (b"API key", b"pi key", b"ecret key", b"ccess key", b"icense key", b"ivate key", b"ing key")
_LONG_WORD_AHEAD = regex(rb"[^\n]{0,60}?\s{0,24}+(?<![\w+/-])(?=[A-Za-z+/_-]*+\d)[\w+/-]{16}")
_LONG_TOKEN = regex(rb"b?[\"']?([\w+/-]{16,}+)(?!\.\w)")
_MIN_KEY_IN_A_RECORD = 30
"""A shorter one is as likely the record's id."""
_LONG_HEX = regex(rb"[\"']?(?:0x)?[0-9a-fA-F]{24,}+(?![\w.-])")
_ENDS_WORD = bytes(range(256)).translate(None, string.ascii_lowercase.encode())
_EQUALS = ord("=")
_SKIP_INSIDE = 128
"""No name is looked for inside a value this long."""


def name_cues(words: SecretWords) -> tuple[Cue, ...]:
    return (
        *(
            Cue(spelling.encode(), _ENDS_WORD, 1, True)
            for stem in sorted(words.stems)
            for spelling in (stem, stem.title(), stem.upper())
        ),
        # In capitals a name is a variable's, and a short word is a service only at the end of a longer name.
        *(
            Cue(f"{'_' * (len(name) < 4)}{name}".encode(), _ENDS_WORD, 1, True)
            for name in sorted(words.services)
        ),
        *(
            Cue(f"{name}{sign}".encode(), in_name=True)
            for name in ("pw", "Pw", "PW")
            for sign in (":", "=", ' = "', " = '", " is ", "\t", "\n")
        ),
        # Any environment variable may hold a key, whatever its name.
        *(Cue(f"{last}=".encode(), in_name=True) for last in string.ascii_uppercase + string.digits),
    )


def name_before(data: bytes, position: int) -> str:
    """The name that the value at `position` is assigned to, if any."""
    found = _NAME_BEFORE.match(data[max(0, position - 2 * MAX_NAME) : position][::-1])
    return _without_gutter(found[1][::-1]).decode() if found else ""


def read_name(text: Text, start: int, end: int) -> None:
    data = text.data
    name = _telling_name(data[start:end], text.may_be_code, text.words)
    if not name:
        return
    token = text.tokens.get(end + 1)
    if token and data[end] == _EQUALS and data[token.end : token.end + 1] in b"\r\n":
        token.name = token.name or name
        return
    is_common = name in _COMMON_IN_CODE and text.may_be_code and not data.endswith(_SPACED_KEYS, 0, end)
    if is_common and not _LONG_WORD_AHEAD.match(data, end):
        return
    if name.endswith(("s", "S", "oauth")) and (opening := _COLLECTION.match(data, end)):
        _read_collection(text, name, opening.end())
    joined = _JOINED.match(data, end)
    if not (joined and joined.lastgroup) and data.endswith(b" name: ", 0, start):
        _read_value_above(text, name, start)
    if not (joined and joined.lastgroup) and _VALUE_APART.match(data, end):
        text.has_structure |= text.words.role_of(_qualified(name, text.lead(start))) >= Role.TOKEN
    if text.already_read("name", end - 1):
        return
    joint, known = joined and joined.lastgroup, len(text.finds)
    if joined and joint in (None, "cell", "argument") and read_table(text, end):
        return
    if joined and joint:
        _read_value(text, name, end, joined)
    if joint in (None, "space", "prose") and len(text.finds) == known and _LONG_WORD_AHEAD.match(data, end):
        called = _qualified(name, text.lead(start))
        if text.words.role_of(called, name.lower() == "key"):
            read_further_on(text, name, end, text.words.role_of(called))


@lru_cache(maxsize=4096)
def _telling_name(glued: bytes, may_be_code: bool, words: SecretWords) -> str:
    """Empty if it says nothing."""
    name = _without_gutter(glued).decode()
    return name if words.role_of(name, not may_be_code or not name.islower() or name == "key") else ""


def _read_value_above(text: Text, name: str, name_start: int) -> None:
    if item := _VALUE_ABOVE.search(text.data, max(0, name_start - MAX_LEAD), name_start):
        take(text, item.span(1), text.words.role_of(name), Context.DATA, _kind(text, name, "pair"), name=name)


def _read_value(text: Text, name: str, name_end: int, joined: re.Match[bytes]) -> None:
    data, joint, start = text.data, joined.lastgroup or "", joined.end()
    lead = text.lead(name_end - len(name))
    starts_line = _STARTS_LINE.fullmatch(lead) is not None
    context = _context_of(text, name, name_end, joint, joined[joint], lead, starts_line)
    if context is None or not (role := _role_at(text, name, name_end, lead, joined[joint], context)):
        return
    kind = _kind(text, name, joint)
    if quoted := _QUOTED.match(data, start):
        if planned := _CHANGED_TO.match(data, quoted.end()):
            take(text, planned.span(1), role, Context.DATA, kind, name=name)
        span = quoted.span(quoted.lastindex or 0)
        if context is Context.CODE and text.syntax is not Syntax.CODE and lead.endswith((b'"', b"'")):
            context = Context.DATA
    elif starts_line and (lines := _quoted_lines(data, start)):
        for span in lines:
            take(text, span, role, context, kind, name=name)
        return
    else:
        span = _bare_value(text, start, joint, lead, starts_line, context)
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
            or (joined[joint] == b":" and _is_step_of_a_name(name, lead, value, starts_line))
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
        for line in _rest_of_block(data, span[1]):
            take(text, line, Role.KEY, context, kind, name=name)
            text.mark_read("name", line[1])


def _is_assigned(sign: bytes, lead: bytes) -> bool:
    """As a setting or a constant is. In a record or a log, `order_key` is as likely an id."""
    return (b"=" in sign or sign == b" ") and _DECLARATION.fullmatch(lead) is not None


def _role_at(text: Text, name: str, name_end: int, lead: bytes, sign: bytes, context: Context) -> Role:
    data = text.data
    if lead.endswith(b"/") and _LINE_NUMBER.match(data, name_end):
        return Role.NONE
    if name == "token" and _is_page_token(data, name_end - len(name)):
        return Role.NONE
    role = text.words.role_of(_qualified(name, lead), context is Context.SETTING)
    if role <= Role.UNKNOWN and (weak := _role_of_weak_name(text, name, name_end, lead, sign)):
        return weak
    if name == "pass" and context is not Context.SETTING and not _is_beside_a_user(data, name_end):
        return min(role, Role.TOKEN if b"=" in sign else Role.KEY)  # It may be a ticket.
    return role


def _role_of_weak_name(text: Text, name: str, name_end: int, lead: bytes, sign: bytes) -> Role:
    """`key`, `acme_key` and a service's name promise a key where they are set, and little in a record."""
    called = _qualified(name, lead)
    if not text.words.role_of(called) and name.lower() == "key" and text.words.role_of(called, True):
        if not (long := _LONG_TOKEN.match(text.data, name_end + len(sign))):
            return Role.NONE
        if b"=" not in sign and not lead.endswith(b"--"):
            return Role.UNKNOWN if len(long[1]) >= _MIN_KEY_IN_A_RECORD else Role.NONE
        return Role.KEY if long[1].isalnum() else Role.UNKNOWN
    if not text.words.role_of(called):
        return Role.NONE
    if not name.lower().endswith((*text.words.keys, *text.words.services)):
        return Role.UNKNOWN
    is_hex = _LONG_HEX.match(text.data, name_end + len(sign)) is not None
    is_sent = name.startswith(("X-", "x-")) or lead.endswith((b"?", b"&"))
    is_set = name.lower().endswith("key") and (_is_assigned(sign, lead) or is_sent)
    return Role.KEY if is_hex or is_set else Role.UNKNOWN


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


_STARTS_LINE = regex(
    GUTTER + rb"[ \t]*+(?:[#;$-] ?|(?:export|set|ENV|ARG|declare -x|readonly)[ \t]{1,9}|\$env:)?[\"']?"
)
_FIRST_CELL = regex(GUTTER + rb"(?:[ \t|\"`*]|\xe2\x94\x82)*+")
_WORD_BEFORE = regex(rb"(?:[A-Za-z]{2,20} ){1,2}\Z")
_PAGING = regex(rb"(?i)\b(?:pag(?:e|ing|ination)|cursor|next)\w{0,9}[\"']?:(?: ?\{[^{}]{0,60}|\s{1,20})\Z")
_IN_ARN = regex(rb"\barn:[\w:-]{1,80}\Z")
_USER = regex(rb"(?i)user|login|auth|host|mail")
_CAMEL_CASE = regex(r"[A-Za-z]+[a-z][A-Z]|[a-z]+[A-Z]")
_LAST_WORD = regex(rb" \S++[ \t]*+(?![^\r\n])")
_DIRECTIVES = frozenset({"bindpw", "masterauth", "requirepass", "rootpw"})


def _context_of(
    text: Text, name: str, name_end: int, joint: str, sign: bytes, lead: bytes, starts_line: bool
) -> Context | None:
    """None where the name and the value only happen to be neighbours."""
    in_code = text.syntax is Syntax.CODE
    if joint == "space":
        return _context_after_space(text, name, name_end, lead, starts_line)
    if name == "PASS" and b"=" not in sign:  # A test's verdict.
        return None
    if joint == "cell" and ("." in name or lead.endswith((b"#define ", b"#define\t"))):
        return None
    if joint == "cell":
        return Context.CODE if "_" in name or _FIRST_CELL.fullmatch(_WORD_BEFORE.sub(b"", lead)) else None
    if joint in ("prose", "argument", "fallback"):
        # First in a row, it is as likely a service, and further on, one of a list of names.
        is_listed = (
            lead.endswith((b'", "', b"', '")) and lead.rfind(b"[") > lead.rfind(b"(") and name.isalpha()
        )
        return None if is_listed or (name == "auth" and lead.endswith((b'["', b"['"))) else Context.CODE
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


def _context_after_space(
    text: Text, name: str, name_end: int, lead: bytes, starts_line: bool
) -> Context | None:
    is_option = lead.endswith(b"--") or (lead.endswith(b" -") and name.lower() != "pass")
    if (
        is_option
        or lead.endswith((b"configure set ", b"config set ", b"/:", b"_header ", b"Header set "))
        or name == "PASSWORD"
    ):
        return Context.DATA
    if name in ("PASS", "proxy_pass"):
        return None
    if lead.endswith((b"#define ", b"{:", b" :")):
        return Context.CODE
    if (
        lead.endswith((b"ENV ", b"SetEnv ", b"setenv ", b"set -x ", b"set -gx ", b"setx "))
        or name in _DIRECTIVES
    ):
        return Context.SETTING
    if starts_line and text.syntax is Syntax.SETTINGS and not lead.endswith((b"#", b"# ")):
        return Context.DATA
    is_directive = "_" in name or _CAMEL_CASE.match(name) or _is_all_of_its_line(text, name, name_end)
    return Context.CODE if starts_line and is_directive else None


def _is_all_of_its_line(text: Text, name: str, name_end: int) -> bool:
    return name.lower().startswith("passw") and _LAST_WORD.match(text.data, name_end) is not None


def _qualified(name: str, lead: bytes) -> str:
    """In `API key: ...` and `Next page token: ...` the name has spaces."""
    if name.isalpha() and lead.endswith(b" ") and (words := _WORD_BEFORE.search(lead[-42:])):
        return (
            words[0].decode().split()[-1] + " " + name if name.lower() in ("key", "token", "pass") else name
        )
    return name


def _is_page_token(data: bytes, name_start: int) -> bool:
    """A bare `token` that stands in an object about paging."""
    return _PAGING.search(data, max(0, name_start - 90), name_start) is not None


def _is_step_of_a_name(name: str, lead: bytes, value: bytes, starts_line: bool) -> bool:
    """For a name and a value with only a colon between: an ARN, or a cache's key such as `token:ID`."""
    if _IN_ARN.search(lead):
        return True
    is_first_or_inner = starts_line or lead.endswith((b'"', b"'", b":"))
    return (
        is_first_or_inner
        and name.endswith(("token", "tokens", "auth"))
        and is_hash_or_uuid(value.rpartition(b":")[2].rjust(8, b"0"))
    )


def _is_beside_a_user(data: bytes, position: int) -> bool:
    return _USER.search(data, max(0, position - 200), position + 200) is not None


# No value is too long. A quoted one ends where the next could start, and a bare one is read only once.
_QUOTED = regex(
    rb"(?:[bfruLN$@]|SecretStr\()?(?:\"\"\"([^\n]*?)\"\"\"|'{3}([^\n]+?)'{3}"
    rb"|\"(?!\"\")((?:[^\"\\\n]++|\\.)*+)\"|'(?!'')((?:[^'\\\n]++|\\.|'')*+)'"
    rb"|`([^`\n]*+)`|\xe2\x80[\x98\x9c]([^\s\xe2]*+)\xe2\x80[\x99\x9d])"
)
_OVER_LINES = regex(rb"(\"\"\"|'{3}|\"|')(?!\s{0,2}(?:-----|[{\[]))([^\"']{8,}+)\1(?=\s|\Z)")
_WHOLE_LINE = regex(rb"(?m)^" + GUTTER + rb"[ \t]*+([^\s\\]++)\\?\r?$")
_NEXT_IN_BLOCK = regex(rb"\r?\n" + GUTTER + rb"[ \t]{1,80}+([\w+/=-]{16,}+)(?![^\r\n])")
_TO_SPACE = regex(rb"\S*")
_INLINE = regex(rb"[^\s\"'`,;&<>|\\]*")
_IN_ENCODED_QUERY = regex(rb"(?:[\w.~+-]|%(?!2[0267C]))*+")
_TO_QUOTE = regex(rb"[^\s\"'`\\]*")
_TO_TAG = regex(rb"[^<\r\n]*")
_CLOSING_TAG = regex(rb"\s{0,80}</")
_IN_BRACES = regex(rb"\{([^{}\n]{8,}+)\}(?=[;\"'\r\n]|\Z)")
_DEFAULT = regex(rb"[-=]?([^{}\s]*+)\}")
_MORE_WORDS = regex(rb"(?: (?!//)[^\s#;=]{1,40}+){1,12}+(?= *(?:[\r\n#]|\Z))")


def _quoted_lines(data: bytes, start: int) -> list[Span]:
    """Of a string that runs over several lines, those that are one word each."""
    if not (string := _OVER_LINES.match(data, start)):
        return []
    offset = string.start(2)
    return [(offset + line.start(1), offset + line.end(1)) for line in _WHOLE_LINE.finditer(string[2])]


def _rest_of_block(data: bytes, end: int) -> list[Span]:
    """The further lines of a key that was wrapped in a YAML block."""
    spans: list[Span] = []
    while line := _NEXT_IN_BLOCK.match(data, end):
        spans.append(line.span(1))
        end = line.end()
    return spans


def _bare_value(text: Text, start: int, joint: str, lead: bytes, starts_line: bool, context: Context) -> Span:
    data = text.data
    if joint == "element":
        end = text.run_end(_TO_TAG, start)
        content = data[start:end].rstrip().removesuffix(b"]]>") if _CLOSING_TAG.match(data, end) else b""
        return start, start + len(content)
    # ${PASSWORD:-default} in a shell, and ;Pwd={...} in ODBC.
    enclosed = _DEFAULT if lead.endswith(b"${") else _IN_BRACES if lead.endswith(b";") else None
    if enclosed and (inside := enclosed.match(data, start)):
        return inside.span(1)
    if lead.endswith((b'"', b"'")) and context is Context.SETTING:
        return start, text.run_end(_TO_QUOTE, start)
    if joint in ("folded", "pair") or (starts_line and joint in ("sign", "space")):
        end = text.run_end(_TO_SPACE, start)
        value = data[start:end]
        more = _MORE_WORDS.match(data, end) if joint == "sign" and not text.may_be_code else None
        if more and not looks_random(value, 12):
            return start, more.end()
        if text.syntax is Syntax.DOTENV:
            return start, end
        # With escapes it is a quoted document, which is read once they are undone.
        if b"\\n" not in value and b'",' not in value and not (b";" in value and value.count(b"=") > 1):
            return start, start + len(value.rstrip(b",;\"'" if context is not Context.SETTING else b"\"'"))
    end = text.run_end(_IN_ENCODED_QUERY if data.endswith(b"%3D", 0, start) else _INLINE, start)
    return start, start + len(data[start:end].rstrip(b".)]}:"))


_ITEM_GAP = rb"(?:" + _LINE_END + rb")?[ \t]{0,80}+"
_STRING = rb"[\"']([^\"'\n]*+)[\"']"
_IN_BRACKETS = regex(
    _ITEM_GAP + rb"(?:[\"']?([\w.@-]{1,96}+)[\"']? ?[:=] ?)?" + _STRING + rb"(?=,|\s|[]}]),?"
)
_INDENTED = regex(
    _LINE_END
    + rb"( {1,80}+|(?=- ))(?:- |([\w.@-]{1,96}+): {1,9})(?:"
    + _STRING
    + rb"|([^\s\"']++)(?= #|[\r\n]|\Z))"
)


def _read_collection(text: Text, name: str, start: int) -> None:
    """`start` is behind the opening bracket, or behind the colon of a YAML block."""
    data = text.data
    if text.already_read("collection", start) or not text.words.role_of_item(name):
        return
    in_block = data.endswith(b":", 0, start)
    items = _INDENTED if in_block else _IN_BRACKETS
    indent = None
    while item := items.match(data, start):
        if in_block and (indent := item[1] if indent is None else indent) != item[1]:
            break
        role = text.words.role_of_item(name, (item[2 if in_block else 1] or b"").decode())
        take(text, item.span(item.lastindex or 0), role, Context.DATA, "config-value", name=name)
        start = item.end()
    text.mark_read("collection", start)
