"""`rules.recipients`: whom a call may write to or pay. Decided on the raw value, never on a repaired one."""

import re
from collections.abc import Sequence

from interlock.calls.addresses import is_iban, is_mailbox, is_phone
from interlock.calls.globs import glob_escape, name_matcher
from interlock.model.rules import Recipients, Ruling
from interlock.rules.addressees import MAX_ADDRESSEES, Addressee
from interlock.rules.call import Call
from interlock.rules.fixes import MAX_FIX_ENTRIES, fix_yaml, waiver
from interlock.rules.objection import Objection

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
    rules: Recipients, call: Call, unlisted: Sequence[Addressee], *, overflow: bool
) -> list[Objection]:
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
    return [Objection(RULE, message, key, fix, ruling == "ask", values[0] if values else "")]


def is_well_formed(value: str) -> bool:
    return is_mailbox(value) or is_iban(value) or is_phone(value) or _HANDLE.fullmatch(value) is not None


def allowing(values: Sequence[str], **settings: str) -> str:
    return fix_yaml({"rules": {"recipients": {"allow": list(map(glob_escape, values)), **settings}}})


def _compact(number: str) -> str:
    return re.sub(r"[ .()-]", "", number) if number.startswith("+") else number.replace(" ", "")
