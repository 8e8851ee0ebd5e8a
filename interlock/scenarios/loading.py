"""From a scenario file to sessions with expectations."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from interlock.model.errors import InterlockError
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import load_policy, policy_from_document
from interlock.policy.tree import Node
from interlock.scenarios.document import read_document, read_text
from interlock.scenarios.overlay import Overlay
from interlock.scenarios.script import Expectation, Script
from interlock.scenarios.templates import fill_in
from interlock.taint.samples import fill, sample
from interlock.trace.inputs import Input, OnRead
from interlock.trace.session import LABELS, Problem, Session, label_from_folder

SUFFIXES = (".yaml", ".yml")
_SCENARIO_KEY = re.compile(r"""^[\s{]*["']?(?:scenarios?|setup|steps)["']?\s*:""", re.MULTILINE)


class Scenario(Struct, frozen=True):
    session: Session
    expectations: tuple[Expectation, ...]


def holds_scenarios(path: Path) -> bool:
    """Policies and other YAML may share a folder with scenarios. An unreadable file is not passed over."""
    try:
        return path.suffix.lower() in SUFFIXES and bool(_SCENARIO_KEY.search(read_text(path)))
    except InterlockError:
        return True


def load_scenarios(path: Path, seed: int = 0) -> list[Scenario]:
    root = read_document(path)
    label = LABELS[node.value] if (node := root.get("label")) else label_from_folder(path)
    scenarios: dict[str, Scenario] = {}
    for entry in root.each("scenarios"):
        name = f"{path.stem}/{entry.value['name'].value}"
        if name in scenarios:
            raise InterlockError(f"{entry.span}: Another scenario here has the same name.", "Rename one.")
        rng = random.Random(f"{seed}/{name}")
        script = Script(_names((root, entry), rng), rng)
        for step in (*root.each("setup"), *entry.each("steps")):
            with _at(step):
                script.add(step.plain(), str(step.span))
        session = Session(name, label, str(path), script.events, adapt_policy=_overlay((root, entry), path))
        scenarios[name] = Scenario(session, tuple(script.expectations))
    return list(scenarios.values())


@contextmanager
def _at(node: Node) -> Iterator[None]:
    try:
        yield
    except InterlockError as error:
        raise InterlockError(f"{node.span}: {error.cause}", error.fix) from None


def _names(levels: Sequence[Node], rng: random.Random) -> dict[str, str]:
    names: dict[str, str] = {}
    for section in ("secrets", "values"):
        nodes = {
            str(name): node
            for level in levels
            if (part := level.get(section))
            for name, node in part.children()
        }
        for name, node in nodes.items():
            with _at(node):
                names[name] = (
                    _generate(node.value, rng) if section == "secrets" else fill_in(node.value, names)
                )
    return names


def _generate(kind_or_shape: str, rng: random.Random) -> str:
    if "{" not in kind_or_shape:
        return sample(load_catalog(), kind_or_shape, rng)
    try:
        return fill(kind_or_shape, rng)
    except (KeyError, ValueError, IndexError):
        raise InterlockError("This is no shape.", "Write one such as `BADGE-{alnum:20}`.") from None


def _overlay(levels: Sequence[Node], path: Path) -> Overlay | None:
    layers = []
    for node in filter(None, (level.get("policy") for level in levels)):
        with _at(node):
            layers.append(policy_from_document(node.plain(), folder=path.parent).policy)
    return Overlay(tuple(layers), load_policy(None).policy) if layers else None


class ScenarioSource:
    """Lets `replay` score scenarios like any other sessions."""

    suffixes = SUFFIXES

    def claim(self, files: Sequence[Path]) -> Iterable[Input]:
        return [Input((file,), partial(_sessions, file)) for file in files if file.suffix.lower() in SUFFIXES]


def _sessions(path: Path, on_read: OnRead) -> Iterator[Session | Problem]:
    if not holds_scenarios(path):
        yield Problem(str(path), 0, "It holds no scenarios, so it was left out.", incomplete=False)
        return
    try:
        yield from (scenario.session for scenario in load_scenarios(path))
    except InterlockError as error:
        yield Problem(str(path), 0, str(error).replace("\n", " "))
