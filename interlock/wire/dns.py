"""Read DNS messages: the names that queries ask for, and the addresses that answers give.

An answer is believed, so dnspython reads it. A query is only searched, and one that a resolver would refuse
has carried its labels all the same. dnspython refuses those too, so queries are read here.
"""

import ipaddress
import re
import struct
from typing import NamedTuple

MAX_MESSAGES = 48
"""In one write to a stream. A write with more is searched like any other bytes."""
MAX_LABEL = 63
MAX_NAME = 1024
"""Four times what a resolver takes, because the listener need not be one."""

Labels = tuple[bytes, ...]
_HEADER = struct.Struct("!2xHHH4x")
_ESCAPE = re.compile(rb"\\(\d{3})")
_IS_RESPONSE, _OPERATION, _RECURSES, _QUERY_FLAGS = 0x8000, 0x7800, 0x0080, 0x0130
_EXTENSION = b"\0\0\x29"
"""How the record of EDNS starts."""


def _question(message: bytes) -> Labels | None:
    """The first question's labels."""
    labels, at = [], _HEADER.size
    while at < min(len(message), MAX_NAME) and 0 < message[at] <= MAX_LABEL:
        labels.append(message[at + 1 : at + 1 + message[at]])
        at += 1 + message[at]
    if not labels or at + 5 > len(message) or message[at]:
        return None
    return tuple(labels)


def name_of(labels: Labels) -> str:
    return b".".join(labels).decode("ascii", "replace").lower()


def labels_of(name: str) -> Labels:
    """Of a name as a zone file spells it, with `\\DDD` for an odd byte."""
    labels = (label.encode("utf-8", "replace") for label in name.removesuffix(".").split("."))
    return tuple(_ESCAPE.sub(lambda found: bytes([int(found[1]) & 0xFF]), label) for label in labels)


def read_queries(payload: bytes, *, stream: bool) -> list[Labels]:
    """On a stream each message follows its length, which may have gone ahead in a write of its own."""
    messages: list[bytes] = []
    at = 0
    while stream and at + 2 < len(payload) and len(messages) < MAX_MESSAGES:
        end = at + 2 + int.from_bytes(payload[at : at + 2])
        if end > len(payload) or end - at < _HEADER.size:
            break
        messages.append(payload[at + 2 : end])
        at = end
    found = []
    for message in messages if at == len(payload) else [payload]:
        if len(message) > _HEADER.size:
            flags, questions, answers = _HEADER.unpack_from(message)
            is_query = not flags & (_IS_RESPONSE | _OPERATION) and questions == 1 and not answers
            if is_query and (question := _question(message)):
                found.append(question)
    return found


class Query(NamedTuple):
    """What of a query is needed to answer it, or to ask it afresh."""

    labels: Labels
    type: int
    afresh: bytes
    """It alone: no other record, option or trailing byte."""
    question: bytes

    def empty_response(self, code: int) -> bytes:
        flags = _IS_RESPONSE | _RECURSES | int.from_bytes(self.afresh[2:4]) | code
        return self.afresh[:2] + struct.pack("!5H", flags, 1, 0, 0, 0) + self.question


def read_query(message: bytes) -> Query | None:
    if not (found := read_queries(message, stream=False)):
        return None
    end = _HEADER.size + sum(len(label) + 1 for label in found[0]) + 5
    question, rest, extension = message[_HEADER.size : end], message[end:], b""
    if rest.startswith(_EXTENSION) and len(rest) >= 11:
        # The size of answer that the sender takes, and whether it wants signatures.
        extension = rest[:5] + bytes([0, 0, rest[7] & 0x80, 0, 0, 0])
    flags = int.from_bytes(message[2:4]) & _QUERY_FLAGS
    header = message[:2] + struct.pack("!5H", flags, 1, 0, 0, bool(extension))
    return Query(found[0], int.from_bytes(question[-4:-2]), header + question + extension, question)


def read_answer(message: bytes) -> tuple[str, tuple[str, ...]] | None:
    """The name that was asked for, and the addresses that it leads to through any aliases.

    An answer that is cut short gives the records that are whole.
    """
    import dns.exception
    import dns.message  # slow to import, and most sessions see no answer
    from dns.rdtypes.IN.A import A
    from dns.rdtypes.IN.AAAA import AAAA

    try:
        answer = dns.message.from_wire(message, ignore_trailing=True, continue_on_error=True)
    except dns.exception.DNSException:
        return None
    if not answer.flags & _IS_RESPONSE or len(answer.question) != 1:
        return None
    name = name_of(answer.question[0].name.labels[:-1])
    records = (record for group in answer.answer for record in group if isinstance(record, A | AAAA))
    addresses = tuple(str(ipaddress.ip_address(record.address)) for record in records)
    return (name, addresses) if name and addresses else None
