"""Read the files that a policy is made of, follow `extends`, and lay each over the last."""

import json
import os
from pathlib import Path

from msgspec.structs import replace

from interlock.model.errors import InterlockError
from interlock.policy.constraints import broken_constraints
from interlock.policy.resolve import resolve
from interlock.policy.schema import policy_schema, schema_at, validate
from interlock.policy.syntax import parse
from interlock.policy.tree import (
    KeyPath,
    Node,
    PolicyError,
    PolicyFault,
    PolicySource,
    Span,
    closest,
    in_order,
    invalid,
    listing,
    quoted,
    unreadable,
)
from interlock.system.bundled import bundled

MAX_EXTENDS_DEPTH = 32


class Layers:
    """Starts as the `default` preset. Faults are collected, not raised, and the valid parts carry on.

    Each file is laid down once, after everything it extends, so a base that two files share neither
    doubles its lists nor undoes what the first of them changed.
    """

    def __init__(self) -> None:
        self.tree = Node({}, Span(PolicySource("default")))
        self.documents: dict[PolicySource, Node | None] = {}
        """Every source as it was written; None where it could not be parsed."""
        self.complete = True
        """Whether every file could be found and parsed."""
        self.bases: list[Path] = []
        """The files that `extends` named, whether or not they could be read."""
        self._faults: list[PolicyFault] = []
        self._laid: set[str] = set()
        self._chain: dict[str, str] = {}
        self.add("default")

    def faults(self) -> list[PolicyFault]:
        broken = broken_constraints(self.tree)
        return in_order([*self._faults, *(f for f in broken if self.complete or f.rule != "missing-key")])

    def add(self, reference: Path | str) -> None:
        """Raises InterlockError if there is no such file to read."""
        try:
            self.add_source(_read_policy(reference))
        except PolicyError as error:
            self._lose(*error.faults)

    def add_source(self, source: PolicySource) -> None:
        identity = _identity(source)
        self._laid.add(identity)
        self.documents[source] = None
        try:
            document, faults = parse(source)
        except PolicyError as error:
            self._lose(*error.faults)
            return
        self._faults += faults
        self._chain[identity] = source.name
        self.add_document(document, Path(source.name).parent)
        del self._chain[identity]

    def add_document(self, document: Node, folder: Path) -> None:
        self.documents[document.span.source] = document
        valid = document if document.span.source.preset else self._valid_part(document)
        if valid is None:
            return
        resolved = resolve(valid, policy_schema(), Path(os.path.abspath(folder)))
        if extends := resolved.value.pop("extends", None):
            for parent in extends.value if isinstance(extends.value, list) else [extends]:
                self._extend(parent, folder)
        self.tree = merge(self.tree, resolved)

    def set(self, path: KeyPath, value: Node) -> None:
        """Put one value in place of whatever the files gave."""
        if valid := self._valid_part(value, path):
            try:
                self.tree = _with_value(self.tree, path, resolve(valid, schema_at(path), Path.cwd(), path))
            except IndexError:
                message = "The policy has no such list entry."
                self._faults.append(invalid("invalid-value", value.span, message, "Entries count from 0."))

    def _valid_part(self, node: Node, at: KeyPath = ()) -> Node | None:
        valid, faults = validate(node, at)
        self._faults += faults
        return valid

    def _extend(self, reference: Node, folder: Path) -> None:
        if reference.value not in preset_names():
            self.bases.append(folder / os.path.expanduser(reference.value))
        try:
            source = _read_policy(reference.value, folder)
        except PolicyError as error:
            self._lose(*error.faults)
            return
        except InterlockError as error:
            self._lose(invalid("extends-not-found", reference.span, error.cause, error.fix))
            return
        identity = _identity(source)
        if identity in self._chain:
            cycle = [*list(self._chain.values())[list(self._chain).index(identity) :], source.name]
            message = f"`extends` makes a cycle: {' -> '.join(cycle)}."
            fix = "Move what the files share into one that extends none of them."
            self._faults.append(invalid("extends-cycle", reference.span, message, fix))
        elif len(self._chain) >= MAX_EXTENDS_DEPTH:
            message = f"`extends` goes more than {MAX_EXTENDS_DEPTH} files deep."
            self._lose(invalid("invalid-value", reference.span, message, "List the files in one `extends`."))
        elif identity not in self._laid:
            self.add_source(source)

    def _lose(self, *faults: PolicyFault) -> None:
        self._faults += faults
        self.complete = False


