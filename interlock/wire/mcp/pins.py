"""Digests of tool definitions, by which a change is noticed from one run to the next."""

import hashlib
import json

from interlock.model.values import JsonObject, utf8
from interlock.wire.mcp.messages import list_at, text_at

_PINNED_FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")


def keyed_digest(key: bytes, text: str) -> str:
    """Keyed, since a name or a description may hold a secret that could be guessed at."""
    return hashlib.blake2b(utf8(text), key=key, digest_size=16).hexdigest()


def definition_digests(key: bytes, listed: JsonObject) -> dict[str, str]:
    """By tool name. Absent and null fields are the same, and the order of keys does not count."""
    digests: dict[str, str] = {}
    for tool in list_at(listed, "tools"):
        if name := text_at(tool, "name"):
            definition = json.dumps([tool.get(field) for field in _PINNED_FIELDS], sort_keys=True)
            # A name that is listed twice is pinned with both, or the pinned copy could cover for another.
            digests[name] = keyed_digest(key, digests.get(name, "") + definition)
    return digests
