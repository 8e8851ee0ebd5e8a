"""Follow `extends`, and stack the files that a policy is made of."""

import os
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.policy.constraints import broken_constraints
from interlock.policy.faults import Fault, PolicyError, in_order, invalid
from interlock.policy.files import preset_names, read_policy
from interlock.policy.merge import merge, with_value
from interlock.policy.resolve import resolve
from interlock.policy.schema import policy_schema, schema_at
from interlock.policy.source import Source, Span
from interlock.policy.syntax import parse
from interlock.policy.tree import KeyPath, Node
from interlock.policy.validation import validate

MAX_EXTENDS_DEPTH = 32


class Layers:
    """Starts as the `default` preset. Faults are collected, not raised, and the valid parts carry on.

    Each file is laid down once, after everything it extends, so a base that two files share neither
    doubles its lists nor undoes what the first of them changed.
    """

    def __init__(self) -> None:
        self.tree = Node({}, Span(Source("default")))
        self.documents: dict[Source, Node | None] = {}
        """Every source as it was written; None where it could not be parsed."""
        self.complete = True
        """Whether every file could be found and parsed."""
        self.bases: list[Path] = []
        """The files that `extends` named, whether or not they could be read."""
        self._faults: list[Fault] = []
        self._laid: set[str] = set()
        self._chain: dict[str, str] = {}
        self.add("default")

    def faults(self) -> list[Fault]:
        broken = broken_constraints(self.tree)
        return in_order([*self._faults, *(f for f in broken if self.complete or f.rule != "missing-key")])

    def add(self, reference: Path | str) -> None:
        """Raises InterlockError if there is no such file to read."""
        try:
            self.add_source(read_policy(reference))
        except PolicyError as error:
            self._lose(*error.faults)

    def add_source(self, source: Source) -> None:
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
                self.tree = with_value(self.tree, path, resolve(valid, schema_at(path), Path.cwd(), path))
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
            source = read_policy(reference.value, folder)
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

    def _lose(self, *faults: Fault) -> None:
        self._faults += faults
        self.complete = False


def _identity(source: Source) -> str:
    return os.path.realpath(source.path) if source.path else source.name
