from interlock.lint.rule import Explanation, Problems, Rule, tag_lists, tool_words
from interlock.policy.catalog import load_catalog
from interlock.policy.faults import quoted
from interlock.policy.loader import LoadedPolicy
from interlock.text.words import sending_words, words_of


def _check(loaded: LoadedPolicy) -> Problems:
    for name, _, tags in tag_lists(loaded.tree):
        if "local" not in tags or "external_sink" in tags:
            continue
        words = words_of(name.rpartition("/")[2])
        reads = (
            bool(words)
            and words[0] in tool_words("only_reads")
            and tool_words("reaches_out").isdisjoint(words)
        )
        sending = sending_words(load_catalog())
        if "_".join(words) in sending.requests or (not reads and sending.likely.intersection(words)):
            message = f"{quoted(name)} looks like it sends data out, and `local` turns off its leak check."
            yield (
                tags["local"].span,
                message,
                "Tag it `external_sink`, and name wanted flows in `allow_flows`.",
            )
        elif not reads and tool_words("runs_anything").intersection(words):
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
