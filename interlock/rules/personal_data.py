"""`rules.personal_data`: how many people's records, and how many card numbers, one call may carry."""

import re
from collections.abc import Iterator
from functools import lru_cache

from interlock.calls.addresses import resembles_address
from interlock.calls.describe import MAX_VALUES
from interlock.calls.names import Kind, kind_of
from interlock.model.catalog import Catalog
from interlock.model.decision import Finding
from interlock.model.rules import PersonalData
from interlock.model.values import Json, JsonObject
from interlock.rules.call import ToolCall
from interlock.rules.findings import fix_yaml, violation
from interlock.rules.structure import embedded_json
from interlock.text.words import words_of

RULE = "personal-data"

_TRAITS = {
    "name": "name surname firstname lastname fullname customer patient",
    "email": "email mail",
    "phone": "phone mobile telephone tel",
    "address": "address street zip postcode",
    "birth": "dob birth birthday birthdate",
    "identity": "ssn passport nino licence",
    "money": "card iban salary",
}
_TRAIT_OF_WORD = {word: trait for trait, words in _TRAITS.items() for word in words.split()}
_ENOUGH_ALONE = frozenset({"email", "phone", "identity"})
# Each starts with a rare character, which lets the search skip over prose.
_DOMAIN = re.compile(r"@(?!\dx\.(?:png|jpe?g|webp|gif|avif)\b)[\w-]{1,63}+(?:\.[A-Za-z][\w-]{0,62}+)++")
_LOCAL_PART = re.compile(r"[\w.+-]*+")
_NUMBER = re.compile(r"[+0-9](?<![\w.+-].)(?:[ -]?[0-9]){8,255}+(?!\w|\.\d)")
_SOCIAL_SECURITY = re.compile(r"\d{3}-\d\d-\d{4}")
_PHONE = re.compile(r"\+\d[\d -]{8,18}|\d{3}-\d{3}-\d{4}")
_CARD = re.compile(r"(?<!\d)(?:\d{13,19}|\d{4}([ -])\d{4}\1\d{4}\1\d{4}|\d{4}([ -])\d{6}\2\d{4,5})(?!\d)")
_CARD_ISSUER = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6[0245])\d{14,17}"
)


def check_personal_data(rules: PersonalData, call: ToolCall, catalog: Catalog) -> list[Finding]:
    records, cards = _count(call.arguments, catalog)
    if rules.max_cards is None:
        records = max(records, cards)
    counts = {"max_records": (records, rules.max_records), "max_cards": (cards, rules.max_cards)}
    over = {key: count for key, (count, most) in counts.items() if most is not None and count > most}
    if not over:
        return []
    key, count = next(iter(over.items()))
    what = "card numbers" if count == cards else "people's records"
    return [
        violation(
            RULE,
            f"The call carries {count} {what}, and rules.personal_data.{key} is {counts[key][1]}.",
            f"rules.personal_data.{key}",
            fix_yaml({"rules": {"personal_data": over}}),
            rules.action == "ask",
        )
    ]


def _count(arguments: Json, catalog: Catalog) -> tuple[int, int]:
    """Records are counted as objects and as distinct identifiers in text; the larger count stands."""
    objects = 0
    texts: list[str] = []
    pending: list[tuple[Json, bool]] = [(arguments, False)]
    for value, in_record in pending:
        if len(pending) > 2 * MAX_VALUES:
            break
        if isinstance(value, dict):
            is_record = not in_record and _is_record(value)
            objects += is_record
            texts += value
            pending += [
                (member, (in_record or is_record) and not isinstance(member, list) and _trait(key) != "")
                for key, member in value.items()
                if value is not arguments or not _only_addresses(key, member, catalog)
            ]
        elif isinstance(value, list):
            pending += [(item, False) for item in value]
        elif isinstance(value, str) and (inner := embedded_json(value)) is not None:
            pending.append((inner, False))
        elif isinstance(value, str) or (isinstance(value, int) and abs(value) < 10**19):
            texts.append(str(value))
    text = "\n".join(texts)
    numbers = set(_NUMBER.findall(text))
    identifiers = (
        set(_mailboxes(text)) if "@" in text else set(),
        set(filter(_SOCIAL_SECURITY.fullmatch, numbers)),
        set(filter(_PHONE.fullmatch, numbers)),
    )
    cards = {re.sub(r"\D", "", found[0]) for number in numbers for found in _CARD.finditer(number)}
    return max(objects, *map(len, identifiers)), sum(map(_is_card, cards))


def _mailboxes(text: str) -> Iterator[str]:
    for domain in _DOMAIN.finditer(text):
        backwards = _LOCAL_PART.match(text[max(domain.start() - 64, 0) : domain.start()][::-1])
        if backwards and backwards[0]:
            yield (backwards[0][::-1] + domain[0]).lower()


def _only_addresses(key: str, value: Json, catalog: Catalog) -> bool:
    """The people that a message goes to are not its cargo."""
    if kind_of(key, catalog) is not Kind.RECIPIENT:
        return False
    return all(
        all(_trait(name) in ("name", "email") and isinstance(item[name], str) for name in item)
        if isinstance(item, dict)
        else isinstance(item, str) and resembles_address(item)
        for item in (value if isinstance(value, list) else [value])
    ) and words_of(key) != ["emails"]


def _is_record(holder: JsonObject) -> bool:
    traits = {_trait(key) for key, value in holder.items() if _could_be_personal(key, value)} - {""}
    return len(traits) >= 2 or not traits.isdisjoint(_ENOUGH_ALONE)


def _could_be_personal(key: str, value: Json) -> bool:
    """Not a switch such as `send_email`, nor an address in memory or on a network."""
    if not value or isinstance(value, list | bool):
        return False
    return words_of(key) != ["address"] or isinstance(value, dict) or " " in str(value)


@lru_cache(4096)
def _trait_of_words(words: tuple[str, ...]) -> str:
    if not {"ip", "mac", "host", "file", "server"}.isdisjoint(words):
        return ""
    if not {"tax", "national"}.isdisjoint(words) and not {"id", "number", "no"}.isdisjoint(words):
        return "identity"
    traits = [_TRAIT_OF_WORD[word] for word in words if word in _TRAIT_OF_WORD]
    return next((trait for trait in traits if trait not in ("name", "address")), traits[-1] if traits else "")


def _trait(key: str) -> str:
    return _trait_of_words(tuple(words_of(key)))


def _is_card(digits: str) -> bool:
    from stdnum import luhn

    return _CARD_ISSUER.fullmatch(digits) is not None and bool(luhn.is_valid(digits))
