"""Credentials that a person hands over in a sentence, and the hosts that they name for them.

This only finds a value and the name that the sentence gives it. The extractor judges the pair as it would any
other, so "my password is wrong" and "the key is PROJ-12" teach nothing.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile

from msgspec import Struct, convert

from interlock.model.catalog import Catalog
from interlock.model.events import ServerStart
from interlock.model.secret import Secret
from interlock.model.values import utf8
from interlock.taint.extractor import Extractor
from interlock.taint.logins import host_of, urls_in
from interlock.taint.randomness import MIN_LENGTH, looks_random
from interlock.taint.source import Source
from interlock.taint.text import regex

MAX_GAP = 8
"""Words between "token" and its value."""
MAX_DISTANCE = 400
"""Characters between a secret and a host that is named for it. Further off, pasted text is more likely."""
_MIN_NOISE_AT_A_DISTANCE = 12

_WORD = regex(r"\"[^\"\n]{1,128}\"|`[^`\n]{1,128}`|(?<!\S)'[^'\n]{1,128}'|“[^”\n]{1,128}”|\S+")
_SENTENCE_END = regex(r"(?<=[.?])\s+|(?<=[a-z]!)\s+|(?<![:=\\\n])(?<!\bis)\n+")
_QUOTES = "\"'`“”‘’"  # noqa: RUF001
_HOST = regex(
    r"(?i)\b(?:at|on|for|to|against|(?:host|server):?(?: is)?) ((?:[\w-]++\.)+[\w-]++(?::\d+)?)(?!@)"
)
_FENCE = regex(r"(?m)^```\w*$|\r")
_USER_AND_PASSWORD = regex(r"[A-Za-z][\w.@-]*:([^/]+)")
_HEX = regex(r"[0-9a-fA-F-]+")


class Wording(Struct, frozen=True, forbid_unknown_fields=True):
    nouns: dict[str, str]
    also_verbs: frozenset[str]
    links: frozenset[str]
    asides: frozenset[str]
    setting_verbs: frozenset[str]
    links_back: frozenset[str]
    logins: frozenset[str]
    other_things: frozenset[str]
    owners: frozenset[str]
    articles: frozenset[str]
    references: frozenset[str]
    reading_verbs: frozenset[str]


@cache
def _wording(catalog: Catalog) -> Wording:
    return convert(catalog.document("prompts"), Wording)


@cache
def _telling(catalog: Catalog) -> re.Pattern[str]:
    """What the first word of a credential's name, or of a login, ends in."""
    wording = _wording(catalog)
    words = sorted(re.escape(phrase.split()[0]) for phrase in (*wording.nouns, *wording.logins))
    return re.compile(f"(?:{'|'.join(words)})(?![a-z])")


def spoken_secrets(prompt: str, extractor: Extractor, catalog: Catalog) -> Iterator[Secret]:
    wording = _wording(catalog)
    telling = _telling(catalog)
    for sentence in _sentences(prompt):
        # Most sentences name no credential, and need not be taken apart.
        if not telling.search(sentence.lower()):
            continue
        for name, word in dict.fromkeys(_candidates(_WORD.findall(sentence), wording, telling)):
            yield from _judged(name, word, extractor)


def hosts_named_for(secret: Secret, prompt: str, catalog: Catalog) -> list[str]:
    """Those in its own sentence, and in those around it that speak of it."""
    wording, value = _wording(catalog), secret.value.decode("utf-8", "replace")
    if (at := prompt.find(value)) < 0:
        return []
    start, end = max(0, at - MAX_DISTANCE), at + len(value) + MAX_DISTANCE
    # Whole words only: a host that is cut short is another host.
    around = prompt[start:end] if end >= len(prompt) else prompt[start:end].rsplit(maxsplit=1)[0]
    hosts: list[str] = []
    for sentence in _sentences(around):
        words = sentence.split()
        # A key that has a vendor is for another host only where the user says so in one breath.
        if value in sentence or not (secret.hosts or wording.references.isdisjoint(map(_bare, words))):
            said = " ".join(takewhile(lambda word: _bare(word) not in wording.reading_verbs, words))
            hosts += map(host_of, urls_in(said) + _HOST.findall(said))
    return list(filter(None, hosts))


