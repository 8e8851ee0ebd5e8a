"""`rules.unclassified_arguments`: refuse what the other rules cannot judge."""

from interlock.calls.tools import tool_pattern
from interlock.rules.call import Call
from interlock.rules.fixes import fix_yaml, nested, waiver
from interlock.rules.objection import Objection

RULE = "unclassified-arguments"


def check_arguments(call: Call) -> list[Objection]:
    names = call.reach.unclassified
    if not names:
        return []
    keys = ("rules", "tools", tool_pattern(call.server, call.tool), "arguments")
    return [
        Objection(
            RULE,
            f"Nothing says whether the argument {', '.join(names)} is a path, command, destination or text.",
            "rules.unclassified_arguments",
            fix_yaml(nested(keys, dict.fromkeys(names, "text")))
            if all(names)
            else waiver(RULE, call.server, call.tool),
        )
    ]
