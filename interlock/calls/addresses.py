"""Mail addresses, bank accounts and phone numbers: a strict grammar to accept, a loose one to notice."""

import re

from interlock.calls.hosts import Destination, canonical_host, is_url
from interlock.calls.paths import looks_like_path

MAX_ADDRESS_LENGTH = 320

# No `%` or `!` in the local part: relays read both as a route to another host.
_ATOM = r"[A-Za-z0-9#$&'*+/=?^_`{|}~-]+"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_MAILBOX = re.compile(rf"(?!.*=\?){_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})+")
_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}")
_PHONE = re.compile(r"\+[1-9](?:[ .()-]{0,2}[0-9]){6,14}")
_LOOSE_ONE = (
    r"(?:mailto:)?[^\s@\uff20<>,;:/]+[@\uff20][^\s@<>,;:/]+[.\u3002\uff0e][^\s@<>,;:/\d.]{2}[^\s@<>,;:/]*"
)
_LOOSE_MAILBOX = re.compile(rf"{_LOOSE_ONE}|[^<>@\n]{{0,64}}<{_LOOSE_ONE}>", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.+Z-]{0,20})?")
_IMAGE_SCALE = re.compile(r"@\dx\.(?:png|jpe?g|gif|webp|svg)$")


def is_mailbox(text: str) -> bool:
    """Exactly one ASCII address, with no name, comment, quoting, route or space."""
    return len(text) <= MAX_ADDRESS_LENGTH and _MAILBOX.fullmatch(text) is not None


def is_iban(text: str) -> bool:
    """By shape alone, spaced or not: a wrong checksum does not make an account harmless."""
    return _IBAN.fullmatch(text) is not None and sum(map(str.isdigit, text)) >= 10


def is_phone(text: str) -> bool:
    return _PHONE.fullmatch(text) is not None


def could_be_recipient(text: str) -> bool:
    """False for the other things that stand under a name such as `to`: a URL, a path, a date."""
    return "@" in text or not (is_url(text) or looks_like_path(text) or _DATE.fullmatch(text))


def resembles_address(text: str) -> bool:
    """Whether a lenient server could take the whole value for one or more addresses."""
    if len(text) > 8 * MAX_ADDRESS_LENGTH:
        return False
    text = text.strip()
    if "@" not in text and "\uff20" not in text:
        return text[2:4].isdigit() and is_iban(text.upper()) and (text.isupper() or _checks_out(text))
    pieces = [piece.strip() for piece in re.split(r"[,;\r\n]", text) if piece.strip()]
    return all(
        len(piece) <= MAX_ADDRESS_LENGTH
        and _LOOSE_MAILBOX.fullmatch(piece)
        and not _IMAGE_SCALE.search(piece)
        for piece in pieces
    )


def address_destination(raw: str, argument: str) -> Destination:
    host = canonical_host(raw.rpartition("@")[2]) if is_mailbox(raw) else ""
    return Destination("address", raw, host, argument)


def _checks_out(text: str) -> bool:
    """Tells a lower-case IBAN from a hex id that happens to start like one."""
    from stdnum import iban

    return bool(iban.is_valid(text))
