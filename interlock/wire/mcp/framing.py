"""What can be said of a message that is too large or too broken to parse."""

import json
import re
from contextlib import suppress

from interlock.model.values import Json
from interlock.wire.lines import EDGE_BYTES
from interlock.wire.mcp.codec import OverLimitError

_MEMBER = rb'\s*"(\w{1,32})"\s*:\s*("(?:[^"\\]|\\.){0,256}"|-?\d{1,32}|null)\s*'
_LEADING = re.compile(rb"\s*\{((?:" + _MEMBER + rb',)*)\s*(?:"(?P<next>\w+)")?')
_TRAILING = re.compile(rb"((?:," + _MEMBER + rb")+)\}\s*$")


def too_large(limit: int) -> OverLimitError:
    size = f"{limit >> 20} MiB" if limit % (1 << 20) == 0 else f"{limit} bytes"
    return OverLimitError(f"it is larger than the limit of {size} (transport.max_message_bytes)")


def identify(data: bytes) -> tuple[Json, bool]:
    """The id of a message that cannot be parsed, if it stands at either end, and whether it is a response."""
    leading = _LEADING.match(data[:EDGE_BYTES])
    if not leading:
        return None, False
    trailing = _TRAILING.search(data[-EDGE_BYTES:])
    members = dict(re.findall(_MEMBER, (trailing[1] if trailing else b"") + leading[1]))
    keys = {leading["next"], *members}
    is_response = bool(keys & {b"result", b"error"}) or (
        b"jsonrpc" in keys and not keys & {b"method", b"params"}
    )
    with suppress(KeyError, ValueError):
        return json.loads(members[b"id"]), is_response
    return None, is_response
