"""The tool definitions that servers have listed, pinned as first seen."""

import hashlib
import json

from interlock.engine.capped import CappedMap
from interlock.model.values import Json

MAX_TOOLS = 10_000
PINNED_FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")


def _digest(definition: dict[str, Json]) -> bytes:
    pinned = [definition.get(field) for field in PINNED_FIELDS]
    return hashlib.sha256(json.dumps(pinned, sort_keys=True, default=str).encode()).digest()


class ToolDefinitions:
    def __init__(self) -> None:
        self._pins: CappedMap[tuple[str, str], bytes] = CappedMap(MAX_TOOLS)
        self._latest: CappedMap[tuple[str, str], tuple[bytes, Json]] = CappedMap(MAX_TOOLS)

    def learn(self, server: str, definitions: Json) -> list[str]:
        """Returns the names whose definition has just changed to something other than its pin."""
        changed = []
        for definition in definitions if isinstance(definitions, list) else ():
            if not isinstance(definition, dict) or not isinstance(name := definition.get("name"), str):
                continue
            key, digest = (server, name), _digest(definition)
            if key not in self._pins:
                self._pins.put(key, digest)
            elif digest not in (self._pins[key], self._latest.get(key, (b"", None))[0]):
                changed.append(name)
            self._latest.put(key, (digest, definition.get("inputSchema")))
        return changed

    def schema(self, server: str, tool: str) -> Json:
        latest = self._latest.get((server, tool))
        return latest and latest[1]

    def has_changed(self, server: str, tool: str) -> bool:
        latest = self._latest.get((server, tool))
        return latest is not None and self._pins.get((server, tool), latest[0]) != latest[0]
