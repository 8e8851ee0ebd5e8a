from interlock.lint.rule import Explanation, Problems, Rule, values_of_kind
from interlock.policy.loader import LoadedPolicy


def _check(loaded: LoadedPolicy) -> Problems:
    for _, node in values_of_kind(loaded.tree, "program"):
        program, _, rest = (node.written or "").partition(" ")
        if rest and ("/" not in program or " -" in f" {rest}"):
            yield (
                node.span,
                "`command` names one program, and no shell splits it.",
                "Move the rest to `args`.",
            )


RULE = Rule(
    Explanation(
        "command-with-arguments",
        "A server's `command` holds its arguments too.",
        "The whole text is taken for the program's name, so the server will not start.",
        bad="servers:\n  - {id: clock, command: uvx mcp-server-time}\n",
        good="servers:\n  - {id: clock, command: uvx, args: [mcp-server-time]}\n",
    ),
    _check,
)
