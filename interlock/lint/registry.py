"""Every rule, by name."""

import importlib
import pkgutil
from functools import cache

from interlock.lint import rules
from interlock.lint.explanations import finding_rules, form_rules
from interlock.lint.rule import Explanation, Rule
from interlock.model.errors import InterlockError
from interlock.policy.faults import closest, quoted

_BY_VERDICT = {"exfil": "secret-overlap", "suspicious": "content-bind"}


@cache
def checks() -> dict[str, Rule]:
    modules = (
        importlib.import_module(f"{rules.__name__}.{m.name}") for m in pkgutil.iter_modules(rules.__path__)
    )
    return {module.RULE.explanation.name: module.RULE for module in modules}


def lint_rules() -> dict[str, Explanation]:
    return dict(sorted((form_rules() | {name: rule.explanation for name, rule in checks().items()}).items()))


def explanation_of(typed: str) -> Explanation:
    known = lint_rules() | finding_rules()
    name = typed.strip("[] ").lower().replace("_", "-")
    if found := known.get(_BY_VERDICT.get(name, name)):
        return found
    match = closest(name, [*known, *_BY_VERDICT], 0.6)
    fix = f"Did you mean `{match}`?" if match else "`interlock explain` lists the rules."
    raise InterlockError(f"No rule is named {quoted(typed)}.", fix)
