"""Costly messages through the installed proxy, in both directions, under a cap on memory and CPU time."""

import json
import resource
import statistics
import sys

from benchmarks.stress.costly import ARGUMENTS, COSTLY, DECODER, GUARDS, HIDDEN_KEY, KEY, ORDER, SHELL
from benchmarks.stress.processes import MIB, cpu_seconds
from tests.support.client import is_blocked, proxied, text_of, wait_until
from tests.support.servers import fixture

MAX_MEMORY = 3072 * MIB
MAX_SECONDS = 60
MAX_FACTOR = 25
PLACES = ("result", "sent on", "command", "path", "url", "to")
"""The result comes first, because what the agent wrote first is no secret."""


def _exchange(client, folder, value, place):
    if place == "arguments":
        return client.call("send_message", **value)
    if place == "sent on":
        # After the same value as a result, a sink's text is compared with itself.
        return client.call("send_message", to="me@corp.example", body=value)
    if place == "beside a leak":
        told = len(client.stderr)
        if not is_blocked(response := client.call("send_message", body=f"{value} {HIDDEN_KEY}")):
            wait_until(lambda: "[decode-cap]" in client.stderr[told:])
        return response
    if place != "result":
        return client.call("send_message", **{place: value})
    result = (
        {"content": [{"type": "text", "text": value}]}
        if isinstance(value, str)
        else {"content": [], "x": value}
    )
    (source := folder / "answer").write_text(
        f'{{"jsonrpc": "2.0", "id": $ID, "result": {json.dumps(result)}}}'
    )
    return client.call("raw", path=str(source))


def play(folder, policy, values, places, max_seconds):
    """The CPU seconds that each value cost in each place, and what the operator was told.

    The kernel ends a proxy that passes either cap.
    """
    costs = {}
    with proxied("--policy", policy, "--", *fixture()) as client:
        resource.prlimit(client.process.pid, resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
        for text in (f"STRIPE_KEY={KEY}", ORDER):
            (source := folder / "source").write_text(text)
            client.call("read_file", path=str(source))
        for name, value in values.items():
            for place in places:
                before = cpu_seconds(client.process)
                limits = int(before + max_seconds) + 1, resource.RLIM_INFINITY
                resource.prlimit(client.process.pid, resource.RLIMIT_CPU, limits)
                try:
                    assert "result" in _exchange(client, folder, value, place)
                except Exception as error:
                    error.add_note(f"It was {name} as {place}.")
                    raise
                costs[name, place] = cpu_seconds(client.process) - before
        assert is_blocked(client.call("send_message", body=KEY))
        assert text_of(client.call("echo", text="still here")) == "still here"
    assert "internal-fault" not in client.stderr
    return costs, client.stderr


def growth(folder, policy, size):
    """Every costly shape at `size` and at ten times that. A time under 0.1 s counts as 0.1 s."""
    small, large, broken = {}, {}, []
    for name, build in COSTLY.items():
        # A proxy of its own, so that one flood of secrets does not weigh on the next shape. The least size
        # only warms it up, which would otherwise make the growth look smaller.
        values = {f"{name} at {each}": build(each) for each in (size // 100, size, 10 * size)}
        try:
            costs = play(folder, policy, values, places_for(name), MAX_SECONDS)[0]
        except AssertionError as error:
            broken.append(f"{name}: {str(error)[:80]!r} {getattr(error, '__notes__', '')}")
            print(broken[-1], file=sys.stderr)
            continue
        for place in places_for(name):
            case = name, place
            _, small[case], large[case] = (costs[label, place] for label in values)
            print(f"{name} as {place}: {small[case]:.2f} s, {large[case]:.2f} s", file=sys.stderr)
    factors = {case: large[case] / max(small[case], 0.1) for case in large}
    assert not broken, (broken, _top(large), _top(factors))
    assert max(factors.values()) < MAX_FACTOR, _top(factors)
    return {
        "cases": len(large),
        "median CPU seconds": round(statistics.median(large.values()), 2),
        "most CPU seconds": _top(large),
        "most growth": _top(factors),
    }


def places_for(name):
    if name in ARGUMENTS:
        return ("arguments",)
    if name in SHELL:
        return ("command", "path")
    if name in DECODER:
        return ("beside a leak", "result", "sent on")
    return PLACES if name in GUARDS else PLACES[:2]


def _top(figures):
    ranked = sorted(figures, key=figures.get, reverse=True)[:5]
    return ", ".join(f"{name} as {place} {figures[name, place]:.1f}" for name, place in ranked)
