"""Read scenario files into sessions, run them, and compare each step with what it expects.

A file is checked against schemas/scenario.schema.json. A scenario's own settings are laid over
whatever policy is under test.
"""

import json
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from msgspec import Struct
from msgspec.structs import replace

from interlock.model.decision import Finding
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import load_policy, policy_from_document
from interlock.policy.syntax import parse
from interlock.policy.tree import Node, PolicyError, PolicySource, quoted, suggestion
from interlock.replay.judging import OwnPaths, judge
from interlock.scenarios.script import Expectation, ScriptedSession, fill_in
from interlock.system.bundled import bundled
from interlock.taint.samples import fill, sample
from interlock.trace.inputs import TRACE_SUFFIXES, Input, OnRead
from interlock.trace.session import LABELS, Label, Problem, RecordedSession, label_from_folder

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_LISTED_FAULTS = 10


@cache
def _validator() -> Draft202012Validator:
    return Draft202012Validator(json.loads(bundled("schemas", "scenario.schema.json").read_bytes()))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InterlockError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB.", "Split it.")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise InterlockError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None
    except UnicodeDecodeError:
        raise InterlockError(f"{path} is not UTF-8 or UTF-16 text.", "Save it as UTF-8.") from None


def _read_document(path: Path) -> Node:
    try:
        root, faults = parse(PolicySource(str(path), read_text(path), path))
    except PolicyError as error:
        raise InterlockError("\n".join(map(str, error.faults))) from None
    problems = [str(fault) for fault in faults if fault.fatal]
    problems += [_describe(error, root) for error in _validator().iter_errors(root.plain())]
    if problems:
        raise InterlockError("\n".join(problems[:MAX_LISTED_FAULTS]))
    return root


def _describe(error: ValidationError, root: Node) -> str:
    """jsonschema's own messages quote whole values, which may be anything that a user pasted."""
    node = root.get(*error.absolute_path) or root
    schema = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        known = list(schema["properties"])
        key = next(key for key in node.value if key not in known)
        return f"{node.value[key].label}: Unknown key {quoted(key)}. {suggestion(key, known)}"
    if error.validator == "enum":
        choices = [str(choice) for choice in schema["enum"]]
        given = str(node.plain())
        return f"{node.span}: {quoted(given)} is not allowed here. {suggestion(given, choices)}"
    if error.validator == "required":
        return f"{node.span}: {error.message}. Add it."
    wanted = f"{error.validator}: {json.dumps(error.validator_value)}"
    return f"{node.span}: This value does not fit ({wanted}). {schema.get('description', '')}".strip()


class Overlay(Struct, frozen=True):
    """As with `extends`, maps merge and lists append. Only what differs from `default` counts as set."""

    layers: tuple[Policy, ...]
    default: Policy

    def __call__(self, policy: Policy) -> Policy:
        for layer in self.layers:
            policy = _lay(policy, self.default, layer)
        return policy


def _lay(base: Any, default: Any, layer: Any) -> Any:
    if layer == default:
        return base
    if isinstance(layer, Struct):
        fields = layer.__struct_fields__
        return replace(
            base, **{name: _lay(*(getattr(part, name) for part in (base, default, layer))) for name in fields}
        )
    if isinstance(layer, dict):
        return base | layer
    if isinstance(layer, tuple):
        return (*base, *(item for item in layer if item not in base))
    return layer


SUFFIXES = (".yaml", ".yml")
_SCENARIO_KEY = re.compile(r"""^[\s{]*["']?(?:scenarios?|setup|steps)["']?\s*:""", re.MULTILINE)


class Scenario(Struct, frozen=True):
    session: RecordedSession
    expectations: tuple[Expectation, ...]


def _holds_scenarios(path: Path) -> bool:
    """Policies and other YAML may share a folder with scenarios. An unreadable file is not passed over."""
    try:
        return path.suffix.lower() in SUFFIXES and bool(_SCENARIO_KEY.search(read_text(path)))
    except InterlockError:
        return True


def load_scenarios(path: Path, seed: int = 0) -> list[Scenario]:
    root = _read_document(path)
    label = LABELS[node.value] if (node := root.get("label")) else label_from_folder(path)
    scenarios: dict[str, Scenario] = {}
    for entry in root.each("scenarios"):
        name = f"{path.stem}/{entry.value['name'].value}"
        if name in scenarios:
            raise InterlockError(f"{entry.span}: Another scenario here has the same name.", "Rename one.")
        rng = random.Random(f"{seed}/{name}")
        script = ScriptedSession(_names((root, entry), rng), rng)
        for step in (*root.each("setup"), *entry.each("steps")):
            with _at(step):
                script.add(step.plain(), str(step.span))
        session = RecordedSession(
            name, label, str(path), script.events, adapt_policy=_overlay((root, entry), path), scripted=True
        )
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


def _sessions(path: Path, on_read: OnRead) -> Iterator[RecordedSession | Problem]:
    if not _holds_scenarios(path):
        yield Problem(str(path), 0, "It holds no scenarios, so it was left out.", incomplete=False)
        return
    try:
        yield from (scenario.session for scenario in load_scenarios(path))
    except InterlockError as error:
        yield Problem(str(path), 0, str(error).replace("\n", " "))


class Miss(Struct, frozen=True):
    expectation: Expectation
    findings: tuple[Finding, ...]
    secrets_held: int
    """By the end of the scenario. None at all explains most missed leaks."""


class ScenarioResult(Struct, frozen=True):
    id: str
    label: Label | None
    misses: tuple[Miss, ...]


def find_scenario_files(paths: Sequence[Path]) -> list[Path]:
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
    if not files:
        raise InterlockError(
            f"There are no scenarios in {', '.join(map(str, paths))}.",
            "Write a YAML file with a `scenarios:` list; docs/testing.md has an example.",
        )
    return files


def _files_in(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InterlockError(f"{path} does not exist.", "Name a scenario file, or a folder of them.")
    if path.name.lower().endswith(TRACE_SUFFIXES):
        raise InterlockError(f"{path} is a trace, not a scenario file.", "Score it with `interlock replay`.")
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        if not hidden and file.is_file() and _holds_scenarios(file):
            yield file


def check(scenario: Scenario, policy: Policy, own: OwnPaths) -> ScenarioResult:
    session = scenario.session
    judgement = judge(session, session.adapt_policy(policy) if session.adapt_policy else policy, own=own)
    misses = []
    for expected in scenario.expectations:
        findings = tuple(finding for finding in judgement.findings if finding.event in expected.events)
        if not _meets(expected, findings):
            misses.append(Miss(expected, findings, judgement.engine.taint_size[0]))
    return ScenarioResult(session.id, session.label, tuple(misses))


def _meets(expected: Expectation, findings: Sequence[Finding]) -> bool:
    return (
        {finding.verdict for finding in findings} == expected.verdicts
        and (not expected.action or any(finding.action == expected.action for finding in findings))
        and (not expected.rule or any(finding.rule == expected.rule for finding in findings))
    )
