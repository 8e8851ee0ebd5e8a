from interlock.lint.rule import Explanation, Problems, Rule
from interlock.policy.loader import LoadedPolicy
from interlock.system.addresses import host_and_port, is_loopback


def _check(loaded: LoadedPolicy) -> Problems:
    transport, listen = loaded.policy.transport, loaded.tree.get("transport", "listen")
    tokens = loaded.tree.get("transport", "tokens")
    if not listen or transport.tokens or (tokens and tokens.incomplete):
        return
    if not is_loopback(host_and_port(transport.listen)[0]):
        yield (
            listen.span,
            "Other machines can reach this address and there is no token, so `run` will not listen on it.",
            'Add `tokens: ["${INTERLOCK_TOKEN}"]`, or listen on 127.0.0.1.',
        )


RULE = Rule(
    Explanation(
        "open-listener",
        "The listener is not on loopback, and has no token.",
        "Whoever reached it could call every tool, with the servers' credentials. `run` refuses to start so.",
        bad='transport: {mode: http, listen: "0.0.0.0:8765"}\n',
        good='transport: {mode: http, listen: "0.0.0.0:8765", tokens: ["${INTERLOCK_TOKEN}"]}\n',
    ),
    _check,
    spans_files=True,
)
