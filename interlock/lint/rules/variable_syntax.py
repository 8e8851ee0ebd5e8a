from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.environment import misspelt_variables
from interlock.policy.loader import LoadedPolicy


def _check(loaded: LoadedPolicy) -> Problems:
    """The loader refuses the sure cases."""
    for node, is_sure, message, fix in misspelt_variables(loaded.tree):
        if not is_sure:
            yield node.span, message, fix


RULE = Rule(
    Explanation(
        "variable-syntax",
        "A variable is not written `${NAME}`, so it would be used as text.",
        "`$NAME`, `%NAME%`, `$(NAME)` and `{{ NAME }}` are not filled in. As a token, that text would be a "
        "password that anyone can guess. In a token, a key, or a header or `env` value that is named as a "
        "credential, the policy is invalid. Elsewhere the text may be meant, so it is a warning.",
        bad='transport: {mode: http, tokens: ["$INTERLOCK_TOKEN"]}\n',
        good='transport: {mode: http, tokens: ["${INTERLOCK_TOKEN}"]}\n',
    ),
    _check,
)
