"""Remember tool definitions between runs. Within a run, the engine does that."""

import msgspec

from interlock.mcp.pins import definition_digests, keyed_digest
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject
from interlock.system.home import home, local_key, write_private

MAX_PINS = 10_000
_NAMES_SHOWN = 10


class PinStore:
    def __init__(self, server_id: str) -> None:
        self._server_id = server_id
        self._seen: dict[str, str] = {}

    def check(self, listed: JsonObject) -> Notice | None:
        """Pin the tools of a `tools/list` result. Tells of those that an earlier run knew otherwise."""
        try:
            changed = self._pin(listed)
        except InterlockError as error:
            return Notice("pins", f"The tool definitions of {self._server_id!r} could not be pinned. {error}")
        if not changed:
            return None
        names = ", ".join(repr(name) for name in changed[:_NAMES_SHOWN])
        more = f" and {len(changed) - _NAMES_SHOWN} more" if len(changed) > _NAMES_SHOWN else ""
        return Notice(
            "tool-changed",
            f"The server {self._server_id!r} has changed the definition of {names}{more} since "
            "an earlier run pinned it. If you did not update that server, review its tools.",
        )

    def _pin(self, listed: JsonObject) -> list[str]:
        key = local_key("pins")
        digests = definition_digests(key, listed)
        fresh = [name for name in digests if name not in self._seen][: MAX_PINS - len(self._seen)]
        if not fresh:
            return []
        self._seen |= {name: digests[name] for name in fresh}
        path = home() / "pins" / f"{keyed_digest(key, self._server_id)}.json"
        try:
            pins = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
        except (OSError, msgspec.DecodeError):
            pins = {}
        changed = [
            name for name in fresh if pins.get(keyed_digest(key, name), digests[name]) != digests[name]
        ]
        updated = pins | {keyed_digest(key, name): digests[name] for name in fresh}
        if updated != pins:
            write_private(path, msgspec.json.encode(dict(list(updated.items())[-MAX_PINS:])))
        return changed
