import os

from interlock.lint.rule import Explanation, Problems, Rule, values_of_kind
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy
from interlock.policy.resolve import protects


def _check(loaded: LoadedPolicy) -> Problems:
    for path, node in values_of_kind(loaded.tree, "glob"):
        glob, file = node.written or "/", node.span.source.path
        if not protects(path) or not file or glob.startswith(("/", "~", "*", "$")):
            continue
        first, _, rest = glob.rstrip("/").partition("/")
        if first in (".", ".."):
            continue
        fix = f"Write {quoted(f'**/{glob}')} for every folder, or {quoted(f'./{glob}')} for this one."
        if not rest:
            yield node.span, f"{quoted(glob)} names no folder, so it is taken to mean any.", fix
        elif first.startswith(".") and not os.path.exists(file.parent / first):
            message = f"{quoted(glob)} matches only beside this file, where there is no {quoted(first)}."
            yield node.span, message, fix


RULE = Rule(
    Explanation(
        "unclear-path",
        "A protected path does not say which folder it is in.",
        "In `deny`, `ask` and `sensitive_paths`, a bare name such as `.env` matches in every folder, as in "
        ".gitignore. With a slash it is relative to the policy, so `.ssh/**` is not the one in your home.",
        bad="rules: {paths: {deny: [.env]}}\n",
        good='rules: {paths: {deny: ["**/.env"]}}\n',
    ),
    _check,
)
