"""Credentials that no sign ties to a name: in a sentence, in a note of a login, or behind a prefix.

Such a place promises little, so the value has to be random, or plainly a password that somebody chose.
"""

import re

from interlock.taint.text import GUTTER, KeywordReader, Text, regex
from interlock.taint.values import PGP_KEY_ID, Context, is_expression, is_hash_or_uuid, take
from interlock.taint.vocabulary import Role

_QUOTE = rb"(?:[\"'`(<]|\*\*|\xe2\x80\x9c)?"
_RANDOM_WORD = rb"(?=[A-Za-z_+/~.-]{0,40}+\d|[a-z]*+[A-Z])([\w+/~][\w+/~.-]{14,2048}[\w+/-]={0,2})"
_FURTHER_ON = regex(
    rb"[\"'`*]{0,2}+(?P<between>(?: {1,2}+"
    rb"(?:[A-Za-z][\w@'-]{0,23}+|\d{1,2}+|-{1,2}+[a-z]{0,12}+|\([\w ]{1,30}+\))){0,6}?)"
    rb"(?:[:=]? {1,4}+|[:=]?[ \t]{0,9}+(?P<below>(?:\r?\n){1,2}+)"
    + GUTTER
    + rb"[ \t]{0,20}+)"
    + _QUOTE
    + _RANDOM_WORD
    + rb"(?![^\s\"'`,.;)>*\xe2])(?P<last>(?=[\"'`;.*]{0,2}[ \t]*+(?![^\r\n])))?"
)
_LETTERS = regex(rb"[A-Za-z]+")
_SHORT_LEAD = regex(GUTTER + rb"[\s#/*-]*+(?:[A-Za-z][\w.-]*+(?<!ed)(?<!ing) ){0,2}")
_MAX_HEADING = 32
_NEVER_AN_ID = ("key", "password", "passphrase", "pw")
"""A log names a token or a secret by its id, and never a password or an API key."""


def read_further_on(text: Text, name: str, name_end: int, role: Role) -> None:
    """`the api key VALUE`, `the token for staging: VALUE`, or a label with its value below it."""
    if not (found := _FURTHER_ON.match(text.data, name_end)) or name.lower().rstrip("0123456789").endswith(
        ("s", "auth")
    ):
        return
    between, value = found["between"].lower(), found[3]
    words = list(map(bytes.decode, _LETTERS.findall(between)))
    # In `password reset link: VALUE` the name only describes another thing.
    goes_on = not words or not between[1:2].isalpha() or words[0] in text.words.links
    if not goes_on or not text.words.other_things.isdisjoint(words) or PGP_KEY_ID.fullmatch(value):
        return
    lead = text.lead(name_end - len(name))
    is_label = found["last"] is not None and _SHORT_LEAD.fullmatch(lead)
    # A line of base64 may end in a name by chance.
    is_heading = role >= Role.TOKEN and (b" " in lead or (is_label and len(name) <= _MAX_HEADING))
    if found["below"] and (found["last"] is None or not is_heading or text.is_gathered):
        return
    is_a_kind_of_key = role >= Role.TOKEN and name.lower().endswith(_NEVER_AN_ID)
    is_named = is_label and role >= Role.KEY and not between
    may_be_hex = is_named or (is_a_kind_of_key and value.isalnum())
    take(
        text, found.span(3), Role.KEY if may_be_hex else Role.UNKNOWN, Context.CODE, "config-value", name=name
    )


_USER = rb"[A-Za-z][\w.@\\+-]{1,63}+"
_PASSWORD = rb"[\"'`]?([^\s\"'`/:][^\s\"'`]{6,62}[^\s\"'`.,;)])[\"'`.,;)]{0,2}(?!\S)"
_LOGIN = regex(
    rb"(?: (?:for|to) [\w.-]{1,40}+)?(?: ?[:=-]| is| with| as)?(?: |(?<=[:=]))"
    + _USER
    + rb"(?: ?/ ?|:)"
    + _PASSWORD
)
_TOKEN_LOGIN = regex(rb"(?:=| (?=\w*+[.]|\w*[g-z]))((?:[a-z]{1,3}\.)?[A-Za-z0-9]{24,128}+)(?!\S)")
_SHORT_LABELS = regex(
    rb" ?" + _USER + rb"[ ,/]{1,3}(?i:p|pw|pwd|pass|passwd|password)(?:[:=] ?| )" + _PASSWORD
)
_ADDRESS_AND_PASSWORD = regex(rb"(?m)^" + GUTTER + rb"[\w.+-]{1,64}+@[\w.-]{3,64}+:([^\s/:]{8,64}+)\r?$")


