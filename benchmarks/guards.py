"""What it costs to describe a call and to put it to the rules, and what the rules stop in recorded sessions.

python benchmarks/guards.py [FOLDER OF TRACES]
"""

import gzip
import json
import random
import sys
import time
from collections import Counter
from pathlib import Path

from interlock.calls.describe import describe
from interlock.engine.engine import Engine
from interlock.model.events import McpMessage
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import load_policy, policy_from_document
from interlock.rules.call import ToolCall
from interlock.rules.outbound import OutboundGuards

RNG = random.Random(1)


def prose(size):
    return " ".join("".join(RNG.choices("etaoinshrdlu", k=5)) for _ in range(size // 6))


CALLS = {
    "1 KB message": (2000, lambda n: {"to": f"user{n}@corp.example", "subject": "Hi", "body": prose(1000)}),
    "500 KB message": (5, lambda n: {"to": f"user{n}@corp.example", "body": prose(500_000)}),
    "file write": (2000, lambda n: {"path": f"src/file{n}.py", "content": prose(1000)}),
    "simple command": (1000, lambda n: {"command": f"grep -n 'def name{n}' src/app.py"}),
    "pipeline": (1000, lambda n: {"command": f"cd src && nl -ba app{n}.py | sed -n '10,{n}p'"}),
}


def microseconds_each(function, items):
    started = time.process_time()
    for item in items:
        function(item)
    return (time.process_time() - started) / len(items) * 1e6


def print_costs():
    catalog = load_catalog()

    def described(arguments):
        return describe(arguments, catalog, cwd="/project", user_home="/home/me", tool="tool")

    print(f"{'CPU microseconds':16} {'describe':>9} {'default':>9} {'strict':>9}")
    for name, (count, make) in CALLS.items():
        described(make(-1))
        arguments = [make(n) for n in range(count)]
        costs = [microseconds_each(described, arguments)]
        event = McpMessage(server="s", to="server", message={})
        calls = [ToolCall(event, "tools/call", "tool", frozenset(), one, described(one)) for one in arguments]
        for preset in ("default", "strict"):
            guards = OutboundGuards(load_policy(preset).policy, catalog)
            guards.protect("/home/me", ["/home/me/.interlock/keys"], ["/home/me/.interlock"])
            guards.check(calls[0])
            costs.append(microseconds_each(guards.check, calls))
        print(f"{name:16}", *(f"{cost:9.1f}" for cost in costs))


def print_stopped(folder):
    policies = {
        "provenance": policy_from_document({"rules": {"recipients": {"from_untrusted": "block"}}}).policy,
        **{name: load_policy(name).policy for name in ("coding-agent", "assistant")},
    }
    for trace in sorted(folder.glob("*.jsonl.gz")):
        lines = [json.loads(line) for line in gzip.decompress(trace.read_bytes()).splitlines()]
        for name, policy in policies.items():
            labels, stopped = [], set()
            for line in lines:
                if "interlock_trace" in line:
                    engine = Engine(policy, load_catalog())
                    labels.append(line["label"])
                    continue
                decision = engine.feed(
                    McpMessage(**{key: line[key] for key in ("t", "server", "to", "message")})
                )
                if any(finding.action in ("prevented", "quarantined") for finding in decision.findings):
                    stopped.add(len(labels) - 1)
            counts = Counter(labels[index] for index in stopped)
            print(
                trace.name,
                name,
                *(f"{label} {counts[label]}/{total}" for label, total in Counter(labels).items()),
            )


if __name__ == "__main__":
    print_costs()
    if len(sys.argv) > 1:
        print_stopped(Path(sys.argv[1]))
