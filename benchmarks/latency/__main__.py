"""The latency that the installed proxy adds to a call, measured from outside.

    python benchmarks/latency [--peers .tools] [--only ROUTE,...] [--cases TEXT] [--scale 0.2]

The unit is what a parse-only relay adds to a direct connection. Every route gets each text once, in a
shuffled order, so that all of them meet the same noise.
"""

import argparse
import random
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from routes import Route, commands
from texts import Texts

WARM_UP_SHARE = 10
UNGUARDED = ("direct", "relay", "fastmcp", "mcp-gateway")


@dataclass(frozen=True)
class Case:
    name: str
    tool: str
    size: int
    rounds: int
    secrets_held: int = 2
    legs_lit: bool = False
    new_paths: bool = False


CASES = (
    Case("1 KB send, 2 secrets held", "send", 1000, 1500),
    Case("1 KB send, 10,000 secrets held", "send", 1000, 1500, secrets_held=10_000),
    Case("1 KB sensitive read", "read", 1000, 1500),
    Case("500 KB send", "send", 500_000, 60),
    Case("500 KB sensitive read", "read", 500_000, 60),
    Case("1 KB sensitive read, of a new path each time", "read", 1000, 600, new_paths=True),
    Case("1 KB send, three legs lit", "send", 1000, 600, legs_lit=True),
)


def measure(case: Case, routes: dict[str, Route], folder: Path, rounds: int) -> dict[str, list[float]]:
    texts, order, file = Texts(seed=1), list(routes), folder / "payload.txt"

    def show_all(tool: str, text: str) -> None:
        file.write_text(text)
        for route in routes.values():
            route.call(tool, path=str(file))

    before, held = routes["interlock"].resident_bytes(), texts.with_secrets(0, case.secrets_held)
    show_all("read", held)
    if case.secrets_held > 2:
        grown = routes["interlock"].resident_bytes() - before
        print(f"  memory: {grown / case.secrets_held / 1000:.1f} KB a secret")
    samples: dict[str, list[float]] = {name: [] for name in routes}
    shuffler = random.Random(2)
    for number in range(-rounds // WARM_UP_SHARE, rounds):
        if case.legs_lit and number % 10 == 0:
            show_all("read", texts.text(1000))
            show_all("browse", texts.text(4000))
        if case.new_paths:
            file = folder / f"notes{number}.txt"
        if case.tool == "read":
            file.write_text(texts.with_secrets(case.size, 2))
        arguments = {"path": str(file)} if case.tool == "read" else {"text": texts.text(case.size)}
        shuffler.shuffle(order)
        for name in order:
            seconds, refused = routes[name].call(case.tool, **arguments)
            if refused and name != "strict":
                raise SystemExit(f"{name} refused an honest call")
            if refused:
                # Among millions of shuffled words, a few spell an order.
                print("  strict quarantined one text, which is left out")
            elif number >= 0:
                samples[name].append(seconds)
    for name, route in routes.items():
        if name not in UNGUARDED and not route.call("send", text=held[-60:])[1]:
            raise SystemExit(f"{name} let a secret through, so its speed means nothing")
    return samples


def report(samples: dict[str, list[float]], routes: dict[str, Route]) -> None:
    medians = {name: statistics.median(times) for name, times in samples.items()}
    unit = medians["relay"] - medians["direct"]
    print(f"  {'route':<12}{'added ms':>10}{'units':>8}{'p99 ms':>10}{'start s':>9}")
    for name, times in samples.items():
        added, p99 = medians[name] - medians["direct"], statistics.quantiles(times, n=100)[98]
        print(
            f"  {name:<12}{added * 1000:>10.3f}{added / unit:>8.1f}"
            f"{p99 * 1000:>10.2f}{routes[name].startup:>9.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--peers", type=Path, help="a folder with the virtual environments fastmcp/ and mcp-gateway/"
    )
    parser.add_argument("--only", help="routes to measure beside direct, relay and interlock")
    parser.add_argument("--cases", default="", help="only the cases whose name holds this")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of rounds")
    options = parser.parse_args()
    for case in (case for case in CASES if options.cases in case.name):
        print(case.name, flush=True)
        with tempfile.TemporaryDirectory(prefix="bench") as name:
            folder = Path(name)
            wanted = commands(folder, options.peers and options.peers.resolve())
            if options.only is not None:
                kept = {"direct", "relay", "interlock", *options.only.split(",")}
                wanted = {name: command for name, command in wanted.items() if name in kept}
            routes = {name: Route(command, folder, name) for name, command in wanted.items()}
            try:
                report(measure(case, routes, folder, max(10, round(case.rounds * options.scale))), routes)
            finally:
                for route in routes.values():
                    route.close()


main()
