import re

from interlock.lint.rule import Explanation, Problems, Rule, values_of_kind
from interlock.policy.loader import LoadedPolicy

_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?[^]]*\]")
_ONLY_IN_A_REGEX = re.compile(r"\\|[.\])][*+{]|\w\+|\(\?")
_WILDCARD = re.compile(r"[^.\0)}]\*|[^*+]\?\?")
# A search gains nothing from a repeat at its end. Only base64's padding is written that way.
_TRAILING_STAR = re.compile(r"[\w/:@ -]\*\$?$")


def _check(loaded: LoadedPolicy) -> Problems:
    for _, node in values_of_kind(loaded.tree, "regex"):
        bare = _ESCAPE_OR_CLASS.sub("\0", node.value)
        knows_regex = _ONLY_IN_A_REGEX.search(node.value)
        if _TRAILING_STAR.search(bare) or (not knows_regex and _WILDCARD.search(bare)):
            yield (
                node.span,
                "This is a regular expression, where `*` and `?` only repeat the character before them.",
                "Write `.*` for any text and `.` for any character. For a secret, say what it is made of, "
                "as in `BADGE-[A-Za-z0-9]{20}`.",
            )


RULE = Rule(
    Explanation(
        "glob-as-regex",
        "A glob is given where a regular expression belongs.",
        "As a regular expression, `BADGE-*` matches the word BADGE and its dashes, and never the code after "
        "them. The secret would go untracked.",
        bad="secrets:\n  patterns:\n    - {id: badge, regex: 'BADGE-*'}\n",
        good="secrets:\n  patterns:\n    - {id: badge, regex: 'BADGE-[A-Za-z0-9]{20}'}\n",
    ),
    _check,
)