def _read_login(text: Text, start: int, end: int) -> None:
    """`login: bob / VALUE`, `creds bob:VALUE` and `u: bob p: VALUE`."""
    data = text.data
    is_a_word = end - start > 3
    if data[start - 1 : start].strip(b" \t\n\"'(*.," if is_a_word else b" \t\n"):
        return
    if login := _SHORT_LABELS.match(data, end):
        _take_chosen(text, login, Role.PASSWORD)
    elif is_a_word and (login := _LOGIN.match(data, end)):
        _take_chosen(text, login, Role.PASSWORD if b" / " in login[0] else Role.TOKEN)
    elif data.endswith(b"login", 0, end) and (token := _TOKEN_LOGIN.match(data, end)):
        take(text, token.span(1), Role.KEY, Context.CODE, "config-value")


def _read_address_and_password(text: Text, start: int, _: int) -> None:
    if login := _ADDRESS_AND_PASSWORD.match(text.data, start - len(text.lead(start))):
        _take_chosen(text, login, Role.TOKEN)


def _take_chosen(text: Text, found: re.Match[bytes], role: Role) -> None:
    if not is_expression(found[1], Context.DATA) and not is_hash_or_uuid(found[1]):
        take(text, found.span(1), role, Context.CODE, "config-value")


_OWN_PREFIX = regex(rb"(?<![\w/.-])[a-z][a-z0-9]{1,15}(?:_[a-z]{2,8})?\Z")
_OWN_BODY = regex(rb"(?:(?:live|test|prod|v\d)_)?[A-Za-z0-9]{24,256}+(?![\w-]|\.\w)")


def _read_prefixed(text: Text, start: int, end: int) -> None:
    """A vendor that is not listed may still call its tokens `acme_sk_...` or `acme_live_...`."""
    body = _OWN_BODY.match(text.data, end)
    prefix = body and _OWN_PREFIX.search(text.data, max(0, start - 26), start)
    if not (body and prefix) or text.words.stock_word.fullmatch(prefix[0]):
        return
    if text.words.role_of(f"{prefix[0].decode()}_key"):
        take(text, (prefix.start(), body.end()), Role.UNKNOWN, Context.CODE, "config-value")


_BEHIND_AN_ID = regex(
    rb"[A-Za-z0-9]{12,22}+[\"']?[\s:,;|/]{1,4}[\"']?([A-Za-z0-9+/]{40}|[A-Za-z0-9]{30})(?![\w+/=])"
)


def _read_second_half(text: Text, start: int, end: int) -> None:
    """A cloud's secret key has no prefix, and is often noted behind its id, which has one."""
    if start in text.tokens and (key := _BEHIND_AN_ID.match(text.data, end)):
        hosts = text.tokens[start].hosts
        take(text, key.span(1), Role.UNKNOWN, Context.CODE, "config-value", hosts=hosts)


def _spellings(*words: str) -> list[bytes]:
    return [
        spelling.encode() for word in words for spelling in dict.fromkeys((word, word.title(), word.upper()))
    ]


READERS: dict[bytes, KeywordReader] = {
    **dict.fromkeys(_spellings("login", "log in", "creds", "credentials", "id/pw", "user/pass"), _read_login),
    **dict.fromkeys((b"AKIA", b"ASIA", b"LTAI"), _read_second_half),
    **dict.fromkeys((b"u: ", b"U: ", b"user ", b"username "), _read_login),
    **dict.fromkeys((b".com:", b".org:", b".net:", b".io:", b".de:"), _read_address_and_password),
    **dict.fromkeys(
        (b"_sk_", b"_live_", b"_secret_", b"_pat_", b"_api_", b"_key_", b"_token_"), _read_prefixed
    ),
}
