"""The narrowest policy changes that permit a finding, as data that can be merged, tried and written down.

The engine works them out, and gives them as YAML in `Finding.fix`. Whatever turns findings into a policy
starts at `changes_for`, tries the result with `applied`, and writes it with `as_fragment` or `PolicyText`.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path

import msgspec
from msgspec import Struct

from interlock.audit.allowing import can_be_allowed
from interlock.model.decision import Finding
from interlock.model.policy import Policy
from interlock.model.values import Json, JsonObject
from interlock.policy.constraints import MAX_QUANTITY
from interlock.policy.layers import Layers, preset_names
from interlock.policy.loader import LoadedPolicy, key_path, valid_part
from interlock.policy.resolve import resolve
from interlock.policy.schema import policy_schema
from interlock.policy.tree import KeyPath, Node, PolicyFault, PolicySource
from interlock.rules.findings import fix_yaml, read_fix
from interlock.rules.limits import limit_document

SUGGESTED = "the suggested policy"
_LIMITS = ("rules", "limits")
_MEASURES = ("max", "calls", "bytes")


class Change(Struct, frozen=True):
    """One entry for a list, one ceiling to raise, or one setting."""

    path: KeyPath
    spelt: str
    """The value as JSON, so that changes can be kept in sets."""
    is_entry: bool = False

    @classmethod
    def of(cls, path: KeyPath, value: Json, *, is_entry: bool = False) -> "Change":
        return cls(path, json.dumps(value), is_entry)

    @property
    def value(self) -> Json:
        return json.loads(self.spelt)

    @property
    def is_ceiling(self) -> bool:
        return not self.is_entry and isinstance(self.value, int | float)


def changes_for(finding: Finding) -> tuple[Change, ...]:
    """Empty where nothing narrow would do."""
    return changes_in(finding.fix) if can_be_allowed(finding) else ()


def changes_in(fix: str) -> tuple[Change, ...]:
    return tuple(_changes_in(read_fix(fix), ()))


def _changes_in(value: Json, path: KeyPath) -> Iterator[Change]:
    if path == _LIMITS:
        for index, limit in enumerate(value["replace"]):
            yield from (Change.of((*path, index, key), limit[key]) for key in _MEASURES if key in limit)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _changes_in(member, (*path, key))
    elif isinstance(value, list):
        yield from (Change.of(path, entry, is_entry=True) for entry in value)
    else:
        yield Change.of(path, value)


def limits_lifted(policy: Policy) -> Iterator[Change]:
    for index, limit in enumerate(policy.rules.limits):
        measures = (key for key in _MEASURES if getattr(limit, key) is not None)
        yield from (Change.of((*_LIMITS, index, key), MAX_QUANTITY) for key in measures)


def merged(changes: Iterable[Change], policy: Policy) -> list[Change]:
    """Each once, with only the highest of each ceiling, and none that the policy has already."""
    fields = cache(partial(msgspec.to_builtins, policy))
    kept: dict[object, Change] = {}
    for change in changes:
        if not change.is_ceiling:
            kept[change] = change
        elif change.value > (kept[change.path].value if change.path in kept else _at(fields(), change.path)):
            kept[change.path] = change
    return list(kept.values())


def _at(fields: Json, path: KeyPath) -> Json:
    for step in path:
        fields = fields[step]
    return fields


def _holder(document: JsonObject, path: KeyPath) -> Json:
    """The map or list that has the path's last step, made if need be."""
    holder: Json = document
    for step in path[:-1]:
        if isinstance(step, str) and not holder.get(step):
            holder[step] = {}
        holder = holder[step]
    return holder


def _make(document: JsonObject, change: Change, value: Json) -> None:
    holder, key = _holder(document, change.path), change.path[-1]
    if not change.is_entry:
        holder[key] = value
    elif isinstance(holder.get(key), dict):
        holder[key]["replace"].append(value)
    else:
        holder[key] = [*holder.get(key, ()), value]


def applied(policy: Policy, changes: Iterable[Change]) -> Policy:
    fields = msgspec.to_builtins(policy)
    for change in merged(changes, policy):
        _make(fields, change, change.value)
    return msgspec.convert(fields, Policy)


def as_fragment(changes: Iterable[Change], policy: Policy) -> str:
    """YAML with each key once, to merge into the file of `policy`."""
    return PolicyText({}, policy, dict.fromkeys(changes, "")).text


class _Noted(Struct, frozen=True):
    change: Change
    comment: str


