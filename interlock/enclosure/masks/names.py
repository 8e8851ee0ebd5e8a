"""The name under which a text holds a stand-in: its variable, its field, or the host that it logs in to.

A name does not depend on quoting, spacing, order or being commented out, so it survives a reformatting.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from interlock.matching.literals import literals

_LOOK_BACK = 2048
_ASSIGNMENT = re.compile(
    rb"""(?:\xef\xbb\xbf)?[\s#;]*+(?:[a-z]+[ \t]+(?:-\w+[ \t]+)*)?"?([\w.@/:-]+)"?[ \t]*="""
)
_QUOTED_FIELD = re.compile(rb'"([^"\s]{1,256})"\s*:')
_FIELD = re.compile(rb"(?<![\w./-])([\w.-]+)(?:[ \t]*=|:\s|>)")
_HOST_AFTER = re.compile(rb"[^\s@/]*@([\w.:-]+)")
_MACHINE = re.compile(rb"\bmachine\s+\"?([^\s\"]+)")
_WORD = re.compile(rb"[\w.-]+")


class Named(NamedTuple):
    start: int
    end: int
    stand_in: bytes
    name: str
    is_in_a_url: bool


def named_in(text: bytes, stand_ins: Collection[bytes]) -> Iterator[Named]:
    strings = sorted(stand_ins)
    found = literals(strings, longest=True).find_matches_as_indexes(text) if strings else []
    for index, start, end in found:
        before = text[max(0, start - _LOOK_BACK) : start]
        line = re.split(rb"[\r\n]", before)[-1]
        host = _HOST_AFTER.match(text, end) if b"://" in line else None
        name = _name(before, line, host[1] if host else b"")
        yield Named(start, end, strings[index], name.decode("utf-8", "replace"), bool(host))


def _name(before: bytes, line: bytes, host: bytes) -> bytes:
    if not line.strip(b" \t\"'") and before.rstrip(b" \t\r\n\"'").endswith((b":", b">")):
        line = before.rstrip(b" \t\r\n\"'").rpartition(b"\n")[2] + b" "
    if assigned := _ASSIGNMENT.match(line):
        return assigned[1]
    if fields := _QUOTED_FIELD.findall(line) or _FIELD.findall(line):
        return bytes(fields[-1])
    word = b"".join(_WORD.findall(line)[-1:])
    machines = _MACHINE.findall(before) if word == b"password" else []
    return host or b"".join(machines[-1:]) or word