def _sentences(prompt: str) -> list[str]:
    """A random word that stands alone was pasted for the sentence before it."""
    sentences: list[list[str]] = []
    for piece in _SENTENCE_END.split(_FENCE.sub("", prompt)):
        if sentences and len(piece.split()) == 1 and _is_plainly_random(piece.strip()):
            sentences[-1].append(piece)
        else:
            sentences.append([piece])
    return list(map(" ".join, sentences))


def _bare(word: str) -> str:
    return word.strip(_QUOTES + ".,:;!?()*").lower().replace("’", "'")  # noqa: RUF001


def _candidates(
    words: Sequence[str], wording: Wording, telling: re.Pattern[str]
) -> Iterator[tuple[str, str]]:
    """Each word that may be a credential, under the name of what the sentence calls it."""
    bare = list(map(_bare, words))
    links = wording.links if wording.setting_verbs.isdisjoint(bare) else wording.links | {"to"}
    for at, word in enumerate(bare):
        if not telling.search(word):
            continue
        following = range(at + 1, min(at + 2 + MAX_GAP, len(words)))
        if word in wording.logins or " ".join(bare[at : at + 2]) in wording.logins:
            for ahead in following:
                if words[ahead - 1] == "/":
                    yield "password", words[ahead]
                elif pair := _USER_AND_PASSWORD.fullmatch(words[ahead]):
                    yield "password", pair[1]
        *joined, last = word.removesuffix("'s").replace("-", "_").split("_")
        next_word = "".join(bare[at + 1 : at + 2])
        if last not in wording.nouns or next_word in wording.other_things:
            continue
        name = _name(wording.nouns[last], [*bare[at - 1 : at], *joined], wording)
        # In "the password hashing is X", X is not the password.
        is_subject = next_word in links or next_word in wording.asides
        for ahead in following:
            if bare[ahead] in wording.other_things:
                break
            is_next = ahead == at + 1 and (last not in wording.also_verbs or words[at].endswith(":"))
            is_linked = is_subject and (bare[ahead - 1] in links or words[ahead - 1].endswith(":"))
            if is_next or is_linked or _is_plainly_random(words[ahead]):
                yield name, words[ahead]
        for back in range(at - 2, max(0, at - 5), -1):
            if bare[back] in wording.links_back and wording.other_things.isdisjoint(
                bare[back - 2 : back - 1]
            ):
                yield name, words[back - 1]


def _name(noun: str, before: Sequence[str], wording: Wording) -> str:
    """A qualifier tells "page token" and "cache key" from credentials."""
    qualifier = before[-1] if before and before[-1].isalpha() and before[-1] not in wording.articles else ""
    if noun != "key":
        return f"{qualifier}_{noun}".lstrip("_")
    if qualifier in wording.owners:
        return "API_KEY"
    # In capitals it is judged as a variable, where a name needs to promise less.
    return f"{qualifier}_KEY".upper() if qualifier else "some_key"


def _is_plainly_random(word: str) -> bool:
    value = word.strip(_QUOTES + ".,;:!?()*")
    return (
        not _HEX.fullmatch(value) and "/" not in value and looks_random(utf8(value), _MIN_NOISE_AT_A_DISTANCE)
    )


def _judged(name: str, word: str, extractor: Extractor) -> Sequence[Secret]:
    is_password = name.endswith("password")
    word = word.lstrip("(").rstrip(".,;:?)" if is_password else ".,;:?)!")
    if word.startswith("**") and word.endswith("**"):
        word = word[2:-2]
    is_quoted = len(word) > 2 and word[0] in _QUOTES and word[-1] in _QUOTES
    value = word[1:-1] if is_quoted else word
    if len(value) < MIN_LENGTH:
        return ()
    if name.isupper() or (is_password and is_quoted):
        return extractor.configured(ServerStart(server="", env={name.upper(): value}))
    return extractor.extract({name: value}, Source()).secrets