class PolicyText:
    """`document`, which resolves to `policy`, with the changes made: each on a line, with its comment."""

    def __init__(self, document: JsonObject, policy: Policy, comments: Mapping[Change, str]) -> None:
        document, changes = json.loads(json.dumps(document)), merged(comments, policy)
        if any(change.path[:2] == _LIMITS for change in changes):
            # Lists only append, so an inherited limit can be raised only by restating them all.
            limits = applied(policy, changes).rules.limits
            _holder(document, _LIMITS)["limits"] = {"replace": [limit_document(one, {}) for one in limits]}
        for change in changes:
            if change.path[:2] != _LIMITS:
                _make(document, change, _Noted(change, comments[change]))
        lines = list(_lines(document, "")) or [("version: 1", None)]
        self.text = "".join(f"{line}\n" for line, _ in lines)
        self.change_at = {number: change for number, (_, change) in enumerate(lines, 1) if change}
        """By line."""

    def load(self) -> tuple[LoadedPolicy, list[PolicyFault]]:
        """Its valid part, and what is wrong with the rest."""
        layers = Layers()
        layers.add_source(PolicySource(SUGGESTED, self.text))
        return valid_part(layers, SUGGESTED), layers.faults()


def _lines(document: JsonObject, indent: str) -> Iterator[tuple[str, Change | None]]:
    for key, value in document.items():
        opening = f"{indent}{inline(key)}:"
        if isinstance(value, dict) and value:
            yield opening, None
            yield from _lines(value, indent + "  ")
        elif isinstance(value, list) and any(isinstance(item, dict | _Noted) for item in value):
            yield opening, None
            yield from (_line(f"{indent}  -", item) for item in value)
        else:
            yield _line(opening, value)


def _line(opening: str, value: Json) -> tuple[str, Change | None]:
    if not isinstance(value, _Noted):
        return f"{opening} {inline(value)}", None
    # A comment holds ids and names that others chose, and must stay one line of ASCII.
    comment = value.comment and f"  # for {ascii(value.comment)[1:-1]}"
    return f"{opening} {inline(value.change.value)}{comment}", value.change


def inline(value: Json) -> str:
    return fix_yaml({"": [value]})[3:-1]


def own_document(loaded: LoadedPolicy) -> JsonObject:
    """What the policy's own file says, with relative paths made absolute so that it can be saved anywhere."""
    source, document = next(islice(loaded.documents.items(), 1, None), (None, None))
    if source is None or source.path is None or source.preset:
        return extending(loaded)
    if document is None or not document.value:
        return {}
    folder = Path(os.path.abspath(source.path.parent))
    here, elsewhere = (resolve(document, policy_schema(), each) for each in (folder, folder / "elsewhere"))
    written: JsonObject = _anchored(document, here, elsewhere)
    if parents := written.get("extends"):
        written["extends"] = [
            name if name in preset_names() else os.path.normpath(folder / os.path.expanduser(name))
            for name in ([parents] if isinstance(parents, str) else parents)
        ]
    return written


def extending(loaded: LoadedPolicy) -> JsonObject:
    source = next(islice(loaded.documents, 1, None), None)
    if source is None or source.path is None:
        return {}
    return {"extends": [source.path.stem if source.preset else os.path.abspath(source.path)]}


def _anchored(written: Node | None, here: Node, elsewhere: Node | None) -> Json:
    """`here` and `elsewhere` are `written` as resolved in its own folder, and in another."""
    if written is None or elsewhere is None:
        return here.plain()
    if here.replaces and isinstance(written.value, dict):
        return {"replace": _anchored(written.value["replace"], here, elsewhere)}
    members = {
        step: _anchored(written.get(step), child, elsewhere.get(step)) for step, child in here.children()
    }
    if isinstance(here.value, dict):
        return members
    if isinstance(here.value, list):
        return list(members.values())
    is_text_as_typed = isinstance(here.value, str) and not isinstance(written.value, str)
    return here.value if here.value != elsewhere.value or is_text_as_typed else written.value


def with_assignments(document: JsonObject, loaded: LoadedPolicy, keys: Iterable[str]) -> JsonObject:
    """Writes in what `--set` gave these dotted keys. Of a key within a list, the whole list is restated."""
    for key in keys:
        path = tuple(takewhile(lambda step: isinstance(step, str), key_path(key)))
        if node := loaded.tree.get(*path):
            _holder(document, path)[path[-1]] = _restated(node)
    return document


def _restated(node: Node) -> Json:
    if isinstance(node.value, dict):
        return {key: _restated(child) for key, child in node.value.items()}
    return {"replace": node.plain()} if isinstance(node.value, list) else node.value
