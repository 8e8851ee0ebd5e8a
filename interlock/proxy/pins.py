"""Remember tool definitions between runs. Within a run, the engine does that.

A server has two files, each of digests by the digest of a tool's name: the definitions that were first seen
or accepted, and those that have differed since. Only `interlock pins accept` moves one to the other.
"""

import hashlib
import json
import shlex
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject, utf8
from interlock.system.home import home, local_key, write_private
from interlock.wire.mcp.messages import list_at, text_at

MAX_PINS = 100_000
"""For one server. Past it, a new tool counts as changed, so that no flood can push a pin out."""
_NAMES_SHOWN = 10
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


def _read(path: Path) -> dict[str, str] | None:
    """None if the file is there but damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except FileNotFoundError:
        return {}
    except (OSError, msgspec.DecodeError):
        return None


def _write(path: Path, digests: dict[str, str]) -> None:
    write_private(path, msgspec.json.encode(dict(list(digests.items())[-MAX_PINS:])))


class PinStore:
    def __init__(self, server_id: str) -> None:
        self._server_id = server_id
        self._listed: set[str] = set()

    @cached_property
    def _key(self) -> bytes:
        return local_key("pins")

    @cached_property
    def _pins_path(self) -> Path:
        return home() / "pins" / f"{keyed_digest(self._key, self._server_id)}.json"

    @property
    def _changes_path(self) -> Path:
        return self._pins_path.with_suffix(".changed.json")

    @cached_property
    def _changes(self) -> dict[str, str]:
        """As this run knows them. Those of earlier runs count too, since a client need not list again."""
        return _read(self._changes_path) or {}

    def has_changed(self, tool: str) -> bool:
        """Whether the tool's latest definition is one that the user has not accepted."""
        try:
            digest = self._changes and self._changes.get(name := keyed_digest(self._key, tool))
        except InterlockError:  # without the key, nothing shows that it is the same
            return True
        return bool(digest) and (_read(self._pins_path) or {}).get(name) != digest

    def check(self, listed: JsonObject, *, refusing: bool) -> Notice | None:
        """Pin the new tools of a `tools/list` result, and tell of those that differ from their pins."""
        try:
            changed = self._compare(listed, again=refusing)
        except InterlockError as error:
            return Notice("pins", f"The tool definitions of {self._server_id!r} could not be pinned. {error}")
        if not changed:
            return None
        names = ", ".join(repr(name) for name in changed[:_NAMES_SHOWN])
        more = f" and {len(changed) - _NAMES_SHOWN} more" if len(changed) > _NAMES_SHOWN else ""
        command = shlex.join(["interlock", "pins", "accept", self._server_id, "--home", str(home())])
        effect = "Calls are refused until then." if refusing else "Calls are not refused meanwhile."
        return Notice(
            "tool-changed",
            f"The server {self._server_id!r} has changed the definition of {names}{more} since an earlier "
            f"run pinned it. Review its tools, and accept the change with `{command}`. {effect}",
        )

    def accept(self, tools: Sequence[str] = ()) -> int:
        """Pin the changed definitions of these tools, or of all. Returns how many there were."""
        changes = _read(self._changes_path) or {}
        names = [keyed_digest(self._key, tool) for tool in tools] or list(changes)
        accepted = {name: changes.pop(name) for name in names if name in changes}
        if accepted:
            _write(self._pins_path, (_read(self._pins_path) or {}) | accepted)
            _write(self._changes_path, changes)
        return len(accepted)

    def _compare(self, listed: JsonObject, *, again: bool) -> list[str]:
        """The changed tools to tell of: once for each change, or with `again` once in each run."""
        pins, stored = _read(self._pins_path), _read(self._changes_path) or {}
        changes, news, count = dict(stored), [], len(pins or ())
        for tool, digest in definition_digests(self._key, listed).items():
            name = keyed_digest(self._key, tool)
            # A damaged file vouches for nothing, and must not be a way to be pinned afresh.
            if pins is not None and len(pins) < MAX_PINS and name not in stored:
                pins.setdefault(name, digest)
            if pins and pins.get(name) == digest:
                changes.pop(name, None)
                self._changes.pop(name, None)
            else:
                # Of a change within this run, the engine tells.
                if name not in self._listed and (again or stored.get(name) != digest):
                    news.append(tool)
                changes[name] = self._changes[name] = digest
            if len(self._listed) < MAX_PINS:
                self._listed.add(name)
        if pins and len(pins) > count:
            _write(self._pins_path, pins)
        if changes != stored:
            _write(self._changes_path, changes)
        return news
