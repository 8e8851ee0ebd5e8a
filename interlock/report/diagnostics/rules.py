"""What `interlock explain` prints."""

from textwrap import fill, indent

from interlock.lint.explanations import finding_rules
from interlock.lint.registry import lint_rules
from interlock.lint.rule import Explanation


def list_rules() -> str:
    groups = {"Lint rules": lint_rules(), "Rules in findings": finding_rules()}
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {rule.name:24}{rule.summary}" for rule in rules.values())])
        for title, rules in groups.items()
    )


def describe_rule(rule: Explanation) -> str:
    examples = {"Bad": rule.bad, "Good" if rule.bad else "If it was wanted, for example": rule.good}
    shown = [f"{title}:\n\n{indent(policy.rstrip(), '    ')}" for title, policy in examples.items() if policy]
    return "\n\n".join([f"{rule.name}: {rule.summary}", fill(rule.why, 80), *shown])
