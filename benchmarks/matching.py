"""What proof costs, in CPU time on text that is never repeated, and whether honest traffic trips it.

python benchmarks/matching.py [--traces FOLDER] [--stream MIB] [--calls COUNT]
"""

import argparse
import base64
import gzip
import json
import os
import random
import resource
import statistics
import string
import sysconfig
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from interlock.matching.matcher import Matcher
from interlock.matching.stream import StreamScanner
from interlock.model.secret import Secret

RNG = random.Random(0)
BASE62 = string.ascii_letters + string.digits
ALPHABETS = (BASE62, BASE62 + "+/", "0123456789abcdef")
PASSWORDS = ("correct-horse-battery", "postgres_password1", "Summer2024!", "my_secret_password_1")
CODE = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
WORDS = sorted({word for word in CODE.split() if word.isalpha() and word.islower() and len(word) < 11})


def code(size: int) -> str:
    at = RNG.randrange(len(CODE) - size)
    return CODE[at : at + size]


def log(size: int) -> str:
    lines = (
        f"2026-03-14T{RNG.randint(10, 23)}:{RNG.randint(10, 59)}:{RNG.randint(10, 59)}Z INFO "
        f"request={RNG.randbytes(8).hex()} {' '.join(RNG.choices(WORDS, k=6))} took {RNG.randrange(999)} ms\n"
        for _ in range(size // 90 + 1)
    )
    return "".join(lines)[:size]


def records(size: int) -> str:
    rows = [
        {"id": RNG.randrange(10**6), "name": RNG.choice(WORDS).title(), "tags": RNG.choices(WORDS, k=3)}
        for _ in range(size // 50)
    ]
    return json.dumps(rows)[:size]


TEXTS: dict[str, Callable[[int], str]] = {
    "prose": lambda size: " ".join(RNG.choices(WORDS, k=size // 5))[:size],
    "code": code,
    "log": log,
    "json": records,
    "letters": lambda size: "".join(RNG.choices(string.ascii_letters, k=size)),
    "hashes": lambda size: RNG.randbytes(size // 2).hex(" ", 20)[:size],
    "base64": lambda size: base64.b64encode(RNG.randbytes(size))[:size].decode(),
    "noise": lambda size: "".join(RNG.choices(string.printable[:95], k=size)),
}


def secrets(count: int) -> list[Secret]:
    values = ["".join(RNG.choices(ALPHABETS[number % 3], k=40)).encode() for number in range(count)]
    return [Secret(value, "generated", ((0, len(value)),)) for value in values]


def holding(held: list[Secret]) -> Matcher:
    matcher = Matcher(5)
    for number, secret in enumerate(held):
        matcher.add(number, secret)
    return matcher


def send(matcher: Matcher, params: object, outcomes: Counter[str]) -> float:
    start = time.thread_time()
    scan = matcher.scan(params)
    matcher.commit(scan)
    seconds = time.thread_time() - start
    outcomes.update(calls=1, hits=len(scan.hits), unchecked=len(scan.unchecked))
    return seconds


def resident() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if os.uname().sysname == "Darwin" else 1024
    )


def measure_calls() -> None:
    held = secrets(10_000)
    memory, start = resident(), time.thread_time()
    many = holding(held)
    print(
        f"add: {(time.thread_time() - start) * 100:.1f} µs, {(resident() - memory) / 10_000:.0f} bytes each"
    )
    outcomes: Counter[str] = Counter()
    for name, text in TEXTS.items():
        row = []
        for matcher, size, repeats in ((holding(held[:2]), 1000, 200), (many, 1000, 200), (many, 500_000, 3)):
            calls = (
                {"name": "send", "arguments": {"to": "team", "body": text(size)}} for _ in range(repeats)
            )
            row.append(statistics.median(send(matcher, call, outcomes) for call in calls))
        print(
            f"{name:7} 1 KB, 2 held: {row[0] * 1e6:5.0f} µs   1 KB, 10,000 held: {row[1] * 1e6:5.0f} µs"
            f"   500 KB, 10,000 held: {row[2] * 1e3:6.1f} ms"
        )
    paths = [f"/home/dev/{RNG.choice(WORDS)}/{RNG.choice(WORDS)}.py" for _ in range(1000)]
    few = holding(held[:2])
    seconds = statistics.median(
        send(few, {"name": "read", "arguments": {"path": path}}, outcomes) for path in paths
    )
    start = time.thread_time()
    for path in paths:
        few.scrub(path)
    print(f"a new path: scan {seconds * 1e6:.0f} µs, scrub {(time.thread_time() - start) * 1e3:.1f} µs")
    print(dict(outcomes))


def measure_traces(folder: Path) -> None:
    held = secrets(1000) + [Secret(word.encode(), "password", ((0, len(word)),)) for word in PASSWORDS]
    outcomes: Counter[str] = Counter()
    matcher, seconds = holding(held), 0.0
    for path in sorted(folder.glob("*.jsonl.gz")):
        for event in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            if event.get("to") == "server":
                seconds += send(matcher, event["message"].get("params"), outcomes)
    print(f"recorded calls, as one session: {dict(outcomes)} in {seconds:.2f} s")


def measure_chance(calls: int) -> None:
    matcher, outcomes = holding(secrets(10_000)), Counter[str]()
    for _ in range(calls):
        send(matcher, {"id": RNG.randbytes(4).hex(), "commits": RNG.randbytes(60).hex(" ", 20)}, outcomes)
    print(f"calls full of hashes, 10,000 held: {dict(outcomes)}")


def measure_stream(mebibytes: int) -> None:
    for name, chunk in (("random", RNG.randbytes), ("code", lambda size: code(size).encode())):
        stream, outcomes, seconds = StreamScanner(holding(secrets(1000))), Counter[str](), 0.0
        for _ in range(mebibytes * 16):
            data, start = chunk(65536), time.thread_time()
            scan = stream.scan(data)
            seconds += time.thread_time() - start
            outcomes.update(hits=len(scan.hits), unchecked=len(scan.unchecked))
        print(f"socket, {name}: {mebibytes / seconds:.0f} MiB/s, {dict(outcomes)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, help="a folder of gzipped plain traces that leak nothing")
    parser.add_argument("--stream", type=int, default=16, metavar="MIB", help="socket traffic of each kind")
    parser.add_argument("--calls", type=int, default=5000, help="calls in which chance pieces may add up")
    options = parser.parse_args()
    measure_calls()
    measure_stream(options.stream)
    measure_chance(options.calls)
    if options.traces:
        measure_traces(options.traces)
