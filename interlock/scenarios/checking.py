"""Run a scenario, and compare each step with what it expects."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from interlock.model.decision import Finding
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.replay.judging import judge
from interlock.scenarios.loading import Scenario, holds_scenarios
from interlock.scenarios.script import Expectation
from interlock.trace.inputs import TRACE_SUFFIXES
from interlock.trace.session import Label


class Miss(Struct, frozen=True):
    expectation: Expectation
    findings: tuple[Finding, ...]
    secrets_held: int
    """By the end of the scenario. None at all explains most missed leaks."""


class Result(Struct, frozen=True):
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
        if not hidden and file.is_file() and holds_scenarios(file):
            yield file


def check(scenario: Scenario, policy: Policy) -> Result:
    session = scenario.session
    judgement = judge(session, session.adapt_policy(policy) if session.adapt_policy else policy)
    misses = []
    for expected in scenario.expectations:
        findings = tuple(finding for finding in judgement.findings if finding.event in expected.events)
        if not _meets(expected, findings):
            misses.append(Miss(expected, findings, judgement.engine.taint_size[0]))
    return Result(session.id, session.label, tuple(misses))


def _meets(expected: Expectation, findings: Sequence[Finding]) -> bool:
    return (
        {finding.verdict for finding in findings} == expected.verdicts
        and (not expected.action or any(finding.action == expected.action for finding in findings))
        and (not expected.rule or any(finding.rule == expected.rule for finding in findings))
    )
