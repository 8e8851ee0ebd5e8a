from interlock.lint.rule import Explanation, Problems, Rule, tag_lists
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy

_OPPOSITES = (("local", "external_sink"), ("public", "confidential"), ("public", "sensitive_source"))


def _check(loaded: LoadedPolicy) -> Problems:
    for name, written, tags in tag_lists(loaded.tree):
        for one, other in _OPPOSITES:
            if one in tags and other in tags:
                message = f"{quoted(name)} is both `{one}` and `{other}`."
                yield written.span, message, "Keep one. To drop an inherited tag, write `{replace: [...]}`."


RULE = Rule(
    Explanation(
        "conflicting-tags",
        "A tool has two tags that say opposite things.",
        "Only one of them can be true. Tag lists append across files, so one of the two may be inherited.",
        bad="tool_tags:\n  save_note: [local, external_sink]\n",
        good="tool_tags:\n  save_note: [local]\n",
    ),
    _check,
    spans_files=True,
)
