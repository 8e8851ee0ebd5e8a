import re

from interlock.lint.rule import Explanation, Problems, Rule, tag_lists
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SENDS = {
    *("send", "post", "upload", "publish", "push", "tweet", "reply", "forward", "share", "notify"),
    *("email", "mail", "sms", "slack", "webhook", "http", "https", "url", "web", "curl", "wget"),
    *("browse", "navigate", "submit", "transfer", "pay", "invite", "broadcast"),
}
_ONLY_READS = {"read", "list", "get", "search", "find", "count", "parse", "validate", "format"}
_REACHES_OUT = {"http", "https", "web"}
_RUNS_ANYTHING = {"bash", "shell", "exec", "terminal", "command"}


def _check(loaded: LoadedPolicy) -> Problems:
    for name, _, tags in tag_lists(loaded.tree):
        if "local" not in tags or "external_sink" in tags:
            continue
        words = [word.lower() for word in _WORD.findall(name.rpartition("/")[2])]
        reads = bool(words) and words[0] in _ONLY_READS and _REACHES_OUT.isdisjoint(words)
        if words == ["fetch"] or (not reads and _SENDS.intersection(words)):
            message = f"{quoted(name)} looks like it sends data out, and `local` turns off its leak check."
            yield (
                tags["local"].span,
                message,
                "Tag it `external_sink`, and name wanted flows in `allow_flows`.",
            )
        elif not reads and _RUNS_ANYTHING.intersection(words):
            message = f"{quoted(name)} looks like it runs any program, and `local` turns off its leak check."
            yield tags["local"].span, message, "Tag it `shell`, which is local only for local programs."


RULE = Rule(
    Explanation(
        "local-sender",
        "`local` is on a tool that looks like a sender.",
        "Calls to a `local` tool are never checked for secrets. On a sender, that is an open door.",
        bad="tool_tags:\n  send_email: [local]\n",
        good="tool_tags:\n  send_email: [external_sink]\n",
    ),
    _check,
)