def _identity(source: PolicySource) -> str:
    return os.path.realpath(source.path) if source.path else source.name


MAX_FILE_BYTES = 2 * 1024 * 1024


def preset_names() -> list[str]:
    return sorted(path.stem for path in bundled("policies").glob("*.yaml"))


def _read_policy(reference: Path | str, folder: Path | None = None) -> PolicySource:
    """A preset's name means the preset, so that no file in a cloned repository can stand in for it."""
    if isinstance(reference, str) and reference in preset_names():
        path = bundled("policies", f"{reference}.yaml")
        return PolicySource(str(path), path.read_text(encoding="utf-8"), path, preset=True)
    path = Path(os.path.expanduser(reference))
    if folder is not None:
        path = Path(os.path.normpath(folder / path))
    return _decode(_read_bytes(path, str(reference)), path)


def _read_bytes(path: Path, reference: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except IsADirectoryError:
        raise InterlockError(
            f"{path} is a folder, not a policy.", f"Name a file, such as {path / 'interlock.yaml'}."
        ) from None
    except FileNotFoundError:
        raise _not_found(path, reference) from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InterlockError(
            f"Cannot read {path}: {reason}.", "Check the path and its permissions."
        ) from None


def _not_found(path: Path, reference: str) -> InterlockError:
    presets = preset_names()
    neighbours = [reference.removesuffix(path.name) + file.name for file in path.parent.glob("*.y*ml")]
    if match := closest(path.stem, presets, 0.75) or closest(reference, neighbours, 0.85):
        fix = f"Did you mean `{match}`?"
    else:
        fix = f"Check the path, or name a preset: {listing(presets)}."
    missing = f"preset or file {quoted(reference)}" if reference == path.stem else f"policy file {path}"
    return InterlockError(f"There is no {missing}.", fix)


def _decode(content: bytes, path: Path) -> PolicySource:
    if len(content) > MAX_FILE_BYTES:
        raise unreadable(
            str(path),
            "",
            f"The file is larger than {MAX_FILE_BYTES >> 20} MiB, the most that a policy may be.",
            "Check that it is the right file, or split it and join the parts with `extends`.",
        )
    try:
        return PolicySource(str(path), content.decode(json.detect_encoding(content)), path.absolute())
    except UnicodeDecodeError as error:
        readable = error.object[: error.start].decode(error.encoding)
        raise unreadable(
            str(path),
            readable,
            "The file is not UTF-8 or UTF-16 text.",
            "Check that it is a policy, and save it as UTF-8.",
        ) from None


def merge(base: Node, over: Node, path: KeyPath = ()) -> Node:
    """Maps merge, lists append unless they say `replace`, and anything else is replaced."""
    incomplete = base.incomplete or over.incomplete
    if isinstance(base.value, dict) and isinstance(over.value, dict):
        members = dict(base.value)
        for key, child in over.value.items():
            members[key] = merge(members[key], child, (*path, key)) if key in members else child
        return replace(over, value=members, incomplete=incomplete)
    if isinstance(base.value, list) and isinstance(over.value, list) and not over.replaces:
        items = _merge_servers(base.value, over.value) if path == ("servers",) else base.value + over.value
        return replace(over, value=items, incomplete=incomplete)
    return over


def _merge_servers(inherited: list[Node], added: list[Node]) -> list[Node]:
    """An inherited id is amended in place. Given a new `command` or `url` it is replaced whole instead,
    so that credentials meant for one program never go to another."""
    servers = list(inherited)
    positions = {server.value["id"].value: position for position, server in enumerate(inherited)}
    for server in added:
        position = positions.pop(server.value["id"].value, None)
        if position is None:
            servers.append(server)
        elif "command" in server.value or "url" in server.value:
            servers[position] = server
        else:
            servers[position] = merge(servers[position], server, ("servers", position))
    return servers


def _with_value(tree: Node | None, path: KeyPath, value: Node) -> Node:
    """A copy of `tree` with `value` at `path`. Raises IndexError for a list item that is not there."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    parent = tree or Node([] if isinstance(step, int) else {}, value.span)
    members = parent.value.copy()
    members[step] = _with_value(parent.get(step), rest, value)
    return replace(parent, value=members)
