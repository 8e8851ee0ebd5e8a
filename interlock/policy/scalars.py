"""What an unquoted word means. Spellings on which YAML versions disagree (`1:30`, `010`) stay text."""

import re
from functools import cache

import yaml

from interlock.model.values import Json

_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {
    spelling: meaning
    for words, meaning in ((("true", "yes", "on"), True), (("false", "no", "off"), False))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_WHOLE = r"[-+]?(0|[1-9][0-9_]{0,17})"
_INTEGER = re.compile(_WHOLE)
_DECIMAL = re.compile(rf"({_WHOLE}(\.[0-9]*)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]{{1,2}})?")
_MAX_NUMBER_LENGTH = 40


def meaning(word: str) -> Json:
    if word in _NULLS:
        return None
    if word in _BOOLEANS:
        return _BOOLEANS[word]
    if _INTEGER.fullmatch(word):
        return int(word.replace("_", ""))
    if _DECIMAL.fullmatch(word):
        return float(word.replace("_", ""))
    return word


@cache
def surprise(word: str) -> str | None:
    """What YAML 1.1 makes of an unquoted word, if that is not what it looks like."""
    if word in _BOOLEANS:
        return None if word.lower() in ("true", "false") else str(_BOOLEANS[word]).lower()
    if word in _NULLS:
        return "null" if word else None
    if len(word) > _MAX_NUMBER_LENGTH:
        return None
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, word, (True, False))  # type: ignore[no-untyped-call]
    if not tag.endswith((":int", ":float")):
        return None
    try:
        number = str(yaml.safe_load(word))
    except ValueError:
        return None
    return None if number == word else f"the number {number}"
