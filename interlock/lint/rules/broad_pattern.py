from interlock.lint.breadth import share_matched
from interlock.lint.rule import Explanation, Problems, Rule, values_of_kind
from interlock.policy.loader import LoadedPolicy

_ORDINARY_TEXT = (
    "The meeting moved to Tuesday afternoon.",
    "please review the attached documentation",
    '{"status": "ok", "count": 1042}',
    "def parse(arguments): return arguments[0]",
    "Order 58213 shipped on 2024-03-18",
    "hello",
)
_ORDINARY_COMMANDS = ("ls", "git status", "make test", "cat README.md", "python build.py", "pwd")


def _check(loaded: LoadedPolicy) -> Problems:
    for path, node in values_of_kind(loaded.tree, "regex"):
        if path[-1] == "regex" and share_matched(node.value, _ORDINARY_TEXT) >= 0.3:
            fix = "Add a fixed prefix and a length, as in `BADGE-[A-Za-z0-9]{20}`."
            yield node.span, "This pattern matches ordinary text, so nearly anything trips it.", fix
        elif path[-2] == "deny" and share_matched(node.value, _ORDINARY_COMMANDS) == 1:
            fix = "Look for an empty alternative or a stray `*`, and anchor it with `^`."
            yield node.span, "This pattern matches nearly any command.", fix


RULE = Rule(
    Explanation(
        "broad-pattern",
        "A pattern matches nearly anything.",
        "A secret pattern that matches ordinary words taints them, so ordinary calls are blocked as leaks.",
        bad="secrets:\n  patterns:\n    - {id: badge, regex: '[A-Za-z0-9]+'}\n",
        good="secrets:\n  patterns:\n    - {id: badge, regex: 'BADGE-[A-Za-z0-9]{20}'}\n",
    ),
    _check,
)
