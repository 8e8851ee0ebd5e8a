"""The explanations of rules whose checks live outside rules/."""

from functools import cache
from pathlib import Path

import yaml

from interlock.lint.rule import Explanation
from interlock.policy.syntax import YAML_LOADER


def form_rules() -> dict[str, Explanation]:
    """What the loader refuses, and `bad-ignore`."""
    return _read("form_rules.yaml")


def finding_rules() -> dict[str, Explanation]:
    """What the engine and the guards report about a session."""
    return _read("finding_rules.yaml")


@cache
def _read(name: str) -> dict[str, Explanation]:
    entries = yaml.load(Path(__file__).with_name(name).read_bytes(), YAML_LOADER)
    return {rule: Explanation(rule, **entry) for rule, entry in entries.items()}
