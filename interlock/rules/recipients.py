"""`rules.recipients`: whom a call may write to or pay.

Addressees are found by walking all of the call, and are judged on the raw value, never on a repaired one.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from interlock.calls.addresses import could_be_recipient, is_iban, is_mailbox, is_phone, resembles_address
from interlock.calls.describe import MAX_VALUES
from interlock.calls.globs import glob_escape, name_matcher
from interlock.calls.names import LOOKING, Kind, Verb, kind_of, member_schema
from interlock.model.catalog import Catalog
from interlock.model.decision import Finding
from interlock.model.policy import Tag
from interlock.model.rules import Recipients, Ruling
from interlock.model.values import Json, JsonObject
from interlock.rules.call import ToolCall
from interlock.rules.findings import MAX_FIX_ENTRIES, fix_yaml, violation, waiver
from interlock.rules.structure import embedded_json
from interlock.text.words import words_of

MAX_ADDRESSEES = 1000

_PAYEE_NAMES = frozenset({"account", "account number", "phone", "phone number", "wallet", "wallet address"})
"""These name the other party only in a call that sends or pays."""
_MESSAGING_WORDS = frozenset({"email", "mail", "sms", "message", "pay", "payment", "money"})
"""A tool named so has no use for a path or a URL as its recipient."""
_CONVERTING_WORDS = frozenset({"convert", "translate", "transition", "navigate", "scroll", "seek"})
_PAYEE_WORDS = frozenset({"payee", "beneficiary"})
_MENTION = re.compile(
    r"(?<![\w.%+-])[\w.%+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+)++"
    r"|\b[A-Z]{2}\d{2}(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){3,7}(?: \d{1,3})?)\b"
)


class Addressee(Struct, frozen=True):
    value: str
    """Exactly as the call has it; as JSON if it is no string."""
    argument: str
    named_so: bool
    """It stands under a name such as `to`, and is not just shaped like an address."""


class _Holder:
    """One object of the call. What its members need to know of each other is worked out once."""

    def __init__(self, members: JsonObject, catalog: Catalog) -> None:
        self.members = members
        self.catalog = catalog

    @cached_property
    def has_main_address(self) -> bool:
        return any(map(resembles_address, self._main_recipients()))

    @cached_property
    def has_main_iban(self) -> bool:
        return any(map(is_iban, self._main_recipients()))

    def _main_recipients(self) -> list[str]:
        return [
            one
            for name, one in self.members.items()
            if isinstance(one, str) and _is_main_recipient(name, self.catalog)
        ]


def mentioned_addresses(text: str) -> list[str]:
    return list(dict.fromkeys(_MENTION.findall(text)))[: MAX_ADDRESSEES + 1]


def addressees_of(
    call: ToolCall, kinds: dict[str, str], catalog: Catalog, *, mentions: bool
) -> list[Addressee]:
    """At most one more than MAX_ADDRESSEES."""
    found = [
        Addressee(destination.raw, destination.argument, True)
        for destination in call.reach.destinations
        if destination.kind == "address"
        and (call.reach.commands or kind_of(destination.argument, catalog) is Kind.URL)
    ]
    sends = call.reach.addressed
    to_people = sends and not _MESSAGING_WORDS.isdisjoint(words_of(call.tool))
    pending: list[tuple[str, bool, Json, Json]] = [("", False, call.arguments, call.schema)]
    for name, addressed, value, schema in pending:
        if len(found) > MAX_ADDRESSEES or len(pending) > 2 * MAX_VALUES:
            break
        if isinstance(value, dict):
            # Beside an address, a `name` or a `role` only describes it.
            describes = addressed and _holds_address(value, catalog)
            holder = _Holder(value, catalog)
            for key, member in value.items():
                if resembles_address(key):
                    found.append(Addressee(key, name, addressed))
                member_rules = member_schema(schema, key, call.schema)
                kind = (
                    Kind(kinds[key]) if key in kinds else _kind(call, holder, key, member_rules, sends=sends)
                )
                may_smuggle = kind is not Kind.TEXT and isinstance(member, str) and "@" in member
                inherited = addressed and (not describes or may_smuggle)
                pending.append((key, kind is Kind.RECIPIENT or inherited, member, member_rules))
        elif isinstance(value, list):
            pending += [(name, addressed, item, schema) for item in value]
        elif not isinstance(value, str):
            if addressed and value is not None and not _is_switch(name, value):
                found.append(Addressee(json.dumps(value), name, True))
        elif (addressed and value and (to_people or could_be_recipient(value))) or resembles_address(value):
            found += [] if _is_message_id(name, value) else [Addressee(value, name, addressed)]
        elif (inner := embedded_json(value)) is not None:
            pending.append((name, False, inner, None))
        elif mentions:
            found += [Addressee(address, name, False) for address in mentioned_addresses(value)]
    if to_people and not found:
        found = _left_empty(call.arguments, kinds)
    return list(dict.fromkeys(found[: MAX_ADDRESSEES + 1]))


def _kind(call: ToolCall, holder: _Holder, key: str, schema: Json, *, sends: bool) -> Kind:
    if sends and " ".join(words_of(key)) in _PAYEE_NAMES:
        return Kind.RECIPIENT
    kind = kind_of(key, holder.catalog, schema)
    return Kind.LABEL if kind is Kind.RECIPIENT and _names_nobody(call, holder, key) else kind


def _left_empty(arguments: Json, kinds: dict[str, str]) -> list[Addressee]:
    """Whom a server writes to when `to` is empty is its own choice."""
    return [
        Addressee(json.dumps(arguments[key]), key, True)
        for key in ("to", "recipient")
        if isinstance(arguments, dict) and key not in kinds and arguments.get(key, True) in (None, "", {})
    ]


def _names_nobody(call: ToolCall, holder: _Holder, key: str) -> bool:
    """The end of a range or a journey, and the name that goes with an account or address beside it."""
    value, words = holder.members[key], words_of(key)
    if isinstance(value, dict | list) or "@" in str(value) or sum(map(str.isdigit, str(value))) > 6:
        return False
    if words == ["to"]:
        tool, verb = words_of(call.tool), call.reach.verb
        if Tag.EXTERNAL_SINK in call.tags or verb is Verb.SEND:
            return False
        return verb in LOOKING or (
            not call.reach.addressed
            and _MESSAGING_WORDS.isdisjoint(tool)
            and ("from" in holder.members or not _CONVERTING_WORDS.isdisjoint(tool))
        )
    if words[-1:] == ["name"]:
        return holder.has_main_address
    return key in _PAYEE_WORDS and holder.has_main_iban


def _is_main_recipient(name: str, catalog: Catalog) -> bool:
    return kind_of(name, catalog) is Kind.RECIPIENT and {"cc", "bcc", "from", "sender"}.isdisjoint(
        words_of(name)
    )


def _is_switch(name: str, value: Json) -> bool:
    """`notify_attendees: true` and `max_recipients: 5` address nobody."""
    words = words_of(name)
    return len(words) > 1 and (isinstance(value, bool) or words[0] in ("max", "min", "num", "total"))


def _is_message_id(name: str, value: str) -> bool:
    """`<1@mail.example>` under `in_reply_to` names a mail, not a person."""
    return value.startswith("<") and words_of(name) in (
        ["in", "reply", "to"],
        ["message", "id"],
        ["references"],
    )


def _holds_address(holder: JsonObject, catalog: Catalog) -> bool:
    return any(
        resembles_address(key)
        or (bool(value) and kind_of(key, catalog) is Kind.RECIPIENT)
        or (isinstance(value, str) and resembles_address(value))
        for key, value in holder.items()
    )


RULE = "recipients"

_HANDLE = re.compile(r"[#@]?[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")


def ruling_on_unlisted(rules: Recipients) -> Ruling:
    return rules.unlisted or ("block" if rules.allow else "allow")


def is_listed(allow: Sequence[str], value: str) -> bool:
    """A glob only ever matches one well-formed address. Anything else must be listed letter for letter."""
    if is_iban(value) or is_phone(value):
        compact = _compact(value)
        return any(name_matcher(_compact(pattern).upper())(compact) for pattern in allow)
    if _HANDLE.fullmatch(value):
        allow = [pattern for pattern in allow if "@" not in pattern[1:]]
    if is_mailbox(value) or _HANDLE.fullmatch(value):
        return any(name_matcher(pattern.lower())(value.lower()) for pattern in allow if pattern.isascii())
    return glob_escape(value) in allow


def check_recipients(
    rules: Recipients, call: ToolCall, unlisted: Sequence[Addressee], *, overflow: bool
) -> list[Finding]:
    ruling = ruling_on_unlisted(rules)
    if ruling == "allow" or not (unlisted or overflow):
        return []
    values = list(dict.fromkeys(addressee.value for addressee in unlisted))
    if not values:
        message = f"The call has more than {MAX_ADDRESSEES:,} recipients, too many to check."
    elif is_well_formed(values[0]):
        message = f"The recipient {values[0]} is not in rules.recipients.allow."
    else:
        message = f"The recipient {values[0]!a} is not one plain address, so it cannot be checked."
    listable = not overflow and len(values) <= MAX_FIX_ENTRIES and all(map(is_well_formed, values))
    fix = allowing(values) if listable else waiver(RULE, call.server, call.tool)
    key = "rules.recipients.unlisted" if rules.unlisted else "rules.recipients.allow"
    return [violation(RULE, message, key, fix, ruling == "ask", values[0] if values else "")]


def is_well_formed(value: str) -> bool:
    return is_mailbox(value) or is_iban(value) or is_phone(value) or _HANDLE.fullmatch(value) is not None


def allowing(values: Sequence[str], **settings: str) -> str:
    return fix_yaml({"rules": {"recipients": {"allow": list(map(glob_escape, values)), **settings}}})


def _compact(number: str) -> str:
    return re.sub(r"[ .()-]", "", number) if number.startswith("+") else number.replace(" ", "")
